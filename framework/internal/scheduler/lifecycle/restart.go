package lifecycle

import (
	"math"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// This file decides whether a task, a gang or a service's instance runs again, and when.

const (
	// A task that is lost again and again waits longer each time, up to this.
	maxLostBackoff = 30 * time.Second
	// stableAfter is how long a service's instance must have run for its next restart to count as the first.
	stableAfter = 10 * time.Minute
	// lostLaunches is how often a job that runs at most once is launched again while its command has yet to begin.
	lostLaunches = 5
)

var helperBackoff = job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 300}

// runsAgain decides after an attempt's end, and counts that against the job's limits unless it is free.
// For a gang, the attempt is the one whose end decides for all.
func runsAgain(a *state.Attempt, free bool) (backoff time.Duration, again bool) {
	r, spec := a.Run, &a.Run.Spec
	switch {
	case r.KillRequested || a.Task.Retired || r.Ending != nil && r.Ending.State != job.Succeeded:
		return 0, false
	case a.Role().Helper:
		return helperRunsAgain(a, free)
	case free:
		return 0, !spec.AtMostOnce || a.Cause == cause.Preempted || !mayHaveBegun(a) // a preemptible job has asked to run again
	}
	var restarts *int
	if spec.Gang {
		restarts = &r.Edit().Restarts
	} else if restarts = &r.EditTask(a.Task).Restarts; r.Service != nil && stable(a.Attempt) {
		*restarts = 0
	}

	backoff = restartBackoff(spec.Backoff, *restarts)
	switch {
	case a.State == job.TaskLost:
		losses := countLoss(a)
		if spec.AtMostOnce {
			return lostBackoff(losses), losses <= lostLaunches && !mayHaveBegun(a)
		}
		return lostBackoff(losses), losses <= spec.LostRetries || r.Service != nil && spec.LostRetries > 0
	case policyRestarts(spec, a.Attempt, *restarts):
	case a.State == job.TaskFailed && r.Persists():
		backoff = max(backoff, time.Second)
	default:
		return 0, false
	}
	*restarts++
	return backoff, true
}

// helperRunsAgain is for as long as its gang runs, unless its command has succeeded or cannot start.
func helperRunsAgain(a *state.Attempt, free bool) (backoff time.Duration, again bool) {
	if free || a.State == job.TaskFinished || a.State == job.TaskFailed && a.NeverBegan {
		return 0, free
	}
	task := a.Run.EditTask(a.Task)
	if stable(a.Attempt) {
		task.Restarts = 0
	}
	task.Restarts++
	return restartBackoff(helperBackoff, task.Restarts-1), true
}

// mayHaveBegun reports whether the attempt's command may have started, or in a gang any member's.
func mayHaveBegun(a *state.Attempt) bool {
	if !a.Run.Spec.Gang {
		return !a.NeverBegan
	}
	return slices.ContainsFunc(a.Run.Members(), func(task *job.Task) bool { return !task.Last().NeverBegan })
}

// policyRestarts reports whether tfmesos.restart asks for another attempt after so many restarts.
// A command that never started would not start the next time either.
func policyRestarts(spec *job.Spec, a *job.Attempt, restarts int) bool {
	switch {
	case a.State == job.TaskFailed && a.Cause == cause.Unhealthy && spec.Restart == job.RestartNever:
		return restarts < spec.LostRetries // the program did not end by itself, and its job asked for a replacement
	case spec.Retries != job.Unlimited && restarts >= spec.Retries:
		return false
	case a.State == job.TaskFinished:
		return spec.Restart == job.RestartAlways
	case a.ExitCode != nil && a.Cause != cause.Unhealthy && len(spec.RetryOn) > 0 && !slices.Contains(spec.RetryOn, *a.ExitCode):
		return false
	}
	return a.State == job.TaskFailed && a.ExitCode != nil && spec.Restart != job.RestartNever
}

// countLoss records one, and returns how many count now: a gang's, a task's, or a service instance's since it was last stable.
func countLoss(a *state.Attempt) (losses int) {
	r := a.Run
	if r.CountLoss(a.AgentID, 1); r.Spec.Gang {
		r.Edit().Losses++
		return r.Losses
	}
	for _, earlier := range slices.Backward(a.Task.Attempts) {
		if earlier.State == job.TaskLost && !earlier.Uncounted {
			losses++
		}
		if r.Service != nil && stable(earlier) {
			break
		}
	}
	return losses + a.Task.EarlierLosses
}

func stable(a *job.Attempt) bool {
	return !a.StartedAt.IsZero() && a.EndedAt.Sub(a.StartedAt) >= stableAfter
}

// restartBackoff returns the wait before the next restart, given how many there have been.
func restartBackoff(b job.Backoff, before int) time.Duration {
	if b.Seconds == 0 {
		return 0
	}
	return time.Duration(min(b.Seconds*math.Pow(b.Factor, float64(before)), b.MaxSeconds) * float64(time.Second))
}

// lostBackoff is 0 after the first loss, and then 1 s, 3 s, 7 s and so on.
func lostBackoff(losses int) time.Duration {
	return min(time.Second<<min(losses-1, 8)-time.Second, maxLostBackoff)
}

// RestartFailed decides again for a failed instance of a service that now persists.
func (l *Lifecycle) RestartFailed(r *state.Run, task *job.Task) {
	if backoff, again := runsAgain(r.Last(task), false); again {
		l.Requeue(r, task, backoff)
	}
}
