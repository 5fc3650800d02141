package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The queue is in order of submission, so a task that is run again keeps its place.

func runOrder(a, b *run) int       { return cmp.Compare(a.Seq, b.Seq) }
func taskOrder(a, b *job.Task) int { return cmp.Compare(a.Seq, b.Seq) }

func (s *Scheduler) enqueue(r *run, task *job.Task) {
	r.waiting = insert(r.waiting, task, taskOrder)
	s.queue = insert(s.queue, r, runOrder)
	s.wantOffers = true
}

func (s *Scheduler) dequeue(r *run, task *job.Task) {
	delete(s.held, task)
	if r.waiting = remove(r.waiting, task, taskOrder); len(r.waiting) == 0 {
		s.queue = remove(s.queue, r, runOrder)
	}
}

// hold keeps a waiting task from launching for a while.
func (s *Scheduler) hold(task *job.Task, wait time.Duration) {
	if wait > 0 {
		s.held[task] = s.now.Add(wait)
	}
}

func (s *Scheduler) expireHolds() {
	for task, until := range s.held {
		if !s.now.Before(until) {
			delete(s.held, task)
			s.wantOffers = true
		}
	}
}

// ready yields the role's tasks that may launch. The caller may launch each as it comes.
func (s *Scheduler) ready(r *run, role *job.Role) iter.Seq[*job.Task] {
	return func(yield func(*job.Task) bool) {
		for i := 0; i < len(r.waiting); {
			task := r.waiting[i]
			if _, held := s.held[task]; !held && task.Role == role.Name && !yield(task) {
				return
			}
			if task.State == job.TaskQueued {
				i++
			}
		}
	}
}

func insert[T any](sorted []T, item T, order func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(sorted, item, order); !found {
		return slices.Insert(sorted, i, item)
	}
	return sorted
}

func remove[T any](sorted []T, item T, order func(a, b T) int) []T {
	switch i, found := slices.BinarySearchFunc(sorted, item, order); {
	case !found:
		return sorted
	case i == 0: // the usual case, which needs no copy
		return sorted[1:]
	default:
		return slices.Delete(sorted, i, i+1)
	}
}
