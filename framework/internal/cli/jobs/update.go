package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func deferCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "defer [ID...]",
		SuggestFor: []string{"hold"},
		Short:      "Keep waiting jobs from starting, without losing their place in the queue",
		Long: `Keep waiting jobs from starting until tfmesos undefer, as Slurm's hold does. They keep their place
in the queue, and hold up no other job. Tasks and experiments that have started go on.`,
		Example: "  tfmesos defer /train\n  tfmesos defer --mine --label stage=test",
	}
	b := newBulk(cmd, term, "deferring", func(row client.JobRow) bool { return row.Waiting() && !row.Deferred })
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		return b.update(ctx, c, ids, client.JobUpdate{Deferred: new(true)}, func(client.Job) string { return "deferred" })
	})
}

func undeferCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "undefer [ID...]",
		SuggestFor: []string{"release"},
		Short:      "Let deferred jobs start",
		Example:    "  tfmesos undefer /train\n  tfmesos undefer --mine",
	}
	b := newBulk(cmd, term, "undeferring", func(row client.JobRow) bool { return row.Deferred })
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		return b.update(ctx, c, ids, client.JobUpdate{Deferred: new(false)}, func(client.Job) string { return "undeferred" })
	})
}

func updateCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "update [ID...]",
		Short:   "Change the priority or the timeout of jobs that wait or run",
		Example: "  tfmesos update /train --timeout 12h\n  tfmesos update --group /nightly --priority -5",
	}
	b := newBulk(cmd, term, "updating", func(client.JobRow) bool { return true })
	priority := cmd.Flags().Int("priority", 0, "the new priority, `N` from -1000 to 1000; the highest goes first")
	timeout := cmd.Flags().String("timeout", "", "the new `DURATION` from the job's first start, such as 12h or 3d; 0 for none")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		var update client.JobUpdate
		if cmd.Flags().Changed("priority") {
			update.Priority = priority
		}
		if cmd.Flags().Changed("timeout") {
			limit, ok := config.ParseAge(*timeout) // a bare number is minutes to Slurm, and as seconds could end a job
			if !ok || limit > job.Seconds(job.MaxTimeoutSeconds) {
				return fmt.Errorf("--timeout is %q; give a time with its unit, of up to a year, such as 12h or 3d, or 0 for none", *timeout)
			}
			update.TimeoutSeconds = new(int(math.Ceil(limit.Seconds())))
		}
		if update == (client.JobUpdate{}) {
			return errors.New("there is nothing to change; give --priority, --timeout or both")
		}
		return b.update(ctx, c, ids, update, describeSettings)
	})
}

func describeSettings(j client.Job) string {
	if j.TimeoutSeconds == 0 {
		return fmt.Sprintf("has priority %d, and no timeout", j.Priority)
	}
	return fmt.Sprintf("has priority %d, and a timeout of %s", j.Priority, job.Seconds(j.TimeoutSeconds))
}

// update sends the change, and prints each job with what describe says of it.
func (b *bulk) update(ctx context.Context, c *client.Client, ids []string, update client.JobUpdate, describe func(client.Job) string) error {
	jobs, err := b.choose(ctx, c, ids)
	if err != nil || jobs.refs == nil {
		return err
	}
	update.IfPossible = !jobs.allNamed // one of many may have started or ended since it was listed
	list, err := c.Update(ctx, jobs.refs, update)
	b.term.Warn(list.Warnings)
	return b.term.PrintAnswer(list, err, func(w io.Writer) {
		for _, j := range list.Jobs {
			fmt.Fprintln(w, cmdutil.Printable(j.ID), describe(j))
		}
	})
}
