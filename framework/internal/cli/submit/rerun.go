package submit

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func rerunCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rerun ID",
		Short: "Make a new run from an old one, with the same image, code and inputs",
		Long: `Make a new run from an old one, with the same image, code and inputs.

The old run may have ended in any way, and stays as it is. The new one has an
output folder of its own, which is empty unless --resume is given.`,
		Example: `  tfmesos rerun /mnist --wait
  tfmesos rerun /mnist --resume --set EPOCHS=20
  tfmesos rerun /mnist --run 82f0 --upload .
  tfmesos rerun /sweep --experiment 3 --resume`,
		Args: cmdutil.Needs("a job's id", 1),
	}
	var o client.RerunOptions
	s, flags := &submission{Printer: follow.AddSortFlag(cmd, term), cmd: cmd}, cmd.Flags()
	flags.StringVar(&o.Run, "run", "", "repeat the run whose `ID` starts so, not the latest")
	experiment := flags.Int("experiment", 0, "repeat only experiment `N` of a sweep, as a job of its own")
	flags.StringArrayVar(&o.Set, "set", nil, "override a parameter or variable with `NAME=VALUE`; repeat a name with other values to sweep over them")
	flags.StringVar(&o.Image, "image", "", "run in this `IMAGE`, in place of the very one that the old run had")
	flags.String("upload", "", "run the code in `DIR`, in place of the old run's")
	flags.BoolVar(&o.Resume, "resume", false, "start with a copy of the old run's output folder")
	wait := flags.Bool("wait", false, "follow the new run to its end, with its logs")
	s.addKeyFlag()

	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) (err error) {
		if o.IdempotencyKey = s.key; flags.Changed("experiment") {
			o.Experiment = experiment
		}
		if err := spec.CheckImage(o.Image); err != nil && flags.Changed("image") {
			return fmt.Errorf("--image %w", err)
		}
		if o.Upload, o.Git, err = s.uploadTo(ctx, c); err != nil {
			return err
		}
		job, err := c.Rerun(ctx, ids[0], o)
		if errors.Is(err, client.ErrOutcomeUnknown) {
			err = fmt.Errorf("%w\nbefore you run it again, see tfmesos runs %s", err, ids[0])
		}
		if err != nil {
			return cmdutil.FromServer(err)
		}
		s.Warn(job.Warnings)
		list := client.JobList{Jobs: []client.Job{job}, Warnings: job.Warnings}
		if *wait {
			return s.follower(c, list.Jobs).Await(ctx, list)
		}
		return s.Print(list, func(w io.Writer) {
			fmt.Fprintln(w, cmdutil.Printable(fmt.Sprintf("%s submitted as run %s, from run %s", job.ID, job.Run, job.RerunOf)))
		})
	})
}
