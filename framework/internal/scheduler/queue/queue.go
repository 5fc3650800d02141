// Package queue decides in what order waiting runs are served, and which must wait for a backoff or a limit.
//
// Runs that are alike to placement share one Queue, so that if the first finds no room, the
// others need no look. That keeps the cost of an offer apart from the number of waiting runs.
package queue

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Queue is like runs in order of submission, so a task that is run again keeps its place. Other packages only read it.
type Queue struct {
	Runs []*state.Run
	// Tasks counts those that wait.
	Tasks int

	key   key
	limit limit
}

type key struct {
	owner    string
	priority int
	shape    unique.Handle[string]
	// own is the run or the submission that shares its queue with no other.
	own any
}

// Queues holds every run that has a waiting task, but for those that are deferred or were found to wait for a dependency.
type Queues struct {
	driver *driver.Driver
	state  *state.State
	// unlike reports whether a run is kept off hosts that others like it may use.
	unlike func(*state.Run) bool

	queues  map[key]*Queue
	entries map[*state.Run]*entry
	backoff map[*job.Task]time.Time // waiting tasks that may not launch before then
	last    struct {
		roles *job.Role
		limit time.Duration
		shape unique.Handle[string]
	}
}

type entry struct {
	queue *Queue
	tasks int // as counted in the queue's Tasks
	since time.Time
}

// New returns the queues of the stored runs.
func New(d *driver.Driver, s *state.State, unlike func(*state.Run) bool) *Queues {
	q := &Queues{driver: d, state: s, unlike: unlike, queues: map[key]*Queue{}, entries: map[*state.Run]*entry{}, backoff: map[*job.Task]time.Time{}}
	for _, r := range s.LiveRuns() {
		q.Join(r)
	}
	return q
}

func (q *Queues) keyOf(r *state.Run) key {
	spec := &r.Spec
	k := key{owner: spec.Owner, priority: spec.Priority, shape: q.shapeOf(spec)}
	if spec.Sweep != nil && spec.Sweep.MaxParallel > 0 {
		k.own = r.Of
	}
	if r.Service != nil && r.Service.HasInherited() || q.unlike(r) || r.OnlyHelpersWait() { // a service that inherits may go first
		k.own = r
	}
	if role := &spec.Roles[0]; !spec.Gang && len(role.Constraints) > 0 && (role.Instances > 1 || spec.IsService()) {
		k.own = r // they may count where its other tasks are
	}
	return k
}

// shapeOf returns all that matters to placement. A sweep's experiments come in a row, and share their roles.
func (q *Queues) shapeOf(spec *job.Spec) unique.Handle[string] {
	if q.last.roles == &spec.Roles[0] && spec.Sweep != nil && q.last.limit == spec.TimeLimit() {
		return q.last.shape
	}
	// Any field may matter but those that are cleared here.
	roles := slices.Clone(spec.Roles)
	for i := range roles {
		role := &roles[i]
		role.Cmd, role.Args = fmt.Sprint(role.Cmd != "", len(role.Args) > 0), nil
		if role.Env, role.Fetch, role.Python, role.HealthChecks = nil, nil, nil, nil; !spec.Gang {
			role.Instances = 0
		}
	}
	shape, _ := json.Marshal([]any{roles, spec.Gang, spec.DistinctHosts, spec.Preemptible, spec.TimeLimit()}) // as the store does
	q.last.roles, q.last.limit, q.last.shape = &spec.Roles[0], spec.TimeLimit(), unique.Make(string(shape))
	return q.last.shape
}

// All returns the queues in no order.
func (q *Queues) All() iter.Seq[*Queue] { return maps.Values(q.queues) }

// Len counts the runs in all queues.
func (q *Queues) Len() int { return len(q.entries) }

// Of returns the run's queue, or nil if it is in none.
func (q *Queues) Of(r *state.Run) *Queue {
	if e := q.entries[r]; e != nil {
		return e.queue
	}
	return nil
}

// Update follows a change in the state of one of the run's tasks.
func (q *Queues) Update(r *state.Run, task *job.Task) {
	if delete(q.backoff, task); task.State == job.TaskQueued {
		q.Join(r)
	}
	if e := q.entries[r]; e != nil {
		if e.queue.Tasks, e.tasks = e.queue.Tasks+len(r.Waiting)-e.tasks, len(r.Waiting); e.tasks == 0 {
			q.Leave(r)
		}
	}
}

// Join puts a run in its queue, if it has a waiting task, is not deferred and is not there.
func (q *Queues) Join(r *state.Run) {
	if q.driver.WantOffers(); q.entries[r] != nil || len(r.Waiting) == 0 || r.Deferred {
		return
	}
	k := q.keyOf(r)
	if q.queues[k] == nil {
		q.queues[k] = &Queue{key: k}
	}
	queue := q.queues[k]
	q.entries[r] = &entry{queue, len(r.Waiting), q.driver.Now}
	queue.Runs, queue.Tasks = sorted.Insert(queue.Runs, r, state.BySeq), queue.Tasks+len(r.Waiting)
}

// Leave takes a run out of its queue, if it is in one.
func (q *Queues) Leave(r *state.Run) {
	if e := q.entries[r]; e != nil {
		delete(q.entries, r)
		e.queue.Tasks -= e.tasks
		if e.queue.Runs = sorted.Remove(e.queue.Runs, r, state.BySeq); len(e.queue.Runs) == 0 {
			delete(q.queues, e.queue.key)
		}
	}
}

// Rejoin moves a run that is in a queue, and is no longer like the others there.
func (q *Queues) Rejoin(r *state.Run) {
	if q.entries[r] != nil {
		q.Leave(r)
		q.Join(r)
	}
}

// Move is Rejoin for a run that has been updated, and so keeps the time that it has waited.
func (q *Queues) Move(r *state.Run) {
	if e := q.entries[r]; e != nil {
		q.Rejoin(r)
		q.entries[r].since = e.since
	}
}

// Waited returns for how long a run that is in a queue has been able to take offers.
func (q *Queues) Waited(r *state.Run) time.Duration {
	return min(q.driver.Now.Sub(q.entries[r].since), q.driver.Now.Sub(q.driver.SubscribedAt))
}

// BackOff keeps a waiting task from launching for a while.
func (q *Queues) BackOff(task *job.Task, wait time.Duration) {
	if wait > 0 {
		q.backoff[task] = q.driver.Now.Add(wait)
	}
}

// BackoffUntil returns when a task's backoff ends, or the zero time if it has none.
func (q *Queues) BackoffUntil(task *job.Task) time.Time { return q.backoff[task] }

// Tick ends the backoffs that are over.
func (q *Queues) Tick() {
	for task, until := range q.backoff {
		if !q.driver.Now.Before(until) {
			delete(q.backoff, task)
			q.driver.WantOffers()
		}
	}
}
