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

const doorHeaderTimeout = 30 * time.Second

// openDoor lets an executor on a network of its own reach the agent, which listens on loopback where
// a real one listens on an address of its host. The door is a second listener, on this machine's
// address in that network. Every container there can connect to it, so it takes nothing but an
// executor's messages, under a name that only this one is told, and only until closeDoor.
//
// It changes the spec's Env, and is called without the lock.
func (a *Agent) openDoor(ctx context.Context, e *executor, spec container.Spec) (closeDoor func(), err error) {
	host, err := container.HostAddress(ctx, spec)
	if !host.IsValid() {
		return func() {}, err
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host, 0)))
	if err != nil {
		return nil, err
	}
	door := libprocess.PID{Name: e.agent.Name, Address: netip.MustParseAddrPort(listener.Addr().String())}
	mux := http.NewServeMux()
	mux.Handle("/"+door.Name+"/{message}", a.inbox(e))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: doorHeaderTimeout}
	go func() { _ = server.Serve(listener) }() // an executor that finds it shut says so

	spec.Env["MESOS_SLAVE_PID"], spec.Env["MESOS_AGENT_ENDPOINT"] = door.String(), door.Address.String()
	a.mu.Lock()
	defer a.mu.Unlock()
	e.agent = door
	return func() { _ = server.Close() }, nil
}
