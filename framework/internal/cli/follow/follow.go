// Package follow follows jobs and operations to their end, and prints their progress, logs and results.
package follow

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// Follower follows jobs to their end.
type Follower struct {
	*Printer
	Client *client.Client
	// Logs, if set, is shown each state of each job.
	Logs *LogPrinter
	// Progress asks for a line whenever a task starts or is lost, and on a terminal for a live one.
	// Why a job waits is always told.
	Progress bool
	// Ready, if set, selects the services that are followed only until they have what their last change asked for, or have failed to get it.
	Ready func(client.Job) bool
	// OnlyNew leaves out what had happened before: the tasks that had ended, and the jobs that are unchanged.
	OnlyNew bool
	// Until, if set, follows a job only until this holds.
	Until func(client.Job) bool
	// Experiment, if set, says that each job is only that experiment of a sweep.
	Experiment *int
	// Replacements goes on with the run that takes a service's place in a restart or an update.
	Replacements bool
	// OwnChange says that the command has made the services' runs. One that another replaces before it was ready has then failed.
	OwnChange bool
	// OwnFramework says that there is no server, which might go away and come back.
	OwnFramework bool

	// awaySince is nil while the server answers.
	awaySince atomic.Pointer[time.Time]
}

// Await follows a server's jobs and prints how they ended. Ctrl-C only detaches from them, and so does the deadline of ctx.
func (f *Follower) Await(ctx context.Context, list client.JobList) error {
	detached, err := f.FollowOrDetach(ctx, list.Jobs)
	if err == nil {
		err = f.PrintOutcome(ctx, list)
	}
	switch {
	case err != nil:
		return err
	case !detached:
		return f.Verdict(list.Jobs)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return cmdutil.ExitError{Code: cmdutil.ExitTimeout, Cause: context.Cause(ctx)}
	case !slices.ContainsFunc(list.Jobs, func(job client.Job) bool { return !f.untilReady(job) }):
		f.Say("detached; the change goes on: see tfmesos status")
	default:
		f.Say("detached; the jobs go on: see tfmesos wait, logs and kill")
	}
	return cmdutil.ExitError{Code: cmdutil.ExitDetached}
}

// AnyService is a Ready for all of them.
func AnyService(client.Job) bool { return true }

func (f *Follower) untilReady(job client.Job) bool {
	return job.Service != nil && f.Ready != nil && f.Ready(job)
}

// isDeployed reports whether there is no more to wait for of a live service. After a rollout has failed, that is once
// an instance serves; its failed definition is followed to its end, unless it has no other to go back to.
func (f *Follower) isDeployed(job client.Job) bool {
	return f.untilReady(job) && (job.Ready() || job.Service.Failure != "" && (job.Service.Deploying || job.Service.Ready > 0))
}

func (f *Follower) wasOvertaken(job client.Job) bool {
	return f.OwnChange && f.untilReady(job) && job.Service.ReplacedBy != "" && !job.Service.WasReady
}

// Verdict turns the jobs that it has followed into the exit code.
func (f *Follower) Verdict(jobs []client.Job) error {
	for _, job := range jobs {
		if f.wasOvertaken(job) || job.State != client.Succeeded && (!f.untilReady(job) || !job.Ready() || job.Service.Failure != "") {
			return cmdutil.ExitError{Code: cmdutil.ExitJobFailed}
		}
	}
	return nil
}

// FollowOrDetach follows a server's jobs, and reports whether Ctrl-C cut that short.
func (f *Follower) FollowOrDetach(ctx context.Context, jobs []client.Job) (detached bool, err error) {
	ctx, stop := cmdutil.UntilSignal(ctx)
	defer stop()
	if err = f.Follow(ctx, jobs); ctx.Err() != nil {
		return true, nil
	}
	return false, err
}

// Refs names the jobs' runs.
func Refs(jobs []client.Job) []client.JobRef {
	refs := make([]client.JobRef, len(jobs))
	for i, job := range jobs {
		refs[i] = client.JobRef{ID: job.ID, Run: job.Run}
	}
	return refs
}
