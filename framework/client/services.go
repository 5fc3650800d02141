package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Service is what a job that is a service has beyond any other.
type Service struct {
	// Instances is how many it should have. Ready counts those of its present definition that run and pass their health checks.
	Instances int `json:"instances"`
	Ready     int `json:"ready"`
	// Deploying is set from a start, a scaling or a replacement until all its instances are ready and the others are gone.
	// It is also set while it is being killed, and while it keeps trying after its rollout timeout.
	Deploying bool `json:"deploying"`
	// WasReady says that all the instances of this definition have been ready together.
	WasReady bool `json:"wasReady"`
	// Replaces is the run that was serving when this one was submitted in its place.
	Replaces string `json:"replaces,omitempty"`
	// ReplacedBy is the run that a restart or an update has put in this one's place.
	ReplacedBy string `json:"replacedBy,omitempty"`
	// Failure says why it is not what its last change asked for: its replacement has failed, or it was not ready in time.
	Failure string `json:"failure,omitempty"`
	// FailedRun is the run of that replacement.
	FailedRun string `json:"failedRun,omitempty"`
}

// Ready reports whether the job is a live service with no change under way, and all of its instances are ready.
func (j Job) Ready() bool {
	return j.Service != nil && !j.State.Ended() && !j.Service.Deploying && j.Service.Ready >= j.Service.Instances
}

// ScaleRequest is the body of POST /v1/scales/{id}.
type ScaleRequest struct {
	Instances *int `json:"instances"`
}

// Scale sets how many instances a service has, and returns without waiting for that.
func (c *Client) Scale(ctx context.Context, id string, instances int) (Job, error) {
	body, _ := json.Marshal(ScaleRequest{Instances: &instances}) // a number always encodes
	return c.withKey("").oneJob(ctx, http.MethodPost, "/v1/scales/", id, nil, body)
}

// Restart has a service's instances replaced in a rolling way, and returns without waiting for that.
func (c *Client) Restart(ctx context.Context, id string) (Job, error) {
	return c.withKey("").oneJob(ctx, http.MethodPost, "/v1/restarts/", id, nil, nil)
}

// Rollback brings back an earlier definition of a service with its inputs, in a rolling way, and returns without waiting for that.
// Run is the start of that definition's id, or "" for the last one that was ready.
func (c *Client) Rollback(ctx context.Context, id, run string) (Job, error) {
	return c.withKey("").oneJob(ctx, http.MethodPost, "/v1/rollbacks/", id, url.Values{"run": {run}}, nil)
}
