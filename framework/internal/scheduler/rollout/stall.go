package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A replacement would wait for ever if the old instances had all that the new
// ones need. So when no offer has suited for a while, old ones give way, even below
// minimumHealthCapacity: only those in whose place a new one fits, only once its image
// is there, and no more until one more new instance is ready. A bad definition
// therefore costs one place at most.

// stallAfter is how long a new instance waits for an offer first.
const stallAfter = 5 * time.Second

// watchForStall follows every other action of a replacement.
func (rs *Rollouts) watchForStall(o *rollout, ready int) {
	now, d := rs.now(), rs.plan.Driver
	if !rs.stalled(o, ready) || ready < o.run.Service.Deployment.Owed {
		if o.stalledSince = (time.Time{}); len(o.run.Waiting) > 0 {
			rs.dueBy(o, now.Add(stallAfter)) // a backoff or a GPU diagnosis ends with no change to any record
		}
		return
	}
	if o.stalledSince.IsZero() || d.Offline != "" || o.stalledSince.Before(d.SubscribedAt) {
		o.stalledSince = now
	}
	if now.Sub(o.stalledSince) >= stallAfter {
		o.stalledSince = now
		rs.giveWay(o, ready)
	}
	rs.dueBy(o, o.stalledSince.Add(stallAfter))
}

// stalled reports whether a new instance waits for room, and nothing else is under way that would make some.
// While no new instance is ready, one that has failed by itself speaks against the definition.
func (rs *Rollouts) stalled(o *rollout, ready int) bool {
	r := o.run
	if r.Account.LimitIfIdle(r.AtOnce()).Found() {
		return false // no room would help it
	}
	for _, task := range r.Tasks {
		if (instance{r, task}).ready() || task.Gone() {
			continue
		}
		last := task.Last()
		failedByItself := last != nil && (last.State == job.TaskFailed && !last.Diagnosed || last.State == job.TaskFinished)
		if task.State != job.TaskQueued || !rs.plan.Queues.BackoffUntil(task).IsZero() ||
			ready == 0 && (failedByItself || rs.plan.Diagnoses.Attempts(r) != nil) {
			return false
		}
	}
	return len(r.Waiting) > 0 && !slices.ContainsFunc(o.service.Old, func(old *state.Run) bool { return old.Terminating() || stopping(old) > 0 })
}

// giveWay stops old instances of one agent, in whose place a new one fits.
func (rs *Rollouts) giveWay(o *rollout, ready int) {
	r, role, f := o.run, &o.run.Spec.Roles[0], rs.plan.Fleet
	if f.CountPulls(role.Image()) > 0 {
		return
	}
	old := byWorth(instances(o.service.Old...), r.Spec.KillOldest)
	var running []*state.Attempt
	for _, i := range old {
		if i.State.Alive() {
			running = append(running, i.run.Last(i.Task))
		}
	}
	on, giveWay := rs.plan.GiveWay(r, running)
	if on == nil {
		return
	}
	if ok, notFound := f.EnsureImage(on, role, r.SubmittedAt); !ok {
		if notFound != "" {
			o.obstacle = strings.TrimSuffix(notFound, ".")
		}
		return
	}

	r.Edit().Service.Deployment.Owed, o.obstacle = ready+1, ""
	for _, i := range old {
		if i.State == job.TaskQueued { // it would take the room
			rs.lifecycle.Retire(i.run, i.Task, cause.Replaced)
		}
	}
	giveWay(func(a *state.Attempt) { rs.lifecycle.Retire(a.Run, a.Task, cause.Replaced) })
}
