package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
)

func whyCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "why ID",
		Short:   "Show a job's place in the queue, and why each agent was turned down",
		Example: "  tfmesos why /train",
		Args:    needs("one job's id", 1),
	}
	return term.onServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		standing, err := c.Why(ctx, ids[0])
		return term.printAnswer(standing, err, func(w io.Writer) { printStanding(w, standing) })
	})
}

func printStanding(w io.Writer, s client.Standing) {
	line := func(format string, args ...any) { fmt.Fprintln(w, printable(fmt.Sprintf(format, args...))) }
	if s.Position == 0 {
		line("%s is not in the queue: its state is %s", s.ID, s.State)
	} else {
		line("%s is number %d of %d in the queue, with priority %d", s.ID, s.Position, s.Waiting, s.Priority)
	}
	switch {
	case s.Position == 0:
	case s.OwnerLimit != nil:
		line("its owner's jobs have %d GPUs, and may have %d", s.OwnerGPUs, *s.OwnerLimit)
	case s.Owner != "":
		line("%s's jobs have %d GPUs; at equal priority, users with fewer go first", s.Owner, s.OwnerGPUs)
	}
	if s.Reason != "" {
		line("%s", s.Reason)
	}

	for _, role := range s.Roles {
		fmt.Fprintln(w)
		line("each %s needs %s", role.Role, role.Needs)
		agents := Table{{"AGENTS", "TURNED DOWN FOR", "CLOSEST", "THERE"}}
		for _, rejection := range role.TurnedDown {
			agents.row(strconv.Itoa(rejection.Agents), rejection.Reason, rejection.Host, rejection.Detail)
		}
		if role.Fitting > 0 {
			agents.row(strconv.Itoa(role.Fitting), "-", "-", "one task would fit")
		}
		agents.print(w)
	}
}
