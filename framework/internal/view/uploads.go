package view

import "github.com/tfmesos/tfmesos/framework/internal/job"

// RunsWithUploads returns the runs that name one, in no order.
func (r *Records) RunsWithUploads() (runs []*job.Run) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, run := range r.runs {
		if run.Spec.Upload != "" {
			runs = append(runs, run)
		}
	}
	return runs
}
