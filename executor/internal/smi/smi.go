// Package smi runs nvidia-smi, which may hang, and reads what it says of each GPU: its
// figures, its faults, its MIG slices and the processes that use it.
package smi

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const (
	// Name is the program's name.
	Name = "nvidia-smi"
	// MaxQuoted is how much of its output belongs in a message.
	MaxQuoted = 300
	// maxBytes has room for the full report on a host of 16 GPUs, most of which is clock rates.
	maxBytes = 4 << 20
)

// ErrMissing says that there is no program to ask.
var ErrMissing = errors.New("there is no " + Name)

// HungError says that nvidia-smi did not answer in time.
type HungError struct {
	timeout time.Duration
	// gone is closed once it has ended. A hung driver leaves it unkillable.
	gone <-chan struct{}
}

func (e *HungError) Error() string {
	return fmt.Sprintf("%s did not answer within %v", Name, e.timeout)
}

// ReplyError says that nvidia-smi gave something else than what was asked for.
type ReplyError struct {
	// Words is what it printed, as one line.
	Words string
	// Exit is nil if it ended well, or if its exit status was lost.
	Exit error
}

func (e *ReplyError) Error() string {
	if e.Words == "" && e.Exit != nil {
		return fmt.Sprintf("%s failed: %.*q", Name, MaxQuoted, e.Exit)
	}
	return fmt.Sprintf("%s says %.*q", Name, MaxQuoted, e.Words)
}

// Mismatch reports whether the driver's library and its kernel module differ in version.
func (e *ReplyError) Mismatch() bool {
	return strings.Contains(e.Words, "Driver/library version mismatch")
}

// NoLibrary reports whether the tool could not load its own library, and so has asked the driver nothing.
func (e *ReplyError) NoLibrary() bool {
	return strings.Contains(e.Words, "couldn't find libnvidia-ml") || strings.Contains(e.Words, "error while loading shared libraries")
}

// NoDevices reports whether the driver has no GPU that it can use.
func (e *ReplyError) NoDevices() bool { return strings.Contains(e.Words, "No devices were found") }

// A Tool is the nvidia-smi of one environment. It is not safe for concurrent use.
type Tool struct {
	// Find returns the program's path, or "".
	Find func() string
	Env  run.Env
	// Timeout is how long one call may take.
	Timeout time.Duration

	// hung is the last call, if it did not answer.
	hung *HungError
}

// output is what one call printed, and how it ended.
type output struct {
	stdout, stderr string
	exit           error
}

func (o output) all() string { return o.stdout + "\n" + o.stderr }

func (o output) asError() *ReplyError {
	return &ReplyError{strings.Join(strings.Fields(o.all()), " "), o.exit}
}

// Text returns what nvidia-smi prints with these arguments, or "" if it gives no answer.
// It may be partial: with one GPU lost, the program describes the others and then fails.
func (t *Tool) Text(ctx context.Context, args ...string) string {
	out, _ := t.run(ctx, args...)
	return out.stdout
}

// run kills the program if ctx ends first. Beside a run.Process, which waits for every
// child, the exit status may be lost: only the output then shows a failure.
func (t *Tool) run(ctx context.Context, args ...string) (output, error) {
	if t.hung != nil {
		select {
		case <-t.hung.gone:
			t.hung = nil
		default: // another would only pile up behind it
			return output{}, t.hung
		}
	}
	path := t.Find()
	if path == "" {
		return output{}, ErrMissing
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()

	stdout, stderr := run.NewTail(maxBytes), run.NewTail(maxBytes)
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.Env.List(), stdout, stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return output{}, fmt.Errorf("%s cannot start: %w", Name, err)
	}
	var exit error
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if exit = cmd.Wait(); errors.Is(exit, syscall.ECHILD) {
			exit = nil
		}
	}()
	select {
	case <-gone:
		return output{stdout.String(), stderr.String(), exit}, nil
	case <-ctx.Done():
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		t.hung = &HungError{t.Timeout, gone}
		return output{}, t.hung
	}
}
