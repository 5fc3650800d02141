package jobs

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

func whyCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "why ID",
		Short:   "Show a job's place in the queue, when it may start, and why each agent was turned down",
		Example: "  tfmesos why /train",
		Args:    cmdutil.Needs("one job's id", 1),
	}
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		standing, err := c.Why(ctx, ids[0])
		return term.PrintAnswer(standing, err, func(w io.Writer) { printStanding(w, standing) })
	})
}

func printStanding(w io.Writer, s client.Standing) {
	line := func(format string, args ...any) { fmt.Fprintln(w, cmdutil.Printable(fmt.Sprintf(format, args...))) }
	switch {
	case s.WaitsForService:
		line("%s is waiting for %s to be ready.", s.ID, s.WaitsFor)
		return
	case s.WaitsFor != "":
		line("%s is waiting for %s to finish.", s.ID, s.WaitsFor)
		return
	case s.Position > 0:
		line("%s is number %d of %d in the queue, with priority %d.", s.ID, s.Position, s.Waiting, s.Priority)
	case s.State.Ended():
		line("%s has ended: its state is %s.", s.ID, s.State)
	default:
		line("%s is %s.", s.ID, follow.StateWord(s.State, s.Starting))
	}
	switch {
	case s.Position == 0:
	case s.OwnerLimit != nil:
		line("Its owner's jobs have %s, and may have %d.", cmdutil.Counted(s.OwnerGPUs, "GPU"), *s.OwnerLimit)
	case s.Owner != "":
		line("At equal priority, the user with the least use goes first; tfmesos quota has that of %s.", s.Owner)
	}
	if s.Reason != "" {
		line("%s", s.Reason)
	}
	if wait := time.Until(s.EstimatedStart).Round(time.Second); wait > 0 {
		line("Estimated start: %s, in %s, if each job ahead runs until its timeout.", s.EstimatedStart.Local().Format(time.DateTime), wait)
	} else if !s.EstimatedStart.IsZero() {
		line("Estimated start: now.")
	} else if s.NoEstimate != "" {
		line("There is no estimated start: %s", s.NoEstimate)
	}
	if len(s.HeldOn) > 0 {
		line("Room is reserved for it on %s.", strings.Join(s.HeldOn, ", "))
	}

	for _, role := range s.Roles {
		fmt.Fprintln(w)
		line("Each %s needs %s.", role.Role, role.Needs)
		agents := cmdutil.Table{{"AGENTS", "TURNED DOWN FOR", "CLOSEST", "THERE"}}
		for _, rejection := range role.TurnedDown {
			agents.Row(strconv.Itoa(rejection.Agents), rejection.Reason, rejection.Host, rejection.Detail)
		}
		if role.Fitting > 0 {
			agents.Row(strconv.Itoa(role.Fitting), "nothing", "-", "one task would fit")
		}
		agents.Print(w)
	}
}
