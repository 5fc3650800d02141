// Package submit has the commands that write, check and submit jobs.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	pb "github.com/tfmesos/tfmesos/proto"
)

// Commands returns the commands of this group.
func Commands(term *cmdutil.Terminal) []*cobra.Command {
	return []*cobra.Command{
		submitCommand(term), runCommand(term), tfrunCommand(term), notebookCommand(term), rerunCommand(term), retryCommand(term),
		initCommand(term), validateCommand(term), convertCommand(term), schemaCommand(term),
	}
}

const imageUsage = "run every job in this `IMAGE`, in place of its own or of none"

var uploadUsage = fmt.Sprintf("copy `DIR` into each task's sandbox and start the command there; honours ignore files; at most %d MiB", upload.MaxBytes>>20)

func submitCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit FILE...",
		Short: "Run the jobs in Marathon-style files",
		Long: `Run the jobs in Marathon-style files, AWS Batch job definitions or ECS task
definitions, in JSON or YAML; - is standard input.

With a server, the jobs go to it, and Ctrl-C only detaches from them.
Without one, submit is its own framework, on --master or on a cluster that it
starts on this machine. It then always waits, and Ctrl-C kills the jobs.`,
		Example: `  tfmesos submit job.json
  tfmesos submit --simulate-gpus 4 job.json
  tfmesos submit --dry-run job.json
  tfmesos submit --id try-2 --gpus 2 -e EPOCHS=20 job.json
  tfmesos submit --strict --idempotency-key build-1234 --wait --kill-on-exit job.json
  tfmesos submit --sweep rates.csv --array 3 --max-parallel 4 job.json
  tfmesos submit --extend --set LR=0.3 --set LR=0.03 job.json
  tfmesos submit --prefix /tuesday --set DAY=tue --wait pipeline.json
  tfmesos submit --array 8 --set input=tiles.csv batch-definition.json
  tfmesos submit --master mesos-1:5050 job.json
  tfmesos submit --config cluster.json --image ` + pb.TensorFlowGPUImage + ` job.json
  tfmesos submit --server http://127.0.0.1:8080 --wait job.json`,
		Args: cmdutil.Needs("one or more job files", -1),
	}
	wait := cmd.Flags().Bool("wait", false, "follow the jobs to their end and the services until they are ready, with their logs")
	killOnExit := cmd.Flags().Bool("kill-on-exit", false, "with --wait, kill the jobs if this command is ended first, as by Ctrl-C, SIGTERM or SIGHUP")
	dry := cmd.Flags().Bool("dry-run", false, "run nothing, and show what Mesos and Docker would be given")
	s := &submission{cmd: cmd}
	cmd.Flags().BoolVar(&s.replace, "replace", false, "update the live services that have these ids, in a rolling way")
	cmd.Flags().BoolVar(&s.extend, "extend", false, "run only the parameter sets that each job's latest run lacks, as further experiments of it")
	cmd.Flags().BoolVar(&s.strict, "strict", false, strictUsage+", and submit nothing")
	s.addKeyFlag()
	jobfile.AddOverrideFlags(cmd)
	jobfile.AddSweepFlags(cmd)
	cmd.Flags().String("image", "", imageUsage)
	s.Printer = follow.AddSortFlag(cmd, term)
	cmd.Flags().String("upload", "", uploadUsage)
	s.cluster = target.AddFlags(cmd, term)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		if s.where, err = s.cluster.Choose(); err != nil {
			return err
		}
		if s.files, err = jobfile.ReadAll(cmd, term, paths, s.where.Server != nil); err != nil {
			return err
		}
		switch err := s.packUpload(); {
		case err != nil:
			return err
		case s.extend && *dry:
			return errors.New("--extend has no --dry-run; leave it out to see how each experiment would be launched")
		case s.extend && s.where.Server == nil:
			return errors.New("--extend adds to the sweeps of a server; name one with --server or $" + cmdutil.ServerEnv)
		case *dry:
			return s.showDryRun(cmd.Context())
		case s.replace && s.where.Server == nil:
			return errors.New("--replace updates a server's services; name one with --server or $" + cmdutil.ServerEnv)
		case *killOnExit && !*wait && s.where.Server != nil:
			return errors.New("--kill-on-exit needs --wait; without that, submit exits at once")
		}
		s.killOnInterrupt = *killOnExit
		return s.start(cmd.Context(), *wait)
	}
	return cmd
}

// submission is what submit, run and tfrun send, and where to.
type submission struct {
	*follow.Printer
	cmd             *cobra.Command
	cluster         *target.Flags
	where           target.Target
	files           []jobfile.File
	upload          *upload.Archive // nil without --upload
	replace, extend bool
	// strict has a warning stop the submission. Key is the value of --idempotency-key.
	strict bool
	key    string
	// killOnInterrupt has Ctrl-C kill the jobs on a server too, in place of detaching.
	killOnInterrupt bool
	// attend, if set, takes the place of following the only job, which it keeps up to date.
	attend func(context.Context, *cmdutil.Terminal, *client.Client, *client.Job) error
}

