package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unique"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// The queue is a set of lines. The runs of one line are alike to placement, so
// that if the first finds no room, the others need no look. That keeps the cost
// of an offer apart from the length of the queue.

// line is waiting runs in order of submission, so a task that is run again keeps its place.
type line struct {
	key     lineKey
	account *sharing.Account
	runs    []*run // by Seq
	tasks   int    // that wait
	// limitedBy is the account whose limit stopped the line in the last round, if one did.
	limitedBy *sharing.Account
	// hopeless is set if, at judgedAt, the empty cluster could not have run it.
	hopeless bool
	judgedAt time.Time
}

type lineKey struct {
	owner    string
	priority int
	shape    unique.Handle[string]
	// own is the run or the submission that shares its line with no other.
	own any
}

func keyOf(r *run) lineKey {
	spec := &r.Spec
	key := lineKey{owner: spec.Owner, priority: spec.Priority}
	if spec.Sweep != nil && spec.Sweep.MaxParallel > 0 {
		key.own = r.of
	}
	if r.Service != nil && r.Service.Inherited > 0 {
		key.own = r // it may go first
	}
	if len(r.avoided) > 0 {
		key.own = r
	}
	// Any field may matter to placement but those that are cleared here.
	roles := slices.Clone(spec.Roles)
	for i := range roles {
		role := &roles[i]
		role.Cmd, role.Args = fmt.Sprint(role.Cmd != "", len(role.Args) > 0), nil
		role.Env, role.Fetch, role.Python, role.HealthChecks = nil, nil, nil, nil
		if spec.Gang {
			continue
		}
		if len(role.Constraints) > 0 && (role.Instances > 1 || spec.IsService()) {
			key.own = r // they may count where its other tasks are
		}
		role.Instances = 0
	}
	shape, _ := json.Marshal([]any{roles, spec.Gang, spec.Preemptible, spec.TimeLimit()}) // as the store does
	key.shape = unique.Make(string(shape))
	return key
}

func runOrder(a, b *run) int       { return cmp.Compare(a.Seq, b.Seq) }
func taskOrder(a, b *job.Task) int { return cmp.Compare(a.Seq, b.Seq) }

func (s *Scheduler) enqueue(r *run, task *job.Task) {
	r.waiting = insert(r.waiting, task, taskOrder)
	if r.line != nil {
		r.line.tasks++
	}
	s.joinLine(r)
}

func (s *Scheduler) dequeue(r *run, task *job.Task) {
	delete(s.held, task)
	if r.waiting = remove(r.waiting, task, taskOrder); r.line != nil {
		r.line.tasks--
	}
	if len(r.waiting) == 0 {
		s.leaveLine(r)
	}
}

// joinLine and leaveLine also set aside, and bring back, a run that waits for a dependency.
func (s *Scheduler) joinLine(r *run) {
	if s.wantOffers = true; r.line != nil || len(r.waiting) == 0 {
		return
	}
	key := keyOf(r)
	r.waitingSince = s.now
	if r.line = s.lines[key]; r.line == nil {
		r.line = &line{key: key, account: s.accounts.Of(key.owner)}
		s.lines[key] = r.line
	}
	r.line.runs = insert(r.line.runs, r, runOrder)
	r.line.tasks += len(r.waiting)
}

func (s *Scheduler) leaveLine(r *run) {
	l := r.line
	if l == nil {
		return
	}
	r.line, l.tasks = nil, l.tasks-len(r.waiting)
	if l.runs = remove(l.runs, r, runOrder); len(l.runs) == 0 {
		delete(s.lines, l.key)
	}
}

// after returns the run that follows one which is or was in the line, or nil.
func (l *line) after(r *run) *run {
	i, found := slices.BinarySearchFunc(l.runs, r, runOrder)
	if found {
		i++
	}
	if i == len(l.runs) {
		return nil
	}
	return l.runs[i]
}

// waited returns for how long the run has been able to take offers.
func (s *Scheduler) waited(r *run) time.Duration {
	return min(s.now.Sub(r.waitingSince), s.now.Sub(s.subscribedAt))
}

// hold keeps a waiting task from launching for a while.
func (s *Scheduler) hold(task *job.Task, wait time.Duration) {
	if wait > 0 {
		s.held[task] = s.now.Add(wait)
	}
}

func (s *Scheduler) expireHolds() {
	for task, until := range s.held {
		if !s.now.Before(until) {
			delete(s.held, task)
			s.wantOffers = true
		}
	}
}

// nextReady returns the run's first task that may launch, after skipping so many, or nil. A gang counts as one.
func (s *Scheduler) nextReady(r *run, skip int) *job.Task {
	pauses := func(task *job.Task) bool { return !s.held[task].IsZero() || s.awaitsInquest(task) }
	if r.Spec.Gang && (skip > 0 || slices.ContainsFunc(r.waiting, pauses)) {
		return nil
	}
	for _, task := range r.waiting {
		if !pauses(task) {
			if skip--; skip < 0 {
				return task
			}
		}
	}
	return nil
}

func insert[T any](sorted []T, item T, order func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(sorted, item, order); !found {
		return slices.Insert(sorted, i, item)
	}
	return sorted
}

func remove[T any](sorted []T, item T, order func(a, b T) int) []T {
	switch i, found := slices.BinarySearchFunc(sorted, item, order); {
	case !found:
		return sorted
	case i == 0: // the usual case, which needs no copy
		return sorted[1:]
	default:
		return slices.Delete(sorted, i, i+1)
	}
}
