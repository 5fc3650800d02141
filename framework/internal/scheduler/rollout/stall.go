package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A replacement would wait for ever if the old instances had all that the new
// ones need. So when no offer has suited for a while, old ones give way, even below
// minimumHealthCapacity: only those in whose place a new one fits, only once its image
// is there, and no more until one more new instance is ready. A bad definition
// therefore costs one place at most. The new instance must also fit its owner's
// limits then, and it goes before the queue, so that the room is not lost to another job.

// stallAfter is how long a new instance waits for an offer first.
const stallAfter = 5 * time.Second

// watchForStall follows every other action of a replacement.
func (rs *Rollouts) watchForStall(o *rollout, ready int) {
	now, d := rs.now(), rs.plan.Driver
	if !rs.stalled(o, ready) {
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
		if rs.plan.Fleet.CountPulls(o.run.Spec.Roles[0].Image()) == 0 {
			owed := ready < o.run.Service.Deployment.Owed
			if o.oldStopped = owed || o.lacksOldInstances(); !owed {
				rs.giveWay(o, ready)
			}
		}
	}
	rs.dueBy(o, o.stalledSince.Add(stallAfter))
}

// stalled reports whether a new instance waits for room, and nothing else is under way that would make some.
// While no new instance is ready, one that has failed by itself speaks against the definition.
func (rs *Rollouts) stalled(o *rollout, ready int) bool {
	r := o.run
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

// lacksOldInstances reports whether the definition to go back to has fewer instances than both it and the new one ask for.
func (o *rollout) lacksOldInstances() bool {
	back := o.service.Predecessor(true)
	return back != nil && len(instances(back)) < min(back.Spec.Roles[0].Instances, o.run.Spec.Roles[0].Instances)
}

// giveWay stops old instances of one agent, in whose place a new one fits, and as many more as the limits ask for.
func (rs *Rollouts) giveWay(o *rollout, ready int) {
	r, role, f := o.run, &o.run.Spec.Roles[0], rs.plan.Fleet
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
	var forRoom []*state.Attempt
	giveWay(func(a *state.Attempt) { forRoom = append(forRoom, a) })
	chosen, staying := partition(running, func(a *state.Attempt) bool { return slices.Contains(forRoom, a) })
	if more, fits := forLimits(r, chosen, staying); !fits || isLarger(r, append(chosen, more...)) && rs.reservedForAnother(r, on.Hostname) {
		return
	}
	if ok, notFound := f.EnsureImage(on, role, r.SubmittedAt); !ok {
		if notFound != "" {
			o.obstacle = strings.TrimSuffix(notFound, ".")
		}
		return
	}

	o.obstacle = ""
	o.service.GiveWay(ready + 1)
	rs.plan.Queues.Move(r)
	for _, i := range old {
		if i.State == job.TaskQueued { // it would take the room
			rs.lifecycle.Retire(i.run, i.Task, cause.Replaced)
		}
	}
	retire := func(a *state.Attempt) { rs.lifecycle.Retire(a.Run, a.Task, cause.Replaced) }
	giveWay(retire)
	stopped, staying := partition(running, func(a *state.Attempt) bool { return a.Task.Retired })
	more, _ := forLimits(r, stopped, staying)
	for _, a := range more {
		retire(a)
	}
}

func partition(attempts []*state.Attempt, matches func(*state.Attempt) bool) (matching, others []*state.Attempt) {
	for _, a := range attempts {
		if matches(a) {
			matching = append(matching, a)
		} else {
			others = append(others, a)
		}
	}
	return matching, others
}

// forLimits returns which of the staying attempts, the last first, must also stop for an instance of the run to fit its limits.
// None does for an account that is above a lowered limit, since the service would lose more than the new instance's place.
func forLimits(r *state.Run, stopping, staying []*state.Attempt) (more []*state.Attempt, fits bool) {
	need, freed := r.AtOnce(), map[*sharing.Account]sharing.Amount{}
	free := func(a *state.Attempt) {
		for _, account := range a.Run.Account.Charged() {
			if a.Charged() {
				freed[account] = freed[account].Plus(sharing.AmountOf(a.Role()))
			}
		}
	}
	lacking := func() sharing.Limit {
		return r.Account.LimitBeside(need, func(account *sharing.Account) sharing.Amount { return account.Used.Beyond(freed[account]) })
	}
	for _, a := range stopping {
		free(a)
	}
	for limit := lacking(); limit.Found(); limit = lacking() {
		helps := func(a *state.Attempt) bool {
			return sharing.AmountOf(a.Role()).Of(limit.Resource) > 0 && slices.Contains(a.Run.Account.Charged(), limit.Account)
		}
		useful, others := partition(staying, helps)
		if len(useful) == 0 || limit.Used() > limit.Most() {
			return nil, false
		}
		last := len(useful) - 1
		free(useful[last])
		more, staying = append(more, useful[last]), slices.Concat(others, useful[:last])
	}
	return more, true
}

// isLarger reports whether an instance of the run asks for more GPUs than the attempts have together, or for more CPUs if it asks for no GPU.
func isLarger(r *state.Run, attempts []*state.Attempt) bool {
	extra := r.AtOnce()
	for _, a := range attempts {
		extra = extra.Beyond(sharing.AmountOf(a.Role()))
	}
	if r.GPUsAtOnce() > 0 {
		return extra.GPUs() > 0
	}
	return extra.Of(sharing.CPUs) > 0
}

// reservedForAnother reports whether a job that is ahead of the run has room reserved on the host, or waits for one of the run's limits.
func (rs *Rollouts) reservedForAnother(r *state.Run, host string) bool {
	return slices.ContainsFunc(rs.plan.Queues.Ahead(r), func(other *state.Run) bool {
		q := rs.plan.Queues.Of(other)
		return q.ReservesLimits() && slices.Contains(r.Account.Charged(), q.LimitedBy().Account) || slices.Contains(rs.plan.ReservedOn(other), host)
	})
}
