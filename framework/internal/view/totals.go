package view

import (
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// totals sums up a job's runs. A sweep's are updated with each run that changes, so listing it costs the same at any size.
type totals struct {
	runs  job.StateCounts
	tasks map[client.TaskState]int
	// starting counts the queued runs that have a task on its way to an agent.
	starting             int
	heldGPUs, queuedGPUs int
	simulated            bool
	// images has each digest that an attempt has reported. Clones share it, so it is never appended to in place.
	images []client.Image

	submittedAt, startedAt, endedAt time.Time
	// firstFailed is nil if none has. next is the index of the first live run that has not been launched, or the number of runs.
	firstFailed *job.Run
	next        int
	// settings are those of the runs that have been live last, and deferred counts the live ones that are.
	settings job.Settings
	deferred int
	// newest was admitted last.
	newest *job.Run
	// stale is set by a retry, which undoes what cannot be subtracted, such as the first failure.
	stale bool
}

func newTotals(runs []*job.Run) *totals {
	t := &totals{runs: job.StateCounts{}, tasks: map[client.TaskState]int{}}
	for _, run := range runs {
		t.add(run)
	}
	t.findNext(runs)
	return t
}

func (t *totals) clone() *totals {
	fresh := *t
	fresh.runs, fresh.tasks = maps.Clone(t.runs), maps.Clone(t.tasks)
	return &fresh
}

// totals returns what must not be changed.
func (j *Job) totals() *totals {
	if j.sweep != nil && !j.sweep.stale {
		return j.sweep
	}
	return j.recount()
}

// setRun adds a run, or replaces its last copy or the run that it retries.
func (j *Job) setRun(run *job.Run) {
	var old *job.Run
	switch {
	case run.Experiment == len(j.Runs):
		j.Runs = append(j.Runs, run)
	case run.Seq >= j.Runs[run.Experiment].Seq:
		old, j.Runs[run.Experiment] = j.Runs[run.Experiment], run
	default: // it has been retried since
		return
	}
	if run.Spec.Sweep == nil {
		return
	}
	if j.sweep == nil {
		j.sweep = newTotals(nil)
	}
	if old != nil {
		j.sweep.count(old, -1)
		j.sweep.stale = j.sweep.stale || old.ID != run.ID
	}
	j.sweep.add(run)
	j.sweep.findNext(j.Runs)
}

func (t *totals) add(run *job.Run) {
	t.count(run, 1)
	t.submittedAt, t.startedAt = firstOf(t.submittedAt, run.SubmittedAt), firstOf(t.startedAt, run.StartedAt)
	if run.Result != nil && run.Result.At.After(t.endedAt) {
		t.endedAt = run.Result.At
	}
	if run.Result == nil || t.newest == nil {
		t.settings = run.Spec.Settings()
	}
	if t.newest == nil || run.Seq >= t.newest.Seq {
		t.newest = run
	}
	if run.State() == job.Failed && (t.firstFailed == nil || run.Experiment <= t.firstFailed.Experiment) {
		t.firstFailed = run
	}
	for _, task := range run.Tasks {
		for _, a := range task.Attempts {
			if a.ImageDigest == "" {
				continue
			}
			if image := (client.Image{Name: run.Spec.Role(task.Role).Image(), Digest: a.ImageDigest}); !slices.Contains(t.images, image) {
				t.images = append(slices.Clip(t.images), image)
			}
		}
	}
}

// firstOf returns the earlier of the times that are set.
func firstOf(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// count adds a run with a sign of 1, and takes it away with -1.
func (t *totals) count(run *job.Run, sign int) {
	t.runs[run.State()] += sign
	if starting(run) {
		t.starting += sign
	}
	if run.Deferred && run.Result == nil {
		t.deferred += sign
	}
	t.countTasks(run, sign)
}

func (t *totals) countTasks(run *job.Run, sign int) {
	for _, task := range run.Tasks {
		if state := client.TaskState(task.State); !task.Gone() {
			if t.tasks[state] += sign; t.tasks[state] == 0 {
				delete(t.tasks, state)
			}
		}
		if task.State == job.TaskQueued {
			t.queuedGPUs += sign * run.Spec.Role(task.Role).GPUs
		}
		if last := task.Last(); last != nil {
			t.simulated = t.simulated || last.Simulated
			if last.Open() {
				t.heldGPUs += sign * len(last.GPUs)
			}
		}
	}
}

func (t *totals) findNext(runs []*job.Run) {
	for t.next < len(runs) && (runs[t.next].Result != nil || launched(runs[t.next])) {
		t.next++
	}
}

func launched(run *job.Run) bool {
	return slices.ContainsFunc(run.Tasks, func(task *job.Task) bool { return task.Launches > 0 })
}

// starting reports whether a run still counts as queued, though a task of it has been launched.
func starting(run *job.Run) bool {
	return run.State() == job.Queued && slices.ContainsFunc(run.Tasks, func(task *job.Task) bool { return task.State == job.TaskStaging })
}

// Ended is the submission's, without a look at each experiment.
func (j *Job) Ended() bool {
	if j.sweep == nil {
		return j.Submission.Ended()
	}
	return j.sweep.runs[job.Queued]+j.sweep.runs[job.Running] == 0
}

// nextExperiment returns the first live run that has not been launched, or nil. Unless they are paired, all such runs wait for the same thing.
func (j *Job) nextExperiment() *job.Run {
	if next := j.totals().next; next < len(j.Runs) {
		return j.Runs[next]
	}
	return nil
}
