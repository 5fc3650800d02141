package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
)

func retryCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "retry ID...",
		Short:   "Run failed or killed jobs again; of a sweep, only those experiments",
		Example: "  tfmesos retry /sweep --wait\n  tfmesos retry /train /evaluate",
		Args:    needs("one or more jobs' ids, a dependency before its dependants", -1),
	}
	wait := cmd.Flags().Bool("wait", false, "follow the jobs to their end, with the new runs' logs")
	addSortFlag(cmd, term)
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
				list.Jobs = slices.Delete(list.Jobs, i, len(list.Jobs))
				break
			}
		}

		switch {
		case len(list.Jobs) == 0:
			return fromServer(err)
		case err != nil || !*wait:
			return errors.Join(fromServer(err), term.print(list, func(w io.Writer) {
				for _, job := range list.Jobs {
					fmt.Fprintln(w, printable(headline(job)))
				}
			}))
		}
		logs := &logPrinter{term: term, client: c, prefix: prefixes(list.Jobs), tail: -1}
		logs.wanted = func(_ client.Task, attempt client.Attempt) bool { return !old[attempt.ID] }
		return awaitResults(ctx, &follower{term: term, client: c, logs: logs, reconnect: true}, list)
	})
}
