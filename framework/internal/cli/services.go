package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
)

const waitReadyUsage = "wait until every instance is ready, and the others are gone"

func scaleCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scale ID INSTANCES",
		Short:   "Set how many instances a service has, without disturbing those that stay",
		Example: "  tfmesos scale /serving 4 --wait\n  tfmesos scale /jupyter 0",
		Args:    needs("a service's id and a number of instances", 2),
	}
	wait := cmd.Flags().Bool("wait", false, waitReadyUsage)
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		instances, err := strconv.Atoi(args[len(args)-1])
		if err != nil || len(args) != 2 {
			return fmt.Errorf("%q is not a number of instances; write it like tfmesos scale /serving 4", args[len(args)-1])
		}
		job, err := c.Scale(ctx, args[0], instances)
		if err != nil {
			return fromServer(err)
		}
		return reportServices(ctx, term, c, client.JobList{Jobs: []client.Job{job}}, *wait)
	})
}

func restartCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restart ID",
		Short:   "Replace a service's instances in a rolling way, with the same definition",
		Example: "  tfmesos restart /serving --wait",
		Args:    needs("a service's id", 1),
	}
	wait := cmd.Flags().Bool("wait", false, waitReadyUsage)
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		job, err := c.Restart(ctx, args[0])
		if err != nil {
			return fromServer(err)
		}
		return reportServices(ctx, term, c, client.JobList{Jobs: []client.Job{job}}, *wait)
	})
}

// reportServices prints services that have just been changed, perhaps once that is done.
func reportServices(ctx context.Context, term *terminal, c *client.Client, list client.JobList, wait bool) error {
	if wait {
		return awaitReady(ctx, term, c, list)
	}
	return term.print(list, func(w io.Writer) {
		for _, job := range list.Jobs {
			fmt.Fprintln(w, printable(headline(job)))
		}
	})
}

// deployed reports whether the job is a service that has what its last change asked for.
func deployed(job client.Job) bool {
	return job.Service != nil && !job.State.Ended() && !job.Service.Deploying && job.Service.Ready >= job.Service.Instances
}

// awaitReady follows services until they are deployed, and other jobs to their end.
func awaitReady(ctx context.Context, term *terminal, c *client.Client, list client.JobList) error {
	detached, err := followOrDetach(ctx, &follower{term: term, client: c, reconnect: true, until: deployed}, list.Jobs)
	if err == nil {
		err = term.printResults(list, false)
	}
	if detached {
		term.say("detached; the change goes on: see tfmesos status")
		return errors.Join(err, exitError{code: exitDetached})
	}
	for _, job := range list.Jobs {
		if err == nil && !deployed(job) {
			err = verdict([]client.Job{job})
		}
	}
	return err
}

// applyReplace passes submit's --replace on.
func applyReplace(cmd *cobra.Command, files []jobFile, toServer bool) error {
	replace, _ := cmd.Flags().GetBool("replace") // submit has the flag
	if replace && !toServer {
		return errors.New("--replace updates a server's services; name one with --server or $" + serverEnv)
	}
	for i := range files {
		files[i].options.Replace = replace
	}
	return nil
}
