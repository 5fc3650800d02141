package scheduler

// QueueHead returns the job of each of the queue's first runs, at most so many, in the order of Standing's Position.
func (s *Scheduler) QueueHead(most int) (jobIDs []string) {
	s.inOrder(func(t *turn) progress {
		if len(jobIDs) == most {
			return lineDone
		}
		if t.passed > 0 || s.whyDependent(t.run) != "" {
			return runDone
		}
		jobIDs, t.passed = append(jobIDs, t.run.Spec.ID), 1
		for _, task := range t.run.waiting {
			t.line.account.promise(t.run.Spec.Role(task.Role).GPUs)
		}
		return served
	})
	return jobIDs
}
