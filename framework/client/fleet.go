package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Operation is work on the agents themselves, such as pulling an image. The
// server remembers it for an hour after it is done, and not over a restart.
type Operation struct {
	ID    string       `json:"id"`
	Done  bool         `json:"done"`
	Steps []SystemTask `json:"steps"`
}

// SystemTaskKind is what a system task does.
type SystemTaskKind string

// The kinds of system task.
const (
	// SystemTaskDiscover has an agent describe its host. GPUs shows what it found.
	SystemTaskDiscover SystemTaskKind = "discover"
	// SystemTaskCheck runs the device check on one GPU.
	SystemTaskCheck SystemTaskKind = "check"
	SystemTaskPull  SystemTaskKind = "pull"
)

// Test is what a check of an examination is to show.
type Test string

// The tests of an examination. Only a full one has TestAlone, TestPair and TestNoGPU.
const (
	// TestContainer starts a container of an empty image, with a GPU if the agent has one.
	TestContainer Test = "container"
	// TestAlone gives such a container each GPU in turn, and no other.
	TestAlone Test = "alone"
	// TestJob runs a job's device check on each GPU.
	TestJob Test = "job"
	// TestPair runs two tasks at once, of which neither may see the other's GPU.
	TestPair Test = "side-by-side"
	// TestNoGPU runs a task that has no GPU, and must see none.
	TestNoGPU Test = "no-gpu"
)

// SystemTaskState is the state of a system task.
type SystemTaskState string

// A system task ends in one of the last three states. It is skipped if its GPU is in use, or its agent has no room for it.
const (
	SystemTaskWaiting   SystemTaskState = "waiting"
	SystemTaskRunning   SystemTaskState = "running"
	SystemTaskSucceeded SystemTaskState = "succeeded"
	SystemTaskFailed    SystemTaskState = "failed"
	SystemTaskSkipped   SystemTaskState = "skipped"
)

// SystemTask is a task that tfmesos runs itself: an operation's work on one agent, or on one of its GPUs.
type SystemTask struct {
	Kind      SystemTaskKind  `json:"kind"`
	Test      Test            `json:"test,omitempty"`
	Agent     string          `json:"agent"`
	Host      string          `json:"host"`
	GPU       string          `json:"gpu,omitempty"`
	Simulated bool            `json:"simulated,omitempty"`
	Image     string          `json:"image,omitempty"`
	State     SystemTaskState `json:"state"`
	// Cause, Reason and Message are as in an Attempt.
	Cause   string  `json:"cause,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Message string  `json:"message,omitempty"`
	Report  *Report `json:"report,omitempty"`
	// DoneBytes and TotalBytes are a pull's progress. The total grows as layers are found.
	DoneBytes  int64 `json:"doneBytes,omitempty"`
	TotalBytes int64 `json:"totalBytes,omitempty"`
}

// PullRequest asks for images on agents.
type PullRequest struct {
	Images []string `json:"images"`
	// Constraints select agents as in a job file, with LIKE, UNLIKE, IS or CLUSTER. None means all.
	Constraints [][]string `json:"constraints,omitempty"`
	// Keep puts the images on the standing list, which also covers agents that join later.
	Keep bool `json:"keep,omitempty"`
}

// StandingList is the answer of /v1/images.
type StandingList struct {
	Images []StandingImage `json:"images"`
}

// StandingImage is an image that every matching agent is to have.
type StandingImage struct {
	Image       string     `json:"image"`
	Constraints [][]string `json:"constraints,omitempty"`
}

// Pull starts pulling images.
func (c *Client) Pull(ctx context.Context, request PullRequest) (Operation, error) {
	body, _ := json.Marshal(request) // text and a boolean always encode
	return decode[Operation](c.repeatable().do(ctx, http.MethodPost, "/v1/pulls", nil, body))
}

// ExamineWith has every agent describe its host again, and start a container. Given a job file, it then runs that
// job's device check, without its command, on each GPU that is free, and
// quarantines those that fail while a neighbour passes. It takes the name and options that SubmitWith does.
func (c *Client) ExamineWith(ctx context.Context, name string, jobFile []byte, options SubmitOptions) (Operation, error) {
	return decode[Operation](c.postJobFile(ctx, "/v1/examinations", name, jobFile, options))
}

// ExamineFully is ExamineWith and the rest of the acceptance test of a GPU host: each GPU alone, two tasks side by side, and one with no GPU.
func (c *Client) ExamineFully(ctx context.Context, name string, jobFile []byte, options SubmitOptions) (Operation, error) {
	return decode[Operation](c.postJobFile(ctx, "/v1/examinations/full", name, jobFile, options))
}

// Operation returns an operation's progress.
func (c *Client) Operation(ctx context.Context, id string) (Operation, error) {
	return decode[Operation](c.do(ctx, http.MethodGet, "/v1/operations/"+id, nil, nil))
}

// AccessList is the answer of /v1/agent-access.
type AccessList struct {
	Agents []AgentAccess `json:"agents"`
}

// AgentAccess says who can read the sandboxes of an agent.
type AgentAccess struct {
	Agent string `json:"agent"`
	// Open is set if it serves them to anyone who reaches its port.
	Open bool `json:"open"`
	// Problem says why it does not serve them to the server.
	Problem string `json:"problem,omitempty"`
}

// AgentAccess has the server ask each agent for a file, with its credential and without.
func (c *Client) AgentAccess(ctx context.Context) (AccessList, error) {
	return decode[AccessList](c.do(ctx, http.MethodGet, "/v1/agent-access", nil, nil))
}

// StandingImages returns the standing list.
func (c *Client) StandingImages(ctx context.Context) (StandingList, error) {
	return decode[StandingList](c.do(ctx, http.MethodGet, "/v1/images", nil, nil))
}

// ForgetImage takes an image off the standing list. Agents keep their copies.
func (c *Client) ForgetImage(ctx context.Context, image string) (StandingList, error) {
	return decode[StandingList](c.do(ctx, http.MethodDelete, "/v1/images", url.Values{"image": {image}}, nil))
}

// DisableGPU takes a GPU out of use. A task that has it runs on. An index needs its host, as in gpu-1/0.
func (c *Client) DisableGPU(ctx context.Context, id, reason string) (GPUList, error) {
	return decode[GPUList](c.repeatable().do(ctx, http.MethodPut, "/v1/disabled/"+id, url.Values{"reason": {reason}}, nil))
}

// EnableGPU puts a disabled, quarantined or suspect GPU back in use.
func (c *Client) EnableGPU(ctx context.Context, id string) (GPUList, error) {
	return decode[GPUList](c.repeatable().do(ctx, http.MethodDelete, "/v1/disabled/"+id, nil, nil))
}

// Drain keeps new tasks off a host. With evict, its tasks are stopped and run again elsewhere.
func (c *Client) Drain(ctx context.Context, host string, evict bool) (GPUList, error) {
	query := url.Values{}
	if !evict {
		query.Set("evict", "false")
	}
	return decode[GPUList](c.repeatable().do(ctx, http.MethodPut, "/v1/drained/"+host, query, nil))
}

// Undrain gives a host tasks again, once its GPUs have been discovered again.
func (c *Client) Undrain(ctx context.Context, host string) (GPUList, error) {
	return decode[GPUList](c.repeatable().do(ctx, http.MethodDelete, "/v1/drained/"+host, nil, nil))
}
