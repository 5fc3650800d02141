package lifecycle

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// This file says how an attempt ends.

// end records how an attempt ended, and has its task run again or end with it.
func (l *Lifecycle) end(a *state.Attempt, to job.TaskState, outcome job.Outcome, usage *job.GPUUsage) {
	r, record, launch := a.Run, a.Edit(), l.timersOf(a).launch
	// An executor reports its command's start before its end, but may have had no time for either.
	record.NeverBegan = to != job.TaskFinished && a.StartedAt.IsZero() && outcome.ExitCode == nil &&
		!outcome.Cause.In(cause.Lost, cause.Unreachable, cause.ExecutorDied, cause.FrameworkRemoved)
	record.Copying, record.CopyProblem = r.CopyOutputs && !record.NeverBegan && !a.NoOutputs, ""
	to, outcome, uncounted := interpret(a, to, outcome)
	record.State, record.Outcome, record.Uncounted = to, outcome, a.Uncounted || uncounted
	record.EndedAt, record.Usage = l.driver.Now, lastUsage(a, usage)
	if on := l.fleet.Agent(a.AgentID); on != nil && to == job.TaskLost && outcome.Cause == cause.GPUFaulty {
		l.fleet.Rediscover(on)
	}
	if !a.Unconfirmed {
		l.Close(a)
	}

	if l.diagnoses.Begin(a, launch); r.Spec.Gang && (!a.Role().Helper || r.Stopping()) {
		l.memberEnded(a)
	} else if backoff, again := runsAgain(a, a.Uncounted || a.Diagnosed); again {
		l.Requeue(r, a.Task, backoff)
	} else {
		l.setTaskState(r, a.Task, to)
	}
}

// Requeue has a task run again after a backoff.
func (l *Lifecycle) Requeue(r *state.Run, task *job.Task, backoff time.Duration) {
	l.setTaskState(r, task, job.TaskQueued)
	l.queues.BackOff(task, backoff)
}

// Close frees what an attempt had, once it is known to be gone.
func (l *Lifecycle) Close(a *state.Attempt) {
	if l.driver.WantOffers(); a.Close() {
		delete(l.timers, a)
		l.fleet.Released(a)
	}
}

// withdraw forgets a launch that was turned back before anything ran, at no cost to the task.
func (l *Lifecycle) withdraw(a *state.Attempt, backoff time.Duration) {
	r := a.Run
	if r.Spec.Gang { // the others must be gone first
		a.Edit().Uncounted = true
		if l.end(a, job.TaskLost, job.Outcome{Cause: cause.TurnedBack, Reason: "the launch was turned back before anything ran"}, nil); a.Task.State == job.TaskQueued {
			l.queues.BackOff(a.Task, backoff)
		}
		return
	}
	l.Close(a)
	if a.Forget(); r.Terminating() || a.Task.Retired {
		l.setTaskState(r, a.Task, job.TaskKilled)
	} else {
		l.Requeue(r, a.Task, backoff)
	}
}

// Copied follows the last copy of an attempt's outputs. If some are lost, a success that was to be the task's last becomes a failure.
func (l *Lifecycle) Copied(a *state.Attempt, lost string, warnings []string) {
	r, record := a.Run, a.Edit()
	record.Copying, record.CopyProblem, record.Warnings = false, "", slices.Concat(a.Warnings, warnings)
	switch {
	case lost == "":
	case a.Task.State != job.TaskFinished:
		record.Warnings = append(record.Warnings, lost)
	default:
		record.State, record.Cause, record.Reason = job.TaskFailed, cause.ResultsLost, lost
		if r.SetTaskState(a.Task, job.TaskFailed); r.Ending != nil && r.Ending.State == job.Succeeded {
			r.Edit().Ending = &job.Result{State: job.Failed, Reason: firstToFail(a.Task), At: l.driver.Now}
		} else if r.Spec.Gang && !a.Role().Helper {
			l.Terminate(r, job.Failed, firstToFail(a.Task))
		}
	}
	l.driver.WantOffers()
	l.Finish(r)
}
