package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

func killCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "kill [ID...]",
		SuggestFor: []string{"cancel", "stop"},
		Short:      "Kill jobs, groups or experiments, and wait until their tasks are gone",
		Example:    "  tfmesos kill /mnist\n  tfmesos kill /nightly/\n  tfmesos kill /sweep --experiment 3\n  tfmesos kill --mine --state queued",
	}
	b := newBulk(cmd, term, "killing", func(client.JobRow) bool { return true })
	noWait := cmd.Flags().Bool("no-wait", false, "return as soon as the server has the request")
	experiments := cmd.Flags().StringSlice("experiment", nil, "kill only the experiments with these `NUMBERS`, such as 3 or 2,5-7, and let the rest of the sweep go on")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		if cmd.Flags().Changed("experiment") {
			if len(ids) != 1 || b.given() || b.dryRun || len(*experiments) == 0 {
				return errors.New("--experiment takes one sweep, and no selection or --dry-run; write it like tfmesos kill /sweep --experiment 3")
			}
			indexes, err := parseExperiments(*experiments)
			if err != nil {
				return err
			}
			return killExperiments(ctx, term, c, ids[0], indexes, !*noWait)
		}
		jobs, err := b.choose(ctx, c, ids)
		if err != nil || jobs.refs == nil {
			return err
		}
		list, err := c.KillAll(ctx, jobs.refs)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		if i := slices.IndexFunc(list.Jobs, wasReplaced); i >= 0 {
			return fmt.Errorf("%s has just been restarted or updated, and its new run goes on; kill it again", list.Jobs[i].ID)
		}
		if !*noWait {
			if _, err := (&follow.Follower{Printer: &follow.Printer{Terminal: term}, Client: c}).FollowOrDetach(ctx, list.Jobs); err != nil {
				return err
			}
		}
		return follow.PrintHeadlines(term, list)
	})
}

// parseExperiments reads numbers and ranges, and returns each index once, in order.
func parseExperiments(items []string) (indexes []int, _ error) {
	for _, item := range items {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || first > last || last >= sweep.MaxExperiments {
			return nil, fmt.Errorf("--experiment has %q; give numbers or ranges from 0 to %d, such as 3 or 2,5-7", item, sweep.MaxExperiments-1)
		}
		for index := first; index <= last; index++ {
			indexes = append(indexes, index)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(indexes))), nil
}

// killExperiments takes their indexes in order.
func killExperiments(ctx context.Context, term *cmdutil.Terminal, c *client.Client, id string, indexes []int, wait bool) error {
	found, err := c.Job(ctx, id, client.JobOptions{Experiment: &indexes[0]})
	if err != nil {
		return cmdutil.FromServer(err)
	}
	list, err := c.KillExperiments(ctx, client.JobRef{ID: found.ID, Run: found.Run}, indexes[0], indexes[1:]...)
	if err != nil {
		return cmdutil.FromServer(err)
	}
	// A retry may give an experiment a new run as soon as this one has ended.
	killed := slices.Clone(list.Jobs[0].Experiments)
	gone := func(job client.Job) bool {
		return !slices.ContainsFunc(indexes, func(i int) bool { return !job.Experiments[i].State.Ended() && job.Experiments[i].Run == killed[i].Run })
	}
	if wait && !gone(list.Jobs[0]) {
		if _, err := (&follow.Follower{Printer: &follow.Printer{Terminal: term}, Client: c, Until: gone}).FollowOrDetach(ctx, list.Jobs); err != nil {
			return err
		}
	}
	return term.Print(list, func(w io.Writer) {
		for _, i := range indexes {
			e := list.Jobs[0].Experiments[i]
			fmt.Fprintln(w, cmdutil.Printable(follow.Headline(client.Job{ID: fmt.Sprintf("%s #%d", found.ID, i), State: e.State, Starting: e.Starting, Reason: e.Reason})))
		}
	})
}
