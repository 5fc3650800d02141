package scheduler

import "github.com/tfmesos/tfmesos/framework/internal/job"

// SpecOfTask returns the spec of the run that an attempt belongs to, or nil if there is no such attempt.
func (s *Scheduler) SpecOfTask(taskID string) *job.Spec {
	if a := s.attempts[taskID]; a != nil {
		return &a.run.Spec
	}
	return nil
}
