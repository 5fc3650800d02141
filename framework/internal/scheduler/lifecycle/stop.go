package lifecycle

import (
	"cmp"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// linger is how long the members of a gang that has succeeded may take to end by themselves. A ps never does.
const linger = 5 * time.Second

func (l *Lifecycle) kill(a *state.Attempt) {
	l.driver.Stop(&l.timers[a].Task, job.Seconds(a.Role().KillGraceSeconds))
}

// stop acts on a live attempt's stop intent, if it has one.
func (l *Lifecycle) stop(a *state.Attempt) {
	r := a.Run
	switch intent := a.StopIntent(); {
	case intent == job.NoStop:
	case a.State == job.TaskUnreachable:
		if intent == job.StopDismissed || r.Terminating() { // nothing of it is worth waiting for
			l.abandon(a)
		}
	case intent == job.StopRunEnding && r.Ending.State == job.Succeeded && !r.KillRequested &&
		a.Task.Role != job.PSRole && l.driver.Now.Sub(r.Ending.At) < linger:
	default:
		l.kill(a)
	}
}

// Interrupt stops every live attempt. Each runs again at no cost, once something may launch.
func (l *Lifecycle) Interrupt() {
	for _, a := range l.state.OpenAttempts() {
		if !a.State.Ended() {
			a.Edit().Interrupted = true
			l.stop(a)
		}
	}
}

// Dismiss stops one attempt of a service, whose task runs again unless it is retired.
func (l *Lifecycle) Dismiss(a *state.Attempt, why cause.Code) {
	a.Edit().Dismissed = cmp.Or(a.Dismissed, why)
	l.stop(a)
}

// Retire stops an instance that its service no longer wants.
func (l *Lifecycle) Retire(r *state.Run, task *job.Task, why cause.Code) {
	if r.EditTask(task).Retired = true; task.State == job.TaskQueued {
		l.setTaskState(r, task, job.TaskKilled)
	} else if !task.State.Ended() {
		l.Dismiss(r.Last(task), why)
	}
}

var dismissals = map[cause.Code]string{
	cause.ScaledDown:    "stopped because the service was scaled down",
	cause.Replaced:      "stopped because the service has a new definition",
	cause.RolloutFailed: "stopped because its definition was not ready in time",
	cause.Killed:        job.KilledOnRequest,
}

// interpret returns what an end means, given why the attempt was being stopped. An end of the command's own stands.
func interpret(a *state.Attempt, to job.TaskState, outcome job.Outcome) (_ job.TaskState, _ job.Outcome, uncounted bool) {
	ends := func(to job.TaskState, why cause.Code, reason string, uncounted bool) (job.TaskState, job.Outcome, bool) {
		outcome.Cause, outcome.Reason = why, reason
		return to, outcome, uncounted
	}
	switch intent, ending := a.StopIntent(), a.Run.Ending; {
	case to == job.TaskFinished:
	case intent == job.StopPreempted && !a.Unconfirmed: // even if it failed, as a gang's member may for want of a peer
		return ends(job.TaskLost, cause.Preempted, "the task gave way to "+a.PreemptedBy+", which has a higher priority", true)
	case intent == job.StopInterrupted && !a.Unconfirmed: // likewise
		return ends(job.TaskLost, cause.ServerRestarted, "the server was restarted", true)
	case to == job.TaskFailed:
	case intent == job.StopDismissed:
		return ends(job.TaskKilled, a.Dismissed, dismissals[a.Dismissed], true)
	case intent == job.StopRunEnding && ending.State == job.Killed:
		return ends(job.TaskKilled, cause.Stopped, "stopped with its job: "+ending.Reason, false)
	case intent == job.StopRunEnding:
		return ends(job.TaskKilled, cause.Stopped, "stopped because the job had "+string(ending.State), false)
	case intent == job.StopRunKilled:
		return ends(job.TaskKilled, cause.Killed, job.KilledOnRequest, false)
	case intent == job.StopEvicted && !a.Unconfirmed:
		return ends(job.TaskLost, cause.Drained, "the task was stopped because "+a.Host+" was drained", true)
	case to == job.TaskLost:
	case intent == job.StopGangMember:
		return ends(job.TaskKilled, cause.Stopped, "stopped with the rest of its gang", false)
	default:
		return ends(job.TaskLost, cause.StoppedByCluster, "the task was stopped on "+a.Host+", though nobody killed the job: "+
			"its agent was drained or shut down, or its container was stopped", false)
	}
	return to, outcome, false
}
