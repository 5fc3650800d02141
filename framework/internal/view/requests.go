package view

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// requests holds, by the key of a job.Request, the ids of the runs that record it.
type requests map[string]map[string]bool

func (index requests) add(run *job.Run) {
	for _, request := range run.Requests() {
		if index[request.Key] == nil {
			index[request.Key] = map[string]bool{}
		}
		index[request.Key][run.ID] = true
	}
}

func (index requests) remove(run *job.Run) {
	for _, request := range run.Requests() {
		if delete(index[request.Key], run.ID); len(index[request.Key]) == 0 {
			delete(index, request.Key)
		}
	}
}

// RunsOfRequest returns the kept runs that record a request with that key, in the order of their submission.
func (r *Records) RunsOfRequest(key string) []*job.Run {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var runs []*job.Run
	for id := range r.requests[key] {
		runs = append(runs, r.runs[id])
	}
	slices.SortFunc(runs, bySeq)
	return runs
}
