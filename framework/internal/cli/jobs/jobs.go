// Package jobs has the commands that show and change a server's jobs.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

// Commands returns the commands of this group.
func Commands(term *cmdutil.Terminal) []*cobra.Command {
	return []*cobra.Command{
		lsCommand(term), statusCommand(term), whyCommand(term), logsCommand(term), cpCommand(term), outputsCommand(term),
		waitCommand(term), killCommand(term), retryCommand(term), scaleCommand(term), restartCommand(term),
	}
}

func statusCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status ID...",
		Short:   "Show a job's tasks, their GPUs, and why it waits or failed",
		Example: "  tfmesos status /mnist\n  tfmesos status /mnist --output json\n  tfmesos status /sweep --sort -accuracy --csv",
		Args:    cmdutil.Needs("a job's id", -1),
	}
	run := cmd.Flags().String("run", "", "show the run with this `ID`, not the latest")
	asCSV := cmd.Flags().Bool("csv", false, "print a sweep's experiments as CSV")
	out := follow.AddSortFlag(cmd, term)
	cmd.Flags().BoolVar(&out.ShowTasks, "tasks", false, "also list the tasks of a sweep's experiments")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		if *asCSV && (term.JSON() || len(ids) > 1) {
			return errors.New("--csv takes one job, and no --output json")
		}
		list, err := getJobs(ctx, c, ids, *run)
		if err != nil {
			return err
		}
		if *asCSV {
			return sheet.WriteExperiments(term.Out, out.WithBest(out.Rank(list.Jobs)[0]))
		}
		return out.PrintResults(list, false)
	})
}

func getJobs(ctx context.Context, c *client.Client, ids []string, run string) (client.JobList, error) {
	var list client.JobList
	for _, id := range ids {
		job, err := c.Job(ctx, id, client.JobOptions{Run: run})
		if err != nil {
			return list, cmdutil.FromServer(err)
		}
		list.Jobs = append(list.Jobs, job)
	}
	return list, nil
}

func waitCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait ID...",
		Short:   "Wait for jobs to end; exit 1 unless all succeeded",
		Example: "  tfmesos wait /train /evaluate --timeout 2h\n  tfmesos wait --ready /serving",
		Args:    cmdutil.Needs("one or more jobs' ids", -1),
	}
	ready := cmd.Flags().Bool("ready", false, "for a service, "+waitReadyUsage)
	timeout := cmd.Flags().String("timeout", "", "stop waiting after this `DURATION`, such as 2h, or seconds, and exit 124; the jobs go on")
	out := follow.AddSortFlag(cmd, term)
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		if cmd.Flags().Changed("timeout") {
			limit, ok := config.ParseAge(*timeout)
			if !ok {
				limit, ok = config.ParseAge(*timeout + "s")
			}
			if !ok || limit == 0 {
				return fmt.Errorf("--timeout is %q; give a time such as 90s, or leave it out to wait without end", *timeout)
			}
			var cancel func()
			ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s; the jobs go on", limit))
			defer cancel()
		}
		list, err := getJobs(ctx, c, ids, "")
		if ctx.Err() != nil {
			return cmdutil.ExitError{Code: cmdutil.ExitTimeout, Cause: context.Cause(ctx)}
		} else if err != nil {
			return err
		}
		if *ready {
			if err := checkServices(term, list.Jobs); err != nil {
				return err
			}
		}
		return (&follow.Follower{Printer: out, Client: c, Progress: !*ready, Ready: *ready, Replacements: true}).Await(ctx, list)
	})
}

func killCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kill ID...",
		Short:   "Kill jobs, and wait until their tasks are gone",
		Example: "  tfmesos kill /mnist",
		Args:    cmdutil.Needs("one or more jobs' ids", -1),
	}
	noWait := cmd.Flags().Bool("no-wait", false, "return as soon as the server has the request")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		// A misspelt id kills nothing, rather than some.
		list, err := getJobs(ctx, c, ids, "")
		if err == nil {
			list, err = c.KillAll(ctx, follow.Refs(list.Jobs))
			err = cmdutil.FromServer(err)
		}
		if i := slices.IndexFunc(list.Jobs, wasReplaced); err == nil && i >= 0 {
			err = fmt.Errorf("%s has just been restarted or updated, and its new run goes on; kill it again", list.Jobs[i].ID)
		}
		if err == nil && !*noWait {
			_, err = (&follow.Follower{Printer: &follow.Printer{Terminal: term}, Client: c}).FollowOrDetach(ctx, list.Jobs)
		}
		if err != nil {
			return err
		}
		return printHeadlines(term, list)
	})
}

func retryCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID...",
		Short: "Run failed or killed jobs again; of a sweep, only those experiments",
		Long: `Run failed or killed jobs again; of a sweep, only those experiments.

A retry runs the job as it was submitted, with the code that was uploaded then.
An experiment keeps its output folder, and any other job gets an empty one.
For changed code, or to go on from a checkpoint, see tfmesos rerun.`,
		Example: "  tfmesos retry /sweep --wait\n  tfmesos retry /train /evaluate",
		Args:    cmdutil.Needs("one or more jobs' ids, a dependency before its dependants", -1),
	}
	wait := cmd.Flags().Bool("wait", false, "follow the jobs to their end, with the new runs' logs")
	out := follow.AddSortFlag(cmd, term)
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		list, err := getJobs(ctx, c, ids, "")
		if err != nil {
			return err
		}
		old := map[string]bool{}
		for i := range list.Jobs {
			for _, task := range list.Jobs[i].Tasks {
				for _, attempt := range follow.Launched(task) {
					old[attempt.ID] = attempt.State.Ended()
				}
			}
			failed := list.Jobs[i]
			if list.Jobs[i], err = c.Retry(ctx, ids[i]); err != nil {
				list.Jobs = list.Jobs[:i]
				break
			}
			tellOfRerun(term, list.Jobs[i])
			if list.Jobs[i].OutputDir != failed.OutputDir && len(failed.Metrics) > 0 {
				term.Say("note: %s starts over in a new output folder; to go on from a checkpoint instead, kill it and use tfmesos rerun %[1]s --run %s --resume", failed.ID, failed.Run)
			}
			list.Warnings = append(list.Warnings, list.Jobs[i].Warnings...)
		}

		switch {
		case len(list.Jobs) == 0:
			return cmdutil.FromServer(err)
		case err != nil || !*wait:
			return errors.Join(cmdutil.FromServer(err), printHeadlines(term, list))
		}
		logs := out.NewLogPrinter(c, list.Jobs)
		logs.Wanted = func(_ client.Task, attempt client.Attempt) bool { return !old[attempt.ID] }
		return (&follow.Follower{Printer: out, Client: c, Logs: logs}).Await(ctx, list)
	})
}

// tellOfRerun passes on the warnings of a retry or a restart, and says that changes to the code since the upload are not in it.
func tellOfRerun(term *cmdutil.Terminal, job client.Job) {
	term.Warn(job.Warnings)
	if job.Upload != "" {
		term.Say("note: %s runs the code that was uploaded when it was submitted; to run changed code, submit it again", job.ID)
	}
}

// printHeadlines prints one line for each job that a command has just changed.
func printHeadlines(term *cmdutil.Terminal, list client.JobList) error {
	return term.Print(list, func(w io.Writer) {
		for _, job := range list.Jobs {
			fmt.Fprintln(w, cmdutil.Printable(follow.Headline(job)))
		}
	})
}
