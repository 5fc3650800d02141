package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A task that fails its check with no fault found in the host may try other GPUs and other
// hosts, within a budget. So a bad host does not fail a good job, and a bad image soon fails its own.
const (
	maxFailuresOnAHost = 3
	maxHosts           = 3
	// maxContradictions is how often a task's nvidia-smi may stop it for a fault that the host's does not see.
	maxContradictions = 2
	// A run keeps off a host for avoidFor, since it may be mended meanwhile, and twice as long after each further failure there.
	avoidFor     = 5 * time.Minute
	maxDoublings = 8
)

// avoidance keeps a run's GPU tasks off a host where its check fails on every GPU that was tried.
type avoidance struct {
	until time.Time
	// failed is that check, as a step that could repeat it.
	failed *Step
}

// failedChecks returns the attempts that count against a task's budget: those since its
// command last started that failed as a host can make them, and were not found to be its fault.
func failedChecks(task *job.Task) (failed []*job.Attempt) {
	for _, a := range slices.Backward(task.Attempts) {
		if !a.StartedAt.IsZero() {
			break
		}
		if a.State == job.TaskFailed && !a.Uncounted && hostCanCause(a.Outcome) {
			failed = append(failed, a)
		}
	}
	return failed
}

func failuresByHost(task *job.Task) map[string]int {
	counts := map[string]int{}
	for _, a := range failedChecks(task) {
		counts[a.AgentID]++
	}
	return counts
}

func contradicted(task *job.Task) int {
	return len(slices.DeleteFunc(failedChecks(task), func(a *job.Attempt) bool { return a.Cause != cause.GPUFaulty && a.Cause != cause.GPUOccupied }))
}

// awaitsInquest reports whether a task has reached the end of its budget, unless an inquest that is under way excuses it.
func (s *Scheduler) awaitsInquest(task *job.Task) bool {
	return slices.ContainsFunc(s.inquests, func(q *inquest) bool {
		if q.task != task {
			return false
		}
		counts := failuresByHost(task)
		return len(counts) >= maxHosts || counts[q.AgentID] >= maxFailuresOnAHost && !s.isAvoided(q.run, q.AgentID)
	})
}

// tryAgain ends an inquest that has found nothing.
func (s *Scheduler) tryAgain(q *inquest) {
	if counts := failuresByHost(q.task); len(counts) >= maxHosts || counts[q.AgentID] >= maxFailuresOnAHost {
		s.tryElsewhere(q)
	} else {
		s.closeInquest(q)
	}
}

// tryElsewhere ends an inquest that cannot tell the host from the image. The task fails if it has no other host to try.
func (s *Scheduler) tryElsewhere(q *inquest) {
	s.closeInquest(q)
	r := q.run
	if r.avoided == nil {
		r.avoided = map[string]*avoidance{}
	}
	counts := failuresByHost(q.task)
	r.avoided[q.AgentID] = &avoidance{s.now.Add(avoidFor << min(max(counts[q.AgentID]-1, 0), maxDoublings)), q.asStep()}
	if r.line != nil { // it is no longer like the others there
		s.leaveLine(r)
		s.joinLine(r)
	}
	othersMayExcuse := slices.ContainsFunc(s.inquests, func(other *inquest) bool { return other.task == q.task && other.AgentID != q.AgentID })
	if s.agents[q.AgentID] != nil && s.whyNever(r) != "" {
		clear(r.avoided) // its other tasks have nowhere else to go either
		s.failTask(q)
	} else if len(counts) >= maxHosts && !othersMayExcuse {
		s.failTask(q)
	}
}

// failTask fails the task of an inquest, unless it has been launched again and that has not failed too.
func (s *Scheduler) failTask(q *inquest) {
	switch last := q.task.Last(); {
	case last.State != job.TaskFailed || !last.Diagnosed:
	case q.run.Spec.Gang:
		s.decide(q.run, job.Failed, fmt.Sprintf("%s on %s was the first to fail: %s", q.task.Name(), last.Host, last.Reason))
		if q.task.State == job.TaskKilled { // it was queued again, and has been stopped with the rest
			q.task.State = job.TaskFailed
			s.save(q.run, q.task)
		}
	case q.task.State == job.TaskQueued:
		s.setTaskState(q.run, q.task, job.TaskFailed)
	}
}

func (s *Scheduler) isAvoided(r *run, agentID string) bool {
	return r.avoided[agentID] != nil && s.now.Before(r.avoided[agentID].until)
}

// avoids returns what placement needs to keep a run off its avoided hosts, which is nil if it has none.
func (s *Scheduler) avoids(r *run) func(*placement.Agent) bool {
	if len(r.avoided) == 0 {
		return nil
	}
	return func(a *placement.Agent) bool { return s.isAvoided(r, a.ID) }
}

// passedCheck sets aside the hosts whose driver failed a check that has now passed on another.
func (s *Scheduler) passedCheck(a *attempt) {
	if len(a.run.avoided) == 0 || len(a.GPUs) == 0 {
		return
	}
	for _, on := range s.sortedAgents() {
		avoided := a.run.avoided[on.ID]
		if avoided != nil && on.ID != a.AgentID && on.Host.Runtime != gpu.RuntimeMesos && s.isAvoided(a.run, on.ID) &&
			avoided.failed.role.Name == a.task.Role && avoided.failed.failedWith(driverCauses) {
			devices, _ := on.GPUs() // an agent with a problem has none
			s.putAside(on, avoided.failed, gpu.IDs(devices)...)
			delete(a.run.avoided, on.ID)
		}
	}
}
