package client

import (
	"context"
	"encoding/json"
	"net/http"
)

// UpdateRequest is the body of POST /v1/updates.
type UpdateRequest struct {
	Jobs []JobRef `json:"jobs"`
	JobUpdate
}

// JobUpdate is a change to live jobs: either Deferred, or one or both of Priority and TimeoutSeconds.
type JobUpdate struct {
	// Deferred keeps a job's waiting tasks from starting, or with false lets them again. They keep their place in the queue.
	Deferred *bool `json:"deferred,omitempty"`
	Priority *int  `json:"priority,omitempty"`
	// TimeoutSeconds counts from a run's first command. 0 is none.
	TimeoutSeconds *int `json:"timeoutSeconds,omitempty"`
	// IfPossible leaves out, with a warning, a job that has ended or has nothing to defer. Without it, such a job is an error.
	IfPossible bool `json:"ifPossible,omitempty"`
}

// Update changes live jobs: all of them, or none.
func (c *Client) Update(ctx context.Context, jobs []JobRef, update JobUpdate) (JobList, error) {
	body, _ := json.Marshal(UpdateRequest{Jobs: jobs, JobUpdate: update}) // text and numbers always encode
	return decode[JobList](c.repeatableFor(jobs).do(ctx, http.MethodPost, "/v1/updates", nil, body))
}

// Defer keeps jobs from starting until Undefer. They keep their place in the queue.
func (c *Client) Defer(ctx context.Context, jobs []JobRef) (JobList, error) {
	return c.Update(ctx, jobs, JobUpdate{Deferred: new(true)})
}

// Undefer lets deferred jobs start.
func (c *Client) Undefer(ctx context.Context, jobs []JobRef) (JobList, error) {
	return c.Update(ctx, jobs, JobUpdate{Deferred: new(false)})
}
