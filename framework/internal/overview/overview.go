// Package overview keeps a light copy of the scheduler's jobs and agents, so
// that counting, filtering and paging do not occupy the scheduler's goroutine.
//
// The copy is brought up to date when it is read, and then only for the jobs
// that have changed. Each kind of refresh is followed by a pause in proportion
// to its cost, so any number of readers take a bounded share of that goroutine.
package overview

import (
	"slices"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const (
	// pauseFactor is how many times its own duration a refresh stays good for, up to maxPause.
	pauseFactor = 30
	maxPause    = 10 * time.Second
	// maxStale is how many changed jobs are remembered for a reader who may never come back.
	maxStale = 100_000
)

// Source is how an Index reads the scheduler.
type Source struct {
	Engine *engine.Engine
	// Agents and Reason give what the API's full answers would.
	Agents func(*scheduler.Scheduler) []client.Agent
	Reason func(*scheduler.Scheduler, *job.Submission) string
	// Now is the clock.
	Now func() time.Time
}

// Index is safe for concurrent use. What it returns is shared, and must not be changed.
type Index struct {
	source Source
	// stale holds the ids of the jobs that changed since they were copied, or is nil
	// if all must be. Only the scheduler's goroutine touches it.
	stale map[string]bool

	mu       sync.Mutex
	offline  string
	byID     map[string]*row
	rows     []*row // the oldest first
	revision uint64
	agents   []client.Agent
	head     []string // the jobs at the head of the queue

	jobsDue, agentsDue, headDue time.Time
}

// New returns an index that reads nothing until it is asked.
func New(source Source) *Index { return &Index{source: source} }

// note takes what the engine has stored.
func (x *Index) note(changes msg.Changes, _ time.Duration) {
	if x.stale == nil {
		return
	}
	for _, run := range slices.Concat(changes.Runs, changes.Pruned) {
		x.stale[run.Spec.ID] = true
	}
	for _, task := range changes.Tasks {
		x.stale[task.Run.Spec.ID] = true
	}
	if len(x.stale) > maxStale {
		x.stale = nil
	}
}

// paced calls read unless that is not yet due, and sets when it is due again.
func (x *Index) paced(due *time.Time, read func(*scheduler.Scheduler)) error {
	if x.source.Now().Before(*due) {
		return nil
	}
	return x.source.Engine.View(func(sched *scheduler.Scheduler) error {
		*due = x.timed(func() { read(sched) })
		return nil
	})
}

// timed does some work, and returns when it may be done again.
func (x *Index) timed(work func()) time.Time {
	start := x.source.Now()
	work()
	end := x.source.Now()
	return end.Add(min(end.Sub(start)*pauseFactor, maxPause))
}

// Summary counts the jobs and GPUs, and returns the agents that it counted.
func (x *Index) Summary() (client.Summary, []client.Agent, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.refreshAll(); err != nil {
		return client.Summary{}, nil, err
	}
	sum := client.Summary{
		Offline: x.offline, Agents: len(x.agents), Tasks: map[client.TaskState]int{}, Owners: map[string]int{},
		Jobs: map[client.JobState]int{client.Queued: 0, client.Running: 0, client.Succeeded: 0, client.Failed: 0, client.Killed: 0},
	}
	for _, r := range x.rows {
		if sum.Jobs[r.State]++; r.State.Ended() {
			continue
		}
		if r.Waiting() {
			sum.Waiting++
		}
		sum.QueuedGPUs += r.QueuedGPUs
		for state, count := range r.Tasks {
			if !state.Ended() {
				sum.Tasks[state] += count
			}
		}
	}
	for _, agent := range x.agents {
		x.countGPUs(&sum, agent)
	}
	return sum, x.agents, nil
}

func (x *Index) refreshAll() error {
	if err := x.paced(&x.agentsDue, func(sched *scheduler.Scheduler) { x.agents = x.source.Agents(sched) }); err != nil {
		return err
	}
	return x.refreshJobs() // last, so that it knows the job of every GPU
}

func page[T any](all []T, offset, limit int) []T {
	all = all[min(offset, len(all)):]
	return all[:min(limit, len(all))]
}
