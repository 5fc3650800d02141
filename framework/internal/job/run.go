package job

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// State is the state of a run, and so of the job whose latest run it is.
type State string

// A run is Queued until one of its tasks has started, and ends in one of the last three states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
)

// Run is one execution of a Spec: a submission of a job, or one experiment of a sweep.
type Run struct {
	// ID is unique across schedulers, and holds only letters and digits.
	ID string `json:"id"`
	// Seq orders the runs of one scheduler by submission.
	Seq         uint64    `json:"seq"`
	Spec        Spec      `json:"spec,omitzero"`
	OutputDir   string    `json:"outputDir,omitempty"`
	SubmittedAt time.Time `json:"submittedAt"`
	// CopyOutputs is set where agents do not see OutputDir. Its tasks write in their sandboxes, and the server copies from there.
	CopyOutputs bool `json:"copyOutputs,omitempty"`

	// Submission is the ID of the first run that was submitted with this one.
	Submission string  `json:"submission,omitempty"`
	Experiment int     `json:"experiment,omitempty"`
	Params     []Param `json:"params,omitempty"`
	// SpecOf is set for an experiment that was retried or added later: it is the ID of the first run that was admitted with it, and shares its Spec.
	SpecOf string `json:"specOf,omitempty"`
	// After holds its inputs, one for each of the Spec's dependencies. They are fixed when it is admitted.
	After []Input `json:"after,omitempty"`
	// Request is set on the first run of each job that a request with an Idempotency-Key made.
	Request *Request `json:"request,omitempty"`
	// RerunOf is the ID of the run that it was made from, if any. Resume is set if it starts with another's files.
	RerunOf string  `json:"rerunOf,omitempty"`
	Resume  *Resume `json:"resume,omitempty"`
	// StartedAt is when its first command started.
	StartedAt time.Time `json:"startedAt,omitzero"`

	// Deferred keeps the run's waiting tasks from launching. They keep their place in the queue.
	Deferred bool `json:"deferred,omitempty"`
	// Update is set once its priority or its timeout has been changed.
	Update *Update `json:"update,omitempty"`

	KillRequested bool `json:"killRequested,omitempty"`
	// Ending is the Result to be, while the remaining tasks are stopped.
	Ending *Result `json:"ending,omitempty"`
	// MemberFailed is set while a gang's members are stopped because one has failed.
	MemberFailed bool `json:"breaking,omitempty"`
	// Restarts and Losses count what a gang has used of Retries and LostRetries, and LastFailure names the latest.
	Restarts    int    `json:"restarts,omitempty"`
	Losses      int    `json:"losses,omitempty"`
	LastFailure string `json:"lastFailure,omitempty"`
	// Result is set once, when the last task has ended.
	Result *Result `json:"result,omitempty"`

	// Service is set if the Spec is a service's.
	Service *Service `json:"service,omitempty"`

	// Tasks are stored one by one, since they change far more often than the run.
	Tasks []*Task `json:"-"`
}

