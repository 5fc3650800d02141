package scheduler

import (
	"cmp"
	"slices"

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
	if r.waiting = remove(r.waiting, task, taskOrder); len(r.waiting) == 0 {
		s.queue = remove(s.queue, r, runOrder)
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
