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
	cmd     *cobra.Command
	term    *terminal
	flags   fieldFlags
	cluster *frameworkFlags
	where   target
	dryRun  bool
	// killOnInterrupt has Ctrl-C kill a job on a server too, in place of detaching.
	killOnInterrupt bool
	verbose         bool
}

func addLauncher(cmd *cobra.Command, term *terminal, flags fieldFlags) *launcher {
	l := &launcher{cmd: cmd, term: term, flags: flags}
	addUploadFlag(cmd)
	cmd.Flags().BoolVar(&l.dryRun, "dry-run", false, "print the job as a job file, and run nothing")
	l.cluster = addClusterFlags(cmd, term)
	return l
}

func (l *launcher) launch(made *madeJob) error {
	l.term.reword = l.flags.reword
	err := l.run(l.cmd.Context(), made)
	if err != nil && l.flags.reword(err.Error()) != err.Error() {
		return errors.New(l.flags.reword(err.Error()))
	}
	return err
}

func (l *launcher) run(ctx context.Context, made *madeJob) error {
	server, own := l.where.server, l.where.own
	settings, err := jobSettings(l.cmd, l.term)
	if err != nil {
		return err
	}
	if settings.Image != "" { // so that a dry run shows it
		made.container().Docker.Image = settings.Image
	}
	data, err := made.encode(l.flags)
	if err != nil {
		return err
	}
	files, err := readMadeFile(l.cmd, l.term, madeName, data, settings, server != nil)
	if err != nil {
		return err
	}
	if l.verbose {
		l.term.say("the job is %s", data)
	}
	if l.dryRun {
		l.term.warn(files[0].Warnings)
		return l.term.printJSON(made)
	}
	if err := applyUpload(l.cmd, l.term, files); err != nil {
		return err
	}
	switch {
	case server == nil:
		l.shareCores(&own, files[0].Jobs[0])
		return runOwnFramework(ctx, l.term, own, files)
	case l.killOnInterrupt:
		return runAttached(ctx, l.term, server, files)
	}
	return submitToServer(ctx, l.term, server, files, true)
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
		l.term.say("the tasks ask for %.4g cpus, and will share this machine's %g", asked, cores)
	}
}

// runAttached follows jobs on a server, and kills them if it is interrupted.
func runAttached(ctx context.Context, term *terminal, c *client.Client, files []jobFile) error {
	signals, stop := notifyOfEnd()
	defer stop()

	term.say("submitting to the server at %s", c.URL())
	list, err := submitFiles(ctx, term, c, files)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	id := list.Jobs[0].ID
	go killOnSignal(ctx, term, c, []string{id}, signals, abort)

	logs := &logPrinter{term: term, client: c, prefix: prefixes(list.Jobs), tail: -1}
	err = (&follower{term: term, client: c, logs: logs, progress: true, reconnect: true}).follow(ctx, list.Jobs)
	logs.flush()
	if err != nil {
		term.say("%s may still be running: see tfmesos status and kill", id)
		return err
	}
	return cmp.Or(term.printResults(list, true), verdict(list.Jobs))
}
