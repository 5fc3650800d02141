package run

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
)

// helpers are the short programs that run beside a Process. Its reap waits for every child, and so passes on their statuses.
type helpers struct {
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
	closed  bool // reap may stop at any time from now on
}

// Beside runs another program while p's own does, in a process group that ends with it or with ctx.
func (p *Process) Beside(ctx context.Context, argv []string, env Env, output io.Writer) (Exit, error) {
	path, err := env.LookPath(argv[0])
	if err != nil {
		return Exit{}, err
	}
	var s streams
	defer s.drain()
	defer s.closeChildEnds()
	files, err := s.open(output)
	if err != nil {
		return Exit{}, err
	}
	pid, exited, err := p.helpers.start(path, argv, env, append(files, files[1])) // standard error joins the output
	if err != nil {
		return Exit{}, err
	}

	select {
	case status := <-exited:
		return exitOf(status), nil
	case <-ctx.Done():
		p.helpers.kill(pid)
		return Exit{}, ctx.Err()
	}
}

func (h *helpers) start(path string, argv []string, env Env, files []uintptr) (int, <-chan syscall.WaitStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return 0, nil, errors.New("the task's command has ended")
	}
	pid, err := forkExec(path, Spec{Argv: argv, Env: env}, files)
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan syscall.WaitStatus, 1)
	h.waiting[pid] = exited
	return pid, exited, nil
}

func (h *helpers) kill(pid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting[pid] != nil { // or else the id may be someone else's
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
}

// reaped is told of every child that has ended, and whether it is the program itself.
func (h *helpers) reaped(pid int, status syscall.WaitStatus, program bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = h.closed || program
	if exited := h.waiting[pid]; exited != nil {
		delete(h.waiting, pid)
		_ = syscall.Kill(-pid, syscall.SIGKILL) // what it left behind, if anything
		exited <- status
	}
	if program { // or they would count as its leftovers, and get their grace period
		for helper := range h.waiting {
			_ = syscall.Kill(-helper, syscall.SIGKILL)
		}
	}
}
