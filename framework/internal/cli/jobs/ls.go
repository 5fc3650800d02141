package jobs

import (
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
	cmd := &cobra.Command{Use: "ls", Short: "List a server's jobs", Example: "  tfmesos ls", Args: cobra.NoArgs}
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		if term.JSON() { // which has every task and experiment
			list, err := c.Jobs(ctx)
			return term.PrintAnswer(list, err, nil)
		}
		page, err := c.JobPage(ctx, client.JobFilter{Limit: client.AllJobs})
		return term.PrintAnswer(page, err, func(w io.Writer) { printRows(w, page.Jobs) })
	})
}

// printRows takes the newest job first, and prints it last.
func printRows(w io.Writer, jobs []client.JobRow) {
	table := cmdutil.Table{{"JOB", "STATE", "FINISHED", "GPUS HELD", "SUBMITTED", "METRICS", "REASON"}}
	for _, job := range slices.Backward(jobs) {
		tasks := 0
		for _, count := range job.Tasks {
			tasks += count
		}
		table.Row(job.ID, follow.StateWord(job.State, job.Starting), fmt.Sprintf("%d/%d", job.Tasks[client.TaskFinished], tasks),
			gpu.MarkSimulated(fmt.Sprint(job.HeldGPUs), job.Simulated && job.HeldGPUs > 0), job.SubmittedAt.Local().Format(time.DateTime),
			follow.FewMetrics(job.Metrics), job.Reason)
	}
	table.DropIfEmpty("METRICS")
	table.Print(w)
}
