package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func quotaCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quota",
		Short: "Show each user's and team's limits and use",
		Long: `Show each user's and team's limits and use. "3 of 8" is what their tasks have now, of their limit.
Past use is in GPU-hours, with CPUs and memory counted as GPUs, and fades with the half-life.
At equal priority, the user with the least use for their weight goes first.`,
		Example: "  tfmesos quota",
		Args:    cobra.NoArgs,
	}
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		quotas, err := c.Quotas(ctx)
		return term.PrintAnswer(quotas, err, func(w io.Writer) { printQuotas(w, quotas) })
	})
}

func printQuotas(w io.Writer, list client.QuotaList) {
	headings := []string{"GPUS", "CPUS", "MEM (MIB)", "MAX PRIORITY", "MAX TIMEOUT", "PAST USE"}
	users, teams := cmdutil.Table{slices.Concat([]string{"USER"}, headings, []string{"WEIGHT", "TEAMS"})}, cmdutil.Table{slices.Concat([]string{"TEAM"}, headings, []string{"MEMBERS"})}
	for _, q := range list.Users {
		users.Row(append(quotaCells(q), decimal(q.Weight), cmp.Or(strings.Join(q.Teams, ", "), "-"))...)
	}
	for _, q := range list.Teams {
		teams.Row(append(quotaCells(q), strings.Join(q.Members, ", "))...)
	}
	users.DropIfEmpty("TEAMS")
	for _, table := range []cmdutil.Table{users, teams} {
		if len(table) > 1 {
			table.DropIfEmpty("MAX PRIORITY")
			table.DropIfEmpty("MAX TIMEOUT")
			table.Print(w)
			fmt.Fprintln(w)
		}
	}
	if list.HalfLifeSeconds == 0 {
		fmt.Fprintln(w, "Past use is in GPU-hours, and never fades.")
	} else {
		fmt.Fprintf(w, "Past use is in GPU-hours, and halves in %s.\n", job.SpellDuration(job.Seconds(list.HalfLifeSeconds)))
	}
}

func quotaCells(q client.Quota) []string {
	priority, timeout := "-", "-"
	if q.Limits.Priority != nil {
		priority = strconv.Itoa(*q.Limits.Priority)
	}
	if q.Limits.TimeoutSeconds > 0 {
		timeout = job.SpellDuration(job.Seconds(q.Limits.TimeoutSeconds))
	}
	return []string{
		cmp.Or(q.Name, "(operator)"), ofLimit(q.Use.GPUs, q.Limits.GPUs), ofLimit(q.Use.CPUs, q.Limits.CPUs), ofLimit(q.Use.Mem, q.Limits.Mem),
		priority, timeout, fmt.Sprintf("%.2f", q.PastGPUHours),
	}
}

func ofLimit[T int | float64](used T, limit *T) string {
	if limit == nil {
		return decimal(float64(used))
	}
	return decimal(float64(used)) + " of " + decimal(float64(*limit))
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
