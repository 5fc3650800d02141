// Package view gives readers the scheduler's state without its goroutine: a copy
// of the stored records, and their form in the API's types.
package view

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Records is a copy of the stored records, which the changes of each commit keep up to date.
// It is safe for concurrent use. Nothing that it returns ever changes: a commit puts new copies in its place.
type Records struct {
	// id tells them from those of another start of the server, which counts its revisions anew.
	id string

	mu          sync.RWMutex
	revision    uint64
	journal     journal
	runs        map[string]*job.Run
	submissions map[string]*Job
	latest      map[string]*Job // by job id
	requests    requests
	owners      map[string]string // of all runs since the start, by their auth.Namespace
	groups      map[string]msg.Group
	history     msg.History
}

// Job is a submission as one commit left it.
type Job struct {
	job.Submission
	// Replaced lists the other runs of a service whose tasks it is still replacing.
	Replaced []*job.Run

	seq, revision uint64
	// owner has submitted it. A member of its team may have retried or added experiments since.
	owner string
	// sweep is nil for any other job. Recount and row each work once, for the first reader.
	sweep   *totals
	recount func() *totals
	row     func() client.JobRow
	// varied keeps a sweep's varyingParams for all its copies, until it gains an experiment.
	varied *atomic.Value
	// whole is the sweep of a job that is one experiment of it.
	whole *Job
}

func newJob(id string, runs ...*job.Run) *Job {
	j := &Job{Submission: job.Submission{ID: id, Runs: runs}}
	j.recount, j.row = sync.OnceValue(func() *totals { return newTotals(j.Runs) }), sync.OnceValue(j.newRow)
	return j
}

// Ownership says who has rights to the submission as a whole.
func (j *Job) Ownership() auth.Ownership {
	o := auth.Of(j.Spec())
	o.Owner = cmp.Or(j.whole, j).owner
	return o
}

// NewRecords copies what is stored.
func NewRecords(stored msg.Snapshot) *Records {
	r := &Records{
		id: rand.Text(), journal: journal{grown: make(chan struct{})},
		runs: map[string]*job.Run{}, submissions: map[string]*Job{}, latest: map[string]*Job{}, requests: requests{}, owners: map[string]string{},
	}
	r.Apply(msg.Changes{Fleet: &stored.Fleet, History: &stored.History, Runs: stored.Runs})
	return r
}

// Apply copies what a commit has changed. It must run before the scheduler's next step.
func (r *Records) Apply(changes msg.Changes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision++
	if changes.Fleet != nil {
		r.groups = maps.Clone(changes.Fleet.Groups)
	}
	if changes.History != nil {
		r.history = *changes.History
	}

	copies := map[*job.Run]*job.Run{}
	for _, run := range changes.Runs {
		copies[run] = copyRun(run, r.runs[run.ID])
	}
	for _, t := range slices.Concat(changes.Tasks, changes.Sampled) {
		if copies[t.Run] == nil {
			copies[t.Run] = copyRun(t.Run, r.runs[t.Run.ID])
		}
		copies[t.Run].Tasks[t.Task.Seq] = copyTask(t.Task)
	}
	changed := slices.SortedFunc(maps.Values(copies), bySeq)
	for _, run := range changed {
		r.put(run)
	}
	r.journal.add(changed, changes.Pruned)
	for _, run := range changes.Pruned {
		delete(r.runs, run.ID)
		r.requests.remove(run)
		delete(r.submissions, run.Submission)
		if latest := r.latest[run.Spec.ID]; latest != nil && latest.ID == run.Submission {
			delete(r.latest, run.Spec.ID)
		}
	}
}

func bySeq(a, b *job.Run) int { return cmp.Compare(a.Seq, b.Seq) }

// copyRun shares the tasks of the run's last copy, which may be nil.
func copyRun(run, last *job.Run) *job.Run {
	fresh := *run
	fresh.Submission, fresh.Tasks = cmp.Or(run.Submission, run.ID), slices.Clone(run.Tasks)
	shared := 0
	if last != nil {
		shared = copy(fresh.Tasks, last.Tasks)
	}
	for i, task := range run.Tasks[shared:] {
		fresh.Tasks[shared+i] = copyTask(task)
	}
	if run.Service != nil { // scaling changes its role
		fresh.Service, fresh.Spec.Roles = new(*run.Service), slices.Clone(run.Spec.Roles)
	}
	return &fresh
}

// copyTask shares the attempts, which the scheduler replaces and never changes.
func copyTask(task *job.Task) *job.Task {
	fresh := *task
	fresh.Attempts = slices.Clone(task.Attempts)
	return &fresh
}

// put takes the runs of one commit in the order of their submission.
func (r *Records) put(run *job.Run) {
	if last := r.runs[run.ID]; last != nil {
		r.requests.remove(last)
	}
	r.runs[run.ID] = run
	r.requests.add(run)
	latest, known := r.latest[run.Spec.ID], r.submissions[run.Submission] != nil
	if owner := run.Spec.Owner; !known && owner != "" {
		r.owners[auth.Namespace(owner)] = owner
	}
	if !known {
		r.submissions[run.Submission] = &Job{Submission: job.Submission{ID: run.Submission}, seq: run.Seq, owner: run.Spec.Owner}
	}
	if latest == nil || !known && !latest.Runs[0].Outlasts(run) || run.Outlasts(latest.Runs[0]) {
		r.makeLatest(run, latest)
	} else if i := slices.IndexFunc(latest.Replaced, func(old *job.Run) bool { return old.ID == run.ID }); i >= 0 {
		latest = r.edit(latest)
		if latest.Replaced[i] = run; run.Result != nil {
			latest.Replaced = slices.Delete(latest.Replaced, i, i+1)
		}
	} else if !known && run.Result == nil { // its rollout has failed
		latest = r.edit(latest)
		latest.Replaced = append(latest.Replaced, run)
	}

	j := r.edit(r.submissions[run.Submission])
	if run.Spec.Sweep != nil && run.Experiment == len(j.Runs) {
		j.varied = &atomic.Value{}
	}
	j.setRun(run)
}

