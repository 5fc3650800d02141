package lifecycle

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

const (
	// A task that is lost again and again waits longer each time, up to this.
	maxLostBackoff = 30 * time.Second
	// stableAfter is how long a service's instance must have run for its next restart to count as the first.
	stableAfter = 10 * time.Minute
)

func (l *Lifecycle) runsAgain(a *state.Attempt, launch diagnosis.Launch) (backoff time.Duration, again bool) {
	spec := &a.Run.Spec
	stable := func(a *job.Attempt) bool { return !a.StartedAt.IsZero() && a.EndedAt.Sub(a.StartedAt) >= stableAfter }
	switch {
	case a.Run.Terminating() || a.Task.Retired:
		return 0, false
	case a.Uncounted || l.diagnoses.Begin(a, launch):
		return 0, true
	case a.Run.Service != nil && stable(a.Attempt):
		a.Task.Restarts = 0
	}
	switch {
	case a.State == job.TaskLost && a.Run.Service != nil:
		a.Run.CountLoss(a.AgentID, 1)
		losses := 0
		for _, earlier := range slices.Backward(a.Task.Attempts) {
			if earlier.State == job.TaskLost && !earlier.Uncounted {
				losses++
			}
			if stable(earlier) {
				break
			}
		}
		return lostBackoff(losses), spec.LostRetries > 0
	case a.State == job.TaskLost:
		a.Run.CountLoss(a.AgentID, 1)
		losses := a.Task.Count(job.TaskLost)
		return lostBackoff(losses), losses <= spec.LostRetries
	case spec.Restarts(a.Attempt, a.Task.Restarts):
		a.Task.Restarts++
		return spec.Backoff.Pause(a.Task.Restarts - 1), true
	}
	return 0, false
}

// lostBackoff is 0 after the first loss, and then 1 s, 3 s, 7 s and so on.
func lostBackoff(losses int) time.Duration {
	return min(time.Second<<min(losses-1, 8)-time.Second, maxLostBackoff)
}

// Revive tries again a service's instance whose command could not start.
func (l *Lifecycle) Revive(r *state.Run, task *job.Task) {
	r.EditTask(task).Restarts++
	l.Requeue(r, task, max(r.Spec.Backoff.Pause(task.Restarts-1), time.Second))
}
