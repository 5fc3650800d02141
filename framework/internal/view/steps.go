package view

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
)

// InOrder returns jobs with each after those that it depends on, and otherwise as they were.
// Jobs that were submitted apart may depend on each other's earlier runs, and then keep their order.
func InOrder(jobs []*Job) []*Job {
	specs := make([]job.Spec, len(jobs))
	for i, j := range jobs {
		specs[i] = *j.Spec()
	}
	sorted, cycle := order.Sort(order.Needs(specs))
	if cycle != nil {
		return jobs
	}
	ordered := make([]*Job, len(jobs))
	for i, n := range sorted {
		ordered[i] = jobs[n]
	}
	return ordered
}

// Staleness finds the jobs whose inputs are out of date. It remembers its answers, so it is for one request.
type Staleness struct {
	records *Records
	known   map[string][]string // by Job.ID
}

// Staleness returns a new one.
func (r *Records) Staleness() Staleness { return Staleness{r, map[string][]string{}} }

// Of returns the dependencies of a job that have run again since it was given their results, or whose results are stale themselves.
func (s Staleness) Of(j *Job) []string {
	if stale, known := s.known[j.ID]; known {
		return stale
	}
	s.known[j.ID] = nil // which ends any cycle
	var stale []string
	spec, hasRead := j.Spec(), slices.ContainsFunc(j.Runs, func(run *job.Run) bool { return !run.Retriable() || !run.StartedAt.IsZero() })
	for i, id := range spec.Dependencies {
		latest, err := s.records.Job(id, "")
		if err != nil || !hasRead || spec.Pinned[id] != "" || latest.Spec().IsService() {
			continue
		}
		if j.Outdated(i, &latest.Submission) || len(s.Of(latest)) > 0 {
			stale = append(stale, id)
		}
	}
	s.known[j.ID] = stale
	return stale
}

// GroupState is failed or killed only once nothing is left to wait for. A service counts as succeeded while it is as its last change asked.
func GroupState(jobs []client.Job) client.JobState {
	counts := job.StateCounts{}
	for _, j := range jobs {
		switch {
		case j.State.Ended():
			counts[job.State(j.State)]++
		case j.Service != nil && j.Service.Failure != "":
			counts[job.Failed]++
		case j.Ready():
			counts[job.Succeeded]++
		default:
			counts[job.State(j.State)]++
		}
	}
	return client.JobState(counts.State())
}
