package follow

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

var signalNames = map[os.Signal]string{
	os.Interrupt: "Ctrl-C", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "the terminal hung up", syscall.SIGPIPE: "the output pipe was closed",
}

// NotifyOfEnd catches the signals that would end this process. A terminal that
// hangs up or a pipe that closes must not leave tasks behind either.
func NotifyOfEnd() (signals chan os.Signal, stop func()) {
	signals, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A write to any closed socket raises SIGPIPE too, as when an agent drops a download.
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		for received := range pipes {
			if outputClosed() {
				select {
				case signals <- received:
				default:
				}
			}
		}
	}()
	return signals, func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		close(pipes)
	}
}

// outputClosed reports whether standard output or standard error has lost its reader.
func outputClosed() bool {
	streams := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLOUT}, {Fd: int32(unix.Stderr), Events: unix.POLLOUT}}
	_, _ = unix.Poll(streams, 0) // if it fails, the next write raises the signal again
	return (streams[0].Revents|streams[1].Revents)&(unix.POLLERR|unix.POLLHUP) != 0
}

// FollowOrKill follows jobs, kills them at the first signal, and stops waiting for them at the next Ctrl-C.
func (f *Follower) FollowOrKill(ctx context.Context, jobs []client.Job, signals <-chan os.Signal) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go f.killOnSignal(ctx, Refs(jobs), signals, abort)
	err := f.Follow(ctx, jobs)
	return cmp.Or(context.Cause(ctx), err)
}

func (f *Follower) killOnSignal(ctx context.Context, jobs []client.JobRef, signals <-chan os.Signal, abort func(error)) {
	for killed := false; ; killed = true {
		select {
		case <-ctx.Done():
			return
		case received := <-signals:
			if !killed {
				f.Say("%s: killing the jobs; Ctrl-C now stops waiting for them to end", signalNames[received])
				go func() { // so that the next Ctrl-C is heard while the request is repeated
					if f.persist(ctx, func() error { _, err := f.Client.KillAll(ctx, jobs); return err }) != nil {
						abort(cmdutil.ErrInterrupted)
					}
				}()
			} else if received == os.Interrupt {
				abort(cmdutil.ErrInterrupted)
			}
		}
	}
}
