package job

import (
	"fmt"
	"time"
)

// MaxTimeoutSeconds is a little over a year.
const MaxTimeoutSeconds = 366 * 24 * 60 * 60

// Seconds converts a number of them.
func Seconds(count int) time.Duration { return time.Duration(count) * time.Second }

// TimeLimit returns the longest that an attempt's command can run, or 0 if there is no limit.
func (s *Spec) TimeLimit() time.Duration {
	if s.TimeoutSeconds > 0 && s.AttemptTimeoutSeconds > 0 {
		return Seconds(min(s.TimeoutSeconds, s.AttemptTimeoutSeconds))
	}
	return Seconds(max(s.TimeoutSeconds, s.AttemptTimeoutSeconds))
}

// Overdue says which of its timeouts the run has passed, or returns "".
func (r *Run) Overdue(now time.Time) string {
	passed := func(start time.Time, seconds int) bool {
		return seconds > 0 && !start.IsZero() && now.Sub(start) >= Seconds(seconds)
	}
	if passed(r.StartedAt, r.Spec.TimeoutSeconds) {
		return fmt.Sprintf("it ran past its tfmesos.timeout of %s", Seconds(r.Spec.TimeoutSeconds))
	}
	// No attempt is older than its run, so the tasks need no look before this.
	if !passed(r.StartedAt, r.Spec.AttemptTimeoutSeconds) {
		return ""
	}
	for _, task := range r.Tasks {
		if last := task.Last(); last != nil && !last.State.Ended() && passed(last.StartedAt, r.Spec.AttemptTimeoutSeconds) {
			return fmt.Sprintf("attempt %d of %s ran past its timeout of %s", last.Number, task.Name(), Seconds(r.Spec.AttemptTimeoutSeconds))
		}
	}
	return ""
}
