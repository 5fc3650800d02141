package client

import (
	"context"
	"net/http"
)

// QuotaList is the answer of /v1/quotas.
type QuotaList struct {
	// Users has the sender, and those whom the config names or who have used the cluster lately.
	Users []Quota `json:"users"`
	Teams []Quota `json:"teams"`
	// Default is for each user whom the config does not name.
	Default Limits `json:"default"`
	// HalfLifeSeconds is the time after which past use counts half, or 0 if it never fades.
	HalfLifeSeconds int `json:"halfLifeSeconds"`
}

// Quota is what a user or a team may have, has, and has had.
type Quota struct {
	// Name is "" for the operator, who is the only user of a server with no tokens.
	Name string `json:"name"`
	// Members are a team's. Teams and Weight are a user's.
	Members []string `json:"members,omitempty"`
	Teams   []string `json:"teams,omitempty"`
	Weight  float64  `json:"weight,omitempty"`
	Limits  Limits   `json:"limits"`
	Use     QuotaUse `json:"use"`
	// PastGPUHours is the past use that still counts towards the fair share. CPUs and memory are counted as GPUs.
	PastGPUHours float64 `json:"pastGpuHours"`
}

// Limits are the most that a user or a team may have. One that is missing is no limit.
type Limits struct {
	// GPUs, CPUs and Mem, in MiB, are for all their tasks together.
	GPUs *int     `json:"gpus,omitempty"`
	CPUs *float64 `json:"cpus,omitempty"`
	Mem  *float64 `json:"mem,omitempty"`
	// Priority and TimeoutSeconds are for each job.
	Priority       *int `json:"priority,omitempty"`
	TimeoutSeconds int  `json:"timeoutSeconds,omitempty"`
}

// QuotaUse is what the launched tasks have asked for. Mem is in MiB.
type QuotaUse struct {
	GPUs int     `json:"gpus"`
	CPUs float64 `json:"cpus"`
	Mem  float64 `json:"mem"`
}

// Quotas returns each user's and team's limits and use.
func (c *Client) Quotas(ctx context.Context) (QuotaList, error) {
	return decode[QuotaList](c.do(ctx, http.MethodGet, "/v1/quotas", nil, nil))
}
