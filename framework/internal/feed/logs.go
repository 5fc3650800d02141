package feed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// A silent task's agent is asked less and less often, from firstPause to longestPause.
	firstPause, longestPause = 200 * time.Millisecond, 2 * time.Second
	// looksPerSecond is for all of a reader's tasks together.
	looksPerSecond = 200
)

// logWatch asks agents, which cannot push, for the sizes of running tasks' logs. A nil one watches nothing.
type logWatch struct {
	control *control.Control
	files   func(msg.Sandbox) transfer.Sandbox
	looks   *rate.Limiter
	wake    chan struct{}

	mu sync.Mutex
	// watched has attempts' ids, and sizes the news that is yet to be taken.
	watched map[string]bool
	sizes   map[logID]client.LogSize
}

type logID struct {
	attempt string
	stream  client.Stream
}

func newLogWatch(c *control.Control, files func(msg.Sandbox) transfer.Sandbox) *logWatch {
	return &logWatch{
		control: c, files: files, looks: rate.NewLimiter(looksPerSecond, 1), wake: make(chan struct{}, 1),
		watched: map[string]bool{}, sizes: map[logID]client.LogSize{},
	}
}

// writing returns the id of the task's attempt, if that may be writing and its agent would answer.
func writing(run *job.Run, task *job.Task) string {
	installs := task.State == job.TaskStaging && run.Spec.Role(task.Role).Requirements != ""
	if last := task.Last(); last != nil && (installs || last.State == job.TaskStarting || last.State == job.TaskRunning) {
		return last.ID
	}
	return ""
}

// watch follows each of the runs' tasks for as long as it is writing.
func (w *logWatch) watch(ctx context.Context, runs []*job.Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, run := range runs {
		for _, task := range run.Tasks {
			if id := writing(run, task); id != "" && !w.watched[id] {
				w.watched[id] = true
				go w.follow(ctx, run.ID, task.Seq, id)
			}
		}
	}
}

func (w *logWatch) follow(ctx context.Context, runID string, taskSeq int, attemptID string) {
	goesOn := func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if run := w.control.Records.Run(runID); run == nil || writing(run, run.Tasks[taskSeq]) != attemptID {
			delete(w.watched, attemptID)
		}
		return w.watched[attemptID]
	}
	known := map[client.Stream]int64{}
	for pause := firstPause; w.looks.Wait(ctx) == nil && goesOn(); pause = min(pause*5/4, longestPause) {
		sandbox, err := w.control.Sandbox(attemptID)
		if err != nil {
			return // the server is stopping
		}
		for _, stream := range []client.Stream{client.Stdout, client.Stderr} {
			// An agent that does not answer is asked again, and the reader learns why when the task ends.
			if _, size, err := w.files(sandbox).Read(ctx, string(stream), 0, 0); err == nil && size != known[stream] {
				known[stream], pause = size, firstPause
				w.note(client.LogSize{Task: attemptID, Stream: stream, Size: size})
			}
		}
		wait.Sleep(ctx, pause)
	}
}

func (w *logWatch) note(size client.LogSize) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sizes[logID{size.Task, size.Stream}] = size; len(w.wake) == 0 {
		w.wake <- struct{}{}
	}
}

// grown is ready when there may be something to take.
func (w *logWatch) grown() <-chan struct{} {
	if w == nil {
		return nil
	}
	return w.wake
}

func (w *logWatch) take() []client.LogSize {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	defer clear(w.sizes)
	return slices.Collect(maps.Values(w.sizes))
}
