package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A gang's members are launched together and wait, once checked, for a Start.
// When one fails or is lost, the others are stopped. Only when all are gone
// is it decided which was first, and whether they run again.

// startGang lets the commands start if every member has passed its check.
func (l *Lifecycle) startGang(r *state.Run) {
	if !r.Spec.Gang || r.Stopping() ||
		slices.ContainsFunc(r.Tasks, func(task *job.Task) bool { return task.State == job.TaskQueued || !task.Last().Ready }) {
		return
	}
	for _, task := range r.Tasks {
		if task.State == job.TaskStarting {
			l.driver.Send(msg.Start{TaskRef: r.Last(task).Ref()})
		}
	}
}

// memberEnded follows the end of an attempt of a gang's.
func (l *Lifecycle) memberEnded(a *state.Attempt, launch diagnosis.Launch) {
	r, wasStopping := a.Run, a.Run.Stopping()
	switch {
	case wasStopping:
	case a.State != job.TaskFinished:
		r.Edit().MemberFailed = true
	case r.Decided():
		r.Edit().Ending = &job.Result{State: job.Succeeded, At: l.driver.Now}
	}
	l.diagnoses.Begin(a, launch)
	l.setTaskState(r, a.Task, a.State)
	if !wasStopping && r.Stopping() && r.Result == nil {
		l.stopTasks(r)
	}
}

func firstToFail(task *job.Task) string {
	return fmt.Sprintf("%s on %s was the first to fail: %s", task.Name(), task.Last().Host, strings.TrimSuffix(task.Last().Reason, "."))
}

// restartGang queues a gang again whose members are all gone, if it is to run again.
func (l *Lifecycle) restartGang(r *state.Run) bool {
	if r.MemberFailed && r.Ending == nil && r.Decided() {
		// The failure that was heard first only followed the deciders' own exit.
		r.Edit().Ending = &job.Result{State: job.Succeeded, At: l.driver.Now}
	}
	var backoff time.Duration
	switch succeeded := r.Ending != nil && r.Ending.State == job.Succeeded; {
	case r.KillRequested:
		return false
	case succeeded && r.Spec.Restarts(&job.Attempt{State: job.TaskFinished}, r.Restarts):
		backoff = r.Spec.Backoff.Pause(r.Restarts)
		r.Restarts++
	case r.Ending != nil || !r.MemberFailed:
		return false
	default:
		var again bool
		if backoff, again = l.judgeGang(r); !again {
			r.Edit().Ending = &job.Result{State: job.Failed, Reason: r.LastFailure}
			return false
		}
	}

	r.Edit().Ending, r.Edit().MemberFailed = nil, false
	for _, task := range r.Tasks {
		l.Requeue(r, task, backoff)
	}
	return true
}

// judgeGang finds the first failure of a broken gang, and what it costs.
func (l *Lifecycle) judgeGang(r *state.Run) (pause time.Duration, again bool) {
	culprit := r.FirstFailed()
	first := r.Last(culprit)
	if !slices.ContainsFunc(r.Tasks, func(task *job.Task) bool {
		last := task.Last()
		return last.Unconfirmed || !last.StartedAt.IsZero() || !last.Cause.In(cause.Stopped, cause.TurnedBack)
	}) {
		for _, task := range r.Tasks {
			r.Last(task).Forget()
		}
		return 0, true
	}

	r.Edit().LastFailure = firstToFail(culprit)
	for _, task := range r.Tasks {
		if echo := r.Last(task); task != culprit && echo.State == job.TaskFailed && echo.ExitCode != nil {
			echo.Edit().Uncounted, echo.Edit().Reason = true, fmt.Sprintf("after %s had failed: %s", culprit.Name(), echo.Reason)
		}
	}

	switch {
	case first.Uncounted || first.Diagnosed:
		return 0, true
	case first.State == job.TaskLost:
		r.Losses++
		r.CountLoss(first.AgentID, 1)
		if r.Losses > r.Spec.LostRetries {
			r.LastFailure += fmt.Sprintf(" (loss %d, and tfmesos.lostRetries is %d)", r.Losses, r.Spec.LostRetries)
		}
		return lostBackoff(r.Losses), r.Losses <= r.Spec.LostRetries
	case r.Spec.Restarts(first.Attempt, r.Restarts):
		r.Restarts++
		return r.Spec.Backoff.Pause(r.Restarts - 1), true
	}
	return 0, false
}
