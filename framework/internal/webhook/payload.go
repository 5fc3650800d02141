package webhook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/plain"
)

// This file says what an event tells of a job. That is never its command, variables, parameters, secrets or output.

// maxLabelBytes keeps a user from filling the store through a dead receiver's backlog.
const maxLabelBytes = 2 << 10

type jobData struct {
	ID          string            `json:"id"`
	Run         string            `json:"run"`
	Owner       string            `json:"owner,omitempty"`
	Team        string            `json:"team,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	State       job.State         `json:"state,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	Failure     *failure          `json:"failure,omitempty"`
	Experiments job.StateCounts   `json:"experiments,omitempty"`
	// RolledBackTo is the run that serves on after a failed rollout.
	RolledBackTo string    `json:"rolledBackTo,omitempty"`
	SubmittedAt  time.Time `json:"submittedAt"`
	StartedAt    time.Time `json:"startedAt,omitzero"`
	EndedAt      time.Time `json:"endedAt,omitzero"`
	Simulated    bool      `json:"simulated"`
}

// failure is the attempt that a reason names.
type failure struct {
	Experiment *int       `json:"experiment,omitempty"`
	Task       string     `json:"task"`
	Host       string     `json:"host"`
	Cause      cause.Code `json:"cause,omitempty"`
	ExitCode   *int       `json:"exitCode,omitempty"`
	Signal     string     `json:"signal,omitempty"`
}

func describe(whole *job.Submission) jobData {
	spec := whole.Spec()
	data := jobData{ID: spec.ID, Run: whole.ID, Owner: spec.Owner, Team: spec.Team, SubmittedAt: whole.Runs[0].SubmittedAt.UTC()}
	size := 0
	for key, value := range spec.Labels {
		size += len(key) + len(value)
	}
	if size <= maxLabelBytes {
		data.Labels = spec.Labels
	}
	if spec.Sweep != nil {
		data.Experiments = job.StateCounts{}
	}
	for _, run := range whole.Runs {
		data.SubmittedAt, data.StartedAt = earlier(data.SubmittedAt, run.SubmittedAt), earlier(data.StartedAt, run.StartedAt)
		if spec.Sweep != nil {
			data.Experiments[run.State()]++
		}
		for _, task := range run.Tasks {
			data.Simulated = data.Simulated || slices.ContainsFunc(task.Attempts, func(a *job.Attempt) bool { return a.Simulated })
		}
	}
	return data
}

// earlier passes over a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b.UTC()
	}
	return a
}

func describeStart(whole *job.Submission) jobData {
	data := describe(whole)
	data.State = job.Running
	return data
}

func describeEnd(whole *job.Submission) jobData {
	data := describe(whole)
	data.State = whole.State()
	data.EndedAt = slices.MaxFunc(whole.Runs, func(a, b *job.Run) int { return a.Result.At.Compare(b.Result.At) }).Result.At.UTC()
	if whole.Spec().Sweep == nil {
		data.Reason, data.Failure = explain(whole.Runs[0].Result.Reason, whole.Runs[0])
		return data
	}
	data.Reason = data.Experiments.String()
	if i := slices.IndexFunc(whole.Runs, func(run *job.Run) bool { return run.Result.State == job.Failed }); i >= 0 {
		reason, failure := explain(whole.Runs[i].Result.Reason, whole.Runs[i])
		if data.Reason, data.Failure = fmt.Sprintf("%s; #%d failed: %s", data.Reason, i, reason), failure; failure != nil {
			failure.Experiment = &i
		}
	}
	return data
}

// describeRollout takes the service's current run, and the one that has failed, which may be the same.
func describeRollout(current, failed *job.Run) jobData {
	data, reason := describe(&job.Submission{ID: failed.ID, Runs: []*job.Run{failed}}), failed.RolloutFailure()
	if current != failed {
		data.RolledBackTo, reason = current.ID, current.Service.FailedReplacement
	}
	data.Reason, data.Failure = explain(reason, failed)
	return data
}

// explain returns a run's reason without the words of its attempts, which may quote a program's name, a variable or
// Docker's command line. It also returns the first to fail of the attempts that the reason names.
func explain(reason string, run *job.Run) (string, *failure) {
	type quote struct {
		words, instead string
		task           *job.Task
		*job.Attempt
	}
	var quotes []quote
	for _, task := range run.Tasks {
		for _, a := range task.Attempts {
			if a.State == job.TaskFailed || a.State == job.TaskLost {
				quotes = append(quotes, quote{strings.TrimSuffix(a.Reason, "."), howItEnded(a), task, a})
			}
			if a.HealthReason != "" {
				quotes = append(quotes, quote{strings.TrimSuffix(a.HealthReason, "."), "a health check failed", task, a})
			}
		}
	}
	// The longest come first, since one may begin with another.
	slices.SortStableFunc(quotes, func(a, b quote) int { return cmp.Or(len(b.words)-len(a.words), a.EndedAt.Compare(b.EndedAt)) })
	var first *failure
	for _, q := range quotes {
		if q.words != "" && strings.Contains(reason, q.words) {
			reason = strings.ReplaceAll(reason, q.words, q.instead)
			first = cmp.Or(first, &failure{Task: q.task.Name(), Host: q.Host, Cause: q.Cause, ExitCode: q.ExitCode, Signal: q.Signal})
		}
	}
	return plain.Text(reason), first
}

func howItEnded(a *job.Attempt) string {
	switch {
	case a.Cause == cause.ExitCode && a.ExitCode != nil:
		return fmt.Sprintf("the command exited with code %d", *a.ExitCode)
	case a.Cause == cause.Signal && a.Signal != "":
		return "the command was killed by " + a.Signal
	case a.State == job.TaskLost:
		return fmt.Sprintf("the task was lost, with the cause %s", a.Cause)
	}
	return fmt.Sprintf("the task failed, with the cause %s", a.Cause)
}
