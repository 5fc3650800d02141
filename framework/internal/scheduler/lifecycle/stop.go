package lifecycle

import (
	"cmp"
	"fmt"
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

func (l *Lifecycle) stopMember(a *state.Attempt) {
	r := a.Run
	lingers := r.Ending != nil && r.Ending.State == job.Succeeded && !r.KillRequested &&
		a.Task.Role != job.PSRole && l.driver.Now.Sub(r.Ending.At) < linger
	if !lingers && a.State != job.TaskUnreachable {
		l.kill(a)
	}
}

// Dismiss stops one attempt of a service, whose task runs again unless it is retired.
func (l *Lifecycle) Dismiss(a *state.Attempt, why cause.Code) {
	a.Edit().Dismissed = cmp.Or(a.Dismissed, why)
	l.stopDismissed(a)
}

// stopDismissed waits for no agent that is out of reach. The attempt then keeps its GPUs, and is killed if it returns.
func (l *Lifecycle) stopDismissed(a *state.Attempt) {
	if a.State == job.TaskUnreachable {
		l.abandon(a)
	} else {
		l.kill(a)
	}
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
	cause.ScaledDown: "stopped because the service was scaled down",
	cause.Replaced:   "stopped because the service has a new definition",
	cause.Killed:     job.KilledOnRequest,
}

// interpret returns what an end means, given why the attempt was being stopped.
func interpret(a *state.Attempt, drained bool, to job.TaskState, outcome job.Outcome) (_ job.TaskState, _ job.Outcome, uncounted bool) {
	r := a.Run
	switch cutOff := to == job.TaskLost || to == job.TaskKilled; {
	case cutOff && a.Dismissed != "":
		to, uncounted, outcome.Cause, outcome.Reason = job.TaskKilled, true, a.Dismissed, dismissals[a.Dismissed]
	case cutOff && r.Ending != nil:
		to, outcome.Cause, outcome.Reason = job.TaskKilled, cause.Stopped, "stopped because the job had "+string(r.Ending.State)
		if r.Ending.State == job.Killed {
			outcome.Reason = "stopped with its job: " + r.Ending.Reason
		}
	case cutOff && r.KillRequested:
		to, outcome.Cause, outcome.Reason = job.TaskKilled, cause.Killed, job.KilledOnRequest
	case a.PreemptedBy != "" && to != job.TaskFinished && !a.Unconfirmed: // a gang's member may fail for want of a peer
		to, uncounted = job.TaskLost, true
		outcome.Cause, outcome.Reason = cause.Preempted, fmt.Sprintf("the task gave way to %s, which has a higher priority", a.PreemptedBy)
	case cutOff && !a.Unconfirmed && (a.Evicted || drained):
		to, uncounted = job.TaskLost, true
		outcome.Cause, outcome.Reason = cause.Drained, fmt.Sprintf("the task was stopped because %s was drained", a.Host)
	case to == job.TaskKilled && r.Breaking:
		outcome.Cause, outcome.Reason = cause.Stopped, "stopped with the rest of its gang"
	case to == job.TaskKilled:
		to, outcome.Cause = job.TaskLost, cause.StoppedByCluster
		outcome.Reason = fmt.Sprintf("the task was stopped on %s, though nobody killed the job: "+
			"its agent was drained or shut down, or its container was stopped", a.Host)
	}
	return to, outcome, uncounted
}
