package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Row returns the job as a line of a list. What it shares with other readers must not be changed.
func (j *Job) Row(reasons Reasons) client.JobRow {
	row := j.row()
	row.Reason = j.reason(reasons)
	return row
}

// MatchJobs removes the jobs that the filter leaves out.
func MatchJobs(jobs []*Job, filter client.JobFilter) []*Job {
	text := strings.ToLower(filter.Text)
	return slices.DeleteFunc(jobs, func(j *Job) bool {
		r := j.row()
		inState := filter.State == "" || filter.State == r.State || filter.State == client.Waiting && r.Waiting()
		return !inState || filter.ID != "" && filter.ID != r.ID || filter.Owner != "" && filter.Owner != r.Owner || !contains(text, r.ID, r.Owner)
	})
}

// SortAsQueued puts the jobs at the head of the queue first, and the others after them by priority.
func SortAsQueued(jobs []*Job, head []string) {
	lead := map[string]int{}
	for i, id := range slices.Backward(head) {
		lead[id] = len(head) - i
	}
	slices.SortStableFunc(jobs, func(a, b *Job) int {
		return cmp.Or(cmp.Compare(lead[b.Spec().ID], lead[a.Spec().ID]), cmp.Compare(b.Spec().Priority, a.Spec().Priority))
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
	spec, first := j.Spec(), j.Runs[0]
	r := client.JobRow{
		ID: spec.ID, Run: j.ID, State: client.JobState(j.State()), Owner: spec.Owner, Priority: spec.Priority,
		Roles: Roles(spec), Tasks: map[client.TaskState]int{}, SubmittedAt: first.SubmittedAt, Revision: j.revision,
	}
	if spec.Sweep != nil {
		r.Experiments = len(j.Runs)
	}
	for _, run := range j.Runs {
		r.SubmittedAt = earlier(r.SubmittedAt, run.SubmittedAt)
		if !run.StartedAt.IsZero() && (r.StartedAt.IsZero() || run.StartedAt.Before(r.StartedAt)) {
			r.StartedAt = run.StartedAt
		}
		if r.State.Ended() && run.Result != nil && run.Result.At.After(r.EndedAt) {
			r.EndedAt = run.Result.At
		}
		for _, task := range run.Tasks {
			countTask(&r, run, task)
		}
	}
	for _, old := range j.Replaced { // a service's old instances still serve
		if r.State == client.Queued && old.State() == job.Running {
			r.State = client.Running
		}
		for _, task := range old.Tasks {
			countTask(&r, old, task)
		}
	}
	return r
}

func countTask(r *client.JobRow, run *job.Run, task *job.Task) {
	if !task.Gone() {
		r.Tasks[client.TaskState(task.State)]++
	}
	if task.State == job.TaskQueued {
		r.QueuedGPUs += run.Spec.Role(task.Role).GPUs
	}
	if last := task.Last(); last != nil {
		r.Simulated = r.Simulated || last.Simulated
		if last.Open() {
			r.HeldGPUs += len(last.GPUs)
		}
	}
}
