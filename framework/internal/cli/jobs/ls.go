package jobs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

func lsCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List a server's jobs",
		Example: "  tfmesos ls\n  tfmesos ls --mine --state queued,running\n  tfmesos ls --group /nightly --label model=bert",
		Args:    cobra.NoArgs,
	}
	chosen := addSelectionFlags(cmd)
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		filter, err := chosen.filter()
		if err != nil {
			return err
		}
		if term.JSON() { // which has every task and experiment
			list, err := c.SelectJobs(ctx, filter)
			return term.PrintAnswer(list, err, nil)
		}
		page, err := c.JobPage(ctx, filter)
		if err == nil && page.Total == 0 && chosen.given() {
			term.Say("no job matches")
		} else if filter.State == client.Waiting { // these come in the queue's order
			slices.Reverse(page.Jobs)
		}
		return term.PrintAnswer(page, err, func(w io.Writer) { printRows(w, page.Jobs) })
	})
}

// printRows takes the newest job first, and prints it last.
func printRows(w io.Writer, jobs []client.JobRow) {
	table := cmdutil.Table{{"JOB", "STATE", "FINISHED", "GPUS HELD", "SUBMITTED", "OWNER", "METRICS", "REASON"}}
	for _, job := range slices.Backward(jobs) {
		tasks := 0
		for _, count := range job.Tasks {
			tasks += count
		}
		state := follow.StateWord(job.State, job.Starting)
		if job.Deferred && state == string(client.Queued) {
			state = string(client.Deferred)
		}
		table.Row(job.ID, state, fmt.Sprintf("%d/%d", job.Tasks[client.TaskFinished], tasks),
			gpu.MarkSimulated(fmt.Sprint(job.HeldGPUs), job.Simulated && job.HeldGPUs > 0), job.SubmittedAt.Local().Format(time.DateTime),
			cmp.Or(job.Owner, "-"), follow.FewMetrics(job.Metrics), job.Reason)
	}
	table.DropIfEmpty("OWNER")
	table.DropIfEmpty("METRICS")
	table.Print(w)
}
