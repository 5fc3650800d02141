package interactive

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// errDisplaced leaves the task to whoever has attached since.
var errDisplaced = errors.New("another terminal has attached to the task")

func attachCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach ID",
		Short: "Return to the terminal of a task that run -it started",
		Long: `Return to the terminal of a task that run -it started, and exit with its command's code.
Any other terminal that is attached to it is detached.`,
		Example: "  tfmesos attach /shell-k3x7q",
		Args:    cmdutil.Needs("one job's id", 1),
	}
	return onTask(term, cmd, func(ctx context.Context, l *link, _ []string) error {
		if term.JSON() {
			return errTerminalAsJSON
		}
		return l.attach(ctx)
	})
}

// Attend puts the user on the terminal of an interactive job that was started for them, and kills the job if they leave first.
func Attend(ctx context.Context, term *cmdutil.Terminal, c *client.Client, job *client.Job) error {
	_, stop := follow.NotifyOfEnd() // a terminal that closes sends SIGHUP twice, and the second must not prevent the kill
	defer stop()
	err := (&link{Terminal: term, client: c, job: job}).attach(ctx)
	if !errors.Is(err, errDisplaced) {
		Kill(ctx, term, c, job)
	}
	return err
}

func (l *link) attach(ctx context.Context) error {
	ctx, stop := untilEnd(ctx)
	defer stop()
	var err error
	for screen := newTerminal(l.Terminal, true); err == nil; {
		err = l.attachOnce(ctx, screen)
	}
	switch code := l.current.ExitCode; {
	case ctx.Err() != nil:
		return exitWith(cmdutil.ExitDetached)
	case !errors.Is(err, errOver):
		return err
	case l.job.State != client.Killed && code != nil && cause.Code(l.current.Cause).In(cause.ExitCode, cause.Signal):
		return exitWith(*code)
	}
	l.Warn(l.current.Warnings)
	return l.verdict()
}

// attachOnce returns nil if there may be more to attach to.
func (l *link) attachOnce(ctx context.Context, screen terminal) error {
	again := l.connected
	through, err := l.connect(ctx, client.TaskStarting, client.TaskRunning)
	if err != nil {
		return err
	}
	defer through.Close()
	accepted := func() {
		if l.Say("attached to %s on %s", l.name(), l.current.Host); again || l.current.State == client.TaskRunning {
			l.Say("press Enter for a prompt; what it wrote meanwhile is in tfmesos logs %s", l.job.ID)
		}
	}
	switch exit, err := screen.exec(ctx, through, tunnel.Command{Accepted: accepted}); {
	case errors.Is(err, tunnel.ErrLost):
		l.lost(ctx, err)
		return nil
	case err != nil:
		return err
	case exit.Reason != "":
		return cmdutil.ExitError{Code: cmdutil.ExitDetached, Cause: errDisplaced}
	}
	ended := l.current.ID
	return l.await(ctx, func(task client.Task) bool { return task.ID != ended })
}
