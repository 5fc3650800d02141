package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

func auditCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "Show who did what, to which job, GPU, host or token",
		Long: `Show who did what, the newest last. NAME is a job, a group, a GPU, a host, an image or a token's id or user.
An admin sees every record. Another user sees their own actions, and those on their jobs and tokens.
A TIME is a date, a date and time, or a span before now such as 36h or 7d.`,
		Example: "  tfmesos audit /mnist\n  tfmesos audit --action kill --since 24h\n  tfmesos audit --user ada --limit 0 --csv",
		Args:    cobra.MaximumNArgs(1),
	}
	var filter client.AuditFilter
	cmd.Flags().StringVar(&filter.User, "user", "", "only what this `USER` did")
	cmd.Flags().StringVar(&filter.Action, "action", "", "only this `ACTION`, such as submit, kill or drain")
	cmd.Flags().StringVar(&filter.Kind, "kind", "", "only actions on this `KIND`: job, group, gpu, host, token, image, upload, cluster or server")
	since := cmd.Flags().String("since", "", "only from `TIME` on")
	until := cmd.Flags().String("until", "", "only before `TIME`, or up to the end of that day")
	limit := cmd.Flags().Int("limit", 100, "show the latest `N` records; 0 for all")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV")

	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		var sinceErr, untilErr error
		filter.Since, sinceErr = parseMoment("--since", *since, time.Now(), 0)
		filter.Until, untilErr = parseMoment("--until", *until, time.Now(), 1)
		switch err := errors.Join(sinceErr, untilErr); {
		case err != nil:
			return err
		case *limit < 0:
			return fmt.Errorf("--limit is %d; give a number of records, or 0 for all", *limit)
		case *asCSV && term.JSON():
			return errors.New("--csv and --output json are two formats; leave one out")
		case len(args) > 0:
			filter.Name = args[0]
		}
		log, err := readAudit(ctx, c, filter, cmp.Or(*limit, math.MaxInt))
		switch {
		case err != nil:
			return cmdutil.FromServer(err)
		case len(log.Records) == 0:
			term.Say("no record matches")
		case log.Next != 0:
			term.Say("these are the latest %d records; --limit 0 shows all", len(log.Records))
		}
		if *asCSV {
			return writeAudit(term.Out, log.Records)
		}
		return term.Print(log, func(w io.Writer) { printAudit(w, log.Records) })
	})
}

// readAudit asks for pages until it has so many records, or all.
func readAudit(ctx context.Context, c *client.Client, filter client.AuditFilter, most int) (client.AuditLog, error) {
	log := client.AuditLog{Records: []client.AuditRecord{}}
	for {
		filter.Before, filter.Limit = log.Next, min(most-len(log.Records), client.MaxAuditRecords)
		page, err := c.Audit(ctx, filter)
		if log.Records, log.Next = append(log.Records, page.Records...), page.Next; err != nil || log.Next == 0 || len(log.Records) >= most {
			return log, err
		}
	}
}

func printAudit(w io.Writer, records []client.AuditRecord) {
	table := cmdutil.Table{{"TIME", "USER", "FROM", "ACTION", "WHAT", "RUN", "DETAIL"}}
	for _, r := range slices.Backward(records) {
		if r.Kind == "token" {
			r.Name += " of " + r.Owner
		}
		table.Row(r.At.Local().Format(time.DateTime), cmp.Or(r.User, "(operator)"), cmp.Or(r.From, "-"), r.Action,
			strings.TrimSpace(r.Kind+" "+r.Name), cmp.Or(r.Run, "-"), r.Detail)
	}
	table.DropIfEmpty("RUN")
	table.Print(w)
}

func writeAudit(w io.Writer, records []client.AuditRecord) error {
	rows := [][]string{{"at", "user", "token", "from", "action", "kind", "name", "run", "owner", "detail"}}
	for _, r := range slices.Backward(records) {
		rows = append(rows, []string{r.At.Local().Format(time.RFC3339), r.User, r.Token, r.From, r.Action, r.Kind, r.Name, r.Run, r.Owner, r.Detail})
	}
	return sheet.WriteCSV(w, rows)
}