// send returns the jobs that were accepted, even if a later file was not.
func (s *submission) send(ctx context.Context, c *client.Client) (all client.JobList, err error) {
	all.Jobs = []client.Job{}
	uploadID, git, err := s.sendUpload(ctx, c)
	if err != nil {
		return all, err
	}
	for i := range s.files {
		options := &s.files[i].Options
		options.Upload, options.Git, options.Replace, options.IdempotencyKey = uploadID, git, s.replace, s.key
		if options.Extend = s.extend; s.key != "" && i > 0 { // each file is a request of its own
			options.IdempotencyKey = fmt.Sprintf("%s (file %d)", s.key, i+1)
		}
	}
	if err := s.checkStrictly(ctx, c); err != nil {
		return all, err
	}
	for _, file := range s.files {
		// Whoever gives up with Ctrl-C needs the id too, which run has made up.
		c.Notify = func(text string) { s.Say("%s: %s", file.Jobs[0].ID, text) }
		list, err := c.SubmitWith(ctx, file.Name, file.Data, file.Options)
		if errors.Is(err, client.ErrOutcomeUnknown) {
			err = fmt.Errorf("%w\nbefore you submit it again, see tfmesos status %s", err, file.Jobs[0].ID)
		}
		if err != nil {
			return all, cmdutil.FromServer(err)
		}
		s.Warn(list.Warnings)
		all.Jobs, all.Warnings = append(all.Jobs, list.Jobs...), append(all.Warnings, list.Warnings...)
	}
	return all, nil
}

// addKeyFlag adds --idempotency-key. An empty one is refused, since a CI system's unset variable would protect nothing.
func (s *submission) addKeyFlag() {
	const longest = 200
	s.cmd.Flags().Func("idempotency-key", "run once however often the command is repeated with this `KEY`; a repeat shows the first one's jobs", func(key string) error {
		if s.key = key; strings.TrimSpace(key) == "" || len(key) > longest || strings.ContainsFunc(key, unicode.IsControl) {
			return fmt.Errorf("give one line of 1 to %d characters, such as the id of a build", longest)
		}
		return nil
	})
}

// start submits the jobs. It follows them if wait is set, or if there is no server to leave them with.
func (s *submission) start(ctx context.Context, wait bool) error {
	var signals <-chan os.Signal
	if s.where.Server == nil || s.killOnInterrupt {
		var stop func()
		signals, stop = follow.NotifyOfEnd()
		defer stop()
	}
	if s.where.Server == nil {
		return s.onOwnFramework(ctx, signals)
	}

	s.Say("submitting to the server at %s", s.where.Server.URL())
	list, err := s.send(ctx, s.where.Server)
	defer s.tellOfStale(slices.Clone(list.Jobs))
	switch {
	case err != nil && len(list.Jobs) == 0:
		return err
	case err != nil && s.killOnInterrupt:
		return s.abandon(ctx, list.Jobs, err)
	case err != nil || !wait:
		return errors.Join(err, s.Print(list, func(w io.Writer) {
			for _, job := range list.Jobs {
				fmt.Fprintln(w, cmdutil.Printable(job.ID), outcome(job))
			}
		}))
	case s.attend != nil:
		return s.attend(ctx, s.Terminal, s.where.Server, &list.Jobs[0])
	}

	for _, job := range list.Jobs {
		if job.Unchanged || job.Added > 0 {
			s.Say("%s is %s", job.ID, outcome(job))
		}
	}
	f := s.follower(s.where.Server, list.Jobs)
	f.OnlyNew = s.extend || s.replace && s.key == "" // a repeat under a key shows the first one's logs
	if !s.killOnInterrupt {
		return f.Await(ctx, list)
	}
	submitted := slices.Clone(list.Jobs)
	if err := f.FollowOrKill(ctx, list.Jobs, signals); err != nil {
		return s.abandon(ctx, submitted, err)
	}
	return cmp.Or(f.PrintOutcome(ctx, list), f.Verdict(list.Jobs))
}

func outcome(job client.Job) string {
	switch {
	case job.Unchanged:
		return "unchanged"
	case job.Added > 0:
		return "extended by " + cmdutil.Counted(job.Added, "experiment")
	}
	return "submitted"
}

// tellOfStale names the jobs that an extension has left with an earlier input.
func (s *submission) tellOfStale(jobs []client.Job) {
	var stale []string
	for _, job := range jobs {
		if len(job.Stale) > 0 {
			stale = append(stale, job.ID)
		}
	}
	if stale != nil {
		s.Say("note: now stale: %s; to bring that up to date, run tfmesos retry --downstream %s", someOf(stale), stale[0])
	}
}

// abandon kills the jobs, since an error ends the command before them. After a signal, that has been tried.
func (s *submission) abandon(ctx context.Context, jobs []client.Job, err error) error {
	if !errors.Is(err, cmdutil.ErrInterrupted) {
		if s.follower(s.where.Server, nil).Cancel(ctx, jobs) == nil {
			s.Say("killing the jobs that were submitted")
			return err
		}
	}
	s.Say("%s may still be running: see tfmesos status and kill", jobs[0].ID)
	return err
}

// follower returns a follower that shows the jobs' progress and logs.
func (s *submission) follower(c *client.Client, jobs []client.Job) *follow.Follower {
	return &follow.Follower{Printer: s.Printer, Client: c, Logs: s.NewLogPrinter(c, jobs), Progress: true, Replacements: true, OwnChange: true, Ready: follow.AnyService}
}
