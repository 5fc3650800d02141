package job

import (
	"fmt"
	"time"
)

// Timed reports whether a run can become Overdue.
func (s *Spec) Timed() bool { return s.TimeoutSeconds > 0 || s.AttemptTimeoutSeconds > 0 }

// Overdue says which of its timeouts the run has passed, or returns "".
func (r *Run) Overdue(now time.Time) string {
	passed := func(start time.Time, seconds int) bool {
		return seconds > 0 && !start.IsZero() && now.Sub(start) >= time.Duration(seconds)*time.Second
	}
	if passed(r.StartedAt, r.Spec.TimeoutSeconds) {
		return fmt.Sprintf("it ran past its tfmesos.timeout of %s", time.Duration(r.Spec.TimeoutSeconds)*time.Second)
	}
	// No attempt is older than its run, so the tasks need no look before this.
	if !passed(r.StartedAt, r.Spec.AttemptTimeoutSeconds) {
		return ""
	}
	for _, task := range r.Tasks {
		if last := task.Last(); last != nil && !last.State.Ended() && passed(last.StartedAt, r.Spec.AttemptTimeoutSeconds) {
			return fmt.Sprintf("attempt %d of %s ran past its timeout of %s", last.Number, task.Name(), time.Duration(r.Spec.AttemptTimeoutSeconds)*time.Second)
		}
	}
	return ""
}
