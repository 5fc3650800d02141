package state

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// This file reads what placement learns out of the records, so that it needs none of its own.

// RunTimes counts the attempts that were launched since a time, but for those of services. It walks every attempt, and returns how many there are.
func (s *State) RunTimes(since, now time.Time) (times placement.RunTimes, walked int) {
	for _, a := range s.attempts {
		switch {
		case a.LaunchedAt.Before(since) || a.Run.Service != nil:
		case a.State.Ended():
			times.Ended(a.EndedAt.Sub(a.LaunchedAt))
		default:
			times.Running(now.Sub(a.LaunchedAt))
		}
	}
	return times, len(s.attempts)
}

// Life returns what is known of an open attempt's end.
func (a *Attempt) Life(now time.Time) placement.Life {
	r := a.Run
	life := placement.Life{Age: now.Sub(a.LaunchedAt), Left: placement.NoTimeout, Service: r.Service != nil && r.Spec.IdleTimeoutSeconds == 0}
	if life.Service && r.Spec.TimeoutSeconds > 0 && !r.StartedAt.IsZero() {
		life.Left = max(job.Seconds(r.Spec.TimeoutSeconds)-now.Sub(r.StartedAt), 0)
	} else if limit := r.Spec.TimeLimit(); limit > 0 {
		life.Left = max(limit-life.Age, 0)
	}
	return life
}
