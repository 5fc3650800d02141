package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// longestRepeat is the most that an agent waits to repeat an update. The master's word that a task
// has failed waits that much longer for it: Mesos also calls a dead executor or a locked GPU a
// failure, and only the details say whether the task runs again.
const longestRepeat = 10 * time.Minute

// update applies a status. Updates may repeat, and the master's may overtake the agent's.
func (s *Scheduler) update(status msg.Status) {
	a, step := s.attempts[status.TaskID], s.launched[status.TaskID]
	if status.Unexplained && (a != nil && !a.State.Ended() || step != nil) {
		sandbox, _ := s.Sandbox(status.TaskID) // the task is known
		s.effects.Inquiries = append(s.effects.Inquiries, msg.Inquiry{Status: status, Sandbox: sandbox})
		return
	}
	ref := msg.TaskRef{TaskID: status.TaskID, AgentID: status.AgentID}
	if status.UUID != nil {
		s.call(msg.Acknowledge{TaskRef: ref, UUID: status.UUID})
	}
	if step != nil {
		s.updateStep(step, status)
		return
	}

	if a != nil {
		s.heardOf(a)
		if len(a.GPUs) == 0 && len(status.IsolatedGPUs) > 0 && a.Open() {
			a.GPUs = status.IsolatedGPUs
			s.ledger.claim(a)
			s.save(a.run, a.task)
		}
		if a.Report == nil && status.Report != nil {
			a.Report = status.Report
			s.save(a.run, a.task)
		}
		s.noteHealth(a, status)
		if !a.run.Spec.Gang && a.task.State == job.TaskQueued && a.task.Last() == a.Attempt && a.worthKeeping(status) {
			s.readopt(a)
		}
	}
	switch {
	case a != nil && !a.State.Ended():
		s.advance(a, status)
	case a != nil && a.Unconfirmed && alive(status.State):
		s.stop(a)
	case alive(status.State):
		// No live task has this id, so nothing accounts for its GPUs.
		s.call(msg.Kill{TaskRef: ref})
	case a != nil && status.State == job.TaskUnreachable:
		a.stoppingSince = never // Mesos forgets such a kill; the task gets another if it returns
	case a != nil:
		s.amend(a, status)
	}
}

func alive(state job.TaskState) bool {
	return state == job.TaskStaging || state == job.TaskStarting || state == job.TaskRunning
}

// worthKeeping reports whether a lost attempt's command has reached its own end after all, or runs on with its claim intact.
func (a *attempt) worthKeeping(status msg.Status) bool {
	ownEnd := status.State == job.TaskFinished || status.State == job.TaskFailed && (status.Secondhand || status.Outcome.ExitCode != nil)
	return a.State == job.TaskLost && (ownEnd && (a.Unconfirmed || !status.Secondhand) || alive(status.State) && a.Unconfirmed)
}

// readopt takes back a lost attempt that has returned before its replacement could start.
func (s *Scheduler) readopt(a *attempt) {
	a.Unconfirmed, a.Uncounted, a.Outcome, a.EndedAt = false, false, job.Outcome{}, never
	s.setCharged(a, s.open[a.ID] != nil)
	s.setState(a, job.TaskUnreachable)
}

// advance applies a status to a live attempt.
func (s *Scheduler) advance(a *attempt, status msg.Status) {
	switch {
	case status.Secondhand:
		if a.secondhand == nil {
			a.secondhand, a.secondhandAt = &status, s.now
			if status.State == job.TaskFailed && !a.run.Stopping() {
				a.secondhandAt = s.now.Add(longestRepeat)
			}
		}
	case status.State == job.TaskQueued:
		s.ledger.foundLocked(s.now, a.AgentID, status.BusyGPUs)
		s.withdraw(a)
	case s.portLingered(a, status.Outcome):
		if s.withdraw(a); a.task.State == job.TaskQueued {
			s.hold(a.task, portsPause)
		}
	case status.State.Ended():
		if s.missedScheduler(a.LaunchedAt, status.Outcome) || s.installAgain(a.AgentID, a.LaunchedAt, status.Outcome) ||
			!a.Isolated && s.pullFirst(a.AgentID, a.role(), a.run.SubmittedAt, a.LaunchedAt, &status.Outcome) {
			s.withdraw(a)
		} else {
			s.end(a, status.State, status.Outcome)
			if status.Usage != nil {
				a.Usage = status.Usage
			}
		}
	case status.State == job.TaskUnreachable && a.run.Terminating():
		s.abandon(a)
	case status.State == job.TaskUnreachable:
		if a.unreachableSince.IsZero() {
			a.unreachableSince = s.now
		}
		if a.secondhand != nil && a.secondhand.State == job.TaskFailed {
			a.secondhand = nil // the details may never come, so the task is lost with its agent
		}
		s.setState(a, job.TaskUnreachable)
	default:
		a.unreachableSince = never
		s.progress(a, status.State)
		if !a.Ready && (status.Ready || a.State == job.TaskRunning) {
			a.Ready = true
			s.passedCheck(a)
			s.save(a.run, a.task)
			s.startGang(a.run)
		}
	}
}

// progress moves an attempt forward, never back.
func (s *Scheduler) progress(a *attempt, state job.TaskState) {
	switch {
	case !a.StartedAt.IsZero():
		state = job.TaskRunning
	case state == job.TaskRunning:
		a.StartedAt = s.now
		if a.run.StartedAt.IsZero() {
			a.run.StartedAt = s.now
			s.saveRun(a.run)
		}
	case a.State == job.TaskStarting:
		state = job.TaskStarting
	}
	if state != job.TaskStaging {
		s.ledger.foundFree(a)
		if known := s.agents[a.AgentID]; known != nil && a.role().Container != nil && !a.Isolated {
			known.image(a.role().Image()).present, known.executor.misses = true, 0
		}
	}
	s.setState(a, state)
}

func (s *Scheduler) setState(a *attempt, state job.TaskState) {
	if a.State != state {
		a.State = state
		s.setTaskState(a.run, a.task, state)
		s.heardOf(a)
	}
}

// amend applies the news that an attempt which had ended here has ended there.
func (s *Scheduler) amend(a *attempt, status msg.Status) {
	if a.Unconfirmed {
		s.close(a)
	}
	// Only the master's word was known; now the executor's has come.
	if a.State == status.State && a.ExitCode == nil && status.Outcome.ExitCode != nil {
		a.Outcome, a.Usage = status.Outcome, a.lastUsage(status.Usage)
		s.save(a.run, a.task)
	}
}
