package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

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
		Short: "Copy a file or a folder out of a task's sandbox or its output folder",
		Long: `Copy a file or a folder out of a task's sandbox, $MESOS_SANDBOX, while the task runs or afterwards.
PATH starts at the sandbox's top, or else at the command's working folder, or else at
$TFMESOS_OUTPUT_DIR, which outlives the sandbox. With none, all of the sandbox is copied.
DEST is as for cp -r, or - for standard output. After a break, the same command goes on where it stopped.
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
		if inside, ok := strings.CutPrefix(name+"/", containerSandbox+"/"); ok {
			name = inside
		}
		name = path.Clean(name)
		to := transfer.Destination{Path: dest, Name: path.Base(name)}
		if name == "." {
			to.Name = transfer.Top
		}

		ref := o.outputRef(id)
		job, err := c.Job(ctx, id, client.JobOptions{Run: o.run, Experiment: ref.Experiment})
		var attemptID string
		if err = cmdutil.FromServer(err); err == nil {
			attemptID, err = o.oneAttempt(job)
		}
		// A run that has been pruned, or that has no one sandbox to look in, still has its output folder.
		if err != nil && o.task == "" && o.attempt == 0 && cmdutil.ExitCode(err) == cmdutil.ExitBadInput {
			if _, outputsErr := c.Outputs(ctx, ref, name, ""); outputsErr == nil && (name != "." || job.ID == "") {
				return copyOutputs(ctx, term, c, ref, name, to)
			} else if outputsErr != nil && job.ID == "" {
				return cmdutil.FromServer(outputsErr)
			}
		}
		if err != nil {
			return err
		}
		if !job.State.Ended() && name != "." && beingWritten(ctx, func() (client.FileList, error) { return c.ListFiles(ctx, attemptID, name, "") }) {
			if _, err := c.Outputs(ctx, ref, name, ""); err == nil && o.task == "" && o.attempt == 0 {
				term.Say("the task keeps writing %q, so this is the last whole copy on the server", name)
				return copyOutputs(ctx, term, c, ref, name, to)
			}
			term.Say("warning: the task keeps writing %q, so this copy may be half written", name)
		}
		told := false
		return runCopy(ctx, term, &transfer.Copy{
			Path: name,
			List: func(ctx context.Context, after string) (client.FileList, error) {
				page, err := c.ListFiles(ctx, attemptID, name, after)
				// The whole output folder is not the whole sandbox, and a live run's may be behind it.
				if err == nil && !page.Sandbox && !told && (name == "." || page.Live) {
					told = true
					term.Say("the sandbox does not give this, so it comes from the output folder on the server")
				}
				return page, err
			},
			Archive: func(ctx context.Context, span client.Span) (io.ReadCloser, error) {
				return c.FilesIn(ctx, attemptID, span)
			},
		}, to)
	})
}

func (o logsOptions) outputRef(id string) client.OutputRef {
	ref := client.OutputRef{ID: id, Run: o.run}
	if o.experiment >= 0 {
		ref.Experiment = &o.experiment
	}
	return ref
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
