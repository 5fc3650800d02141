package agent

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/libprocess"
)

const headerTimeout = 30 * time.Second

// listenOnNetwork lets an executor on a Docker network reach the agent, which listens on loopback
// where a real one listens on an address of its host. It opens a second listener, on this machine's
// address in that network. Every container there can connect to it, so it takes nothing but an
// executor's messages, under a name that only this one is told, and only until stop is called.
//
// It changes the spec's Env, and is called without the lock.
func (a *Agent) listenOnNetwork(ctx context.Context, e *executor, spec container.Spec) (stop func(), err error) {
	host, err := container.HostAddress(ctx, spec)
	if !host.IsValid() {
		return func() {}, err
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host, 0)))
	if err != nil {
		return nil, err
	}
	pid := libprocess.PID{Name: e.agent.Name, Address: netip.MustParseAddrPort(listener.Addr().String())}
	mux := http.NewServeMux()
	mux.Handle("/"+pid.Name+"/{message}", a.inbox(e))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: headerTimeout}
	go func() { _ = server.Serve(listener) }() // an executor that finds it closed says so

	spec.Env["MESOS_SLAVE_PID"], spec.Env["MESOS_AGENT_ENDPOINT"] = pid.String(), pid.Address.String()
	a.mu.Lock()
	defer a.mu.Unlock()
	e.agent = pid
	return func() { _ = server.Close() }, nil
}
