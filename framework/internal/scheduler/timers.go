package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	// An attempt is reconciled after this much silence: sooner if its launch may
	// have been lost or its agent is away.
	askUnsettled = 20 * time.Second
	askSettled   = 5 * time.Minute
	// A question that gets no answer, as after a master's failover, is repeated with backoff.
	askAgainMin = 2 * time.Second
	askAgainMax = time.Minute
	// fullSyncEvery spaces the reconciliations that find tasks unknown here.
	fullSyncEvery = 10 * time.Minute

	// Mesos may lose a kill, and never escalates one.
	killEvery     = 5 * time.Second
	shutdownAfter = 30 * time.Second // beyond the task's grace period

	// secondhandWait is how long the master's word that a task has ended waits
	// for the agent's. An agent first repeats an update after 10 s.
	secondhandWait = 30 * time.Second
)

var never time.Time

func (s *Scheduler) openAttempts() []*attempt {
	attempts := make([]*attempt, 0, len(s.open))
	for entry := s.ledger.order.Front(); entry != nil; entry = entry.Next() {
		attempts = append(attempts, entry.Value.(*attempt))
	}
	return attempts
}

func (s *Scheduler) subscribed(frameworkID string) {
	s.setFrameworkID(frameworkID)
	s.hoard, s.subscribedAt = nil, s.now
	s.offline, s.suppressed, s.wantOffers, s.nextFullSync = "", false, true, never
	for _, a := range s.open {
		// What was heard before the break may no longer hold.
		a.askAt, a.askEvery, a.killAt = never, askAgainMin, never
		a.unreachableSince, a.secondhand = never, nil
	}
	for _, step := range s.launched {
		step.askAt = never
	}
	s.settleChecked()
	s.tick()
}

func (s *Scheduler) frameworkRemoved() {
	s.setFrameworkID("")
	for _, a := range s.openAttempts() {
		if a.State.Ended() {
			s.close(a)
			continue
		}
		s.end(a, job.TaskLost, job.Outcome{
			Cause:  cause.FrameworkRemoved,
			Reason: "Mesos removed the framework and killed its tasks: it was torn down, or away past its failover timeout",
		})
	}
}

func (s *Scheduler) heardOf(a *attempt) {
	a.askAt, a.askEvery = s.now.Add(askSettled), askAgainMin
	if a.State == job.TaskStaging || a.State == job.TaskUnreachable {
		a.askAt = s.now.Add(askUnsettled)
	}
}

// tick fires the timers that are due. None runs without a subscription, since
// silence then says nothing about a task.
func (s *Scheduler) tick() {
	if s.offline != "" {
		return
	}
	if s.ledger.expire(s.now) {
		s.wantOffers = true
	}
	s.expireHolds()
	s.tickAgents()
	s.tickInquests()
	s.failForFaults()
	ask := s.tickSteps()
	s.tickTimeouts()
	started := map[*run]bool{}
	for _, a := range s.openAttempts() {
		if !a.Open() {
			continue // it has ended with an earlier one's gang
		}
		s.tickAttempt(a)
		if a.State == job.TaskStarting && !started[a.run] {
			started[a.run] = true
			s.startGang(a.run)
		}
		if a.Open() && !s.now.Before(a.askAt) {
			ask = append(ask, a.ref())
			a.askAt, a.askEvery = s.now.Add(a.askEvery), min(2*a.askEvery, askAgainMax)
		}
	}
	s.tickPreemption()
	if len(ask) > 0 {
		s.call(msg.Reconcile{Tasks: ask})
	}
	if !s.now.Before(s.nextFullSync) {
		s.call(msg.Reconcile{})
		s.nextFullSync = s.now.Add(fullSyncEvery)
	}
}

func (s *Scheduler) tickAttempt(a *attempt) {
	switch {
	case a.Unconfirmed:
		if !a.stoppingSince.IsZero() {
			s.stop(a)
		}
	case a.secondhand != nil:
		if s.now.Sub(a.secondhandAt) >= secondhandWait {
			s.end(a, a.secondhand.State, a.secondhand.Outcome)
		}
	case !a.unreachableSince.IsZero() && s.now.Sub(a.unreachableSince) >= s.config.UnreachableTimeout:
		s.abandon(a)
	case a.Dismissed != "":
		s.stopDismissed(a)
	case a.run.Stopping():
		s.stopMember(a)
	case a.State != job.TaskUnreachable && a.PreemptedBy != "":
		s.stop(a)
	case a.State != job.TaskUnreachable && (a.evicted || s.evicts(a.Host)):
		a.evicted = true
		s.stop(a)
	}
}

// stop sends a kill if one is due, and has the executor destroyed if it has ignored them.
func (s *Scheduler) stop(a *attempt) {
	if s.offline != "" || s.now.Before(a.killAt) {
		return
	}
	if a.stoppingSince.IsZero() {
		a.stoppingSince = s.now
	}
	a.killAt = s.now.Add(killEvery)
	s.call(msg.Kill{TaskRef: a.ref()})
	grace := job.Seconds(a.role().KillGraceSeconds)
	if s.now.Sub(a.stoppingSince) >= grace+shutdownAfter {
		s.call(msg.Shutdown{TaskRef: a.ref()})
	}
}
