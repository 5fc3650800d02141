package interactive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// Shell is the command that starts the best shell that a task has.
var Shell = []string{"/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec /bin/sh"}

type execOptions struct{ input, terminal bool }

func execCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec ID [flags] -- COMMAND...",
		Short: "Run a command in a running task",
		Long: `Run a command in a running task, with the task's user, environment, working folder
and GPUs, and exit with the command's code. No shell reads the command. With -it
and no command, it is a shell. The command ends if this one does, or the task.`,
		Example: `  tfmesos exec /mnist -it
  tfmesos exec /mnist --task worker:1 -- nvidia-smi
  tfmesos exec /mnist -- tar c checkpoints > checkpoints.tar
  tfmesos exec /mnist -i -- python - < inspect.py`,
		Args: cmdutil.Needs("a job's id, then -- and a command", -1),
	}
	var o execOptions
	cmd.Flags().BoolVarP(&o.input, "interactive", "i", false, "pass standard input on to the command")
	cmd.Flags().BoolVarP(&o.terminal, "tty", "t", false, "give the command a terminal")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.Flags().NArg() > 1 {
			return fmt.Errorf("%w; put -- before a command that has flags of its own, as in tfmesos exec /mnist -- ls -l", err)
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch dash := cmd.ArgsLenAtDash(); {
		case dash == 0 || dash > 1 || len(args) == 1 && (!o.input || !o.terminal):
			return errors.New("exec takes a job's id, then -- and a command, as in tfmesos exec /mnist -- nvidia-smi; or -it for a shell")
		case o.terminal && term.JSON():
			return errTerminalAsJSON
		}
		return nil
	}
	return onTask(term, cmd, o.run)
}

func (o *execOptions) run(ctx context.Context, l *link, args []string) error {
	task, _ := l.pick(*l.job)
	if task.State != client.TaskRunning {
		return notRunning(*l.job, task)
	}
	through, err := l.client.Tunnel(ctx, task.ID)
	if err != nil {
		return cmdutil.FromServer(err)
	}
	defer through.Close()
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	signals, stop := follow.NotifyOfEnd()
	defer stop()

	command := tunnel.Command{Args: args, Stdout: l.Out, Stderr: l.Err, Signals: passInterrupts(ctx, signals, hangUp)}
	if len(args) == 0 {
		command.Args = Shell
	}
	var stdout, stderr bytes.Buffer
	if l.JSON() {
		command.Stdout, command.Stderr = &stdout, &stderr
	}
	if o.input {
		command.Stdin = l.In
	}
	var exit *pb.Exit
	if o.terminal {
		exit, err = newTerminal(l.Terminal, o.input).exec(ctx, through, command)
	} else {
		signal.Reset(syscall.SIGPIPE) // with no terminal to restore, it may end this process as it does any filter
		exit, err = through.Exec(ctx, command)
	}
	if errors.Is(err, tunnel.ErrLost) {
		return cmdutil.FromServer(fmt.Errorf("%w\nthe command is stopped, and a task that still runs goes on: see tfmesos status %s", err, l.job.ID))
	} else if err != nil {
		return err
	}
	if exit.Reason != "" {
		l.Say("%s", exit.Reason)
	}
	if l.JSON() {
		err = l.PrintJSON(map[string]any{"task": task.ID, "exitCode": exit.Code, "stdout": stdout.String(), "stderr": stderr.String()})
	}
	return cmp.Or(err, exitWith(int(exit.Code)))
}

// passInterrupts passes the first Ctrl-C on to the command. The next, or any other signal, hangs up on it.
func passInterrupts(ctx context.Context, signals <-chan os.Signal, hangUp func(error)) <-chan string {
	names := make(chan string, 1)
	go func() {
		for first := true; ctx.Err() == nil; first = false {
			select {
			case <-ctx.Done():
			case received := <-signals:
				if first && received == os.Interrupt {
					names <- "SIGINT"
				} else {
					hangUp(exitWith(128 + int(received.(syscall.Signal))))
				}
			}
		}
	}()
	return names
}

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return cmdutil.ExitError{Code: code}
}
