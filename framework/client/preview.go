package client

import (
	"context"
	"encoding/json"
)

// Preview is the answer of /v1/previews: what a submission would launch.
type Preview struct {
	// Launches has the first task of each role of each job; of a sweep, those of the first experiment.
	Launches []Launch `json:"launches"`
	Warnings []string `json:"warnings"`
}

// Launch is what one task would be started with. The values of the job's own variables, and credentials in URLs, are hidden.
type Launch struct {
	Job  string `json:"job"`
	Role string `json:"role"`
	// Host is an agent on which the task would fit if that were empty. StandIn marks a made-up host, used if there is no such agent.
	Host      string `json:"host"`
	StandIn   bool   `json:"standIn"`
	Simulated bool   `json:"simulated"`
	// TaskInfo is what Mesos gets, but for its data. Executor is that data, which the executor gets.
	TaskInfo json.RawMessage `json:"taskInfo"`
	Executor json.RawMessage `json:"executor"`
	// Docker is the command that the agent makes of it, less Mesos's own variables. It is empty without Docker.
	Docker []string `json:"docker,omitempty"`
}

// Preview takes what SubmitWith does, and runs nothing. Any Upload in the options stands for an archive, which need not be there.
func (c *Client) Preview(ctx context.Context, name string, file []byte, options SubmitOptions) (Preview, error) {
	return decode[Preview](c.repeatable().postJobFile(ctx, "/v1/previews", name, file, options))
}
