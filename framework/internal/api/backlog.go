package api

import (
	"net/http"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const (
	defaultMaxQueuedTasks = 1_000_000
	// quickCount is as many tasks as can be counted at every submission.
	quickCount = 10_000
)

// backlog limits the tasks that wait or run. Only the engine's goroutine uses it.
type backlog struct {
	// atMost is the last count, and all that has been let in since.
	atMost int
	// countAfter keeps a flood of refused submissions from taking more than a tenth of the engine's time.
	countAfter time.Time
}

func (b *backlog) add(sched *scheduler.Scheduler, tasks, limit int) error {
	if tasks <= 0 {
		return nil
	}
	if start := time.Now(); b.countAfter.IsZero() || b.atMost+tasks > limit && !start.Before(b.countAfter) {
		b.atMost, b.countAfter = sched.CountLiveTasks(), start
		if b.atMost > quickCount {
			b.countAfter = start.Add(10 * time.Since(start))
		}
	}
	if b.atMost+tasks > limit {
		return failure(http.StatusTooManyRequests, "the queue is full: %d tasks wait or run, these would add %d, and the server takes %d; "+
			`submit when some have ended, or have the operator raise "maxQueuedTasks"`, b.atMost, tasks, limit)
	}
	b.atMost += tasks
	return nil
}
