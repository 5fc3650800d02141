package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

func lsCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List a server's jobs", Example: "  tfmesos ls", Args: cobra.NoArgs}
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := c.Jobs(ctx)
		return term.printAnswer(list, err, func(w io.Writer) { printJobs(w, list.Jobs) })
	})
}

func printJobs(w io.Writer, jobs []client.Job) {
	table := Table{{"JOB", "STATE", "FINISHED", "GPUS HELD", "SUBMITTED", "REASON"}}
	for _, job := range jobs {
		finished, gpus, simulated := 0, 0, false
		for _, task := range job.Tasks {
			switch {
			case task.State == client.TaskFinished:
				finished++
			case !task.State.Ended():
				gpus += len(task.GPUs)
				simulated = simulated || task.Simulated
			}
		}
		table.row(job.ID, string(job.State), fmt.Sprintf("%d/%d", finished, len(job.Tasks)), gpu.MarkSimulated(fmt.Sprint(gpus), simulated),
			job.SubmittedAt.Local().Format(time.DateTime), job.Reason)
	}
	table.print(w)
}

func statusCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status ID...",
		Short:   "Show a job's tasks, their GPUs, and why it waits or failed",
		Example: "  tfmesos status /mnist\n  tfmesos status /mnist --output json\n  tfmesos status /sweep --sort -accuracy --csv",
		Args:    needs("a job's id", -1),
	}
	run := cmd.Flags().String("run", "", "show the run with this `ID`, not the latest")
	asCSV := cmd.Flags().Bool("csv", false, "print a sweep's experiments as CSV")
	out := addSortFlag(cmd, term)
	cmd.Flags().BoolVar(&out.showTasks, "tasks", false, "also list the tasks of a sweep's experiments")
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		if *asCSV && (term.json() || len(ids) > 1) {
			return errors.New("--csv takes one job, and no --output json")
		}
		list, err := getJobs(ctx, c, ids, *run)
		if err != nil {
			return err
		}
		if *asCSV {
			return writeExperiments(term.Out, out.rank(list.Jobs)[0])
		}
		return out.printResults(list, false)
	})
}

func getJobs(ctx context.Context, c *client.Client, ids []string, run string) (client.JobList, error) {
	var list client.JobList
	for _, id := range ids {
		job, err := c.Job(ctx, id, client.JobOptions{Run: run})
		if err != nil {
			return list, fromServer(err)
		}
		list.Jobs = append(list.Jobs, job)
	}
	return list, nil
}

func waitCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait ID...",
		Short:   "Wait for jobs to end; exit 1 unless all succeeded",
		Example: "  tfmesos wait /train /evaluate\n  tfmesos wait --ready /serving",
		Args:    needs("one or more jobs' ids", -1),
	}
	ready := cmd.Flags().Bool("ready", false, "for a service, "+waitReadyUsage)
	out := addSortFlag(cmd, term)
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		list, err := getJobs(ctx, c, ids, "")
		if err != nil {
			return err
		}
		return (&follower{printer: out, client: c, progress: !*ready, ready: *ready}).await(ctx, list)
	})
}

func killCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kill ID...",
		Short:   "Kill jobs, and wait until their tasks are gone",
		Example: "  tfmesos kill /mnist",
		Args:    needs("one or more jobs' ids", -1),
	}
	noWait := cmd.Flags().Bool("no-wait", false, "return as soon as the server has the request")
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		// A misspelt id kills nothing, rather than some.
		list, err := getJobs(ctx, c, ids, "")
		for i := 0; err == nil && i < len(ids); i++ {
			list.Jobs[i], err = c.Kill(ctx, ids[i])
			err = fromServer(err)
		}
		if err == nil && !*noWait {
			_, err = (&follower{printer: &printer{terminal: term}, client: c}).followOrDetach(ctx, list.Jobs)
		}
		if err != nil {
			return err
		}
		return printHeadlines(term, list)
	})
}

func retryCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "retry ID...",
		Short:   "Run failed or killed jobs again; of a sweep, only those experiments",
		Example: "  tfmesos retry /sweep --wait\n  tfmesos retry /train /evaluate",
		Args:    needs("one or more jobs' ids, a dependency before its dependants", -1),
	}
	wait := cmd.Flags().Bool("wait", false, "follow the jobs to their end, with the new runs' logs")
	out := addSortFlag(cmd, term)
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		list, err := getJobs(ctx, c, ids, "")
		if err != nil {
			return err
		}
		old := map[string]bool{}
		for i := range list.Jobs {
			for _, task := range list.Jobs[i].Tasks {
				for _, attempt := range launched(task) {
					old[attempt.ID] = attempt.State.Ended()
				}
			}
			if list.Jobs[i], err = c.Retry(ctx, ids[i]); err != nil {
				list.Jobs = list.Jobs[:i]
				break
			}
		}

		switch {
		case len(list.Jobs) == 0:
			return fromServer(err)
		case err != nil || !*wait:
			return errors.Join(fromServer(err), printHeadlines(term, list))
		}
		logs := out.newLogPrinter(c, list.Jobs)
		logs.wanted = func(_ client.Task, attempt client.Attempt) bool { return !old[attempt.ID] }
		return (&follower{printer: out, client: c, logs: logs}).await(ctx, list)
	})
}

// printHeadlines prints one line for each job that a command has just changed.
func printHeadlines(term *terminal, list client.JobList) error {
	return term.print(list, func(w io.Writer) {
		for _, job := range list.Jobs {
			fmt.Fprintln(w, printable(headline(job)))
		}
	})
}
