package submit

import (
	"context"
	"errors"
	"math"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// launcher runs a made job to its end, wherever submit would.
type launcher struct {
	*submission
	flags                   fieldFlags
	reader                  *jobfile.Reader
	dryRun, verbose, detach bool
}

func addLauncher(cmd *cobra.Command, out *follow.Printer, flags fieldFlags) *launcher {
	l := &launcher{submission: &submission{Printer: out, cmd: cmd}, flags: flags}
	cmd.Flags().String("upload", "", uploadUsage)
	cmd.Flags().BoolVar(&l.dryRun, "dry-run", false, "print the job as a job file, and run nothing")
	l.cluster = target.AddFlags(cmd, out.Terminal)
	return l
}

// prepare chooses where the job will run, and reads what will be added to it. It comes before launch.
func (l *launcher) prepare(serverIgnores ...string) (err error) {
	if l.where, err = l.cluster.Choose(serverIgnores...); err == nil {
		l.reader, err = jobfile.NewReader(l.cmd, l.Terminal, l.where.Server != nil)
	}
	return err
}

func (l *launcher) launch(made *madeJob) error {
	l.Reword = l.flags.reword
	err := l.run(l.cmd.Context(), made)
	if err != nil && l.Reword(err.Error()) != err.Error() {
		return errors.New(l.Reword(err.Error()))
	}
	return err
}

func (l *launcher) run(ctx context.Context, made *madeJob) error {
	if image := l.reader.Options.Image; image != "" { // so that a dry run shows it
		made.container().Docker.Image = image
	}
	data, err := made.encode(l.flags)
	if err != nil {
		return err
	}
	file, err := l.reader.Parse(madeName, data, ".")
	if err != nil {
		return err
	}
	if l.verbose {
		l.Say("the job is %s", data)
	}
	if l.dryRun {
		l.Warn(file.Warnings)
		return l.PrintJSON(made.withSweepFlags(file.Jobs[0]))
	}
	if l.detach && l.where.Server == nil {
		return errors.New("--detach leaves the job with a server; name one with --server or $" + cmdutil.ServerEnv)
	}
	l.files = []jobfile.File{file}
	if err := l.packUpload(); err != nil {
		return err
	}
	if l.where.Server == nil {
		l.shareCores(&l.where.Own, file.Jobs[0])
	}
	if !made.Extension.Interactive && !warnOfInput(l.Terminal) {
		defer warnOfInput(l.Terminal) // what writes to a pipe may be slow
	}
	return l.start(ctx, !l.detach)
}

// shareCores lets a gang try itself out on a small machine, so long as each of its tasks would fit alone.
func (l *launcher) shareCores(config *app.Config, spec job.Spec) {
	if len(config.Masters) > 0 || config.Embedded.CPUs != 0 || config.Embedded.Agents != 1 {
		return
	}
	cores := float64(runtime.NumCPU())
	var asked, executors float64
	for _, role := range spec.Roles {
		if role.CPUs > cores {
			return
		}
		asked += role.CPUs * float64(role.Instances)
		executors += placement.ExecutorCPUs.Float() * float64(role.Instances)
	}
	if asked > cores {
		config.Embedded.CPUs = math.Ceil(asked + executors)
		l.Say("the tasks ask for %.4g cpus, and will share this machine's %g", asked, cores)
	}
}
