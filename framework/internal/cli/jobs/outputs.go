package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

func outputsCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "outputs [ID [DEST]]",
		Short: "List a run's output folder, or copy it here",
		Long: `List what a run has written to $TFMESOS_OUTPUT_DIR, or copy all of that into the folder DEST.
After a break, the same command goes on where it stopped. It exits 1 if it had to leave something out.
With no ID, list the runs whose results the server keeps, and the space that they take.`,
		Example: `  tfmesos outputs /mnist
  tfmesos outputs /mnist ./mnist-results
  tfmesos outputs /sweep best --experiment 7
  tfmesos outputs /mnist --run 3f9c --delete`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 2 || len(args) == 2 && (args[1] == "" || args[1] == "-") {
				return errors.New("outputs takes a job's id, and perhaps a folder to copy to: tfmesos outputs /mnist results")
			}
			return nil
		},
	}
	run := cmd.Flags().String("run", "", "the run with this `ID`, not the latest")
	experiment := cmd.Flags().Int("experiment", 0, "only experiment `N` of a sweep")
	remove := cmd.Flags().Bool("delete", false, "remove the run's output folder and logs from the server, for good")

	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		oneExperiment := cmd.Flags().Changed("experiment")
		switch {
		case len(args) == 0 && (*run != "" || oneExperiment || *remove):
			return errors.New("--run, --experiment and --delete need a job's id; see tfmesos outputs --help")
		case *remove && (len(args) > 1 || oneExperiment):
			return errors.New("--delete removes all of a run's results; leave out DEST and --experiment")
		case *remove && *run == "" && cmd.Flags().Changed("run"):
			return errors.New("--run is empty; give a run's id, from tfmesos outputs")
		case *remove:
			removed, err := c.DeleteOutputs(ctx, args[0], *run)
			return term.PrintAnswer(removed, err, func(w io.Writer) {
				fmt.Fprintf(w, "Removed the results of run %s of %s (%s)\n", removed.Run, removed.Job, size(removed.Bytes))
			})
		case len(args) == 0:
			list, err := c.KeptOutputs(ctx)
			return term.PrintAnswer(list, err, func(w io.Writer) { printKept(w, list) })
		}
		ref := client.OutputRef{ID: args[0], Run: *run}
		if oneExperiment {
			ref.Experiment = experiment
		}
		if len(args) == 1 {
			return listOutputs(ctx, term, c, ref)
		}
		return copyOutputs(ctx, term, c, ref, ".", transfer.Destination{Path: args[1]})
	})
}

func copyOutputs(ctx context.Context, term *cmdutil.Terminal, c *client.Client, ref client.OutputRef, name string, to transfer.Destination) error {
	var first client.FileList
	err := runCopy(ctx, term, &transfer.Copy{
		Path: name,
		List: func(ctx context.Context, after string) (client.FileList, error) {
			page, err := c.Outputs(ctx, ref, name, after)
			if err == nil && first.Run == "" {
				first, ref.Run = client.FileList{Run: page.Run, Live: page.Live, Retention: page.Retention}, page.Run // a later run may begin meanwhile
			}
			return page, err
		},
		Archive: func(ctx context.Context, span client.Span) (io.ReadCloser, error) {
			return c.OutputArchive(ctx, ref, span)
		},
	}, to)
	if err == nil {
		sayWhatFollows(term, first)
	}
	return err
}

func sayWhatFollows(term *cmdutil.Terminal, list client.FileList) {
	if list.Live {
		term.Say("run %s has not ended, so these are only the files that the server has so far", list.Run)
	} else if text := follow.Retention(list.Retention); text != "" {
		term.Say("on the server these results are %s", text)
	}
}

func listOutputs(ctx context.Context, term *cmdutil.Terminal, c *client.Client, ref client.OutputRef) error {
	list, err := c.Outputs(ctx, ref, "", "")
	for ref.Run = list.Run; err == nil && list.Next != ""; {
		var page client.FileList
		page, err = c.Outputs(ctx, ref, "", list.Next)
		list.Entries, list.Next = append(list.Entries, page.Entries...), page.Next
	}
	return term.PrintAnswer(list, err, func(w io.Writer) {
		table, files, bytes := cmdutil.Table{{"SIZE", "MODIFIED", "PATH"}}, 0, int64(0)
		for _, entry := range list.Entries {
			modified := entry.Modified.Local().Format(time.DateTime)
			switch entry.Type {
			case client.TypeFile:
				table.Row(size(entry.Size), modified, entry.Path)
				files, bytes = files+1, bytes+entry.Size
			case client.TypeFolder:
				table.Row("-", modified, entry.Path+"/")
			case client.TypeLink:
				table.Row("-", modified, entry.Path+" -> "+entry.Target)
			default:
				table.Row("-", modified, entry.Path+" (cannot be copied: "+entry.Problem+")")
			}
		}
		if len(table) > 1 {
			table.Print(w)
		}
		fmt.Fprintf(w, "Run %s of %s has %s, %s\n", list.Run, list.Job, cmdutil.Counted(files, "file"), size(bytes))
		sayWhatFollows(term, list)
	})
}

func printKept(w io.Writer, list client.OutputList) {
	table := cmdutil.Table{{"ID", "RUN", "OWNER", "SIZE", "UPLOAD", "ENDED", "EXPIRES"}}
	date := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return at.Local().Format(time.DateTime)
	}
	for _, o := range list.Outputs {
		table.Row(o.Job, o.Run, cmp.Or(o.Owner, "-"), size(o.Bytes), size(o.UploadBytes), date(o.EndedAt), date(o.ExpiresAt))
	}
	table.Print(w)
	if list.MaxBytesPerUser > 0 {
		fmt.Fprintf(w, "Each user may keep %s. An upload that several runs share counts once.\n", size(list.MaxBytesPerUser))
	}
}
