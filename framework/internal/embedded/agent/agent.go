// Package agent is the embedded cluster's Mesos agent. It runs custom executors
// that speak the driver (v0) protocol, one for each task, and relays their updates reliably.
//
// One mutex guards all state. Exported methods, handlers and timers take it,
// and the other methods expect it to be held.
package agent

import (
	"context"
	"net/netip"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/fetcher"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/mailbox"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

// ProcessName is the name in every agent's public libprocess pid.
const ProcessName = "slave(1)"

// A Master takes the agent's reports, in order and from one goroutine.
type Master interface {
	StatusUpdate(framework string, status mesos.TaskStatus, latest mesos.TaskState)
	ExecutorExited(agent, framework, executor string, waitStatus int32)
	ExecutorMessage(agent, framework, executor string, data []byte)
}

// Config configures an Agent.
type Config struct {
	ID         string
	Hostname   string
	Address    netip.AddrPort // where Handler is served
	Resources  resource.List
	Attributes []mesos.Attribute
	Credential httpapi.Credential

	Master         Master
	Sandboxes      sandbox.Store
	Fetcher        *fetcher.Fetcher
	Containerizers map[mesos.ContainerInfo_Type]container.Containerizer

	// Admit is called before each launch, and may refuse it. What it returns is called once the executor has gone.
	// TurnedBack hears why a launch was turned back, and Ended each sandbox that is no longer used. None may wait, or call the agent.
	Admit      func() (release func(), err error)
	TurnedBack func(error)
	Ended      func(sandbox string)

	RegistrationTimeout time.Duration // from launch, so it covers the fetch and the pull
	UpdateRetry         time.Duration // until an unacknowledged update is first resent
	Log                 logrus.FieldLogger
}

// An Agent runs tasks on this machine. Its methods neither wait nor call the
// master back, except for Close, so the master may call them under its own lock.
type Agent struct {
	Config
	reports   *mailbox.Mailbox[func(Master)]
	reporting sync.WaitGroup
	running   sync.WaitGroup // executors and their links

	mu         sync.Mutex
	frameworks map[string]*framework
	// byPrivateName has every executor until it has ended, even after its framework.
	byPrivateName map[string]*executor
}

// A framework is known from its first task until it is shut down.
type framework struct {
	id        string
	info      mesos.FrameworkInfo
	executors map[string]*executor // those that have not terminated
	tasks     map[string]*task     // until the terminal update is acknowledged
}

// New starts an idle agent.
func New(cfg Config) *Agent {
	a := &Agent{
		Config:        cfg,
		reports:       mailbox.New[func(Master)](),
		frameworks:    map[string]*framework{},
		byPrivateName: map[string]*executor{},
	}
	a.reporting.Go(func() {
		for report := range a.reports.Receive(context.Background()) {
			report(cfg.Master)
		}
	})
	return a
}

// Close shuts all executors down, by force once their grace period is over, and
// waits for them. The master must have stopped giving orders.
func (a *Agent) Close() {
	a.mu.Lock()
	for _, f := range a.frameworks {
		a.shutdownFramework(f)
	}
	a.mu.Unlock()

	a.running.Wait()
	a.reports.Close()
	a.reporting.Wait()
}

// Destroy ends every executor at once, with no grace period.
func (a *Agent) Destroy() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range a.byPrivateName {
		e.destroy()
	}
}

// ShutdownFramework shuts a framework's executors down, and drops its updates from now on.
func (a *Agent) ShutdownFramework(framework string) {
	a.withFramework(framework, a.shutdownFramework)
}

func (a *Agent) shutdownFramework(f *framework) {
	delete(a.frameworks, f.id)
	for _, t := range f.tasks {
		t.stopRetry()
	}
	for _, e := range f.executors {
		a.shutdown(e)
	}
}

// withFramework calls do with the lock held, if the framework is known.
func (a *Agent) withFramework(id string, do func(*framework)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if f := a.frameworks[id]; f != nil {
		do(f)
	}
}

// after calls do with the lock held, once d has passed.
func (a *Agent) after(d time.Duration, do func()) *time.Timer {
	return time.AfterFunc(d, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		do()
	})
}

// Info describes the agent in Mesos's terms.
func (a *Agent) Info() *mesos.AgentInfo {
	return &mesos.AgentInfo{
		ID:         &mesos.AgentID{Value: a.ID},
		Hostname:   a.Hostname,
		Port:       new(int32(a.Address.Port())),
		Resources:  a.Resources.Proto(),
		Attributes: a.Attributes,
	}
}
