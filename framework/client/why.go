package client

import (
	"context"
	"net/http"
	"time"
)

// Standing says where a job stands in the queue, and why.
type Standing struct {
	ID       string   `json:"id"`
	State    JobState `json:"state"`
	Starting bool     `json:"starting,omitempty"`
	Reason   string   `json:"reason"`
	// Position is the job's among the Waiting jobs and experiments, from 1, as the
	// order would be if all ahead of it started. It is 0 if the job is not in the queue.
	Position int    `json:"position"`
	Waiting  int    `json:"waiting"`
	Priority int    `json:"priority"`
	Owner    string `json:"owner,omitempty"`
	// OwnerGPUs is how many the owner's jobs have, and OwnerLimit how many they may.
	OwnerGPUs  int  `json:"ownerGpus"`
	OwnerLimit *int `json:"ownerLimit,omitempty"`
	// WaitsFor is the dependency that keeps the job out of the queue, if one does. A service must be ready; any other must finish.
	WaitsFor        string `json:"waitsFor,omitempty"`
	WaitsForService bool   `json:"waitsForService,omitempty"`
	// Deferred marks a job that is out of the queue until it is undeferred.
	Deferred bool `json:"deferred,omitempty"`
	// EstimatedStart is when it would start if nothing more were submitted, and every job ran until its timeout.
	// Where that cannot be known because a job has no timeout, or waits for a dependency, NoEstimate names one.
	EstimatedStart time.Time `json:"estimatedStart,omitzero"`
	NoEstimate     string    `json:"noEstimate,omitempty"`
	// HeldOn lists the hosts on which room is reserved for the job.
	HeldOn []string       `json:"heldOn"`
	Roles  []RoleStanding `json:"roles"`
}

// RoleStanding says what became of each agent's last offer for one task of a role.
type RoleStanding struct {
	Role  string `json:"role"`
	Needs string `json:"needs"`
	// Fitting counts the agents that had room for it.
	Fitting    int         `json:"fitting"`
	TurnedDown []Rejection `json:"turnedDown"`
}

// Rejection is one reason for which agents were turned down. Each agent counts under the first that applies.
type Rejection struct {
	Reason string `json:"reason"`
	Agents int    `json:"agents"`
	// Host is the closest of them, and Detail says what stands in the way there.
	Host   string `json:"host"`
	Detail string `json:"detail"`
}

// Why returns a job's standing.
func (c *Client) Why(ctx context.Context, id string) (Standing, error) {
	path, err := jobPath("/v1/why/", id)
	if err != nil {
		return Standing{}, err
	}
	return decode[Standing](c.do(ctx, http.MethodGet, path, nil, nil))
}
