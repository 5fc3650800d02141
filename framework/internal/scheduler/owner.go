package scheduler

import "github.com/tfmesos/tfmesos/framework/internal/job"

// SpecOfTask returns the spec of the run that an attempt belongs to, or nil if there is no such attempt.
func (s *Scheduler) SpecOfTask(taskID string) *job.Spec {
	if a := s.attempts[taskID]; a != nil {
		return &a.run.Spec
	}
	return nil
}

// SpecOfRun returns the spec of a run, or nil if there is no such run.
func (s *Scheduler) SpecOfRun(runID string) *job.Spec {
	if r := s.runs[runID]; r != nil {
		return &r.Spec
	}
	return nil
}

// CountLiveTasks counts the tasks that wait or run. It walks every run.
func (s *Scheduler) CountLiveTasks() int {
	tasks := 0
	for _, r := range s.runs {
		tasks += r.unended
	}
	return tasks
}
