// Package rollout starts, scales and replaces the instances of services. A request only records what is wanted.
// The function next then says, from the records alone, what comes closer to that, so a crash in mid-rollout needs no recovery of its own.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/lifecycle"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/plan"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Rollouts owns the timers of the live services.
type Rollouts struct {
	plan      *plan.Planner
	state     *state.State
	lifecycle *lifecycle.Lifecycle

	byJob map[string]*rollout
	due   []*rollout // by dueOrder
}

// rollout is a service's progress towards the definition in its current run.
type rollout struct {
	service *state.Service
	run     *state.Run
	dueAt   time.Time // when it is next reconciled if nothing happens to it, or zero

	stalledSince time.Time // since when a new instance has found no room
	obstacle     string    // why no old one gives way to it, if that needs saying
	oldStopped   bool      // set if old instances were stopped, and a new one has still found no room
}

// New returns the rollouts of the planner's services.
func New(p *plan.Planner, l *lifecycle.Lifecycle) *Rollouts {
	return &Rollouts{plan: p, state: p.State, lifecycle: l, byJob: map[string]*rollout{}}
}

func (rs *Rollouts) now() time.Time { return rs.plan.Driver.Now }

func dueOrder(a, b *rollout) int { return cmp.Or(a.dueAt.Compare(b.dueAt), state.BySeq(a.run, b.run)) }

// of returns the rollout of a job's live service, or nil. It forgets one whose run has ended or been replaced.
func (rs *Rollouts) of(jobID string) *rollout {
	v, o := rs.state.Service(jobID), rs.byJob[jobID]
	if o != nil && (v == nil || v.Current != o.run) {
		rs.setDue(o, time.Time{})
		delete(rs.byJob, jobID)
	}
	if v != nil && rs.byJob[jobID] == nil {
		rs.byJob[jobID] = &rollout{service: v, run: v.Current}
	}
	return rs.byJob[jobID]
}

func (rs *Rollouts) setDue(o *rollout, at time.Time) {
	if !o.dueAt.IsZero() {
		rs.due = sorted.Remove(rs.due, o, dueOrder)
	}
	if o.dueAt = at; !at.IsZero() {
		rs.due = sorted.Insert(rs.due, o, dueOrder)
	}
}

// dueBy has a rollout reconciled at that time or sooner. It does nothing for a nil rollout or a zero time.
func (rs *Rollouts) dueBy(o *rollout, at time.Time) {
	if o != nil && !at.IsZero() && (o.dueAt.IsZero() || at.Before(o.dueAt)) {
		rs.setDue(o, at)
	}
}

// Reconcile works on the services whose records have changed since the last commit, and on those that are due.
func (rs *Rollouts) Reconcile() {
	if rs.now().IsZero() {
		return // nothing has happened yet
	}
	changes := rs.state.Changes()
	for _, r := range changes.Runs {
		rs.dueBy(rs.of(r.Spec.ID), rs.now())
	}
	for _, t := range changes.Tasks {
		if o := rs.of(t.Run.Spec.ID); o != nil && (!t.Task.Ready(&t.Run.Spec.Roles[0]) || t.Task.Retired || o.underWay()) {
			rs.dueBy(o, rs.now())
		}
	}
	for {
		for _, v := range rs.state.TakeTouched() {
			rs.dueBy(rs.of(v.Current.Spec.ID), rs.now())
		}
		if len(rs.due) == 0 || rs.now().Before(rs.due[0].dueAt) {
			return
		}
		rs.reconcile(rs.due[0])
	}
}

// underWay reports whether any news of the service's tasks may let it go on.
func (o *rollout) underWay() bool {
	service := o.run.Service
	return len(o.service.Old) > 0 || !service.Complete || service.Deployment.State == job.Deploying || !service.RolloutStartedAt.IsZero()
}

// reconcile carries out every action that is possible now.
func (rs *Rollouts) reconcile(o *rollout) {
	l, r := rs.lifecycle, o.run
	rs.setDue(o, time.Time{})
	for _, old := range slices.Clone(o.service.Old) {
		l.Undefer(old) // it may have been deferred while it was the current one
		l.Finish(old)  // a killed run may have waited for still older ones, for which the current run now waits
	}
	for {
		switch action := next(o.service, rs.now()).(type) {
		case restart:
			for _, i := range action {
				l.RestartFailed(r, i.Task)
			}
		case fail:
			l.Terminate(r, job.Failed, action.reason)
		case retire:
			for _, i := range action.instances {
				l.Retire(i.run, i.Task, action.why)
			}
		case endRuns:
			for _, old := range action {
				rs.end(old)
			}
		case add:
			rs.add(r, int(action))
		case complete:
			r.Complete()
			l.ReleaseDependants(r)
		case wait:
			if rs.dueBy(o, action.until); len(o.service.Old) > 0 {
				rs.watchForStall(o, action.ready)
			}
			if action.ready < r.Spec.Roles[0].Instances {
				rs.watchTimeout(o)
			} else if r.Service.Complete && !r.Service.RolloutStartedAt.IsZero() {
				r.Edit().Service.ResetTimeout()
			}
			return
		default:
			rs.of(r.Spec.ID) // it may have ended
			return
		}
	}
}

// add adds so many instances, under the lowest indexes that are free.
func (rs *Rollouts) add(r *state.Run, count int) {
	for seq := 0; count > 0; seq++ {
		if seq == len(r.Tasks) {
			r.AddSlot()
		}
		if task := r.Tasks[seq]; task.Retired {
			r.EditTask(task).Retired, r.EditTask(task).Restarts = false, 0
			if count--; task.State.Ended() { // else it runs again once it has stopped
				rs.lifecycle.Requeue(r, task, 0)
			}
		}
	}
}

// Progress says how far a change to a service has come, or returns "".
func (rs *Rollouts) Progress(r *state.Run) string {
	o := rs.byJob[r.Spec.ID]
	if o == nil || o.run != r {
		if r.Service != nil && r.Service.TimedOut && r.Service.Abandoned {
			return "Going back to the old instances, since " + r.RolloutFailure()
		}
		return ""
	}
	wanted, ready := r.Spec.Roles[0].Instances, countReady(instances(r), false, rs.now()).ready
	switch {
	case r.Service.FailedReplacement != "":
		return r.Service.FailedReplacement
	case r.Service.TimedOut:
		return fmt.Sprintf("%d of %d instances are ready, though its tfmesos.rolloutTimeout of %s has passed; it keeps trying.", ready, wanted, r.Spec.RolloutTimeout())
	case len(o.service.Old) > 0:
		text := fmt.Sprintf("Replacing: %d of %d new instances are ready, and %d old remain", ready, wanted, o.service.OldTasks())
		if o.obstacle != "" {
			text += ", which do not give way: " + o.obstacle
		}
		return text + "."
	case stopping(r) > 0:
		return fmt.Sprintf("Scaling down to %d: stopping %d.", wanted, stopping(r))
	case wanted == 0:
		return "Scaled to 0 instances."
	case ready < wanted && len(r.Waiting) == 0 && r.Spec.Roles[0].Checked():
		return fmt.Sprintf("%d of %d instances are healthy.", ready, wanted)
	}
	return ""
}
