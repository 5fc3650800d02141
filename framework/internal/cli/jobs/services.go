package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

const waitReadyUsage = "wait until every instance is ready, and the others are gone"

func scaleCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scale ID INSTANCES",
		Short:   "Set how many instances a service has, without disturbing those that stay",
		Example: "  tfmesos scale /serving 4 --wait\n  tfmesos scale /jupyter 0",
		Args:    cmdutil.Needs("a service's id and a number of instances", 2),
	}
	return changeService(cmd, term, func(ctx context.Context, c *client.Client, args []string) (client.Job, error) {
		instances, err := strconv.Atoi(args[len(args)-1])
		if err != nil || len(args) != 2 {
			return client.Job{}, fmt.Errorf("%q is not a number of instances; write it like tfmesos scale /serving 4", args[len(args)-1])
		}
		job, err := c.Scale(ctx, args[0], instances)
		return job, cmdutil.FromServer(err)
	})
}

func restartCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restart ID",
		Short:   "Replace a service's instances in a rolling way, with the same definition",
		Example: "  tfmesos restart /serving --wait",
		Args:    cmdutil.Needs("a service's id", 1),
	}
	return changeService(cmd, term, func(ctx context.Context, c *client.Client, args []string) (client.Job, error) {
		job, err := c.Restart(ctx, args[0])
		if term.Warn(job.Warnings); job.Upload != "" {
			term.Say("note: %s runs the code that was uploaded when it was submitted; to run changed code, submit it again", job.ID)
		}
		return job, cmdutil.FromServer(err)
	})
}

func rollbackCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback ID",
		Short: "Bring back a service's earlier definition, with its code and its inputs",
		Long: `Bring back a service's earlier definition, with its code and its inputs, in a rolling way.
That is the last one before the present that was ready. The number of instances stays.
A replacement that is under way is given up. After one that has failed, the service stays as it is.`,
		Example: "  tfmesos rollback /serving --wait\n  tfmesos rollback /serving --run 82f0",
		Args:    cmdutil.Needs("a service's id", 1),
	}
	run := cmd.Flags().String("run", "", "bring back the run whose `ID` starts so, from tfmesos runs")
	return changeService(cmd, term, func(ctx context.Context, c *client.Client, args []string) (client.Job, error) {
		if *run == "" && cmd.Flags().Changed("run") {
			return client.Job{}, errors.New("--run is empty; give a run's id, from tfmesos runs")
		}
		job, err := c.Rollback(ctx, args[0], *run)
		switch term.Warn(job.Warnings); {
		case err != nil:
		case job.Unchanged && *run == "":
			term.Say("%s keeps the definition that it had before its last replacement, which was never ready; to go back further, run this again", job.ID)
		case job.Unchanged:
			term.Say("%s has that definition and those inputs already", job.ID)
		default:
			term.Say("%s goes back to run %s, as run %s", job.ID, job.RerunOf, job.Run)
		}
		return job, cmdutil.FromServer(err)
	})
}

// changeService has a command make a change and print the service: at once, or with --wait when the change is done.
func changeService(cmd *cobra.Command, term *cmdutil.Terminal, change func(context.Context, *client.Client, []string) (client.Job, error)) *cobra.Command {
	wait := cmd.Flags().Bool("wait", false, waitReadyUsage)
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		job, err := change(ctx, c, args)
		list := client.JobList{Jobs: []client.Job{job}, Warnings: job.Warnings}
		switch {
		case err != nil:
			return err
		case *wait:
			return (&follow.Follower{Printer: &follow.Printer{Terminal: term}, Client: c, Ready: follow.AnyService, OwnChange: true}).Await(ctx, list)
		}
		return follow.PrintHeadlines(term, list)
	})
}

// checkServices refuses wait --ready if none of the jobs can become ready, and otherwise says which cannot.
func checkServices(term *cmdutil.Terminal, jobs []client.Job) error {
	if !slices.ContainsFunc(jobs, func(job client.Job) bool { return job.Service != nil }) {
		return fmt.Errorf(`%s is no service, so it never becomes ready; leave out --ready to wait for its end. `+
			`A service has "restart": "always" under "tfmesos"`, jobs[0].ID)
	}
	for _, job := range jobs {
		if job.Service == nil && !job.State.Ended() {
			term.Say("%s is no service, so this waits for its end", job.ID)
		}
	}
	return nil
}

func wasReplaced(job client.Job) bool { return job.Service != nil && job.Service.ReplacedBy != "" }
