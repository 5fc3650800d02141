package simulation

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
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

// use is a number of GPUs, CPUs and MiB. The sizes that users ask for add up exactly.
type use [3]float64

func useOf(role *job.Role) use { return use{float64(role.GPUs), role.CPUs, role.Mem} }

func (u use) plus(other use) use { return use{u[0] + other[0], u[1] + other[1], u[2] + other[2]} }

// usedBy sums the launched tasks of some users that count.
func (o *oracle) usedBy(users []string, counts func(*job.Attempt) bool) (sum use) {
	o.eachTask(func(run *job.Run, task *job.Task) {
		if task.Launched() && slices.Contains(users, run.Spec.Owner) && counts(task.Last()) {
			sum = sum.plus(useOf(run.Spec.Role(task.Role)))
		}
	})
	return sum
}

// eachLimit visits the limits that a user must meet, each with its index in a use and the users who share it.
func (o *oracle) eachLimit(user string, visit func(resource int, most float64, users []string)) {
	each := func(limits sharing.Limits, users ...string) {
		if limits.GPUs != nil {
			visit(0, float64(*limits.GPUs), users)
		}
		if limits.CPUs != nil {
			visit(1, *limits.CPUs, users)
		}
		if limits.Mem != nil {
			visit(2, *limits.Mem, users)
		}
	}
	config := o.server.config.Sharing
	each(config.Users[user].Limits, user)
	for _, team := range config.Teams {
		if slices.Contains(team.Members, user) {
			each(team.Limits, team.Members...)
		}
	}
}

// checkQuotas follows the launch of a task. It leaves out the attempts that were given up, which may have been taken back since.
func (o *oracle) checkQuotas(owner string, role *job.Role) {
	o.eachLimit(owner, func(resource int, most float64, users []string) {
		used := o.usedBy(users, func(a *job.Attempt) bool { return !o.givenUp[a.ID] })
		o.require(useOf(role)[resource] == 0 || used[resource] <= most, Quotas, "%v use %v, with a limit of %g on one", users, used, most)
		if resource > 0 && used[resource] == most {
			o.counts["launches that fill a limit on CPUs or memory"]++
		}
	})
}

// beyondLimits reports whether the waiting tasks of a run could not start even if nothing else ran.
func (o *oracle) beyondLimits(run *job.Run) (beyond bool) {
	var need use
	for _, task := range run.Tasks {
		if isQueued(task) && (run.Spec.Gang || need == use{}) {
			need = need.plus(useOf(run.Spec.Role(task.Role)))
		}
	}
	o.eachLimit(run.Spec.Owner, func(resource int, most float64, _ []string) { beyond = beyond || need[resource] > most })
	return beyond
}

// checkPresentUse compares what the scheduler shows of each user and team with the records.
func (o *oracle) checkPresentUse() {
	for _, quota := range o.server.scheduler.Quotas(o.now()) {
		users := quota.Members
		if !quota.Team {
			users = []string{quota.Name}
		}
		used := o.usedBy(users, func(*job.Attempt) bool { return true })
		o.require(used == use{float64(quota.Use.GPUs), quota.Use.CPUs, quota.Use.Mem}, TrueUse, "%v use %v, and are shown %+v", users, used, quota.Use)
	}
}

// share returns the least and the most that a user's fair share can have been during this commit, before what it launched, had this been their past use.
func (o *oracle) share(user string, past float64) (least, most float64) {
	weight, lookahead := max(o.server.config.Sharing.Users[user].Weight, 1), min(time.Hour, o.halfLife()/10).Seconds()
	least, most = past, past
	o.eachTask(func(run *job.Run, task *job.Task) {
		for _, a := range task.Attempts {
			if run.Spec.Owner == user && o.wasOpen(a) {
				coming := charge(run.Spec.Role(task.Role)) * lookahead
				if most += coming; !a.State.Ended() && a.LaunchedAt.Before(o.now()) && !o.givenUp[a.ID] {
					least += coming
				}
			}
		}
	})
	return least / weight, most / weight
}

// couldStart reports whether a run waits for nothing but room, and is all that its owner is waiting for.
func (o *oracle) couldStart(run *job.Run) bool {
	spec := &run.Spec
	unlimited := true
	o.eachLimit(spec.Owner, func(int, float64, []string) { unlimited = false })
	plain := !spec.Gang && spec.Sweep == nil && run.Service == nil && len(spec.Dependencies) == 0 && spec.Roles[0].Container == nil
	return unlimited && plain && !run.Deferred && run.SubmittedAt.Before(o.now()) && slices.ContainsFunc(run.Tasks, isQueued) &&
		!slices.ContainsFunc(run.Tasks, func(task *job.Task) bool {
			return task.Launches > 1 || task.Launches == 1 && (isQueued(task) || task.State.Ended())
		}) &&
		!slices.ContainsFunc(o.runs, func(other *job.Run) bool {
			return other != run && other.Spec.Owner == spec.Owner && o.wasLive(other) &&
				(other.Stopping() || !other.Deferred && slices.ContainsFunc(other.Tasks, isQueued))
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
		own, others := userIndex(run.Spec.Owner), userIndex(other.Spec.Owner)
		has, _ := o.share(run.Spec.Owner, o.ledger.past[own])
		_, otherHas := o.share(other.Spec.Owner, o.ledger.past[others])
		if o.server.crashes > 0 && o.ledger.beforeRestart[others] > o.ledger.beforeRestart[own] && other.Seq < run.Seq {
			o.counts["launches ahead of an earlier job whose owner had more before a restart"]++
		}
		const rounding = 0.01
		o.require(other.Spec.Priority == run.Spec.Priority && has <= otherHas+rounding, FairOrder, "%s of %q (priority %d, share %g) started before %s of %q (priority %d, share %g)",
			run.ID, run.Spec.Owner, run.Spec.Priority, has, other.ID, other.Spec.Owner, other.Spec.Priority, otherHas)
	}
}

// checkPreemption follows the marking of a victim.
func (o *oracle) checkPreemption(run *job.Run, victim *job.Attempt) {
	if o.counts["attempts preempted"]++; o.justChanged() {
		return
	}
	waited := func(other *job.Run, task *job.Task) bool {
		return o.wasLive(other) && !other.Deferred &&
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
