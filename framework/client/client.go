// Package client talks to a tfmesos server, and defines the JSON types of its API.
//
// A method's error is an *Error if the server answered, and otherwise says why it did not.
package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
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

	base *url.URL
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
	// Wait delays the answer until the job has ended, for at most this long (and at most 30 s).
	Wait time.Duration
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id string, options JobOptions) (Job, error) {
	query := url.Values{}
	if options.Run != "" {
		query.Set("run", options.Run)
	}
	if options.Wait > 0 {
		query.Set("wait", options.Wait.String())
	}
	return c.oneJob(ctx, http.MethodGet, "/v1/jobs/", id, query, nil)
}

// Wait returns the job once the run that is now its latest has ended.
func (c *Client) Wait(ctx context.Context, id string) (Job, error) {
	options := JobOptions{Wait: 30 * time.Second}
	job, err := c.Job(ctx, id, JobOptions{})
	for options.Run = job.Run; err == nil && !job.State.Ended(); {
		job, err = c.Job(ctx, id, options)
	}
	return job, err
}

// Kill asks for a job to be stopped, and returns without waiting for that.
func (c *Client) Kill(ctx context.Context, id string) (Job, error) {
	return c.oneJob(ctx, http.MethodDelete, "/v1/jobs/", id, nil, nil)
}

// Retry runs a job that failed or was killed again; of a sweep, only the experiments that did.
func (c *Client) Retry(ctx context.Context, id string) (Job, error) {
	return c.oneJob(ctx, http.MethodPost, "/v1/retries/", id, nil, nil)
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

// Stream is one of a task's two logs.
type Stream string

// A task's logs.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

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
		return nil, 0, fmt.Errorf("the answer has no %s header", NextOffsetHeader)
	}
	return res.body, next, nil
}

type response struct {
	header http.Header
	body   []byte
}

func (c *Client) do(ctx context.Context, method, path string, query url.Values, body []byte) (response, error) {
	return c.send(ctx, method, path, query, "application/json", body)
}

func (c *Client) send(ctx context.Context, method, path string, query url.Values, bodyType string, body []byte) (response, error) {
	res, err := c.open(ctx, method, path, query, bodyType, body)
	if err != nil {
		return response{}, err
	}
	defer res.Body.Close()
	return c.read(res)
}

// withTimeout returns a client whose requests may take this long, or any time for 0.
func (c *Client) withTimeout(timeout time.Duration) *Client {
	other := *c
	other.HTTP = new(*c.HTTP)
	other.HTTP.Timeout = timeout
	return &other
}

// open returns once the answer has begun.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, bodyType string, body []byte) (*http.Response, error) {
	target := *c.base
	target.Path, target.RawPath, target.RawQuery = strings.TrimRight(c.base.Path, "/")+path, "", query.Encode()
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", bodyType)
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}

	res, err := doWithRetries(c.HTTP, req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server at %s: %w%s", c.URL(), err, connectFix(err))
	}
	return res, nil
}

// connectFix returns what to add to an error in connecting, if the remedy is known.
func connectFix(err error) string {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "; start tfmesos serve there, or name another with --server or TFMESOS_SERVER"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "; name the certificate of its authority with --server-ca or TFMESOS_SERVER_CA"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "; start its address with http://"
	}
	return ""
}

// read returns an answer that is a success, or else its error.
func (c *Client) read(res *http.Response) (response, error) {
	data, err := io.ReadAll(res.Body)
	if err != nil {
		return response{}, fmt.Errorf("lost the server at %s: %w", c.URL(), err)
	}
	if res.StatusCode < http.StatusMultipleChoices {
		return response{res.Header, data}, nil
	}
	if res.StatusCode == http.StatusBadRequest && bytes.Contains(data, []byte("HTTP request to an HTTPS server")) {
		return response{}, fmt.Errorf("the server at %s speaks TLS; start its address with https:// instead", c.URL())
	}
	answer := &Error{Status: res.StatusCode}
	if json.Unmarshal(data, answer) != nil || answer.Message == "" {
		return response{}, fmt.Errorf("%s answered %q, and not as a tfmesos server does", c.URL(), res.Status)
	}
	return response{}, answer
}

// doWithRetries sends a request again if the server, which has then done nothing, asks it to wait a moment.
func doWithRetries(via *http.Client, req *http.Request) (*http.Response, error) {
	const tries, longestWait = 10, 5
	try := 0
	return backoff.Retry(req.Context(), func() (*http.Response, error) {
		again := req.Clone(req.Context())
		again.Body, _ = req.GetBody() // it is in memory
		res, err := via.Do(again)
		if try++; err != nil || res.StatusCode != http.StatusTooManyRequests || try == tries {
			return res, backoff.Permanent(errors.Unwrap(err))
		}
		seconds, err := strconv.Atoi(res.Header.Get("Retry-After"))
		if err != nil || seconds > longestWait {
			return res, nil //nolint:nilerr // the answer says what is wrong
		}
		_ = res.Body.Close()
		return nil, backoff.RetryAfter(seconds)
	})
}

func decode[T any](res response, err error) (T, error) {
	var value T
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(res.body, &value); err != nil {
		return value, fmt.Errorf("the answer is not a tfmesos server's: %w", err)
	}
	return value, nil
}
