// Package run starts a program and sees all of its descendants to their end.
//
// It waits for every child of the calling process, as PID 1 must. So a process
// that uses it runs one program at a time, and may lose the exit status of any that it starts by other means.
package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// sweepInterval is the time between rounds of SIGKILL, which catch processes forked during the round before.
	sweepInterval = 20 * time.Millisecond
	// maxTermInterval is the longest time between looks for processes whose turn for SIGTERM has come.
	maxTermInterval = 250 * time.Millisecond
	// sweepTimeout is how long a killed process may take to go. Freeing a large model's memory takes seconds.
	sweepTimeout = 2 * time.Minute
)

// Spec describes a program to start.
type Spec struct {
	// Argv is the program, which is looked up on Env's PATH, and its arguments.
	Argv []string
	Env  Env
	// Dir is the folder to start in, if not the current one.
	Dir string
	// Stdin is fed to the program through a pipe. Without it, the input is empty.
	Stdin io.Reader
	// Stdout and Stderr are handed to the program if they are files, and fed from a pipe otherwise. Without Stderr, both go to Stdout.
	Stdout, Stderr io.Writer
	// Terminal, if set, is all three of the program's streams, and what it shows goes to Stdout.
	Terminal *Terminal
	// Inherit lists files that stay open for as long as the program or its descendants keep them.
	Inherit []*os.File
}

// A Process is a started program and its descendants.
type Process struct {
	child
	oom     oomWatch
	helpers helpers

	status syscall.WaitStatus
	exited chan struct{} // closed once status is set
	gone   chan struct{} // closed once no descendant is left

	mu sync.Mutex
	// cutShort has the orphans that a signal ended after the program's exit.
	cutShort map[int]bool
}

// Start starts a program in the current folder, in a process group of its own.
func Start(spec Spec) (_ *Process, err error) {
	// Orphans then become our children instead of init's, so none can slip away.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && os.Getpid() != 1 {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	p := &Process{oom: watchOOM(), exited: make(chan struct{}), gone: make(chan struct{}), cutShort: map[int]bool{}}
	p.helpers.running = map[int]*Helper{}
	if err := p.start(spec, spec.Terminal != nil); err != nil {
		return nil, err
	}
	go p.reap()
	return p, nil
}

// child is a program that this process has started, and that is killed if this process dies.
type child struct {
	pid      int
	streams  streams
	lifeline *lifeline
}

// start gives the program a process group of its own, or a whole session.
func (c *child) start(spec Spec, session bool) (err error) {
	path, err := spec.Env.LookPath(spec.Argv[0])
	if err != nil {
		return err
	}
	if c.lifeline, err = newLifeline(); err != nil {
		return err
	}
	defer func() {
		c.streams.closeChildEnds()
		if err != nil {
			c.lifeline.close()
		}
	}()
	files, err := c.streams.open(spec)
	if err != nil {
		return err
	}
	// Shell scripts take 3 to 9 for their own, which would close what is there.
	for len(files) < 10 {
		files = append(files, ^uintptr(0))
	}
	for _, f := range spec.Inherit {
		files = append(files, f.Fd())
	}

	defer raiseOOMScore()()
	defer resetThread()()
	c.pid, err = syscall.ForkExec(path, spec.Argv, &syscall.ProcAttr{
		Dir: spec.Dir, Env: spec.Env.List(), Files: append(files, uintptr(c.lifeline.read)),
		Sys: &syscall.SysProcAttr{Setpgid: !session, Setsid: session, Setctty: spec.Terminal != nil, Pdeathsig: syscall.SIGKILL},
	})
	if errors.Is(err, syscall.ENOENT) {
		return ErrNoInterpreter // LookPath has just seen the file itself
	} else if err == nil {
		c.lifeline.arm(c.pid)
	}
	return err
}

