package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// A gang's members are launched together and wait, once checked, for a Start.
// When one fails or is lost the gang is Breaking: the others are stopped, and only
// when all are gone is it decided who was first, and whether they run again.

// linger is how long the members of a gang that has succeeded may take to end by themselves. A ps never does.
const linger = 5 * time.Second

// startGang lets the commands start if every member has passed its check.
func (s *Scheduler) startGang(r *run) {
	if !r.Spec.Gang || r.Stopping() ||
		slices.ContainsFunc(r.Tasks, func(task *job.Task) bool { return task.State == job.TaskQueued || !task.Last().Ready }) {
		return
	}
	for _, task := range r.Tasks {
		if task.State == job.TaskStarting {
			s.call(msg.Start{TaskRef: s.attempts[task.Last().ID].ref()})
		}
	}
}

func (s *Scheduler) stopMember(a *attempt) {
	r := a.run
	lingers := r.Ending != nil && r.Ending.State == job.Succeeded && !r.KillRequested &&
		a.task.Role != job.PSRole && s.now.Sub(r.Ending.At) < linger
	if !lingers && a.State != job.TaskUnreachable {
		s.stop(a)
	}
}

// memberEnded follows the end of an attempt of a gang's.
func (s *Scheduler) memberEnded(a *attempt) {
	r, wasStopping := a.run, a.run.Stopping()
	switch {
	case wasStopping:
	case a.State != job.TaskFinished:
		r.Breaking = true
	case r.Decided():
		r.Ending = &job.Result{State: job.Succeeded, At: s.now}
	}
	if a.State == job.TaskFailed && s.mayBeTheHost(a) {
		s.openInquest(a)
	}
	s.setTaskState(r, a.task, a.State)
	if !wasStopping && r.Stopping() && r.Result == nil {
		s.halt(r)
	}
}

// restartGang queues a gang again whose members are all gone, if it is to run again.
func (s *Scheduler) restartGang(r *run) bool {
	if r.Breaking && r.Ending == nil && r.Decided() {
		// What broke it was an echo of the deciders' own exit, heard first.
		r.Ending = &job.Result{State: job.Succeeded, At: s.now}
	}
	var pause time.Duration
	switch succeeded := r.Ending != nil && r.Ending.State == job.Succeeded; {
	case r.KillRequested:
		return false
	case succeeded && r.Spec.Restarts(&job.Attempt{State: job.TaskFinished}, r.Restarts):
		pause = r.Spec.Backoff.Pause(r.Restarts)
		r.Restarts++
	case r.Ending != nil || !r.Breaking:
		return false
	default:
		var again bool
		if pause, again = s.judgeGang(r); !again {
			r.Ending = &job.Result{State: job.Failed, Reason: r.LastFailure}
			return false
		}
	}

	r.Ending, r.Breaking, r.unended = nil, false, len(r.Tasks)
	s.saveRun(r)
	for _, task := range r.Tasks {
		s.setTaskState(r, task, job.TaskQueued)
	}
	s.hold(r.Tasks[0], pause)
	return true
}

// judgeGang finds the first failure of a broken gang, and what it costs.
func (s *Scheduler) judgeGang(r *run) (pause time.Duration, again bool) {
	culprit := r.FirstFailed()
	first := s.attempts[culprit.Last().ID]
	if !slices.ContainsFunc(r.Tasks, func(task *job.Task) bool {
		last := task.Last()
		return last.Unconfirmed || !last.StartedAt.IsZero() || last.Cause != cause.Stopped && last.Cause != cause.TurnedBack
	}) {
		for _, task := range r.Tasks {
			s.forget(s.attempts[task.Last().ID])
		}
		return 0, true
	}

	r.LastFailure = fmt.Sprintf("%s on %s was the first to fail: %s", culprit.Name(), first.Host, strings.TrimSuffix(first.Reason, "."))
	for _, task := range r.Tasks {
		if echo := task.Last(); task != culprit && echo.State == job.TaskFailed && echo.ExitCode != nil {
			echo.Uncounted, echo.Reason = true, fmt.Sprintf("after %s had failed: %s", culprit.Name(), echo.Reason)
			s.save(r, task)
		}
	}

	switch {
	case first.Uncounted || first.Diagnosed:
		return 0, true
	case first.State == job.TaskLost:
		r.Losses++
		r.lostOn[first.AgentID]++
		if r.Losses > r.Spec.LostRetries {
			r.LastFailure += fmt.Sprintf(" (loss %d, and tfmesos.lostRetries is %d)", r.Losses, r.Spec.LostRetries)
		}
		return lostPause(r.Losses), r.Losses <= r.Spec.LostRetries
	case r.Spec.Restarts(first.Attempt, r.Restarts):
		r.Restarts++
		return r.Spec.Backoff.Pause(r.Restarts - 1), true
	}
	return 0, false
}
