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
	// Ready follows a service only until it has what its last change asked for.
	Ready bool
	// Until, if set, follows a job only until this holds.
	Until func(client.Job) bool
	// Experiment, if set, says that each job is only that experiment of a sweep.
	Experiment *int
	// Replacements goes on with the run that takes a service's place in a restart or an update.
	Replacements bool
	// OwnFramework says that there is no server, which might go away and come back.
	OwnFramework bool

	// awaySince is nil while the server answers.
	awaySince atomic.Pointer[time.Time]
}

// Await follows a server's jobs and prints how they ended. Ctrl-C only detaches from them, and so does the deadline of ctx.
func (f *Follower) Await(ctx context.Context, list client.JobList) error {
	detached, err := f.FollowOrDetach(ctx, list.Jobs)
	if err == nil {
		err = f.PrintResults(list, f.Logs != nil)
	}
	switch {
	case err != nil:
		return err
	case !detached:
		return Verdict(slices.DeleteFunc(list.Jobs, f.isReady))
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return cmdutil.ExitError{Code: cmdutil.ExitTimeout, Cause: context.Cause(ctx)}
	case f.Ready:
		f.Say("detached; the change goes on: see tfmesos status")
	default:
		f.Say("detached; the jobs go on: see tfmesos wait, logs and kill")
	}
	return cmdutil.ExitError{Code: cmdutil.ExitDetached}
}

func (f *Follower) isReady(job client.Job) bool {
	service := job.Service
	return f.Ready && service != nil && !job.State.Ended() && !service.Deploying && service.Ready >= service.Instances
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