// Result is how a run ended.
type Result struct {
	State  State     `json:"state"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

// NewTasks returns a queued task for each instance of each role.
func (s *Spec) NewTasks() []*Task {
	var tasks []*Task
	for _, role := range s.Roles {
		for index := range role.Instances {
			tasks = append(tasks, &Task{Seq: len(tasks), Role: role.Name, Index: index, State: TaskQueued})
		}
	}
	return tasks
}

// Role returns the role of that name, or nil.
func (s *Spec) Role(name string) *Role {
	for i := range s.Roles {
		if s.Roles[i].Name == name {
			return &s.Roles[i]
		}
	}
	return nil
}

// TaskCount returns the instances of all roles together.
func (s *Spec) TaskCount() (tasks int) {
	for i := range s.Roles {
		tasks += s.Roles[i].Instances
	}
	return tasks
}

// GPUsAtOnce returns how many GPUs the job needs to start anything: a task's, or the whole gang's.
func (s *Spec) GPUsAtOnce() int {
	if !s.Gang {
		return s.Roles[0].GPUs
	}
	gpus := 0
	for i := range s.Roles {
		gpus += s.Roles[i].GPUs * s.Roles[i].Instances
	}
	return gpus
}

// FlatID spells the job's id without slashes, as Marathon does in task ids.
func (s *Spec) FlatID() string {
	return strings.ReplaceAll(strings.TrimPrefix(s.ID, "/"), "/", "_")
}

// State returns the run's state.
func (r *Run) State() State {
	if r.Result != nil {
		return r.Result.State
	}
	for _, task := range r.Tasks {
		if task.State != TaskQueued && task.State != TaskStaging && !task.Gone() {
			return Running
		}
	}
	if r.Service != nil && r.Spec.Roles[0].Instances == 0 {
		return Running
	}
	return Queued
}

// Terminating reports whether the run is certain to end once its tasks have been stopped.
func (r *Run) Terminating() bool { return r.KillRequested || r.Ending != nil }

// Stopping reports whether its tasks are being stopped.
func (r *Run) Stopping() bool { return r.Terminating() || r.MemberFailed }

// Retriable reports whether the run has ended without success.
func (r *Run) Retriable() bool { return r.Result != nil && r.Result.State != Succeeded }

// Metrics returns those that were reported last. A command that has ended with none leaves its task with none.
func (r *Run) Metrics() []Metric {
	var latest *Attempt
	for _, task := range r.Tasks {
		if attempt := task.lastToEnd(); attempt != nil && len(attempt.Metrics) > 0 && (latest == nil || attempt.EndedAt.After(latest.EndedAt)) {
			latest = attempt
		}
	}
	if latest == nil {
		return nil
	}
	return latest.Metrics
}

// FirstFailure says which task failed first and why, or returns "" if none has.
func (r *Run) FirstFailure() string {
	var first *Task
	failures := 0
	for _, task := range r.Tasks {
		if !task.failed() {
			continue
		}
		failures++
		if first == nil || task.Last().EndedAt.Before(first.Last().EndedAt) {
			first = task
		}
	}
	if first == nil {
		return ""
	}
	reason := strings.TrimSuffix(first.Last().Reason, ".") // more may follow it
	if first.State == TaskLost {
		reason += fmt.Sprintf(" (attempt %d, and tfmesos.lostRetries is %d)", first.Last().Number, r.Spec.LostRetries)
	}
	if first.Restarts > 0 {
		reason += fmt.Sprintf(" (attempt %d)", first.Last().Number)
	}
	if len(r.Tasks) == 1 {
		return reason
	}
	return fmt.Sprintf("%d of %d tasks failed, first %s: %s", failures, len(r.Tasks), first.Name(), reason)
}

// Conclude returns the result of a run whose tasks have all ended. A kill that
// came too late to stop anything does not change it.
func (r *Run) Conclude(now time.Time) *Result {
	if r.Ending != nil && r.Ending.State == Succeeded {
		return &Result{State: Succeeded, Reason: r.unfinished(), At: now}
	}
	if r.Ending != nil {
		return &Result{State: r.Ending.State, Reason: r.Ending.Reason, At: now}
	}
	failure := r.FirstFailure()
	switch {
	case slices.ContainsFunc(r.Tasks, func(task *Task) bool { return task.State == TaskKilled }):
		return &Result{State: Killed, Reason: strings.TrimSuffix(KilledOnRequest+"; "+failure, "; "), At: now}
	case r.Service != nil: // it ends only when it is told to
		return &Result{State: Killed, Reason: KilledOnRequest, At: now}
	case slices.ContainsFunc(r.Tasks, (*Task).failed):
		return &Result{State: Failed, Reason: failure, At: now}
	case len(r.Tasks) == 0:
		return &Result{State: Succeeded, Reason: "instances is 0, so nothing ran", At: now}
	}
	return &Result{State: Succeeded, At: now}
}

// KilledOnRequest is the reason of a run or task that its user stopped.
const KilledOnRequest = "killed on request"

// TaskOf returns the task that has an attempt with that id on record, or nil.
func (r *Run) TaskOf(attemptID string) *Task {
	for _, task := range r.Tasks {
		if task.Attempt(attemptID) != nil {
			return task
		}
	}
	return nil
}
