package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func (s *Scheduler) sampled(e msg.Sampled) {
	a := s.open[e.TaskID]
	if a == nil || len(a.GPUs) == 0 || !slices.EqualFunc(e.Use, a.GPUs, func(use job.GPUUse, id string) bool { return use.GPU == id }) {
		return
	}
	if a.Use = slices.Clone(e.Use); !a.State.Ended() {
		a.Usage = e.Usage
	}
	for i := range a.Use {
		a.Use[i].At = s.now
	}
	s.effects.Changes.Sampled = append(s.effects.Changes.Sampled, msg.TaskOf{Run: a.run.Run, Task: a.task})
	if limit := job.Seconds(a.run.Spec.IdleTimeoutSeconds); limit > 0 && s.idleFor(a.Attempt, limit) && s.allIdleFor(a.run, limit) {
		s.decide(a.run, job.Killed, fmt.Sprintf("its GPUs were idle for its tfmesos.idleTimeout of %s", limit))
	}
}

// idleFor needs evidence: a GPU without a recent sample is not idle.
func (s *Scheduler) idleFor(a *job.Attempt, limit time.Duration) bool {
	use := a.RecentUse(s.now)
	return len(use) > 0 && !slices.ContainsFunc(use, func(gpu job.GPUUse) bool { return gpu.Idle < limit })
}

// allIdleFor reports whether each of the run's tasks that has GPUs, or waits for some, is idle.
func (s *Scheduler) allIdleFor(r *run, limit time.Duration) bool {
	return !slices.ContainsFunc(r.Tasks, func(task *job.Task) bool {
		return !task.State.Ended() && r.Spec.Role(task.Role).GPUs > 0 && (task.State != job.TaskRunning || !s.idleFor(task.Last(), limit))
	})
}

// lastUsage returns what is known of an ended attempt's use of its GPUs, given what came with its
// last status. Without that, samples that showed no use say nothing of the time after them.
func (a *attempt) lastUsage(final *job.GPUUsage) *job.GPUUsage {
	if final == nil && a.Usage != nil && len(a.Usage.Used) > 0 {
		return &job.GPUUsage{Used: a.Usage.Used}
	}
	return final
}
