package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A gang's members are launched together and wait, once checked, for a Start.
// When one fails or is lost, the others are stopped. Only when all are gone
// is it decided which was first, and whether they run again.
// A helper is launched and stopped with them, but holds nobody up, and runs again alone.

// startGang lets the commands start if every member has passed its check.
func (l *Lifecycle) startGang(r *state.Run) {
	if !r.Spec.Gang || r.Stopping() ||
		slices.ContainsFunc(r.Members(), func(task *job.Task) bool { return task.State == job.TaskQueued || !task.Last().Ready }) {
		return
	}
	for _, task := range r.Tasks {
		if task.State == job.TaskStarting && task.Last().Ready {
			l.driver.Send(msg.Start{TaskRef: r.Last(task).Ref()})
		}
	}
}

// memberEnded follows the end of an attempt of a gang's.
func (l *Lifecycle) memberEnded(a *state.Attempt) {
	r, wasStopping := a.Run, a.Run.Stopping()
	switch {
	case wasStopping:
	case a.State != job.TaskFinished:
		r.Edit().MemberFailed = true
	case r.Decided():
		r.Edit().Ending = &job.Result{State: job.Succeeded, At: l.driver.Now}
	}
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
	again := false
	switch {
	case r.KillRequested:
	case r.Ending != nil && r.Ending.State == job.Succeeded:
		members := r.Members()
		finished := slices.IndexFunc(members, func(task *job.Task) bool { return task.Last().State == job.TaskFinished })
		backoff, again = runsAgain(r.Last(members[finished]), false)
	case r.Ending != nil || !r.MemberFailed:
	case neverBegan(r):
		for _, task := range r.Tasks {
			r.Last(task).Forget()
		}
		again = true
	default:
		first := noteFirstFailure(r)
		if backoff, again = runsAgain(first, first.Uncounted || first.Diagnosed); !again {
			if first.State == job.TaskLost {
				r.Edit().LastFailure += fmt.Sprintf(" (loss %d, and tfmesos.lostRetries is %d)", r.Losses, r.Spec.LostRetries)
			}
			r.Edit().Ending = &job.Result{State: job.Failed, Reason: r.LastFailure}
		}
	}
	if again {
		r.Edit().Ending, r.Edit().MemberFailed = nil, false
		for _, task := range r.Tasks {
			l.Requeue(r, task, backoff)
		}
	}
	return again
}

// neverBegan reports whether a member's launch was turned back, and the others were stopped before their commands had started.
func neverBegan(r *state.Run) bool {
	return !slices.ContainsFunc(r.Tasks, func(task *job.Task) bool {
		last := task.Last()
		return last.Unconfirmed || !last.StartedAt.IsZero() || !last.Cause.In(cause.Stopped, cause.TurnedBack)
	})
}

// noteFirstFailure records which member failed first, and returns its attempt. The exits of the others count as its consequence.
func noteFirstFailure(r *state.Run) *state.Attempt {
	first := r.FirstFailed()
	r.Edit().LastFailure = firstToFail(first)
	for _, task := range r.Members() {
		if a := r.Last(task); task != first && a.State == job.TaskFailed && a.ExitCode != nil {
			a.Edit().Uncounted, a.Edit().Reason = true, fmt.Sprintf("after %s had failed: %s", first.Name(), a.Reason)
		}
	}
	return r.Last(first)
}
