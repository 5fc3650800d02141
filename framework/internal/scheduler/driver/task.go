package driver

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	// A task is reconciled after this much silence: sooner if its launch may have been lost or its agent is away.
	reconcileSoon  = 20 * time.Second
	reconcileLater = 5 * time.Minute
	// A reconciliation that gets no answer, as after a master's failover, is repeated with backoff.
	minReconcileBackoff = 2 * time.Second
	maxReconcileBackoff = time.Minute
	// reconcileAllEvery spaces the reconciliations that find tasks unknown here.
	reconcileAllEvery = 10 * time.Minute
	// reconcileAllSoon lets one such reconciliation serve all the agents that return after a master's failover.
	reconcileAllSoon = 30 * time.Second

	// Mesos may lose a kill, and never escalates one.
	killEvery = 5 * time.Second
	// An executor answers each kill that it outlives. It is shut down once it has been silent for frozenAfter,
	// or has outlived its grace period by stuckAfter. Its agent then gives it one grace period, and destroys it.
	frozenAfter = 2 * killEvery
	stuckAfter  = 30 * time.Second

	// detailsWait is how long the master's word that a task has ended waits
	// for the agent's, which has the details. An agent first repeats an update after 10 s.
	detailsWait = 30 * time.Second
	// longestRepeat is the most that an agent waits to repeat an update.
	longestRepeat = 10 * time.Minute
)

// Task has the timers of one Mesos task, be it a job's attempt or a system task. They are not stored: after a restart they start again from what reconciliation says.
type Task struct {
	Ref msg.TaskRef

	reconcileAt      time.Time
	reconcileBackoff time.Duration

	stoppingSince, killAt time.Time
	// answeredAt is when the executor last showed that it is not frozen, and keepingAt that it is still copying results.
	answeredAt, keepingAt time.Time

	// end is the master's word that the task has ended. It counts from endAt, unless the agent's comes first.
	end   *msg.Status
	endAt time.Time
}

// Launched returns the timers of a task that has just been launched.
func (d *Driver) Launched(ref msg.TaskRef) Task {
	t := Task{Ref: ref}
	d.Heard(&t, job.TaskStaging)
	return t
}

// Heard follows any status of a task. State is what it is now taken to be.
func (d *Driver) Heard(t *Task, state job.TaskState) {
	t.reconcileAt, t.reconcileBackoff = d.Now.Add(reconcileLater), minReconcileBackoff
	if state == job.TaskStaging || state == job.TaskUnreachable {
		t.reconcileAt = d.Now.Add(reconcileSoon)
	}
}

// Resubscribed forgets what was heard before the break, which may no longer be true.
func (t *Task) Resubscribed() {
	t.reconcileAt, t.reconcileBackoff, t.killAt, t.end = time.Time{}, minReconcileBackoff, time.Time{}, nil
}

// ReconcileSoon has the task reconciled at the next tick.
func (t *Task) ReconcileSoon() { t.reconcileAt = time.Time{} }

// ReconcileIfDue adds the task to the next Reconcile, if it has been silent for long enough.
func (d *Driver) ReconcileIfDue(t *Task) {
	if !d.Now.Before(t.reconcileAt) {
		d.toReconcile = append(d.toReconcile, t.Ref)
		t.reconcileAt, t.reconcileBackoff = d.Now.Add(t.reconcileBackoff), min(2*t.reconcileBackoff, maxReconcileBackoff)
	}
}

// Reconcile asks the master about the tasks that are due, and now and then about all that it knows.
func (d *Driver) Reconcile() {
	if len(d.toReconcile) > 0 {
		d.Send(msg.Reconcile{Tasks: d.toReconcile})
		d.toReconcile = nil
	}
	if !d.Now.Before(d.reconcileAllAt) {
		d.Send(msg.Reconcile{})
		d.reconcileAllAt = d.Now.Add(reconcileAllEvery)
	}
}

// AgentAppeared follows the first news of an agent in a subscription. The master may not have known its tasks at the last reconciliation.
func (d *Driver) AgentAppeared() {
	if soon := d.Now.Add(reconcileAllSoon); soon.Before(d.reconcileAllAt) {
		d.reconcileAllAt = soon
	}
}

// Stop sends a kill if one is due, and has the executor destroyed if it ignores them.
func (d *Driver) Stop(t *Task, grace time.Duration) {
	if d.Offline != "" || d.Now.Before(t.killAt) {
		return
	}
	if !t.Stopping() {
		t.stoppingSince, t.answeredAt = d.Now, d.Now
	}
	t.killAt = d.Now.Add(killEvery)
	d.Send(msg.Kill{TaskRef: t.Ref})
	frozen := min(d.Now.Sub(t.answeredAt), d.Now.Sub(d.SubscribedAt)) >= frozenAfter
	if frozen || d.Now.Sub(t.stoppingSince) >= grace+stuckAfter && d.Now.Sub(t.keepingAt) >= stuckAfter {
		d.Send(msg.Shutdown{TaskRef: t.Ref})
	}
}

// Answered follows any status of a task.
func (d *Driver) Answered(t *Task, status msg.Status) {
	if status.Stopping || status.Keeping {
		t.answeredAt = d.Now
	}
	if status.Keeping {
		t.keepingAt = d.Now
	}
}

// StopUnknown stops a live task that no open record accounts for. It has no timers, so where
// only the master speaks for it, its executor is shut down at once, in case that is frozen.
func (d *Driver) StopUnknown(status msg.Status) {
	ref := msg.TaskRef{TaskID: status.TaskID, AgentID: status.AgentID}
	if !status.Stopping && !status.Keeping {
		d.Send(msg.Kill{TaskRef: ref})
	}
	if status.UUID == nil {
		d.Send(msg.Shutdown{TaskRef: ref})
	}
}

// Stopping reports whether the task has been sent a kill.
func (t *Task) Stopping() bool { return !t.stoppingSince.IsZero() }

// KillWasLost is for a task that has become unreachable: Mesos forgets its kill, so it needs another if it returns.
func (t *Task) KillWasLost() { t.stoppingSince = time.Time{} }

// AwaitDetails takes the master's word that the task has ended. Mesos also calls a dead executor or a locked
// GPU a failure, so where the details decide whether the task runs again, a failure waits for as long as they can take.
func (d *Driver) AwaitDetails(t *Task, status msg.Status, detailsDecide bool) {
	if t.end == nil {
		if t.end, t.endAt = &status, d.Now.Add(detailsWait); detailsDecide && status.State == job.TaskFailed {
			t.endAt = t.endAt.Add(longestRepeat)
		}
	}
}

// AwaitsDetails reports whether the master has said that the task has ended, and the agent has not.
func (t *Task) AwaitsDetails() bool { return t.end != nil }

// DetailsWontCome is for a task that has become unreachable: one that the master called failed is lost with its agent instead.
func (t *Task) DetailsWontCome() {
	if t.end != nil && t.end.State == job.TaskFailed {
		t.end = nil
	}
}

// EndWithoutDetails returns the master's word on the task once it has waited long enough, and otherwise nil.
func (d *Driver) EndWithoutDetails(t *Task) *msg.Status {
	if d.Now.Before(t.endAt) {
		return nil
	}
	return t.end
}
