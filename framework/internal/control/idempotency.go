package control

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Once calls change, which passes request on to Submit, Retry or the like, unless that request has been carried out before. It then
// answers with the runs that it made or scaled, as they are now. JobIDs are those that the request is about, or nil for just those that it ran. A nil request is always new.
func (c *Control) Once(who auth.Identity, request *job.Request, jobIDs []string, change func() (client.JobList, error)) (client.JobList, error) {
	if request == nil {
		return change()
	}
	// A repeat may come while the first is still being stored.
	defer c.lockKey(request.Key)()
	made := c.Records.RunsOfRequest(request.Key)
	if len(made) == 0 {
		list, err := change()
		if made = c.Records.RunsOfRequest(request.Key); err == nil || len(made) == 0 {
			return list, err
		}
		// It was stored, and then the server began to stop.
	}
	recorded := made[0].Requests()
	first := recorded[slices.IndexFunc(recorded, func(other *job.Request) bool { return other.Key == request.Key })]
	if first.Digest != request.Digest {
		return client.JobList{}, refusal.Unsuitable.Because("this %s came with another request before, for job %s; give each request a key of its own",
			client.IdempotencyKeyHeader, made[0].Spec.ID)
	}

	submissions := map[string]string{}
	ofRuns := jobIDs == nil
	for _, run := range made {
		if ofRuns {
			jobIDs = append(jobIDs, run.Spec.ID)
		}
		submissions[run.Spec.ID] = run.Submission
	}
	var jobs []*view.Job
	for _, id := range jobIDs {
		if j, err := c.Records.Job(id, submissions[id]); err == nil { // or else it has been pruned
			jobs = append(jobs, j)
		}
	}
	list := c.showChanged(who, jobs...)
	list.Warnings = first.Warnings
	return list, nil
}

// lockKey lets the requests with one key take turns.
func (c *Control) lockKey(key string) (unlock func()) {
	done := make(chan struct{})
	for {
		other, taken := c.keysInUse.LoadOrStore(key, done)
		if !taken {
			return func() { c.keysInUse.Delete(key); close(done) }
		}
		<-other.(chan struct{})
	}
}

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
