package job

import (
	"math"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"
)

// MaxExitCode is the highest that a program can exit with.
const MaxExitCode = 255

// Restarts reports whether the attempt's own end is followed by another, after so many restarts.
// A command that never started would not start the next time either.
func (s *Spec) Restarts(attempt *Attempt, before int) bool {
	switch {
	case attempt.State == TaskFailed && attempt.Cause == cause.Unhealthy && s.Restart == RestartNever:
		return before < s.LostRetries // the program did not end by itself, and its job asked for a replacement
	case s.Retries != Unlimited && before >= s.Retries:
		return false
	case attempt.State == TaskFinished:
		return s.Restart == RestartAlways
	case attempt.ExitCode != nil && attempt.Cause != cause.Unhealthy && len(s.RetryOn) > 0 && !slices.Contains(s.RetryOn, *attempt.ExitCode):
		return false
	}
	return attempt.State == TaskFailed && attempt.ExitCode != nil && s.Restart != RestartNever
}

// Pause returns the wait before a restart that so many have come before.
func (b Backoff) Pause(before int) time.Duration {
	if b.Seconds == 0 {
		return 0
	}
	return time.Duration(min(b.Seconds*math.Pow(b.Factor, float64(before)), b.MaxSeconds) * float64(time.Second))
}
