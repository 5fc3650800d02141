package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// launcher runs a made job to its end, wherever submit would.
type launcher struct {
	*submission
	flags  fieldFlags
	reader *jobReader
	dryRun bool
	// killOnInterrupt has Ctrl-C kill a job on a server too, in place of detaching.
	killOnInterrupt bool
	verbose         bool
}

func addLauncher(cmd *cobra.Command, out *printer, flags fieldFlags) *launcher {
	l := &launcher{submission: newSubmission(cmd, out), flags: flags}
	cmd.Flags().BoolVar(&l.dryRun, "dry-run", false, "print the job as a job file, and run nothing")
	l.cluster = addClusterFlags(cmd, out.terminal)
	return l
}

// prepare chooses where the job will run, and reads what will be added to it. It comes before launch.
func (l *launcher) prepare(serverIgnores ...string) (err error) {
	if l.where, err = l.cluster.choose(serverIgnores...); err == nil {
		l.reader, err = newJobReader(l.cmd, l.terminal, l.where.server != nil)
	}
	return err
}

func (l *launcher) launch(made *madeJob) error {
	l.reword = l.flags.reword
	err := l.run(l.cmd.Context(), made)
	if err != nil && l.reword(err.Error()) != err.Error() {
		return errors.New(l.reword(err.Error()))
	}
	return err
}

func (l *launcher) run(ctx context.Context, made *madeJob) error {
	if image := l.reader.options.Image; image != "" { // so that a dry run shows it
		made.container().Docker.Image = image
	}
	data, err := made.encode(l.flags)
	if err != nil {
		return err
	}
	file, err := l.reader.parse(madeName, data, ".")
	if err != nil {
		return err
	}
	if l.verbose {
		l.say("the job is %s", data)
	}
	if l.dryRun {
		l.warn(file.Warnings)
		return l.printJSON(made)
	}
	l.files = []jobFile{file}
	switch err := l.pack(); {
	case err != nil:
		return err
	case l.where.server == nil:
		l.shareCores(&l.where.own, file.Jobs[0])
		return l.onOwnFramework(ctx)
	case l.killOnInterrupt:
		return l.runAttached(ctx, l.where.server)
	}
	return l.toServer(ctx, true)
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
		l.say("the tasks ask for %.4g cpus, and will share this machine's %g", asked, cores)
	}
}

// runAttached follows the job on a server, and kills it if the command is interrupted.
func (l *launcher) runAttached(ctx context.Context, c *client.Client) error {
	signals, stop := notifyOfEnd()
	defer stop()

	l.say("submitting to the server at %s", c.URL())
	list, err := l.send(ctx, c)
	if err != nil {
		return err
	}
	if err := l.follower(c, list.Jobs).followOrKill(ctx, list.Jobs, signals); err != nil {
		l.say("%s may still be running: see tfmesos status and kill", list.Jobs[0].ID)
		return err
	}
	return cmp.Or(l.printResults(list, true), verdict(list.Jobs))
}
