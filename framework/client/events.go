package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/proto/idle"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// EventsType is the media type of server-sent events.
	EventsType = "text/event-stream"
	// Heartbeat is the longest time for which a stream of events is silent.
	Heartbeat = 10 * time.Second

	// patience is how long a stream may be silent before it counts as broken.
	patience       = 3 * Heartbeat
	reconnectPause = 300 * time.Millisecond
)

// EventRequest says what a stream of events is about. It is the body of POST /v1/events.
type EventRequest struct {
	// Jobs narrows it to these jobs. One that names no run is followed from each of its runs to the next.
	Jobs []JobRef `json:"jobs,omitempty"`
	// Experiment narrows each of the Jobs to its experiment with this index.
	Experiment *int `json:"experiment,omitempty"`
	// Operation is the id of a pull or an examination to follow.
	Operation string `json:"operation,omitempty"`
	// Topics are "jobs" unless any is given, or an Operation.
	Topics []Topic `json:"topics,omitempty"`
}

// Topic selects kinds of event.
type Topic string

// The topics. More may be added.
const (
	JobsTopic    Topic = "jobs"
	LogsTopic    Topic = "logs"
	GPUsTopic    Topic = "gpus"
	SummaryTopic Topic = "summary"
)

// EventKind is the name of an event.
type EventKind string

// The kinds of event. More may be added.
const (
	// SnapshotEvent voids what is known of the jobs. A JobEvent for each of them follows.
	SnapshotEvent EventKind = "snapshot"
	JobEvent      EventKind = "job"
	// ExperimentsEvent has a sweep with only the experiments that have changed, and their tasks. See Job.Merge.
	ExperimentsEvent EventKind = "experiments"
	// RemovedEvent has the id and run of a job that has been pruned.
	RemovedEvent   EventKind = "removed"
	LogEvent       EventKind = "log"
	GPUsEvent      EventKind = "gpus"
	SummaryEvent   EventKind = "summary"
	OperationEvent EventKind = "operation"
	// BookmarkEvent ends each batch of events, and carries the cursor. It is also the heartbeat.
	BookmarkEvent EventKind = "bookmark"
)

// Event has a state, and not a step, so it does no harm to get one twice. Its Kind says which other field is set.
type Event struct {
	Kind      EventKind
	Job       Job
	Log       LogSize
	GPUs      GPUList
	Summary   Summary
	Operation Operation
}

// LogSize says that a log of a running task has grown.
type LogSize struct {
	// Task is the attempt's id.
	Task   string `json:"task"`
	Stream Stream `json:"stream"`
	// Size is the offset of its end.
	Size int64 `json:"size"`
}

// Events yields events until ctx ends. If the stream breaks, it goes on from where it was.
// If it cannot, it yields the error, and tries again unless the loop is then left.
func (c *Client) Events(ctx context.Context, request EventRequest) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		c := c.withTimeout(0)
		for {
			resumed, wanted := false, true
			err := c.readEvents(ctx, request, func(event Event) bool {
				resumed, wanted = resumed || event.Kind == BookmarkEvent, yield(event, nil)
				return wanted
			})
			if !wanted || !resumed && ctx.Err() == nil && !yield(Event{}, err) {
				return
			}
			if !wait.Sleep(ctx, reconnectPause) {
				yield(Event{}, context.Cause(ctx))
				return
			}
		}
	}
}

// readEvents reads one connection, and moves the client's cursor.
func (c *Client) readEvents(ctx context.Context, request EventRequest, yield func(Event) bool) error {
	ctx, watched, stop := idle.Watch(ctx, patience)
	defer stop()
	res, err := c.openEvents(ctx, request)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if kind, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type")); kind != EventsType {
		return c.foreign(res)
	}
	lines := bufio.NewReader(watched(res.Body))
	var event Event
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("lost the server at %s: %w", c.URL(), err)
		}
		switch field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": ")); string(field) {
		case "event":
			event = Event{Kind: EventKind(value)}
		case "id":
			c.cursor = string(value)
		case "data":
			if event.decode(value) != nil {
				return c.foreign(res)
			} else if !yield(event) {
				return nil
			}
		}
	}
}

