package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// Group is the answer of /v1/groups: the latest run of each job whose id lies under another.
type Group struct {
	ID string `json:"id"`
	// State is Succeeded once all its jobs have, and its services are ready.
	State JobState `json:"state"`
	// Jobs each come after those that they depend on.
	Jobs []Job `json:"jobs"`
}

// Group returns a group with its jobs.
func (c *Client) Group(ctx context.Context, id string) (Group, error) {
	return c.group(ctx, http.MethodGet, id)
}

// KillGroup asks for a group's live jobs to be stopped, and returns without waiting for that.
func (c *Client) KillGroup(ctx context.Context, id string) (Group, error) {
	return c.group(ctx, http.MethodDelete, id)
}

func (c *Client) group(ctx context.Context, method, id string) (Group, error) {
	path, err := jobPath("/v1/groups/", id)
	if err != nil {
		return Group{}, err
	}
	return decode[Group](c.do(ctx, method, path, nil, nil))
}

// RetryOptions say how a retry differs from the first try, and how far it goes.
type RetryOptions struct {
	// Upload, Git and IdempotencyKey are as in SubmitOptions. Without an Upload, each job has the code that it had.
	Upload, IdempotencyKey string
	Git                    *Git
	// Downstream also runs what depends on the jobs, where that has failed or is stale.
	Downstream bool
}

// RetryAll runs again what has failed or was killed of jobs and groups: all of it, or none. An id that ends in a slash is a group's,
// and so is one that no job has. It returns the jobs that run again.
func (c *Client) RetryAll(ctx context.Context, ids []string, options RetryOptions) (JobList, error) {
	query := url.Values{"downstream": {strconv.FormatBool(options.Downstream)}}
	if options.Git.addTo(query); options.Upload != "" {
		query.Set("upload", options.Upload)
	}
	body, _ := json.Marshal(RetryRequest{IDs: ids}) // text always encodes
	return decode[JobList](c.withKey(options.IdempotencyKey).do(ctx, http.MethodPost, "/v1/retries", query, body))
}

// RetryRequest is the body of POST /v1/retries.
type RetryRequest struct {
	IDs []string `json:"ids"`
}
