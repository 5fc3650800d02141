package scheduler

import (
	"fmt"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// attempt is a job.Attempt with its timers. They are not stored: after a
// restart they start again from what reconciliation says.
type attempt struct {
	*job.Attempt
	run  *run
	task *job.Task

	askAt    time.Time // when to reconcile
	askEvery time.Duration

	unreachableSince time.Time
	stoppingSince    time.Time
	killAt           time.Time // when to repeat the kill

	secondhand   *Status
	secondhandAt time.Time
}

func (a *attempt) ref() TaskRef { return TaskRef{TaskID: a.ID, AgentID: a.AgentID} }

func (s *Scheduler) track(r *run, task *job.Task, record *job.Attempt) *attempt {
	a := &attempt{Attempt: record, run: r, task: task}
	s.attempts[a.ID] = a
	if a.Open() {
		s.open[a.ID] = a
		s.ledger.claim(a)
	}
	return a
}

// close frees what an attempt held, once it is known to be gone.
func (s *Scheduler) close(a *attempt) {
	a.Unconfirmed = false
	delete(s.open, a.ID)
	s.ledger.release(a)
	s.save(a.run, a.task)
	s.wantOffers = true
}

// end records how an attempt ended, and decides what becomes of its task.
func (s *Scheduler) end(a *attempt, state job.TaskState, outcome job.Outcome) {
	switch {
	case a.run.KillRequested && (state == job.TaskLost || state == job.TaskKilled):
		state, outcome.Cause, outcome.Reason = job.TaskKilled, "killed", job.KilledOnRequest
	case state == job.TaskKilled:
		state, outcome.Cause = job.TaskLost, "stopped-by-cluster"
		outcome.Reason = fmt.Sprintf("the task was stopped on %s, though nobody killed the job: "+
			"its agent was drained or shut down, or its container was stopped", a.Host)
	}
	a.State, a.Outcome, a.EndedAt = state, outcome, s.now
	if !a.Unconfirmed {
		s.close(a)
	}
	if state == job.TaskLost && a.Number <= a.run.Spec.LostRetries {
		state = job.TaskQueued
	}
	s.setTaskState(a.run, a.task, state)
}

// abandon gives up on an unreachable attempt, which keeps its GPUs until it is known to be gone.
func (s *Scheduler) abandon(a *attempt) {
	a.Unconfirmed = true
	s.end(a, job.TaskLost, job.Outcome{
		Cause:  "unreachable",
		Reason: fmt.Sprintf("agent %s was unreachable for more than %s", a.Host, s.config.UnreachableTimeout),
	})
}

// withdraw forgets a launch that was turned back before anything ran, at no cost to the task.
func (s *Scheduler) withdraw(a *attempt) {
	s.close(a)
	delete(s.attempts, a.ID)
	a.task.Attempts = a.task.Attempts[:len(a.task.Attempts)-1]
	if a.run.KillRequested {
		s.setTaskState(a.run, a.task, job.TaskKilled)
	} else {
		s.setTaskState(a.run, a.task, job.TaskQueued)
	}
}

// Release frees a GPU that an abandoned attempt still claims. It is for an
// operator who knows that the attempt's machine will not come back as it was.
func (s *Scheduler) Release(now time.Time, gpuID string) error {
	s.now = now
	err := refuse(ErrNotFound, "no task claims GPU %q; see tfmesos gpus", gpuID)
	for _, a := range s.openAttempts() {
		switch {
		case s.ledger.claims[gpuKey{a.AgentID, gpuID}] != a:
		case a.Unconfirmed:
			s.close(a)
			return nil
		default:
			err = refuse(ErrConflict, "GPU %s is held by a live task of job %s; kill the job to free it", gpuID, a.run.Spec.ID)
		}
	}
	return err
}
