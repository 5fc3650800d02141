package follow

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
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
	go f.killOnSignal(ctx, slices.Clone(jobs), signals, abort)
	err := f.Follow(ctx, jobs)
	return cmp.Or(context.Cause(ctx), err)
}

func (f *Follower) killOnSignal(ctx context.Context, jobs []client.Job, signals <-chan os.Signal, abort func(error)) {
	for killed := false; ; killed = true {
		select {
		case <-ctx.Done():
			return
		case received := <-signals:
			if !killed {
				f.Say("%s: killing the jobs; Ctrl-C now stops waiting for them to end", signalNames[received])
				go func() { // so that the next Ctrl-C is heard while the request is repeated
					if f.persist(ctx, func() error { return f.Cancel(ctx, jobs) }) != nil {
						abort(cmdutil.ErrInterrupted)
					}
				}()
			} else if received == os.Interrupt {
				abort(cmdutil.ErrInterrupted)
			}
		}
	}
}

// Cancel kills the jobs that a submission has started. A service that was there before goes on: it is rolled back, unless its replacement is ready.
func (f *Follower) Cancel(ctx context.Context, submitted []client.Job) error {
	var started []client.Job
	var failure error
	for _, job := range submitted {
		switch {
		case job.Unchanged:
		case job.Service != nil && job.Service.Replaces != "":
			failure = cmp.Or(failure, f.cancelReplacement(ctx, job))
		default:
			started = append(started, job)
		}
	}
	if len(started) == 0 {
		return failure
	}
	_, err := f.Client.KillAll(ctx, Refs(started))
	return cmp.Or(err, failure)
}

func (f *Follower) cancelReplacement(ctx context.Context, job client.Job) error {
	now, err := f.Client.Job(ctx, job.ID, client.JobOptions{})
	if err != nil || now.Run != job.Run || now.State.Ended() || now.Ready() {
		return err
	}
	f.Say("%s goes back to its earlier definition", job.ID)
	_, err = f.Client.Rollback(ctx, job.ID, "")
	return err
}
