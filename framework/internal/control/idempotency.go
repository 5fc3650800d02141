package control

import "github.com/tfmesos/tfmesos/framework/internal/job"

// mark has the first run of each job record the request, which is nil if it has no key. The two are then stored in one commit.
func (a *Admitted) mark(request *job.Request) {
	if request == nil {
		return
	}
	a.request = request
	for i, run := range a.runs {
		if i == 0 {
			run.Request = &job.Request{Key: request.Key, Digest: request.Digest, Warnings: a.Warnings}
		} else if run.Spec.ID != a.runs[i-1].Spec.ID {
			run.Request = request
		}
	}
}