// openEvents sends a GET, which any proxy passes and any redirect keeps, unless its URL would be too long.
func (c *Client) openEvents(ctx context.Context, request EventRequest) (*http.Response, error) {
	const longestQuery = 2000
	query := url.Values{}
	for _, job := range request.Jobs {
		query.Add("job", strings.TrimSuffix(job.ID+"@"+job.Run, "@"))
	}
	for _, topic := range request.Topics {
		query.Add("topic", string(topic))
	}
	setExperiment(query, request.Experiment)
	if request.Operation != "" {
		query.Set("operation", request.Operation)
	}
	if len(query.Encode()) <= longestQuery {
		return c.open(ctx, http.MethodGet, "/v1/events", query, "", nil)
	}
	body, _ := json.Marshal(request) // these fields always encode
	return c.open(ctx, http.MethodPost, "/v1/events", nil, "application/json", body)
}

func (e *Event) decode(data []byte) error {
	switch e.Kind {
	case JobEvent, ExperimentsEvent, RemovedEvent:
		return json.Unmarshal(data, &e.Job)
	case LogEvent:
		return json.Unmarshal(data, &e.Log)
	case GPUsEvent:
		return json.Unmarshal(data, &e.GPUs)
	case SummaryEvent:
		return json.Unmarshal(data, &e.Summary)
	case OperationEvent:
		return json.Unmarshal(data, &e.Operation)
	default:
		return nil
	}
}

// Merge brings a job up to date with a JobEvent or an ExperimentsEvent of its run.
func (j *Job) Merge(event Event) {
	whole := *j
	if *j = event.Job; event.Kind != ExperimentsEvent {
		return
	}
	of := func(tasks []Task, experiment int) (from, to int) {
		compare := func(task Task, index int) int { return cmp.Compare(*task.Experiment, index) }
		from, _ = slices.BinarySearchFunc(tasks, experiment, compare)
		to, _ = slices.BinarySearchFunc(tasks, experiment+1, compare)
		return from, to
	}
	for _, experiment := range j.Experiments {
		whole.Experiments = slices.Replace(whole.Experiments, experiment.Index, min(experiment.Index+1, len(whole.Experiments)), experiment)
		oldFrom, oldTo := of(whole.Tasks, experiment.Index)
		if from, to := of(j.Tasks, experiment.Index); to-from == oldTo-oldFrom {
			copy(whole.Tasks[oldFrom:], j.Tasks[from:to]) // Replace would move all that follow
		} else {
			whole.Tasks = slices.Replace(whole.Tasks, oldFrom, oldTo, j.Tasks[from:to]...)
		}
	}
	j.Parameters, j.Experiments, j.Tasks = whole.Parameters, whole.Experiments, whole.Tasks
}

// Wait returns the job once the run that is now its latest has ended. It outlasts a restart of the server, and gives up only with ctx.
func (c *Client) Wait(ctx context.Context, id string) (Job, error) {
	job, err := c.Job(ctx, id, JobOptions{})
	if err != nil || job.State.Ended() {
		return job, err
	}
	for event, err := range c.Events(ctx, EventRequest{Jobs: []JobRef{{ID: job.ID, Run: job.Run}}}) {
		switch {
		case err != nil && !ServerAway(err):
			return job, err
		case event.Kind == RemovedEvent:
			return job, Pruned(job)
		case event.Kind == JobEvent, event.Kind == ExperimentsEvent:
			if job.Merge(event); job.State.Ended() {
				return job, nil
			}
		}
	}
	return job, context.Cause(ctx)
}

// ServerAway reports whether a request that failed so may succeed later: the server is out of reach, stopping or too busy.
func ServerAway(err error) bool {
	refused, answered := errors.AsType[*Error](err)
	return err != nil && (!answered || refused.Status == http.StatusServiceUnavailable || refused.Status == http.StatusTooManyRequests)
}

// Pruned is the error for a job that was removed before its end was seen.
func Pruned(job Job) error {
	return &Error{Status: http.StatusNotFound, Message: fmt.Sprintf("the server no longer has the run %s of job %s", job.Run, job.ID)}
}
