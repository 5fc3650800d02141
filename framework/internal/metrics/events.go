package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// Events counts what happens to tasks and runs, from the changes that are stored.
type Events struct {
	launches                      prometheus.Counter
	attempts, checkFailures, runs *prometheus.CounterVec
	wait, start, commit           prometheus.Histogram

	// live contains each task's attempt that has not ended. Only the scheduler's goroutine touches it.
	live map[taskKey]liveAttempt
}

type taskKey struct {
	run string
	seq int
}

type liveAttempt struct {
	id      string
	started bool
}

// NewEvents counts from zero, and takes the attempts in the stored runs as launched already.
func NewEvents(stored []*job.Run) *Events {
	e := &Events{
		launches: prometheus.NewCounter(prometheus.CounterOpts{Namespace: namespace, Name: "launches_total", Help: "Attempts at a task that were launched."}),
		attempts: counters("attempts_ended_total", "Attempts that ended, by their final state.", "state",
			job.TaskFinished, job.TaskFailed, job.TaskKilled, job.TaskLost),
		checkFailures: counters("check_failures_total", "Attempts that failed the check of their devices, by cause.", "cause", cause.OfChecks...),
		runs: counters("runs_ended_total", "Runs that ended, by their final state. Each experiment of a sweep is a run.", "state",
			job.Succeeded, job.Failed, job.Killed),
		wait: histogram("queue_wait_seconds", "Time from a task's submission, or the end of its last attempt, to its launch.",
			0.1, 0.5, 2, 10, 30, 120, 600, 1800, 3600, 4*3600, 24*3600),
		start: histogram("task_start_seconds", "Time from a launch to the start of its command: fetching, the container and the check.",
			0.25, 0.5, 1, 2, 5, 10, 20, 60, 180, 600),
		commit: histogram("store_commit_seconds", "Time that the scheduler waited for a batch of changes to reach the disk.",
			0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5),
		live: map[taskKey]liveAttempt{},
	}
	for _, run := range stored {
		for _, task := range run.Tasks {
			if last := task.Last(); last != nil && !last.State.Ended() {
				e.live[taskKey{run.ID, task.Seq}] = liveAttempt{last.ID, !last.StartedAt.IsZero()}
			}
		}
	}
	return e
}

// counters has a series at zero for each value, so that increase() sees the first event too.
func counters[T ~string](name, help, label string, values ...T) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, []string{label})
	for _, value := range values {
		vec.WithLabelValues(string(value))
	}
	return vec
}

func histogram(name, help string, buckets ...float64) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets})
}

// Note takes what the engine has stored, and how long that took. It must be called on the scheduler's goroutine.
func (e *Events) Note(changes msg.Changes, took time.Duration) {
	if !changes.Empty() {
		e.commit.Observe(took.Seconds())
	}
	for _, changed := range changes.Tasks {
		e.noteTask(changed.Run, changed.Task)
	}
	for _, run := range changes.Runs {
		if run.Result != nil {
			e.runs.WithLabelValues(string(run.Result.State)).Inc()
		}
	}
}

// noteTask compares a task with what it was. One batch may end an attempt and launch the next.
func (e *Events) noteTask(run *job.Run, task *job.Task) {
	key := taskKey{run.ID, task.Seq}
	known, last := e.live[key], task.Last()
	if i := slices.IndexFunc(task.Attempts, func(a *job.Attempt) bool { return a.ID == known.id }); i >= 0 {
		a := task.Attempts[i]
		if !known.started && !a.StartedAt.IsZero() {
			e.start.Observe(a.StartedAt.Sub(a.LaunchedAt).Seconds())
			e.live[key] = liveAttempt{a.ID, true}
		}
		if a.State.Ended() {
			e.attempts.WithLabelValues(string(a.State)).Inc()
			if a.Cause.In(cause.OfChecks...) {
				e.checkFailures.WithLabelValues(string(a.Cause)).Inc()
			}
		}
	}

	switch {
	case last == nil || last.State.Ended():
		delete(e.live, key)
	case last.ID != known.id:
		since := run.SubmittedAt
		if n := len(task.Attempts); n > 1 {
			since = task.Attempts[n-2].EndedAt
		}
		e.launches.Inc()
		e.wait.Observe(last.LaunchedAt.Sub(since).Seconds())
		e.live[key] = liveAttempt{id: last.ID}
	}
}
