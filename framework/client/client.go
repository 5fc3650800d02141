// Package client talks to a tfmesos server, and defines the JSON types of its API.
//
// A method's error is an *Error if the server answered, and otherwise says why it did not. Where the answer to a change is lost,
// the method sends it again if that is safe. If it still has no answer, its error wraps ErrOutcomeUnknown.
package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// NextOffsetHeader tells, in an answer from /v1/logs, where the next read starts.
const NextOffsetHeader = "Next-Offset"

// MaxLogChunk is the most bytes of a log that one request reads.
const MaxLogChunk = 1 << 20

// Client is safe for concurrent use.
type Client struct {
	// Token, if set, is sent as a bearer token.
	Token string
	// HTTP makes the requests.
	HTTP *http.Client
	// Notify, if set, is told when the answer to a change is lost, and the request is sent again.
	Notify func(string)

	base *url.URL
	// idempotent allows a change to be sent again, and key is its Idempotency-Key, if it needs one for that.
	idempotent bool
	key        string
	// cursor is where a stream of events goes on.
	cursor string
}

// New returns a client for the server at a URL or at HOST:PORT.
func New(server string) (*Client, error) {
	address := server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's address; give one such as http://127.0.0.1:8080", server)
	}
	return &Client{HTTP: &http.Client{Timeout: time.Minute}, base: base}, nil
}

// URL returns the server's address, without any password in it.
func (c *Client) URL() string { return c.base.Redacted() }

// Jobs returns the latest run of every job.
func (c *Client) Jobs(ctx context.Context) (JobList, error) {
	return decode[JobList](c.do(ctx, http.MethodGet, "/v1/jobs", nil, nil))
}

// JobOptions refine a request for one job.
type JobOptions struct {
	// Run selects a run other than the latest.
	Run string
	// Experiment, if set, shows a sweep as if it had only the experiment with this index.
	Experiment *int
	// Wait delays the answer until the job has ended, for at most this long (and at most 30 s).
	Wait time.Duration
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id string, options JobOptions) (Job, error) {
	query := url.Values{}
	if options.Run != "" {
		query.Set("run", options.Run)
	}
	setExperiment(query, options.Experiment)
	if options.Wait > 0 {
		query.Set("wait", options.Wait.String())
	}
	return c.oneJob(ctx, http.MethodGet, "/v1/jobs/", id, query, nil)
}

// Kill asks for a job to be stopped, and returns without waiting for that.
func (c *Client) Kill(ctx context.Context, id string) (Job, error) {
	return c.oneJob(ctx, http.MethodDelete, "/v1/jobs/", id, nil, nil)
}

// KillRequest is the body of POST /v1/kills.
type KillRequest struct {
	Jobs []JobRef `json:"jobs"`
	// Experiments, if set, are the only ones to stop of the one job, which is a sweep.
	Experiments []int `json:"experiments,omitempty"`
}

// JobRef names a job.
type JobRef struct {
	ID string `json:"id"`
	// Run, if set, leaves out any later run with the same id.
	Run string `json:"run,omitempty"`
}

// KillAll is Kill for several jobs at once, so that none takes the room that another has left. It is repeated only if each names its run.
func (c *Client) KillAll(ctx context.Context, jobs []JobRef) (JobList, error) {
	body, _ := json.Marshal(KillRequest{Jobs: jobs}) // text always encodes
	return decode[JobList](c.repeatableFor(jobs).do(ctx, http.MethodPost, "/v1/kills", nil, body))
}

// KillExperiments asks for some experiments of a sweep to be stopped. The others go on.
func (c *Client) KillExperiments(ctx context.Context, sweep JobRef, first int, more ...int) (JobList, error) {
	request := KillRequest{Jobs: []JobRef{sweep}, Experiments: append([]int{first}, more...)}
	body, _ := json.Marshal(request) // text and numbers always encode
	return decode[JobList](c.repeatableFor(request.Jobs).do(ctx, http.MethodPost, "/v1/kills", nil, body))
}

// repeatableFor lets a change be sent again only if each job names its run. Otherwise the repeat could meet a later run.
func (c *Client) repeatableFor(jobs []JobRef) *Client {
	if slices.ContainsFunc(jobs, func(job JobRef) bool { return job.Run == "" }) {
		return c
	}
	return c.repeatable()
}

// Retry runs a job that failed or was killed again; of a sweep, only the experiments that did.
func (c *Client) Retry(ctx context.Context, id string) (Job, error) {
	return c.withKey("").oneJob(ctx, http.MethodPost, "/v1/retries/", id, nil, nil)
}

func jobPath(route, id string) (string, error) {
	segments := strings.Split(strings.Trim(id, "/"), "/")
	for _, segment := range segments {
		// In a URL these would name another job, or another route.
		if segment == "" || segment == "." || segment == ".." {
			return "", &Error{Status: http.StatusNotFound, Message: fmt.Sprintf("%q is not a job's id", id)}
		}
	}
	return route + strings.Join(segments, "/"), nil
}

func (c *Client) oneJob(ctx context.Context, method, route, id string, query url.Values, body []byte) (Job, error) {
	path, err := jobPath(route, id)
	if err != nil {
		return Job{}, err
	}
	list, err := decode[JobList](c.do(ctx, method, path, query, body))
	if err != nil {
		return Job{}, err
	}
	if len(list.Jobs) != 1 {
		return Job{}, fmt.Errorf("the server answered with %d jobs for %q", len(list.Jobs), id)
	}
	list.Jobs[0].Warnings = list.Warnings
	return list.Jobs[0], nil
}

// GPUs returns every agent's GPUs.
func (c *Client) GPUs(ctx context.Context) (GPUList, error) {
	return decode[GPUList](c.do(ctx, http.MethodGet, "/v1/gpus", nil, nil))
}

// ReleaseGPU frees a GPU whose state is GPUUnconfirmed.
func (c *Client) ReleaseGPU(ctx context.Context, id string) (GPUList, error) {
	return decode[GPUList](c.do(ctx, http.MethodDelete, "/v1/claims/"+id, nil, nil))
}

// Stream is one of a task's logs.
type Stream string

// A task's logs. A timed one has the same lines as the plain one, each after the time at which it began and a space.
const (
	Stdout      Stream = "stdout"
	Stderr      Stream = "stderr"
	StdoutTimed Stream = "stdout.timed"
	StderrTimed Stream = "stderr.timed"
)

// Streams lists them all.
var Streams = []Stream{Stdout, Stderr, StdoutTimed, StderrTimed}

// Log returns the next piece of an attempt's log, and the offset that follows
// it. That is the same offset again when there is no more for now.
func (c *Client) Log(ctx context.Context, attemptID string, stream Stream, offset int64) ([]byte, int64, error) {
	return c.log(ctx, attemptID, url.Values{"stream": {string(stream)}, "offset": {strconv.FormatInt(offset, 10)}})
}

// LogTail is like Log, from the start of the log's last lines.
func (c *Client) LogTail(ctx context.Context, attemptID string, stream Stream, lines int) ([]byte, int64, error) {
	return c.log(ctx, attemptID, url.Values{"stream": {string(stream)}, "tail": {strconv.Itoa(lines)}})
}

func (c *Client) log(ctx context.Context, attemptID string, query url.Values) ([]byte, int64, error) {
	res, err := c.do(ctx, http.MethodGet, "/v1/logs/"+attemptID, query, nil)
	if err != nil {
		return nil, 0, err
	}
	next, err := strconv.ParseInt(res.header.Get(NextOffsetHeader), 10, 64)
	if err != nil {
		return nil, 0, res.foreign
	}
	return res.body, next, nil
}
