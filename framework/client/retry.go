package client

import (
	"context"
	"net/http"
)

// Retry runs a job that failed or was killed again; of a sweep, only the experiments that did.
func (c *Client) Retry(ctx context.Context, id string) (Job, error) {
	return c.oneJob(ctx, http.MethodPost, "/v1/retries/", id, nil)
}
