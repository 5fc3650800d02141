package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

const (
	byUser = "user"
	byJob  = "job"
)

func usageCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Add up GPU-hours by user and by job",
		Long: `Add up GPU-hours by user and by job. A task's GPUs count from its launch to its end,
busy or not. A TIME is a date, a date and time, or a span before now such as 36h or 7d.`,
		Example: `  tfmesos usage --since 7d
  tfmesos usage --since 2026-03-01 --until 2026-03-31 --by user --csv`,
		Args: cobra.NoArgs,
	}
	since := cmd.Flags().String("since", "", "the period starts at `TIME` (default the first record)")
	until := cmd.Flags().String("until", "", "the period ends at `TIME`, or with that day (default now)")
	by := cmd.Flags().String("by", "", "list by `user|job` only (default both, or job with --csv)")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV")

	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		from, fromErr := parseMoment("--since", *since, time.Now(), 0)
		to, toErr := parseMoment("--until", *until, time.Now(), 1)
		switch err := errors.Join(fromErr, toErr); {
		case err != nil:
			return err
		case *by != "" && *by != byUser && *by != byJob:
			return fmt.Errorf("--by is %q; give user or job", *by)
		case *asCSV && term.JSON():
			return errors.New("--csv and --output json are two formats; leave one out")
		}
		usage, err := c.Usage(ctx, from, to)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		for _, gap := range usage.Gaps {
			term.Say("warning: some hours are missing: %s", gap)
		}
		if *asCSV {
			return writeUsage(term.Out, usage, *by)
		}
		return term.Print(usage, func(w io.Writer) { printUsage(w, usage, *by) })
	})
}

// parseMoment reads a TIME, in the zone of now. A date stands for the midnight so many days after its start.
func parseMoment(flag, text string, now time.Time, days int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day.AddDate(0, 0, days), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if n, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(n)), nil
		}
	}
	if span, err := time.ParseDuration(text); err == nil && span > 0 {
		return now.Add(-span), nil
	}
	return time.Time{}, fmt.Errorf("%s is %q; give a date such as 2026-03-01, a time such as '2026-03-01 14:00', or a span such as 36h or 7d", flag, text)
}

func printUsage(w io.Writer, usage client.Usage, by string) {
	const layout = time.DateTime + " MST"
	fmt.Fprintf(w, "GPU-hours from %s to %s\n", usage.From.Local().Format(layout), usage.To.Local().Format(layout))
	if len(usage.Jobs) == 0 {
		fmt.Fprintln(w, "No task had a GPU.")
		return
	}
	hours := func(row client.GPUHours) string {
		text := fmt.Sprintf("%9.2f", row.Hours)
		if row.Hours < 0.005 {
			text = fmt.Sprintf("%9s", "<0.01")
		}
		return gpu.MarkSimulated(text, row.Simulated)
	}
	if by != byJob {
		fmt.Fprintln(w)
		table := cmdutil.Table{{"USER", "GPU-HOURS"}}
		for _, row := range usage.Users {
			table.Row(cmp.Or(row.Owner, "-"), hours(row))
		}
		table.Print(w)
	}
	if by != byUser {
		fmt.Fprintln(w)
		table := cmdutil.Table{{"JOB", "USER", "GPU-HOURS"}}
		for _, row := range usage.Jobs {
			table.Row(row.Job, cmp.Or(row.Owner, "-"), hours(row))
		}
		table.Print(w)
	}
}

// writeUsage repeats the period in each row, so that it survives in a spreadsheet.
func writeUsage(w io.Writer, usage client.Usage, by string) error {
	listed := usage.Jobs
	if by == byUser {
		listed = usage.Users
	}
	rows := [][]string{{"job", "user", "gpuHours", "simulated", "from", "to", "complete"}}
	for _, row := range listed {
		rows = append(rows, []string{
			row.Job, row.Owner, fmt.Sprintf("%.6f", row.Hours), fmt.Sprint(row.Simulated),
			usage.From.Local().Format(time.RFC3339), usage.To.Local().Format(time.RFC3339), fmt.Sprint(len(usage.Gaps) == 0),
		})
	}
	for i := 0; by == byUser && i < len(rows); i++ {
		rows[i] = slices.Delete(rows[i], 0, 1)
	}
	return sheet.WriteCSV(w, rows)
}