func (p *Process) reap() {
	defer close(p.gone)
	for seen := false; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if err == nil {
			p.helpers.reaped(pid, status, pid == p.pid)
		}
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil: // ECHILD: a subreaper without children has no descendants
			return
		case pid == p.pid && !seen:
			p.status, seen = status, true
			close(p.exited)
		case seen && status.Signaled():
			p.mu.Lock()
			p.cutShort[pid] = true
			p.mu.Unlock()
		}
	}
}

// Exited reports whether the program itself has exited.
func (p *Process) Exited() bool { return isClosed(p.exited) }

// Ending says when a process is to be ended.
type Ending struct {
	// Term, once closed, has SIGTERM sent to the program, and to each descendant in its turn.
	Term <-chan struct{}
	// Signal, if set, is sent in place of that SIGTERM.
	Signal syscall.Signal
	// Kill, once closed after Term, has SIGKILL sent to them.
	Kill <-chan struct{}
	// Leftovers is the time between SIGTERM and SIGKILL for processes that remain after the program's own exit.
	Leftovers time.Duration
}

// Wait returns once the program and all its descendants are gone and their output is copied.
func (p *Process) Wait(ending Ending) Exit {
	var stopped bool
	var overdue <-chan time.Time
	select {
	case <-p.exited:
		overdue = time.After(ending.Leftovers)
	case <-ending.Term:
		stopped = !p.Exited()
	}

	terminator := newTerminator(!stopped, ending.Signal)
	p.terminate(terminator, overdue, ending.Kill)
	survivors := !p.sweep()
	p.lifeline.close()
	p.streams.drain()

	exit := endedBy(syscall.SIGKILL) // if even that has not ended it
	if p.Exited() {
		exit = exitOf(p.status)
	}
	exit.Stopped, exit.Survivors, exit.OOM = stopped, survivors, p.oom.kills()
	if !stopped {
		p.mu.Lock()
		defer p.mu.Unlock()
		exit.CutShort = terminator.names(p.cutShort)
	}
	return exit
}

// terminate asks the descendants to end, until they have or their time is up.
func (p *Process) terminate(t *terminator, overdue <-chan time.Time, kill <-chan struct{}) {
	for pause := sweepInterval; !isClosed(p.gone); pause = min(2*pause, maxTermInterval) {
		all := descendants()
		t.round(all)
		if pause == sweepInterval {
			if len(all) == 0 { // there is no /proc
				p.signal(t.signal)
			}
			p.signal(syscall.SIGCONT) // a stopped process could not act on it
		}
		select {
		case <-p.gone:
		case <-time.After(pause):
		case <-overdue:
			return
		case <-kill:
			return
		}
	}
}

// sweep kills until no descendant is left, and reports whether it got there.
func (p *Process) sweep() bool {
	giveUp := time.After(sweepTimeout)
	for pause := sweepInterval; !isClosed(p.gone); pause = min(2*pause, time.Second) {
		p.signal(syscall.SIGKILL)
		select {
		case <-p.gone:
		case <-time.After(pause):
		case <-giveUp:
			return false
		}
	}
	return true
}

// signal signals each descendant once. Those in the program's group get it
// through the group, which no fork can outrun.
func (p *Process) signal(sig syscall.Signal) {
	// The id of a group that has emptied may be someone else's by now.
	groupLives := !p.Exited()
	for _, d := range descendants() {
		if d.PGRP == p.pid {
			groupLives = true
		} else {
			_ = syscall.Kill(d.PID, sig) // it may just have exited
		}
	}
	if groupLives {
		_ = syscall.Kill(-p.pid, sig)
	}
}

// descendants lists the processes below this one, as far as /proc shows them.
func descendants() []procfs.ProcStat {
	all, _ := procfs.AllProcs() // without /proc, only the process group can be reached
	children := make(map[int][]procfs.ProcStat)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	var found []procfs.ProcStat
	adopt := func(parent int) {
		found = append(found, children[parent]...)
		delete(children, parent) // the listing is not atomic, so reused ids could form a cycle
	}
	adopt(os.Getpid())
	for i := 0; i < len(found); i++ {
		adopt(found[i].PID)
	}
	return found
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
