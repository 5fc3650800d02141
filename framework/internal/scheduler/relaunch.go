package scheduler

import "github.com/tfmesos/tfmesos/framework/internal/job"

// The causes of a launch whose agent could not fetch its files from the scheduler.
const (
	CauseExecutorNotFetched = "executor-not-fetched"
	CauseUploadNotFetched   = "upload-not-fetched"
)

// missedScheduler reports whether an attempt failed only because the scheduler, which
// serves its files, was away or has been replaced since the launch. Nothing of it has run.
func (s *Scheduler) missedScheduler(a *attempt, outcome job.Outcome) bool {
	return (outcome.Cause == CauseExecutorNotFetched || outcome.Cause == CauseUploadNotFetched) && a.LaunchedAt.Before(s.subscribedAt)
}
