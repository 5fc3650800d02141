package scheduler

import (
	"container/list"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// attempt is a job.Attempt with its timers. They are not stored: after a
// restart they start again from what reconciliation says.
type attempt struct {
	*job.Attempt
	run  *run
	task *job.Task
	// While it is open, size is what it has of its agent, and entry its place in the ledger's order.
	size  placement.Amount
	entry *list.Element

	askAt    time.Time // when to reconcile
	askEvery time.Duration

	unreachableSince time.Time
	stoppingSince    time.Time
	killAt           time.Time // when to repeat the kill

	secondhand   *msg.Status
	secondhandAt time.Time

	charged bool // to its owner's account
	evicted bool // being stopped for a drain
	awaited bool // abandoned, and its agent has been seen since

	// What the launch took the agent and its GPUs to be. Unknown after a restart.
	host    gpu.Host
	devices []gpu.Device
}

// A task that is lost again and again waits longer each time, up to this.
const maxLostWait = 30 * time.Second

func (a *attempt) role() *job.Role { return a.run.Spec.Role(a.task.Role) }

func (a *attempt) ref() msg.TaskRef { return msg.TaskRef{TaskID: a.ID, AgentID: a.AgentID} }

func (s *Scheduler) track(r *run, task *job.Task, record *job.Attempt) *attempt {
	a := &attempt{Attempt: record, run: r, task: task}
	s.attempts[a.ID] = a
	if a.Open() {
		s.open[a.ID] = a
		a.size = placement.Need(a.role())
		s.ledger.enter(a)
		s.setCharged(a, !a.Unconfirmed)
	}
	if a.State == job.TaskLost && !a.Uncounted {
		r.lostOn[a.AgentID]++
	}
	return a
}

// close frees what an attempt held, once it is known to be gone.
func (s *Scheduler) close(a *attempt) {
	a.Unconfirmed, a.Use = false, nil
	if s.open[a.ID] != nil {
		delete(s.open, a.ID)
		s.ledger.leave(a)
		s.noteReleased(a.AgentID, a.GPUs...)
		s.notePortsReleased(a)
		s.setCharged(a, false)
	}
	s.save(a.run, a.task)
	s.wantOffers = true
}

// end records how an attempt ended, and decides what becomes of its task.
func (s *Scheduler) end(a *attempt, state job.TaskState, outcome job.Outcome) {
	r := a.run
	switch cutOff := state == job.TaskLost || state == job.TaskKilled; {
	case cutOff && a.Dismissed != "":
		state, a.Uncounted, outcome.Cause, outcome.Reason = job.TaskKilled, true, a.Dismissed, dismissals[a.Dismissed]
	case cutOff && r.Ending != nil:
		state, outcome.Cause, outcome.Reason = job.TaskKilled, cause.Stopped, "stopped because the job had "+string(r.Ending.State)
		if r.Ending.State == job.Killed {
			outcome.Reason = "stopped with its job: " + r.Ending.Reason
		}
	case cutOff && r.KillRequested:
		state, outcome.Cause, outcome.Reason = job.TaskKilled, cause.Killed, job.KilledOnRequest
	case a.PreemptedBy != "" && state != job.TaskFinished && !a.Unconfirmed: // a gang's member may fail for want of a peer
		state, a.Uncounted = job.TaskLost, true
		outcome.Cause, outcome.Reason = cause.Preempted, fmt.Sprintf("the task gave way to %s, which has a higher priority", a.PreemptedBy)
	case cutOff && !a.Unconfirmed && (a.evicted || s.evicts(a.Host)):
		state, a.Uncounted = job.TaskLost, true
		outcome.Cause, outcome.Reason = cause.Drained, fmt.Sprintf("the task was stopped because %s was drained", a.Host)
	case state == job.TaskKilled && r.Breaking:
		outcome.Cause, outcome.Reason = cause.Stopped, "stopped with the rest of its gang"
	case state == job.TaskKilled:
		state, outcome.Cause = job.TaskLost, cause.StoppedByCluster
		outcome.Reason = fmt.Sprintf("the task was stopped on %s, though nobody killed the job: "+
			"its agent was drained or shut down, or its container was stopped", a.Host)
	}
	a.State, a.Outcome, a.EndedAt, a.Usage = state, outcome, s.now, a.lastUsage(nil)
	if on := s.agents[a.AgentID]; on != nil && state == job.TaskLost && outcome.Cause == cause.GPUFaulty {
		s.rediscover(on)
	}
	if !a.Unconfirmed {
		s.close(a)
	}

	if r.Spec.Gang {
		s.memberEnded(a)
	} else if pause, again := s.runsAgain(a); again {
		s.setTaskState(r, a.task, job.TaskQueued)
		s.hold(a.task, pause)
	} else {
		s.setTaskState(r, a.task, state)
	}
}

// runsAgain decides about a task that is in no gang, and counts the cost.
func (s *Scheduler) runsAgain(a *attempt) (pause time.Duration, again bool) {
	spec := &a.run.Spec
	switch {
	case a.run.Terminating() || a.task.Retired:
		return 0, false
	case a.Uncounted:
		return 0, true
	case a.run.Service != nil && (a.State != job.TaskFailed || !s.mayBeTheHost(a)):
		return s.serviceRunsAgain(a)
	case a.State == job.TaskLost:
		a.run.lostOn[a.AgentID]++
		losses := a.task.Count(job.TaskLost)
		return lostPause(losses), losses <= spec.LostRetries
	case a.State == job.TaskFailed && s.mayBeTheHost(a):
		s.openInquest(a)
		return 0, true
	case spec.Restarts(a.Attempt, a.task.Restarts):
		a.task.Restarts++
		return spec.Backoff.Pause(a.task.Restarts - 1), true
	}
	return 0, false
}

// lostPause is 0 after the first loss, and then 1 s, 3 s, 7 s and so on.
func lostPause(losses int) time.Duration {
	return min(time.Second<<min(losses-1, 8)-time.Second, maxLostWait)
}

// abandon gives up on an unreachable attempt, which keeps its GPUs until it is known to be gone.
func (s *Scheduler) abandon(a *attempt) {
	a.Unconfirmed = true
	s.setCharged(a, false)
	s.end(a, job.TaskLost, job.Outcome{
		Cause:  cause.Unreachable,
		Reason: fmt.Sprintf("agent %s was unreachable for more than %s", a.Host, s.config.UnreachableTimeout),
	})
}

// withdraw forgets a launch that was turned back before anything ran, at no cost to the task.
func (s *Scheduler) withdraw(a *attempt) {
	if a.run.Spec.Gang { // the others must be gone first
		a.Uncounted = true
		s.end(a, job.TaskLost, job.Outcome{Cause: cause.TurnedBack, Reason: "the launch was turned back before anything ran"})
		return
	}
	s.forget(a)
	if a.run.Terminating() || a.task.Retired {
		s.setTaskState(a.run, a.task, job.TaskKilled)
	} else {
		s.setTaskState(a.run, a.task, job.TaskQueued)
	}
}

// forget takes a task's last attempt out of its history.
func (s *Scheduler) forget(a *attempt) {
	s.close(a)
	delete(s.attempts, a.ID)
	a.task.Attempts = a.task.Attempts[:len(a.task.Attempts)-1]
}

// release frees a GPU that an abandoned attempt still claims. It is for an
// operator who knows that the attempt's machine will not come back as it was.
func (s *Scheduler) release(now time.Time, name string) error {
	s.now = now
	err := refusal.NotFound.Because("no task claims GPU %q; see tfmesos gpus, and give an index as HOST/INDEX", name)
	for _, a := range s.openAttempts() {
		switch {
		case !slices.ContainsFunc(a.GPUs, func(id string) bool { return gpuName(a.Host, id) == name }):
		case a.Unconfirmed:
			s.close(a)
			return nil
		default:
			err = refusal.Conflict.Because("GPU %s is held by a live task of job %s; kill the job to free it", name, a.run.Spec.ID)
		}
	}
	return err
}

var dismissals = map[cause.Code]string{
	cause.ScaledDown: "stopped because the service was scaled down",
	cause.Replaced:   "stopped because the service has a new definition",
	cause.Killed:     job.KilledOnRequest,
}
