package submit

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

func retryCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID...",
		Short: "Run again what has failed or was killed of jobs or groups, and keep what has succeeded",
		Long: `Run again what has failed or was killed of jobs or groups; of a sweep, only those experiments.
A retry runs the job as it was submitted, with the code that it had unless --upload is given.
An experiment keeps its output folder, and any other job gets an empty one.
To go on from a checkpoint, see tfmesos rerun.`,
		Example: "  tfmesos retry /sweep --wait\n  tfmesos retry /train /evaluate\n  tfmesos retry /nightly/ --upload . --downstream --wait",
		Args:    cmdutil.Needs("one or more ids of jobs or groups", -1),
	}
	var o client.RetryOptions
	s := &submission{Printer: follow.AddSortFlag(cmd, term), cmd: cmd}
	cmd.Flags().String("upload", "", "run the code in `DIR`, in place of what the jobs had")
	cmd.Flags().BoolVar(&o.Downstream, "downstream", false, "go on to the jobs and services that depend on them, and run what is stale too")
	wait := cmd.Flags().Bool("wait", false, "follow the jobs to their end and the services until they are ready, with the new runs' logs")
	s.addKeyFlag()
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) (err error) {
		if o.Upload, o.Git, err = s.uploadTo(ctx, c); err != nil {
			return err
		}
		o.IdempotencyKey = s.key
		list, err := c.RetryAll(ctx, ids, o)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		s.Warn(list.Warnings)
		s.tellOfRetry(ctx, c, list.Jobs, o.Upload)
		if !*wait {
			return follow.PrintHeadlines(term, list)
		}
		f := s.follower(c, list.Jobs)
		f.OnlyNew = true
		return f.Await(ctx, list)
	})
}

// tellOfRetry says what a user may not expect of the jobs that run again.
func (s *submission) tellOfRetry(ctx context.Context, c *client.Client, jobs []client.Job, upload string) {
	var oldCode []string
	for _, job := range jobs {
		if job.Upload != "" && job.Upload != upload {
			oldCode = append(oldCode, job.ID)
		}
		if job.Experiments != nil || job.Service != nil || len(jobs) > mostTold {
			continue
		}
		// An error here would only cost the note.
		if list, _ := c.Runs(ctx, job.ID); len(list.Runs) > 1 && list.Runs[1].State != client.Succeeded && len(list.Runs[1].Metrics) > 0 {
			s.Say("note: %s starts over in a new output folder; to go on from a checkpoint instead, kill it and use tfmesos rerun %[1]s --run %s --resume", job.ID, list.Runs[1].Run)
		}
	}
	switch {
	case oldCode != nil && upload == "":
		s.Say("note: the retry of %s runs the code that was uploaded before; to run changed code, give --upload", someOf(oldCode))
	case oldCode != nil:
		s.Say("note: the retry of %s keeps its own code, which differs from that of the jobs that you named", someOf(oldCode))
	}
}

// mostTold bounds the jobs that notes are about.
const mostTold = 10

func someOf(ids []string) string {
	if len(ids) > mostTold {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:mostTold], ", "), len(ids)-mostTold)
	}
	return strings.Join(ids, ", ")
}
