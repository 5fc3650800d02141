package jobs

import (
	"context"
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
		tellOfRerun(term, job)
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
			return (&follow.Follower{Printer: &follow.Printer{Terminal: term}, Client: c, Ready: true}).Await(ctx, list)
		}
		return printHeadlines(term, list)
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
