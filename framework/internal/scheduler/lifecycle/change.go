package lifecycle

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// This file carries out what a user changes in a live job.

// Defer keeps the waiting tasks of jobs from launching, or lets them again: for all the jobs, or none. It returns the runs that have changed.
// Earlier definitions of a service are not deferred, since their instances must serve on.
func (l *Lifecycle) Defer(jobIDs []string, deferred bool) (changed []*state.Run, err error) {
	var runs []*state.Run
	for _, id := range jobIDs {
		if l.state.Latest(id) == nil {
			return nil, job.NotFound(id)
		} else if err := l.CheckDefer(id); err != nil && deferred {
			return nil, err
		}
		if v := l.state.Service(id); v != nil && deferred {
			runs = append(runs, v.Current)
		} else {
			runs = append(runs, l.state.LiveRunsOf(id)...)
		}
	}
	for _, r := range runs {
		if r.Deferred != deferred {
			r.SetDeferred(deferred)
			changed = append(changed, r)
		}
	}
	for _, r := range changed {
		if deferred {
			l.queues.Leave(r)
		} else if r.Result == nil {
			l.release(r)
		}
	}
	return changed, nil
}

// Undefer ends the deferral of one run, if it is deferred.
func (l *Lifecycle) Undefer(r *state.Run) {
	if r.Deferred {
		r.SetDeferred(false)
		l.release(r)
	}
}

// CheckDefer refuses a job that is on record, and has nothing to defer.
func (l *Lifecycle) CheckDefer(id string) error {
	switch live := l.state.LiveRunsOf(id); {
	case len(live) == 0:
		return refusal.Conflict.Because("job %s has ended (%s), so there is nothing to defer", id, l.state.Latest(id).State())
	case !slices.ContainsFunc(live, func(r *state.Run) bool { return r.Deferred || hasYetToLaunch(r) }):
		return refusal.Conflict.Because("job %s has no task that waits, so there is nothing to defer; to stop it, run tfmesos kill %[1]s", id)
	}
	return nil
}

func hasYetToLaunch(r *state.Run) bool {
	return !r.Terminating() && (len(r.Waiting) > 0 || len(r.Tasks) == 0 && r.Blocked())
}

// ChangeSettings sets the priority or the timeout of a job's unfinished runs, and returns those that have changed. Earlier definitions of a service keep theirs.
func (l *Lifecycle) ChangeSettings(jobID string, priority, timeoutSeconds *int) (changed []*state.Run, err error) {
	sub := l.state.Latest(jobID)
	switch {
	case sub == nil:
		return nil, job.NotFound(jobID)
	case priority != nil && (*priority < job.MinPriority || *priority > job.MaxPriority):
		return nil, refusal.Invalid.Because("the priority is %d; give one from %d to %d", *priority, job.MinPriority, job.MaxPriority)
	case timeoutSeconds != nil && (*timeoutSeconds < 0 || *timeoutSeconds > job.MaxTimeoutSeconds):
		return nil, refusal.Invalid.Because("the timeout is %d seconds; give at most %d, or 0 for none", *timeoutSeconds, job.MaxTimeoutSeconds)
	case sub.Live == 0:
		return nil, refusal.Conflict.Because("job %s has ended (%s), so there is nothing to update; to run it again, use tfmesos rerun %[1]s", jobID, sub.State())
	}
	for _, r := range l.state.LiveRunsOf(jobID) {
		to := r.Spec.Settings()
		if priority != nil {
			to.Priority = *priority
		}
		if timeoutSeconds != nil {
			to.TimeoutSeconds = *timeoutSeconds
		}
		if r.Of == sub && to != r.Spec.Settings() {
			r.SetSettings(to)
			l.queues.Move(r)
			changed = append(changed, r)
		}
	}
	return changed, nil
}
