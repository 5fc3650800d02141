package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	pb "github.com/tfmesos/tfmesos/proto"
)

// answerTimeout is how long an executor on a network of its own waits for its task. An agent
// that cannot connect back says nothing, and would leave the task staging for ever.
const answerTimeout = time.Minute

// ownAddress returns the address that faces the agent, or "" if there is no route to it. Nothing is sent.
func ownAddress(agent driver.PID) string {
	conn, err := net.Dial("udp", agent.Addr)
	if err != nil {
		return ""
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP.String()
}

// runOn is driver.Run, which on a network other than the host's ("") also says why the agent is out of reach.
// The scheduler reads that message from the sandbox's stderr.
func runOn(ctx context.Context, network string, config driver.Config, newTask func([]byte) driver.Task) error {
	if network == "" {
		return driver.Run(ctx, config, newTask)
	}
	cutOff := func(format string, args ...any) error {
		return fmt.Errorf("%s %q: %s, or put the job on the host network", pb.CutOff, network, fmt.Sprintf(format, args...))
	}
	agent := config.Agent.Addr
	if address, err := netip.ParseAddrPort(agent); err == nil && address.Addr().IsLoopback() {
		return cutOff("the agent's address is %s, which in the container is the container's own; give the agent an --ip that is not loopback", agent)
	}

	unanswered := cutOff("the agent at %s did not connect back within %v; let the host reach its containers there", agent, answerTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	overdue := time.AfterFunc(answerTimeout, func() { cancel(unanswered) })
	err := driver.Run(ctx, config, func(data []byte) driver.Task {
		overdue.Stop()
		return newTask(data)
	})
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return cutOff("%v; give the network a route to the agent's port that no firewall blocks", failed)
	}
	if errors.Is(context.Cause(ctx), unanswered) {
		return unanswered
	}
	return err
}
