package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Origin is what a run was made from, beside its job file and its upload.
type Origin struct {
	// Images has an item for each image that a task ran, and for each role's that none has reported yet.
	Images []Image `json:"images,omitempty"`
	// Git is the upload's commit, if it has one. Only the job's owner and admins see it.
	Git *Git `json:"git,omitempty"`
	// RerunOf is the run that this one repeats, and ResumedFrom the one with a copy of whose output folder it starts.
	RerunOf     string `json:"rerunOf,omitempty"`
	ResumedFrom string `json:"resumedFrom,omitempty"`
}

// Image is a Docker image.
type Image struct {
	// Name is as the job has it.
	Name string `json:"name"`
	// Digest is what that meant on the agent: REPOSITORY@DIGEST, or the id of an image that came from no registry. It is "" if it is not known.
	Digest string `json:"digest,omitempty"`
}

// RunList is the answer of /v1/runs.
type RunList struct {
	// Runs are the newest first.
	Runs []Run `json:"runs"`
}

// Run is one submission of a job, without its tasks. Its fields are those of Job.
type Run struct {
	Run         string    `json:"run"`
	State       JobState  `json:"state"`
	Starting    bool      `json:"starting,omitempty"`
	Reason      string    `json:"reason"`
	Owner       string    `json:"owner,omitempty"`
	SubmittedAt time.Time `json:"submittedAt"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	EndedAt     time.Time `json:"endedAt,omitzero"`
	OutputDir   string    `json:"outputDir"`
	// Experiments counts those of a sweep.
	Experiments int            `json:"experiments,omitempty"`
	Metrics     map[string]any `json:"metrics,omitempty"`
	Inputs      []Input        `json:"inputs,omitempty"`
	Upload      string         `json:"upload,omitempty"`
	Origin
}

// Runs returns every kept run of a job.
func (c *Client) Runs(ctx context.Context, id string) (RunList, error) {
	path, err := jobPath("/v1/runs/", id)
	if err != nil {
		return RunList{}, err
	}
	return decode[RunList](c.do(ctx, http.MethodGet, path, nil, nil))
}

// Definition is the answer of /v1/definitions.
type Definition struct {
	// File is a job file, which gives the same job when it is submitted. It names secrets, and has none of their values.
	File json.RawMessage `json:"file"`
	Run  Run             `json:"run"`
}

// Definition returns a run as a job file. Run is the start of its id, or "" for the latest.
func (c *Client) Definition(ctx context.Context, id, run string) (Definition, error) {
	path, err := jobPath("/v1/definitions/", id)
	if err != nil {
		return Definition{}, err
	}
	return decode[Definition](c.do(ctx, http.MethodGet, path, url.Values{"run": {run}}, nil))
}

// RerunOptions say which run to repeat, and what to change.
type RerunOptions struct {
	// Run is the start of a run's id, or "" for the latest. Experiment, if set, takes that one of a sweep alone.
	Run        string
	Experiment *int
	// Set has items of NAME=VALUE, which override the run's parameters and variables.
	Set []string
	// Image, Upload, Git and IdempotencyKey are as in SubmitOptions.
	Image, Upload, IdempotencyKey string
	Git                           *Git
	// Resume starts the new run with a copy of the old one's output folder.
	Resume bool
}

// Rerun makes a new run of a job from an old one, with the same image, code and inputs.
func (c *Client) Rerun(ctx context.Context, id string, options RerunOptions) (Job, error) {
	query := url.Values{"set": options.Set, "resume": {strconv.FormatBool(options.Resume)}}
	for key, text := range map[string]string{"run": options.Run, "image": options.Image, "upload": options.Upload} {
		if text != "" {
			query.Set(key, text)
		}
	}
	options.Git.addTo(query)
	setExperiment(query, options.Experiment)
	return c.withKey(options.IdempotencyKey).oneJob(ctx, http.MethodPost, "/v1/reruns/", id, query, nil)
}
