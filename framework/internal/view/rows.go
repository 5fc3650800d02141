package view

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Row returns the job as a line of a list. What it shares with other readers must not be changed.
func (j *Job) Row(reasons Reasons) client.JobRow {
	row := j.row()
	row.Reason = j.reason(reasons)
	return row
}

// SortAsQueued puts the jobs at the head of the queue first, and the others after them by priority.
func SortAsQueued(jobs []*Job, head []string) {
	lead := map[string]int{}
	for i, id := range slices.Backward(head) {
		lead[id] = len(head) - i
	}
	slices.SortStableFunc(jobs, func(a, b *Job) int {
		return cmp.Or(cmp.Compare(lead[b.Spec().ID], lead[a.Spec().ID]), cmp.Compare(b.row().Priority, a.row().Priority))
	})
}

// Roles returns what a job's roles ask for.
func Roles(spec *job.Spec) []client.RoleSize {
	sizes := make([]client.RoleSize, len(spec.Roles))
	for i, r := range spec.Roles {
		sizes[i] = client.RoleSize{Name: r.Name, Instances: r.Instances, CPUs: r.CPUs, Mem: r.Mem, GPUs: r.GPUs, Image: r.Image()}
	}
	return sizes
}

func (j *Job) newRow() client.JobRow {
	spec, t := j.Spec(), j.totals()
	state := t.runs.State()
	if len(j.Replaced) > 0 {
		t = t.clone()
	}
	for _, old := range j.Replaced { // a service's old instances still serve
		if t.countTasks(old, 1); state == job.Queued && old.State() == job.Running {
			state = job.Running
		}
	}
	r := client.JobRow{
		ID: spec.ID, Run: j.ID, State: client.JobState(state), Starting: state == job.Queued && t.starting > 0,
		Owner: j.Ownership().Owner, Team: spec.Team, Priority: t.settings.Priority, Deferred: t.deferred > 0, Revision: j.revision, Roles: Roles(spec),
		Tasks: t.tasks, HeldGPUs: t.heldGPUs, QueuedGPUs: t.queuedGPUs, Simulated: t.simulated,
		SubmittedAt: t.submittedAt, StartedAt: t.startedAt,
	}
	if spec.Sweep != nil {
		r.Experiments = len(j.Runs)
	} else if metrics := metricsOf(j.Runs[0]); len(metrics) > 0 {
		r.Metrics = latest(metrics)
	}
	if r.State.Ended() {
		r.EndedAt = t.endedAt
	}
	return r
}
