// Package history has the commands that show a job's earlier runs.
package history

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

// Commands returns the commands of this group.
func Commands(term *cmdutil.Terminal) []*cobra.Command {
	return []*cobra.Command{runsCommand(term), showCommand(term)}
}

func runsCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runs ID",
		Short:   "List every kept run of a job, with its image and code, the newest first",
		Example: "  tfmesos runs /mnist\n  tfmesos runs /mnist --output json",
		Args:    cmdutil.Needs("a job's id", 1),
	}
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		list, err := c.Runs(ctx, ids[0])
		return term.PrintAnswer(list, err, func(w io.Writer) {
			table := cmdutil.Table{{"RUN", "STATE", "SUBMITTED", "TIME", "IMAGE", "CODE", "FROM"}}
			for _, run := range list.Runs {
				table.Row(run.Run, follow.StateWord(run.State, run.Starting), run.SubmittedAt.Local().Format(time.DateTime), took(run), images(run), follow.Code(run.Upload, run.Git), from(run))
			}
			table.Print(w)
		})
	})
}

func took(run client.Run) string {
	if run.StartedAt.IsZero() {
		return "-"
	}
	return cmp.Or(run.EndedAt, time.Now()).Sub(run.StartedAt).Round(time.Second).String()
}

func images(run client.Run) string {
	var names []string
	for _, image := range run.Images {
		name := image.Name
		if before, _, pinned := strings.Cut(name, "sha256:"); pinned {
			name = before + follow.ShortHash(name)
		} else if image.Digest != "" {
			name += "@" + follow.ShortHash(image.Digest)
		}
		names = append(names, name)
	}
	return cmp.Or(strings.Join(slices.Compact(names), ", "), "-")
}

func from(run client.Run) string {
	if run.ResumedFrom != "" {
		return run.ResumedFrom + " (resumed)"
	}
	return cmp.Or(run.RerunOf, "-")
}

func showCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print a run as a job file that submit accepts",
		Long: `Print a run as a job file that submit accepts, in JSON with either --output.

What no job file says goes to standard error: the image's digest, the uploaded
code and its commit, and the inputs. rerun repeats those too.`,
		Example: "  tfmesos show /mnist\n  tfmesos show /mnist --run 82f0 > job.json",
		Args:    cmdutil.Needs("a job's id", 1),
	}
	run := cmd.Flags().String("run", "", "show the run whose `ID` starts so, not the latest")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		shown, err := c.Definition(ctx, ids[0], *run)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		report := diag.NewReport("the server's answer")
		file, ok := doc.ParseJSON(string(shown.File), report)
		if !ok {
			return report.Err()
		}
		for _, line := range follow.Origin(shown.Run.Origin, shown.Run.Upload) {
			term.Say("%s: %s", line[0], line[1])
		}
		for _, input := range shown.Run.Inputs {
			term.Say("input: %s", follow.Input(input))
		}
		return cmdutil.WriteJSONText(term.Out, string(file.JSON()))
	})
}
