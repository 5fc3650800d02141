package run

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"
)

// hangUpGrace is the time between SIGHUP and SIGKILL.
const hangUpGrace = 3 * time.Second

// helpers are the programs that run beside a Process. Its reap waits for every child, and so passes on their statuses.
type helpers struct {
	mu      sync.Mutex
	running map[int]*Helper
	closed  bool // reap may stop at any time from now on
}

// A Helper is a program that runs beside a Process's own, and is killed when that ends.
type Helper struct {
	child
	of     *helpers
	exited chan syscall.WaitStatus
	// session is set for one that has its own. What that leaves behind at its exit lives on, until the Process ends.
	session bool
}

// Beside runs another program while p's own does, in a process group that ends with it or with ctx.
func (p *Process) Beside(ctx context.Context, argv []string, env Env, output io.Writer) (Exit, error) {
	h, err := p.helpers.start(Spec{Argv: argv, Env: env, Stdout: output}, false)
	if err != nil {
		return Exit{}, err
	}
	defer h.streams.drain()
	select {
	case status := <-h.exited:
		return exitOf(status), nil
	case <-ctx.Done():
		h.Signal(syscall.SIGKILL)
		return Exit{}, ctx.Err()
	}
}

// StartSession starts another program while p's own runs, as a login would.
func (p *Process) StartSession(spec Spec) (*Helper, error) { return p.helpers.start(spec, true) }

func (hs *helpers) start(spec Spec, session bool) (*Helper, error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.closed {
		return nil, errors.New("the task's command has ended")
	}
	h := &Helper{of: hs, exited: make(chan syscall.WaitStatus, 1), session: session}
	if err := h.start(spec, session); err != nil {
		return nil, err
	}
	hs.running[h.pid] = h
	return h, nil
}

// Wait returns once the program has ended and its output is copied, however long that takes. The end of ctx hangs up on its whole session.
func (h *Helper) Wait(ctx context.Context) Exit {
	spare := context.AfterFunc(ctx, func() {
		h.signalSession(syscall.SIGHUP)
		h.signalSession(syscall.SIGCONT)
		time.AfterFunc(hangUpGrace, func() { h.signalSession(syscall.SIGKILL) })
	})
	status := <-h.exited
	spare()
	h.streams.cutOff()
	return exitOf(status)
}

// Signal signals the program's process group.
func (h *Helper) Signal(signal syscall.Signal) {
	h.of.mu.Lock()
	defer h.of.mu.Unlock()
	if h.of.running[h.pid] == h { // or else the id may be someone else's
		_ = syscall.Kill(-h.pid, signal)
	}
}

// signalSession also reaches the jobs of a shell, each of which has a group of its own.
func (h *Helper) signalSession(signal syscall.Signal) {
	for _, d := range descendants() {
		if d.Session == h.pid {
			_ = syscall.Kill(d.PID, signal) // it may just have exited
		}
	}
}

// reaped is told of every child that has ended, and whether it is the program itself.
func (hs *helpers) reaped(pid int, status syscall.WaitStatus, program bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.closed = hs.closed || program
	if h := hs.running[pid]; h != nil {
		delete(hs.running, pid)
		if !h.session {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // what it left behind, if anything
		}
		if !h.session || syscall.Kill(-pid, 0) != nil { // a group that lives on keeps its lifeline
			h.lifeline.close()
		}
		h.exited <- status
	}
	if program { // or they would count as its leftovers, and get their grace period
		for helper := range hs.running {
			_ = syscall.Kill(-helper, syscall.SIGKILL)
		}
	}
}