// makeLatest puts the run's submission in the place of the job's latest, which may be nil.
func (r *Records) makeLatest(run *job.Run, latest *Job) {
	j := r.edit(r.submissions[run.Submission])
	if latest != nil && latest.Runs[0].Service != nil {
		j.Replaced = slices.DeleteFunc(slices.Concat(latest.Replaced, latest.Runs), func(old *job.Run) bool { return old.Result != nil || old.ID == run.ID })
		r.edit(latest).Replaced = nil // only the latest submission's are kept up to date
	}
	r.latest[run.Spec.ID] = j
}

// edit returns the job for a change: this commit's own copy, which no reader has seen yet.
func (r *Records) edit(j *Job) *Job {
	if j.revision == r.revision {
		return j
	}
	fresh := newJob(j.ID, slices.Clone(j.Runs)...)
	fresh.Replaced, fresh.seq, fresh.revision, fresh.owner = slices.Clone(j.Replaced), j.seq, r.revision, j.owner
	if j.sweep != nil {
		fresh.sweep, fresh.varied = j.totals().clone(), j.varied
	}
	r.submissions[j.ID] = fresh
	if id := r.runs[j.ID].Spec.ID; r.latest[id] == j {
		r.latest[id] = fresh
	}
	return fresh
}

// Jobs returns the latest submission of each job, the oldest first.
func (r *Records) Jobs() []*Job {
	r.mu.RLock()
	jobs := slices.Collect(maps.Values(r.latest))
	r.mu.RUnlock()
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Compare(a.seq, b.seq) })
	return jobs
}

// Job returns a submission of a job: the latest if runID is empty. A sweep has the id of its first run.
// That of any other experiment's run gives that run alone, even if it has been retried since. Any unique start of an id stands for it.
func (r *Records) Job(jobID, runID string) (*Job, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.job(jobID, runID)
}

func (r *Records) job(jobID, runID string) (*Job, error) {
	if r.latest[jobID] == nil {
		return nil, job.NotFound(jobID)
	} else if runID == "" {
		return r.latest[jobID], nil
	}
	run, err := r.findRun(jobID, runID)
	switch {
	case err != nil:
		return nil, err
	case run.Submission != run.ID:
		alone := newJob(run.ID, run)
		alone.whole = r.submissions[run.Submission]
		return alone, nil
	}
	return r.submissions[run.ID], nil
}

// findRun returns the job's one run whose id starts so. It looks among a sweep's experiments only if no submission's does.
func (r *Records) findRun(jobID, start string) (*job.Run, error) {
	const mostListed = 10
	if run := r.runs[start]; run != nil && run.Spec.ID == jobID {
		return run, nil
	}
	var found []string
	for id, run := range r.runs {
		if strings.HasPrefix(id, start) && run.Spec.ID == jobID {
			found = append(found, id)
		}
	}
	if whole := slices.DeleteFunc(slices.Clone(found), func(id string) bool { return r.submissions[id] == nil }); len(whole) > 0 {
		found = whole
	}
	switch slices.Sort(found); len(found) {
	case 0:
		return nil, refusal.NotFound.Because("job %s has no run %q; see tfmesos runs %[1]s", jobID, start)
	case 1:
		return r.runs[found[0]], nil
	}
	count := len(found)
	if count > mostListed {
		found = append(found[:mostListed], "…")
	}
	return nil, refusal.Invalid.Because("%q is the start of %d runs of job %s: %s; give more of the id", start, count, jobID, strings.Join(found, ", "))
}

// Submissions returns all that are kept of a job, the newest first.
func (r *Records) Submissions(jobID string) (jobs []*Job) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, j := range r.submissions {
		if j.Spec().ID == jobID {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Compare(b.seq, a.seq) })
	return jobs
}

// Run returns the run with that id, or nil.
func (r *Records) Run(id string) *job.Run {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.runs[id]
}

// Members returns the latest submission of each job in a group, at any depth, the oldest first.
func (r *Records) Members(groupID string) []*Job {
	return slices.DeleteFunc(r.Jobs(), func(j *Job) bool { return !strings.HasPrefix(j.Spec().ID, groupID+"/") })
}

// OwnerNamed returns the user with that auth.Namespace, if they have had a job, or else "".
func (r *Records) OwnerNamed(namespace string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.owners[namespace]
}

// Namespaces returns, in order, those of the users who have had a job.
func (r *Records) Namespaces() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.owners))
}

// IsGroup reports whether any job's id lies under this one.
func (r *Records) IsGroup(id string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for other := range r.latest {
		if strings.HasPrefix(other, id) && strings.HasPrefix(other[len(id):], "/") {
			return true
		}
	}
	return false
}

// RunsWithUploads returns the runs that name one, in no order.
func (r *Records) RunsWithUploads() (runs []*job.Run) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, run := range r.runs {
		if run.Spec.Upload != "" {
			runs = append(runs, run)
		}
	}
	return runs
}

// RunOfTask returns the run that has an attempt with that Mesos task id, or nil.
func (r *Records) RunOfTask(taskID string) *job.Run {
	runID, _, _ := strings.Cut(taskID[strings.LastIndex(taskID, ".")+1:], "-")
	if run := r.Run(runID); run != nil && run.TaskOf(taskID) != nil {
		return run
	}
	return nil
}

// Groups returns Marathon's groups by id.
func (r *Records) Groups() map[string]msg.Group {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.groups
}
