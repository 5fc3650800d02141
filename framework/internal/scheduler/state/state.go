// Package state owns the scheduler's records: runs, tasks, attempts and their claims on GPUs, with the
// indexes that follow from them. Other packages read them freely. They change them only through the
// methods here, each of which marks what it changes, so that nothing can be left out of a commit.
package state

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// State is all that is stored.
type State struct {
	FrameworkID string
	Fleet       msg.Fleet
	// Demand is the mix of tasks that have been submitted lately.
	Demand placement.Demand
	// LiveTasks counts those that wait or run, and Launches the attempts since the start.
	LiveTasks, Launches int

	history  msg.History
	accounts *sharing.Accounts
	// pastUseAt is the time of the stored past use, and pastUseDue is set if the next commit must store it anew.
	pastUseAt  time.Time
	pastUseDue bool
	// pastUseFlushedAt is what the clock showed when past use was last stored, and latestTime the latest that it is known to have shown.
	pastUseFlushedAt, latestTime time.Time

	lastSeq     uint64
	runs        map[string]*Run
	submissions map[string]*Submission
	latest      map[string]*Submission // by job id
	dependants  map[string][]*inputs   // those of the live runs that have not been launched, by the job id that they depend on
	outcomes    int                    // counts the changes that may meet or fail a dependency
	timed       []*Run                 // the active ones that have a timeout
	services    map[string]*Service    // by job id

	attempts    map[string]*Attempt   // all, by Mesos task id
	open        *list.List            // the open attempts, the oldest first
	openOn      map[string][]*Attempt // by agent id
	claims      map[GPU]*Attempt
	preemptible map[int]int // how many open attempts are preemptible, by priority

	changes msg.Changes
	marked  map[any]bool // the runs and tasks in changes
	flushes int          // counts them, so that an attempt can tell whether readers have its record
	touched []*Service

	failedLists []*experimentList
}

// New returns the stored state.
func New(stored msg.Snapshot, shares sharing.Config) *State {
	s := &State{
		FrameworkID: stored.FrameworkID, Fleet: stored.Fleet, history: stored.History,
		accounts: sharing.NewAccounts(shares, stored.PastUse), pastUseAt: stored.PastUse.At, latestTime: stored.PastUse.At,
		runs: map[string]*Run{}, submissions: map[string]*Submission{}, latest: map[string]*Submission{},
		dependants: map[string][]*inputs{}, services: map[string]*Service{},
		attempts: map[string]*Attempt{}, open: list.New(), openOn: map[string][]*Attempt{}, claims: map[GPU]*Attempt{},
		preemptible: map[int]int{}, marked: map[any]bool{},
	}
	for _, record := range stored.Runs {
		s.add(record)
	}
	for _, record := range stored.Runs {
		s.runs[record.ID].inputs.resolve(s)
	}
	s.accounts.Now = s.latestTime
	s.flushes++ // what was stored counts as flushed
	return s
}

// Changes returns what has been marked since the last Flush.
func (s *State) Changes() msg.Changes { return s.changes }

// Flush returns the changes, which are then taken as stored.
func (s *State) Flush() msg.Changes {
	s.flushPastUse()
	changes := s.changes
	s.changes = msg.Changes{}
	s.flushes++
	if len(s.marked) > 0 {
		s.marked = map[any]bool{} // clear would cost as much as the largest batch ever
	}
	return changes
}

// Edit returns the run's record for a change.
func (r *Run) Edit() *job.Run {
	if s := r.state; !s.marked[r] {
		s.marked[r], s.changes.Runs = true, append(s.changes.Runs, r.Run)
	}
	return r.Run
}

// EditTask returns the record of one of the run's tasks for a change. Its State changes only through SetTaskState.
func (r *Run) EditTask(task *job.Task) *job.Task {
	if s := r.state; !s.marked[task] {
		s.marked[task], s.changes.Tasks = true, append(s.changes.Tasks, msg.TaskOf{Run: r.Run, Task: task})
	}
	return task
}

// Edit returns the attempt's record for a change.
func (a *Attempt) Edit() *job.Attempt {
	a.Run.EditTask(a.Task)
	return a.unshare()
}

// unshare puts a copy in the place of a record that has been flushed. Readers keep those, so they must never change.
func (a *Attempt) unshare() *job.Attempt {
	if s := a.Run.state; a.flushes != s.flushes {
		fresh := new(*a.Attempt)
		if i := slices.Index(a.Task.Attempts, a.Attempt); i >= 0 { // or else it has been forgotten
			a.Task.Attempts[i] = fresh
		}
		a.Attempt, a.flushes = fresh, s.flushes
	}
	return a.Attempt
}

// EditFleet returns the record of hosts and GPUs for a change. Its maps are not nil.
func (s *State) EditFleet() *msg.Fleet {
	f := &s.Fleet
	f.OutOfUse, f.Drained, f.Groups = orEmpty(f.OutOfUse), orEmpty(f.Drained), orEmpty(f.Groups)
	s.changes.Fleet = f
	return f
}

func orEmpty[T any](m map[string]T) map[string]T {
	if m == nil {
		return map[string]T{}
	}
	return m
}

// SetFrameworkID records the id that the master has given, or "" once it has removed the framework.
func (s *State) SetFrameworkID(id string) {
	if id != s.FrameworkID {
		s.FrameworkID, s.changes.FrameworkID = id, &id
	}
}

// Audit has records stored in the same commit as the changes that they describe.
func (s *State) Audit(records []audit.Record) { s.changes.Audit = append(s.changes.Audit, records...) }

// BySeq orders runs by submission.
func BySeq(a, b *Run) int { return cmp.Compare(a.Seq, b.Seq) }

func taskOrder(a, b *job.Task) int { return cmp.Compare(a.Seq, b.Seq) }
