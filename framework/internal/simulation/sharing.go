package simulation

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// This file checks who gets the GPUs. It sees a commit only as a whole, and so judges only where no order of its events could explain what the scheduler did.

// eachTask visits the tasks of all runs.
func (o *oracle) eachTask(visit func(*job.Run, *job.Task)) {
	for _, run := range o.runs {
		for _, task := range run.Tasks {
			visit(run, task)
		}
	}
}

// wasLive reports whether the run had not ended before this commit.
func (o *oracle) wasLive(run *job.Run) bool { return run.Result == nil || run.Result.At.Equal(o.now()) }

// wasOpen reports whether the attempt had not ended before this commit.
func (o *oracle) wasOpen(a *job.Attempt) bool { return a.Open() || a.EndedAt.Equal(o.now()) }

// checkQuotas follows a launch. It leaves out the attempts that were given up, which may have been taken back since.
func (o *oracle) checkQuotas(owner string) {
	check := func(limit *int, users ...string) {
		used := 0
		o.eachTask(func(run *job.Run, task *job.Task) {
			if slices.Contains(users, run.Spec.Owner) && task.Launched() && !o.givenUp[task.Last().ID] {
				used += run.Spec.Role(task.Role).GPUs
			}
		})
		o.require(!slices.Contains(users, owner) || used <= *limit, Quotas, "%v use %d of %d", users, used, *limit)
	}
	if sharing := o.server.config.Sharing; sharing.Users != nil {
		check(sharing.Users["b"].GPUs, "b")
		check(sharing.Teams[0].GPUs, sharing.Teams[0].Members...)
	}
}

// share returns the least and the most that a user's GPUs, divided by their weight, can have been during this commit, before what it launched.
func (o *oracle) share(user string) (least, most float64) {
	weight := max(o.server.config.Sharing.Users[user].Weight, 1)
	o.eachTask(func(run *job.Run, task *job.Task) {
		for _, a := range task.Attempts {
			if gpus := float64(run.Spec.Role(task.Role).GPUs) / weight; run.Spec.Owner == user && o.wasOpen(a) {
				if most += gpus; !a.State.Ended() && a.LaunchedAt.Before(o.now()) && !o.givenUp[a.ID] {
					least += gpus
				}
			}
		}
	})
	return least, most
}

// couldStart reports whether a run waits for nothing but room, and is all that its owner is waiting for.
func (o *oracle) couldStart(run *job.Run) bool {
	spec := &run.Spec
	unlimited := o.server.config.Sharing.Users == nil || spec.Owner == "a"
	plain := !spec.Gang && spec.Sweep == nil && run.Service == nil && len(spec.Dependencies) == 0 && spec.Roles[0].Container == nil
	return unlimited && plain && run.SubmittedAt.Before(o.now()) && slices.ContainsFunc(run.Tasks, isQueued) &&
		!slices.ContainsFunc(run.Tasks, func(task *job.Task) bool {
			return task.Launches > 1 || task.Launches == 1 && (isQueued(task) || task.State.Ended())
		}) &&
		!slices.ContainsFunc(o.runs, func(other *job.Run) bool {
			return other != run && other.Spec.Owner == spec.Owner && o.wasLive(other) &&
				(other.Stopping() || slices.ContainsFunc(other.Tasks, isQueued))
		})
}

// checkOrder follows the launch of one of the run's tasks. No other user's task that would have fitted in its place may have had a better claim.
func (o *oracle) checkOrder(run *job.Run, role *job.Role) {
	if run.Service != nil || run.Spec.Preemptible || run.Spec.TimeLimit() > 0 {
		return // it may take back what it gave up, or use reserved room
	}
	for _, other := range o.runs {
		if other.Spec.Owner == run.Spec.Owner || other.Spec.Priority < run.Spec.Priority || other.Result != nil ||
			!placement.Need(role).Covers(placement.Need(&other.Spec.Roles[0])) || !o.couldStart(other) {
			continue
		}
		o.counts["launches ahead of another user"]++
		has, _ := o.share(run.Spec.Owner)
		_, otherHas := o.share(other.Spec.Owner)
		o.require(other.Spec.Priority == run.Spec.Priority && has <= otherHas, FairOrder, "%s of %q (priority %d, share %g) started before %s of %q (priority %d, share %g)",
			run.ID, run.Spec.Owner, run.Spec.Priority, has, other.ID, other.Spec.Owner, other.Spec.Priority, otherHas)
	}
}

// checkPreemption follows the marking of a victim.
func (o *oracle) checkPreemption(run *job.Run, victim *job.Attempt) {
	o.counts["attempts preempted"]++
	waited := func(other *job.Run, task *job.Task) bool {
		return o.wasLive(other) &&
			(isQueued(task) || task.State == job.TaskKilled || task.Last() != nil && (task.Last().LaunchedAt.Equal(o.now()) || o.givenUp[task.Last().ID]))
	}
	priority := run.Spec.Priority // that of the job for which it is stopped
	o.eachTask(func(other *job.Run, task *job.Task) {
		if other.Spec.ID == victim.PreemptedBy && waited(other, task) {
			priority = max(priority, other.Spec.Priority)
		}
	})
	o.require(run.Spec.Preemptible && priority > run.Spec.Priority, Preemption, "%s gave way to %s, which has no right to that", victim.ID, victim.PreemptedBy)
	var wanted []placement.Amount // by that job, and by those that may be ahead of it
	constrained := false
	o.eachTask(func(other *job.Run, task *job.Task) {
		if role := other.Spec.Role(task.Role); waited(other, task) && (other.Spec.Priority >= priority || other.Service != nil) {
			wanted, constrained = append(wanted, placement.Need(role)), constrained || len(role.Constraints) > 0
		}
	})
	if len(wanted) > 1 || constrained || run.Spec.Gang || o.chaos.struck {
		return
	}

	// With no fault so far, the scheduler knows what each agent has.
	o.counts["preemptions for a single task"]++
	for _, on := range o.agents {
		free := placement.Amount{GPUs: len(on.cards), CPUs: on.total.cpus, Mem: on.total.mem}
		o.eachTask(func(other *job.Run, task *job.Task) {
			if a := task.Last(); a != nil && a.AgentID == on.id && (a == victim || a.PreemptedBy != victim.PreemptedBy) && o.wasOpen(a) {
				free = free.Minus(placement.Need(other.Spec.Role(task.Role)))
			}
		})
		_, drained := o.fleet.Drained[on.host]
		known := !drained && o.clock >= o.busyUntil[on.host]
		o.require(!known || !free.Covers(wanted[0]), Preemption, "%s gave way to %s, for which %s had room", victim.ID, victim.PreemptedBy, on.host)
	}
}

// markBusy is for a host that is drained or runs a system task, and so may have less room than its attempts leave.
func (o *oracle) markBusy(host string) { o.busyUntil[host] = o.clock + 10*time.Second }
