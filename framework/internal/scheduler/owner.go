package scheduler

// LiveTasks counts the tasks that wait or run. It walks every run.
func (s *Scheduler) LiveTasks() int {
	tasks := 0
	for _, r := range s.runs {
		tasks += r.unended
	}
	return tasks
}
