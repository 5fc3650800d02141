package scheduler

import (
	"maps"
	"slices"
	"time"
)

// Account is what GPU time is added up by.
type Account struct {
	Owner, JobID string
	Simulated    bool
}

// Usage is the GPU time of a period.
type Usage struct {
	// Milliseconds is not a Duration, which a large cluster would overflow within days.
	Milliseconds map[Account]int64
	// First is the earliest launch that counts, or zero.
	First time.Time
	// Clipped names the jobs that have restarted so often that attempts in the period may have been forgotten.
	Clipped []string
}

// Usage adds up for how long attempts held GPUs between two times, of which the second is not in the future.
func (s *Scheduler) Usage(from, to time.Time) Usage {
	usage, clipped := Usage{Milliseconds: map[Account]int64{}}, map[string]bool{}
	for _, a := range s.attempts {
		gpus := a.role().GPUs
		if gpus == 0 {
			continue
		}
		if a.Number > 1 && a.task.Attempts[0] == a.Attempt && a.LaunchedAt.After(from) && a.run.SubmittedAt.Before(to) {
			clipped[a.run.Spec.ID] = true
		}
		start, end := a.LaunchedAt, to
		if start.Before(from) {
			start = from
		}
		if a.State.Ended() && a.EndedAt.Before(to) {
			end = a.EndedAt
		}
		if !end.After(start) {
			continue
		}
		usage.Milliseconds[Account{a.run.Spec.Owner, a.run.Spec.ID, a.Simulated}] += int64(gpus) * end.Sub(start).Milliseconds()
		if usage.First.IsZero() || a.LaunchedAt.Before(usage.First) {
			usage.First = a.LaunchedAt
		}
	}
	usage.Clipped = slices.Sorted(maps.Keys(clipped))
	return usage
}
