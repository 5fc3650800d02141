// Package feed turns the server's changes into one reader's stream of events.
//
// An event has the present state of what has changed. So a reader needs no queue: one that is
// behind skips ahead, and a commit costs the same however many read.
package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	"github.com/tfmesos/tfmesos/proto/wait"
)

var errBehind = errors.New("the reader has fallen too far behind")

// Sink takes a reader's events.
type Sink interface {
	Send(kind client.EventKind, data any) error
	// Bookmark ends a batch, which must now reach the reader.
	Bookmark(cursor string) error
	// AwaitRoom returns once the server has the memory for building a large event.
	AwaitRoom() error
}

// Feed is what one reader follows.
type Feed struct {
	control   *control.Control
	who       auth.Identity
	selection view.Selection
	// jobs and logs say whether those topics are wanted. Logs is nil if not.
	jobs   bool
	logs   *logWatch
	values []*value
	// refreshEvery is the least time between two looks at what no commit announces.
	refreshEvery time.Duration

	sink Sink
	// sent is set from an event to the next bookmark.
	sent bool
	// live has what the reader was last told of each job that has not ended, by Job.ID.
	live map[string]*told
}

// New checks a request. A job that is unknown is an error, unless the reader resumes: it may have been pruned since.
func New(c *control.Control, files func(msg.Sandbox) transfer.Sandbox, who auth.Identity, request client.EventRequest, resumes bool) (*Feed, error) {
	f := &Feed{control: c, who: who, refreshEvery: time.Second / 2, live: map[string]*told{}}
	if len(request.Topics) == 0 && request.Operation == "" {
		request.Topics = []client.Topic{client.JobsTopic}
	}
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(request.Topics))) {
		switch topic {
		case client.JobsTopic:
			f.jobs = true
		case client.LogsTopic:
			f.logs = newLogWatch(c, files)
		case client.GPUsTopic:
			f.values = append(f.values, gpus(c))
		case client.SummaryTopic:
			f.values = append(f.values, summary(c))
		default:
			return nil, refusal.Invalid.Because("there is no topic %.40q; give jobs, logs, gpus or summary", topic)
		}
	}
	if request.Operation != "" {
		if _, err := c.Operation(request.Operation); err != nil {
			return nil, err
		}
		f.values, f.refreshEvery = append(f.values, operation(c, request.Operation)), time.Second/5
	}
	return f, f.selectJobs(request, resumes)
}

func (f *Feed) selectJobs(request client.EventRequest, resumes bool) error {
	switch f.selection.Experiment = request.Experiment; {
	case len(request.Jobs) == 0 && (request.Experiment != nil || f.logs != nil):
		return refusal.Invalid.Because("name the jobs whose experiment or logs to follow")
	case len(request.Jobs) == 0 && f.jobs:
		return nil
	}
	f.selection.Runs = map[string][]string{}
	for _, ref := range request.Jobs {
		id := f.control.ResolveJob(f.who, ref.ID, ref.Run)
		j, err := f.control.Records.Job(id, ref.Run)
		if err == nil && ref.Run != "" {
			ref.Run = j.ID
		}
		if err == nil && request.Experiment != nil {
			_, err = j.Experiment(*request.Experiment)
		}
		if err == nil && f.logs != nil {
			err = f.who.CheckJob(auth.Results, j.Ownership())
		}
		if err != nil && (!resumes || j != nil) {
			return err
		}
		if !slices.Contains(f.selection.Runs[id], ref.Run) {
			f.selection.Runs[id] = append(f.selection.Runs[id], ref.Run)
		}
	}
	return nil
}

// Run sends events from the cursor on, or from a snapshot if the cursor is of no use. It ends with ctx, the sink or the scheduler.
func (f *Feed) Run(ctx context.Context, cursor string, sink Sink) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.sink = sink
	records := f.control.Records
	// Reasons are in no commit, so every live job is sent anew.
	news, ok := records.Since(parseCursor(cursor), f.selection, true)
	if !ok {
		if news = records.Snapshot(f.selection); f.jobs {
			_ = f.send(client.SnapshotEvent, struct{}{}) // the bookmark meets the same error
		}
	}
	var refreshAt, heartbeatAt time.Time
	for {
		start := time.Now()
		err := f.tellNews(ctx, news)
		if began := time.Now(); err == nil && !began.Before(refreshAt) {
			err = f.refresh()
			refreshAt = began.Add(min(max(f.refreshEvery, 100*time.Since(began)), client.Heartbeat/2))
		}
		if err == nil && (f.sent || !start.Before(heartbeatAt)) {
			err = sink.Bookmark(fmt.Sprint(news.Cursor.Records, ".", news.Cursor.Revision))
			f.sent, heartbeatAt = false, start.Add(client.Heartbeat)
		}
		if err != nil {
			return err
		}

		// Changes gather meanwhile, so that a reader takes about a tenth of a core however busy the server is.
		if !wait.Sleep(ctx, min(max(10*time.Millisecond, 10*time.Since(start)), 3*time.Second)) {
			return nil
		}
		select {
		case <-news.More:
		case <-f.logs.grown():
		case <-time.After(min(time.Until(refreshAt), time.Until(heartbeatAt))):
		case <-ctx.Done():
			return nil
		}
		if news, ok = records.Since(news.Cursor, f.selection, false); !ok {
			return errBehind
		}
	}
}

// parseCursor returns one that no records know, if the text is no cursor.
func parseCursor(text string) view.Cursor {
	records, number, _ := strings.Cut(text, ".")
	revision, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return view.Cursor{}
	}
	return view.Cursor{Records: records, Revision: revision}
}

func (f *Feed) send(kind client.EventKind, data any) error {
	f.sent = true
	return f.sink.Send(kind, data)
}

// refresh sends what has changed without a commit.
func (f *Feed) refresh() error {
	if _, err := f.control.Connection(); err != nil { // the server is stopping
		return err
	}
	for _, v := range f.values {
		if err := v.tell(f.send); err != nil {
			return err
		}
	}
	return f.tellReasons()
}
