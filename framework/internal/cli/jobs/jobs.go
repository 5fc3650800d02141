// Package jobs has the commands that show and change a server's jobs.
package jobs

import (
	"context"
	"errors"
	"fmt"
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
		waitCommand(term), killCommand(term), deferCommand(term), undeferCommand(term), updateCommand(term),
		scaleCommand(term), restartCommand(term), rollbackCommand(term),
	}
}

func statusCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status ID...",
		Short:   "Show a job's tasks, their GPUs, and why it waits or failed; or a group's steps",
		Example: "  tfmesos status /mnist\n  tfmesos status /mnist --output json\n  tfmesos status /sweep --sort -accuracy --csv\n  tfmesos status /nightly/",
		Args:    cmdutil.Needs("the id of a job or a group", -1),
	}
	run := cmd.Flags().String("run", "", "show the run with this `ID`, not the latest")
	asCSV := cmd.Flags().Bool("csv", false, "print a sweep's experiments as CSV")
	out := follow.AddSortFlag(cmd, term)
	cmd.Flags().BoolVar(&out.ShowTasks, "tasks", false, "also list the tasks of a sweep's experiments, or show each job of a group in full")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		f, err := find(ctx, c, ids, client.JobOptions{Run: *run})
		switch {
		case err != nil:
			return err
		case *asCSV && (term.JSON() || len(ids) > 1 || len(f.Groups) > 0):
			return errors.New("--csv takes one job, and no --output json")
		case *asCSV:
			return sheet.WriteExperiments(term.Out, out.WithBest(out.Rank(f.Jobs)[0]))
		case term.JSON() && len(ids) == 1 && len(f.Groups) == 1:
			f.Groups[0].Jobs = out.Rank(f.Jobs)
			return term.PrintJSON(f.Groups[0])
		case term.JSON():
			return out.PrintResults(f.JobList, false)
		}
		inFull := slices.DeleteFunc(f.Jobs, func(job client.Job) bool {
			return !f.named[job.ID] && !out.ShowTasks && (job.Experiments == nil || !cmd.Flags().Changed("sort"))
		})
		if len(inFull) > 0 {
			err = out.PrintResults(client.JobList{Jobs: inFull}, false)
		}
		for i, group := range f.Groups {
			if i > 0 || len(inFull) > 0 {
				fmt.Fprintln(term.Out)
			}
			follow.PrintSteps(term.Out, group)
		}
		return err
	})
}

func waitCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait ID...",
		Short:   "Wait for jobs to end, and for a group's services to be ready; exit 1 unless all succeeded",
		Example: "  tfmesos wait /train /evaluate --timeout 2h\n  tfmesos wait --ready /serving\n  tfmesos wait /nightly/\n  tfmesos wait /train --run 82f0",
		Args:    cmdutil.Needs("one or more ids of jobs or groups", -1),
	}
	ready := cmd.Flags().Bool("ready", false, "for a service, "+waitReadyUsage)
	run := cmd.Flags().String("run", "", "wait for the run with this `ID`, and for no later one")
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
		if cmd.Flags().Changed("run") && (*run == "" || len(ids) > 1) { // a CI system's unset variable would wait for the latest
			return errors.New("--run takes the id of a run of one job, from tfmesos runs")
		}
		f, err := find(ctx, c, ids, client.JobOptions{Run: *run})
		if ctx.Err() != nil {
			return cmdutil.ExitError{Code: cmdutil.ExitTimeout, Cause: context.Cause(ctx)}
		} else if err != nil {
			return err
		}
		if *ready && len(f.Groups) == 0 {
			if err := checkServices(term, f.Jobs); err != nil {
				return err
			}
		}
		untilReady := func(job client.Job) bool { return *ready || !f.named[job.ID] }
		return (&follow.Follower{Printer: out, Client: c, Progress: !*ready, Ready: untilReady, Replacements: *run == ""}).Await(ctx, f.JobList)
	})
}
