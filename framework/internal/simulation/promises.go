package simulation

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// This file checks what a job's file asks for: its constraints, and that it runs at most once.

// checkAtMostOnce takes a task whose command starts.
func (o *oracle) checkAtMostOnce(run *job.Run, t *task) {
	if !run.Spec.AtMostOnce || run.Spec.Preemptible || t.Role.Helper {
		return
	}
	o.counts["commands that may start only once"]++
	o.require(o.begun[t.slot] == "", AtMostOnce, "%s starts, though %s has", t.TaskID, o.begun[t.slot])
	o.begun[t.slot] = t.TaskID
}

// checkUnique takes a launch as it is stored. The only constraint that users give is one task to a host.
func (o *oracle) checkUnique(run *job.Run, launch *job.Attempt) {
	if len(run.Spec.Roles[0].Constraints) == 0 {
		return
	}
	o.counts["launches under a constraint"]++
	for _, other := range o.runs {
		beside := other.Spec.ID == run.Spec.ID && slices.ContainsFunc(other.Tasks, func(task *job.Task) bool {
			last := task.Last()
			return task.Launched() && last.ID != launch.ID && last.Host == launch.Host && last.LaunchedAt.Before(launch.LaunchedAt)
		})
		o.require(!beside, Constraints, "%s was launched beside a task of %s", launch.ID, other.ID)
	}
}

// checkLatest compares which submission of a job counts as its latest: for the scheduler, for readers, and for both after a restart.
func (o *oracle) checkLatest(stored msg.Snapshot) {
	reloaded, copied := scheduler.New(o.server.config, stored), view.NewRecords(stored)
	for _, j := range o.server.control.Records.Jobs() {
		id := j.Spec().ID
		again, _ := copied.Job(id, "") // the store has the same runs
		o.require(o.server.scheduler.Job(id).ID == j.ID && reloaded.Job(id).ID == j.ID && again.ID == j.ID && len(again.Replaced) == len(j.Replaced),
			TrueRecords, "not all agree that %s is the latest run of %s", j.ID, id)
	}
}
