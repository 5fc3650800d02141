package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// GPUUse is the latest sample of one GPU, which the task that holds it took with nvidia-smi.
type GPUUse struct {
	// GPU is the GPU's id.
	GPU string `json:"gpu"`
	// At is when the server received the sample.
	At time.Time `json:"at"`
	// Percent is the share of time in which the GPU ran a kernel. It and the memory are nil where nvidia-smi has no figure.
	Percent        *int   `json:"percent"`
	MemoryUsedMiB  *int64 `json:"memoryUsedMiB"`
	MemoryTotalMiB *int64 `json:"memoryTotalMiB"`
	// IdleSeconds is how long every sample has shown 0 % and the same memory in use. Idle flags a GPU for which that is ten minutes or more.
	IdleSeconds int  `json:"idleSeconds"`
	Idle        bool `json:"idle"`
	// Problem says why there are no figures.
	Problem string `json:"problem,omitempty"`
}

// Usage is the answer of /v1/usage: for how long tasks held GPUs, from their launch to their end.
type Usage struct {
	// From and To are the period that it covers, which starts late if earlier jobs have been pruned.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Gaps are sentences, each about something that was asked for, but of which the server no longer has a record.
	Gaps []string `json:"gaps"`
	// Users and Jobs list the most hours first.
	Users []GPUHours `json:"users"`
	Jobs  []GPUHours `json:"jobs"`
}

// GPUHours are those of one user, or of all of a user's runs of one job. Simulated GPUs are counted apart.
type GPUHours struct {
	// Owner is "" where the server has no named users.
	Owner     string  `json:"owner"`
	Job       string  `json:"job,omitempty"`
	Simulated bool    `json:"simulated"`
	Hours     float64 `json:"gpuHours"`
}

// Usage returns the GPU-hours of a period. A zero since means from the first record, and a zero until up to now.
func (c *Client) Usage(ctx context.Context, since, until time.Time) (Usage, error) {
	query := url.Values{}
	for name, at := range map[string]time.Time{"since": since, "until": until} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339))
		}
	}
	return decode[Usage](c.do(ctx, http.MethodGet, "/v1/usage", query, nil))
}
