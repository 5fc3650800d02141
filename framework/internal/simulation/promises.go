package simulation

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// This file checks what a job's file asks for: its inputs, its constraints, and that it runs at most once.

// checkInputs takes an experiment whose command starts. A dependency that is a service may have been replaced since the last.
func (o *oracle) checkInputs(run *job.Run, t *task) {
	if run.Spec.Sweep == nil || len(run.After) == 0 || o.run(run.After[0]) == nil || o.run(run.After[0]).Service != nil {
		return
	}
	input := t.Env["TFMESOS_INPUT_DIR"]
	if earlier, read := o.inputs[run.Submission]; read {
		o.counts["experiments with an input"]++
		o.require(input == earlier, SameInputs, "%s reads %s, and an earlier experiment read %s", t.TaskID, input, earlier)
	}
	o.inputs[run.Submission] = input
}

// checkDependency takes a task whose command starts. A sweep that has failed may have been retried since, and a service need only be up.
func (o *oracle) checkDependency(run *job.Run, t *task) {
	for _, id := range run.After {
		if input := o.run(id); input != nil && input.Service == nil && input.Spec.Sweep == nil {
			o.require(input.Result != nil && (run.Spec.AfterAny || input.Result.State == job.Succeeded), SameInputs, "%s starts, and %s is %s", t.TaskID, id, input.State())
			o.counts["starts after a dependency that "+string(input.State())]++
		}
	}
}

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
