package overview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const (
	// reasonBudget is how long one request may have the scheduler explain jobs. The others keep their last reason.
	reasonBudget = 20 * time.Millisecond
	// headLength is how many of the waiting runs the scheduler is asked to put in order.
	headLength = 500
)

type row struct {
	client.JobRow
	seq uint64
	// reasonDue is when Reason may be worked out again, or zero if it has not been since the job changed.
	reasonDue time.Time
}

// Jobs returns a page of the jobs that match, the newest first; those that wait in the queue's order.
func (x *Index) Jobs(filter client.JobFilter) (client.JobPage, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if filter.ID != "" && x.byID[filter.ID] == nil {
		x.jobsDue = time.Time{} // a job that has just been submitted must not be said not to exist
	}
	if err := x.refreshJobs(); err != nil {
		return client.JobPage{}, err
	}
	matches := x.match(filter)
	if filter.State != client.Waiting {
		slices.Reverse(matches)
	} else if err := x.sortAsQueued(matches); err != nil {
		return client.JobPage{}, err
	}
	shown := page(matches, filter.Offset, filter.Limit)
	if err := x.explain(shown); err != nil {
		return client.JobPage{}, err
	}
	answer := client.JobPage{Total: len(matches), Jobs: make([]client.JobRow, len(shown))}
	for i, r := range shown {
		answer.Jobs[i] = r.JobRow
	}
	return answer, nil
}

func (x *Index) match(filter client.JobFilter) []*row {
	var matches []*row
	text := strings.ToLower(filter.Text)
	for _, r := range x.rows {
		if (filter.State == "" || filter.State == r.State || filter.State == client.Waiting && r.Waiting()) &&
			(filter.ID == "" || filter.ID == r.ID) && (filter.Owner == "" || filter.Owner == r.Owner) &&
			(text == "" || contains(text, r.ID, r.Owner)) {
			matches = append(matches, r)
		}
	}
	return matches
}

// sortAsQueued puts the head of the queue first, and the other jobs after it by priority.
func (x *Index) sortAsQueued(rows []*row) error {
	if err := x.paced(&x.headDue, func(sched *scheduler.Scheduler) { x.head = sched.QueueHead(headLength) }); err != nil {
		return err
	}
	lead := map[string]int{}
	for i, id := range slices.Backward(x.head) {
		lead[id] = len(x.head) - i
	}
	slices.SortStableFunc(rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(lead[b.ID], lead[a.ID]), cmp.Compare(b.Priority, a.Priority))
	})
	return nil
}

// explain renews the rows' reasons, the most overdue first. A live job's can change when the job does not.
func (x *Index) explain(rows []*row) error {
	now := x.source.Now()
	due := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool {
		return now.Before(r.reasonDue) || r.State.Ended() && !r.reasonDue.IsZero()
	})
	if len(due) == 0 {
		return nil
	}
	slices.SortStableFunc(due, func(a, b *row) int { return a.reasonDue.Compare(b.reasonDue) })
	return x.source.Engine.View(func(sched *scheduler.Scheduler) error {
		deadline := x.source.Now().Add(reasonBudget)
		for _, r := range due {
			if sub, err := sched.Job(r.ID, r.Run); err == nil { // or else it has just been pruned
				r.reasonDue = x.timed(func() { r.Reason = x.source.Reason(sched, sub) })
			}
			if x.source.Now().After(deadline) {
				break
			}
		}
		return nil
	})
}

func (x *Index) refreshJobs() error {
	var fresh map[string]*row // nil for a job that is gone
	err := x.paced(&x.jobsDue, func(sched *scheduler.Scheduler) {
		_, x.offline = sched.Connection()
		fresh = make(map[string]*row, len(x.stale))
		if x.byID == nil {
			x.source.Engine.Watch(x.note)
		}
		if x.stale == nil {
			x.byID, x.rows = map[string]*row{}, nil
			for _, sub := range sched.Jobs() {
				fresh[sub.Spec().ID] = newRow(sub)
			}
		}
		for id := range x.stale {
			fresh[id] = nil
			if sub, err := sched.Job(id, ""); err == nil {
				fresh[id] = newRow(sub)
			}
		}
		x.stale = map[string]bool{}
	})
	if len(fresh) > 0 {
		x.merge(fresh)
	}
	return err
}

func (x *Index) merge(fresh map[string]*row) {
	x.revision++
	var added []*row
	for id, r := range fresh {
		old := x.byID[id]
		if r == nil {
			delete(x.byID, id)
			continue
		}
		r.Revision = x.revision
		if old != nil && old.seq == r.seq {
			if old.State == r.State {
				r.Reason = old.Reason // until there is time for a new one
			}
			*old = *r
		} else {
			x.byID[id], added = r, append(added, r)
		}
	}
	if x.rows = append(x.rows, added...); len(x.rows) > len(x.byID) {
		x.rows = slices.DeleteFunc(x.rows, func(r *row) bool { return x.byID[r.ID] != r })
	}
	if len(added) > 0 {
		slices.SortFunc(x.rows, func(a, b *row) int { return cmp.Compare(a.seq, b.seq) })
	}
}

// Roles returns what a job's roles ask for.
func Roles(spec *job.Spec) []client.RoleSize {
	sizes := make([]client.RoleSize, len(spec.Roles))
	for i, r := range spec.Roles {
		sizes[i] = client.RoleSize{Name: r.Name, Instances: r.Instances, CPUs: r.CPUs, Mem: r.Mem, GPUs: r.GPUs, Image: r.Image()}
	}
	return sizes
}

func newRow(sub *job.Submission) *row {
	spec, first := sub.Spec(), sub.Runs[0]
	r := &row{seq: first.Seq, JobRow: client.JobRow{
		ID: spec.ID, Run: sub.ID, State: client.JobState(sub.State()), Owner: spec.Owner, Priority: spec.Priority,
		Roles: Roles(spec), Tasks: map[client.TaskState]int{}, SubmittedAt: first.SubmittedAt,
	}}
	if spec.Sweep != nil {
		r.Experiments = len(sub.Runs)
	}
	for _, run := range sub.Runs {
		if run.Seq < r.seq {
			r.seq, r.SubmittedAt = run.Seq, run.SubmittedAt
		}
		if !run.StartedAt.IsZero() && (r.StartedAt.IsZero() || run.StartedAt.Before(r.StartedAt)) {
			r.StartedAt = run.StartedAt
		}
		if r.State.Ended() && run.Result != nil && run.Result.At.After(r.EndedAt) {
			r.EndedAt = run.Result.At
		}
		for _, task := range run.Tasks {
			r.count(run, task)
		}
	}
	return r
}

func (r *row) count(run *job.Run, task *job.Task) {
	if !task.Gone() {
		r.Tasks[client.TaskState(task.State)]++
	}
	if task.State == job.TaskQueued {
		r.QueuedGPUs += run.Spec.Role(task.Role).GPUs
	}
	if last := task.Last(); last != nil {
		r.Simulated = r.Simulated || last.Simulated
		if last.Open() {
			r.HeldGPUs += len(last.GPUs)
		}
	}
}
