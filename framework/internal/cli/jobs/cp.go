package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// containerSandbox is $MESOS_SANDBOX in a container, unless the agent has another --sandbox_directory.
const containerSandbox = "/mnt/mesos/sandbox"

func cpCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cp ID:PATH DEST",
		Short: "Copy a file or a folder out of a task's sandbox",
		Long: `Copy a file or a folder out of a task's sandbox, $MESOS_SANDBOX, while the task runs or afterwards.
PATH starts at the sandbox's top, or else at the command's working folder; with none, all of the
sandbox is copied. DEST is as for cp -r, or - for standard output.
It exits 1 if it had to leave something out.`,
		Example: `  tfmesos cp /mnist:model.keras .
  tfmesos cp /mnist:checkpoints ./saved --task worker:0 --attempt 1
  tfmesos cp /mnist:tfmesos-devices.json -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || !strings.Contains(args[0], ":") || args[1] == "" {
				return errors.New("cp takes a job's id with a path in its sandbox, and where to put the copy: tfmesos cp /mnist:model.keras saved.keras")
			}
			return nil
		},
	}
	var o logsOptions
	cmd.Flags().StringVar(&o.task, "task", "", "the `TASK`, if the job has several: an index, role:index, or a task id")
	cmd.Flags().IntVar(&o.experiment, "experiment", -1, "experiment `N` of a sweep")
	cmd.Flags().IntVar(&o.attempt, "attempt", 0, "attempt `N`, not the latest")
	cmd.Flags().StringVar(&o.run, "run", "", "the run with this `ID`, not the latest")

	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		id, name, _ := strings.Cut(args[0], ":")
		dest := args[1]
		if dest == "-" && term.JSON() {
			return errors.New("standard output cannot take both the file and --output json; name a DEST")
		}
		list, err := getJobs(ctx, c, []string{id}, o.run)
		if err != nil {
			return err
		}
		attemptID, err := o.oneAttempt(list.Jobs[0])
		if err != nil {
			return err
		}

		ctx, stop := cmdutil.UntilSignal(ctx) // so that no partial file stays
		defer stop()
		if inside, ok := strings.CutPrefix(name+"/", containerSandbox+"/"); ok {
			name = inside
		}
		name = path.Clean(name)
		archive, err := c.Files(ctx, attemptID, name)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		defer archive.Close()
		if err = unpack(term, archive, dest, name); errors.Is(err, transfer.ErrBroken) {
			return cmdutil.ExitError{Code: cmdutil.ExitUnreachable, Cause: fmt.Errorf("%w; if the task is changing these files, or its agent is away, try again later", err)}
		}
		return err
	})
}

// oneAttempt returns the id of the attempt that the options name.
func (o logsOptions) oneAttempt(job client.Job) (string, error) {
	wanted, tasks, err := o.selection(job)
	if err != nil {
		return "", err
	}
	if tasks > 1 {
		return "", fmt.Errorf("%d tasks of job %s have a sandbox each; choose one with --task or --experiment, from tfmesos status %s", tasks, job.ID, job.ID)
	}
	for _, task := range job.Tasks {
		for _, attempt := range slices.Backward(follow.Launched(task)) {
			if wanted(task, attempt) {
				return attempt.ID, nil
			}
		}
	}
	return "", fmt.Errorf("there is no sandbox yet: %s", follow.Headline(job))
}

func unpack(term *cmdutil.Terminal, archive io.Reader, dest, name string) error {
	if dest == "-" {
		return transfer.Print(archive, term.Out)
	}
	if name == "." {
		name = transfer.Top
	}
	result, err := transfer.Unpack(archive, dest, path.Base(name))
	for _, what := range result.LeftOut {
		term.Say("warning: left out %s", what)
	}
	if err == nil {
		err = term.Print(result, func(w io.Writer) {
			fmt.Fprintf(w, "Copied to %s (files: %d, %s)\n", cmdutil.Printable(result.Path), result.Files, units.BytesSize(float64(result.Bytes)))
		})
	}
	if err == nil && len(result.LeftOut) > 0 {
		return cmdutil.ExitError{Code: cmdutil.ExitJobFailed}
	}
	return err
}
