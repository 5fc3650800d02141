package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// abandon gives up on an unreachable attempt, which keeps its GPUs until it is known to be gone, and is killed if it returns.
func (l *Lifecycle) abandon(a *state.Attempt) {
	a.SetUnconfirmed(true)
	l.end(a, job.TaskLost, job.Outcome{
		Cause:  cause.Unreachable,
		Reason: fmt.Sprintf("agent %s was unreachable for more than %s", a.Host, l.unreachableTimeout),
	}, nil)
}

// pastWaitingFor reports whether an abandoned attempt may be taken as gone. If it returns after all, it is still killed.
// One with no GPU is kept only while it could run beside its replacement, or its agent may be heard from.
func (l *Lifecycle) pastWaitingFor(a *state.Attempt) bool {
	const masterForgets = 14 * 24 * time.Hour // an unreachable agent, by the default of --registry_max_agent_age
	idle := a.Size.GPUs == 0 && a.Run.Result != nil && l.fleet.Agent(a.AgentID) == nil
	return idle || l.driver.Now.Sub(a.EndedAt) >= masterForgets
}

// worthKeeping reports whether a lost attempt's command has reached its own end after all, or runs on with its claim intact.
func worthKeeping(a *state.Attempt, status msg.Status) bool {
	ownEnd := status.State == job.TaskFinished || status.State == job.TaskFailed && (status.Secondhand || status.Outcome.ExitCode != nil)
	return a.State == job.TaskLost && (ownEnd && (a.Unconfirmed || !status.Secondhand) || status.State.Alive() && a.Unconfirmed)
}

// takeBack undoes the end of a lost attempt that has returned before its replacement could start.
func (l *Lifecycle) takeBack(a *state.Attempt) {
	if !a.Uncounted {
		a.Run.CountLoss(a.AgentID, -1)
	}
	record := a.Edit()
	record.Uncounted, record.Copying, record.Outcome, record.EndedAt = false, false, job.Outcome{}, time.Time{}
	a.SetUnconfirmed(false)
	l.setState(a, job.TaskUnreachable)
}

// Offered follows a fresh offer, which shows that the agent of any abandoned attempt there is back.
func (l *Lifecycle) Offered(offer *placement.Offer) {
	const newsDelay = 3 * time.Second // how long the news of the attempt may trail that offer
	attempts := l.state.OpenOn(offer.Agent.ID)
	if !slices.ContainsFunc(attempts, func(a *state.Attempt) bool { return a.Unconfirmed }) {
		return
	}
	// The attempt may have finished, or still be running, so its replacement waits a moment.
	for _, a := range attempts {
		if t := l.timers[a]; a.Unconfirmed && !t.agentIsBack && a.Task.State == job.TaskQueued && a.Task.Last() == a.Attempt {
			t.agentIsBack = true
			t.ReconcileSoon()
			l.queues.BackOff(a.Task, newsDelay)
		}
	}
	// If Mesos offers its GPUs by name, it is gone.
	for _, item := range offer.Free.GPUItems {
		if device, err := offer.Agent.Host.Resolve(item); err == nil {
			if a := l.state.Claimant(offer.Agent.ID, device.ID); a != nil && a.Unconfirmed {
				l.Close(a)
			}
		}
	}
}
