// Package lifecycle takes runs and their attempts from submission to their end: it applies
// statuses, stops what must stop, decides what runs again, and gives each run its result.
package lifecycle

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/queue"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// Lifecycle owns the timers of the open attempts.
type Lifecycle struct {
	driver    *driver.Driver
	state     *state.State
	fleet     *fleet.Fleet
	queues    *queue.Queues
	diagnoses *diagnosis.Diagnoses

	// unreachableTimeout is how long an attempt may be out of touch before it counts as lost.
	unreachableTimeout time.Duration
	timers             map[*state.Attempt]*timers
}

// timers is what is kept of an attempt only while it is open, and is not stored.
type timers struct {
	driver.Task
	unreachableSince time.Time
	// agentIsBack is set once an abandoned attempt's agent has been seen again.
	agentIsBack bool
	launch      diagnosis.Launch
	// loggedStoredAt is when its metrics were last stored.
	loggedStoredAt time.Time
}

// New takes up the stored attempts.
func New(d *driver.Driver, s *state.State, f *fleet.Fleet, q *queue.Queues, ds *diagnosis.Diagnoses, unreachableTimeout time.Duration) *Lifecycle {
	l := &Lifecycle{d, s, f, q, ds, unreachableTimeout, map[*state.Attempt]*timers{}}
	for _, a := range s.OpenAttempts() {
		l.timers[a] = &timers{Task: driver.Task{Ref: a.Ref()}}
	}
	return l
}

// timersOf returns an attempt's timers. A closed attempt has none, and gets some that nothing will read.
func (l *Lifecycle) timersOf(a *state.Attempt) *timers {
	if t := l.timers[a]; t != nil {
		return t
	}
	return &timers{}
}

// Resubscribed follows a new subscription.
func (l *Lifecycle) Resubscribed() {
	for _, t := range l.timers {
		t.Resubscribed()
		t.unreachableSince = time.Time{}
	}
	for _, r := range l.state.LiveRuns() {
		// It may have waited for a list, or for a check of its diagnosis, when the scheduler last stopped.
		// In a store of format 2, it may wait for a dependency that has failed.
		l.followDependencies(r)
	}
}

// FrameworkRemoved ends every attempt, since Mesos has.
func (l *Lifecycle) FrameworkRemoved() {
	for _, a := range l.state.OpenAttempts() {
		if a.State.Ended() {
			l.Close(a)
			continue
		}
		l.end(a, job.TaskLost, job.Outcome{
			Cause:  cause.FrameworkRemoved,
			Reason: "Mesos removed the framework and killed its tasks: it was torn down, or away past its failover timeout",
		}, nil)
	}
}

// Tick fails the runs that are past their timeouts, and fires the timers of the open attempts.
func (l *Lifecycle) Tick() {
	const catchUp = 10 * time.Second // for the results of an outage to arrive
	now, subscribed := l.driver.Now, l.driver.SubscribedAt
	l.state.RetryLists()
	for _, r := range l.state.TimedRuns() {
		if now.Sub(subscribed) < catchUp && r.StartedAt.Before(subscribed) || r.Unended == 0 && (r.Copying() != nil || r.Spec.Sweep != nil) {
			continue
		}
		if reason := r.Overdue(now); reason != "" {
			l.Terminate(r, job.Failed, reason)
		}
	}
	started := map[*state.Run]bool{}
	for _, a := range l.state.OpenAttempts() {
		if !a.Open() {
			continue // it has ended with an earlier one's gang
		}
		t := l.timers[a]
		if l.tickAttempt(a, t); a.State == job.TaskStarting && !started[a.Run] {
			started[a.Run] = true
			l.startGang(a.Run)
		}
		if a.Open() {
			l.driver.ReconcileIfDue(&t.Task)
		}
	}
}

func (l *Lifecycle) tickAttempt(a *state.Attempt, t *timers) {
	if !a.Evicted && !a.Unconfirmed && l.state.Fleet.Drained[a.Host] {
		a.Edit().Evicted = true
	}
	switch {
	case a.Unconfirmed && l.pastWaitingFor(a):
		l.Close(a)
	case a.Unconfirmed:
		if t.Stopping() {
			l.kill(a)
		}
	case t.AwaitsDetails():
		if status := l.driver.EndWithoutDetails(&t.Task); status != nil {
			l.end(a, status.State, status.Outcome, nil)
		}
	case !t.unreachableSince.IsZero() && l.driver.Now.Sub(t.unreachableSince) >= l.unreachableTimeout:
		l.abandon(a)
	default:
		l.stop(a)
	}
}
