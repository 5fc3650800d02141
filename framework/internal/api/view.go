package api

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// viewJobs copies submissions into the API's types. The slices and maps that it shares with them never change.
func viewJobs(sched *scheduler.Scheduler, submissions ...*job.Submission) []client.Job {
	explain := sched.Explainer()
	jobs := make([]client.Job, len(submissions))
	for i, sub := range submissions {
		spec, first := sub.Spec(), sub.Runs[0]
		view := client.Job{
			ID: spec.ID, State: client.JobState(sub.State()), Run: sub.ID, OutputDir: sub.OutputDir(), Owner: spec.Owner, Priority: spec.Priority,
			Labels: spec.Labels, Dependencies: spec.Dependencies, SubmittedAt: first.SubmittedAt, Tasks: []client.Task{},
		}
		for _, run := range sub.Runs {
			if view.State.Ended() && run.Result.At.After(view.EndedAt) {
				view.EndedAt = run.Result.At
			}
			if run.SubmittedAt.Before(view.SubmittedAt) {
				view.SubmittedAt = run.SubmittedAt
			}
			for _, task := range run.Tasks {
				view.Tasks = append(view.Tasks, viewTask(task, run.Spec.Role(task.Role)))
				if spec.Sweep != nil {
					view.Tasks[len(view.Tasks)-1].Experiment = new(run.Experiment)
				}
			}
		}
		if spec.Sweep == nil {
			view.Reason, view.Metrics = explain(first), viewMetrics(first)
		} else {
			viewSweep(&view, sub, explain)
		}
		if first.Service != nil {
			viewService(&view, sched, first)
		}
		jobs[i] = view
	}
	return jobs
}

func viewSweep(view *client.Job, sub *job.Submission, explain func(*job.Run) string) {
	// Experiments that have not been launched all wait for the same thing, which is said once.
	waiting, failure := "", ""
	for _, run := range sub.Runs {
		experiment := client.Experiment{
			Index: run.Experiment, State: client.JobState(run.State()), Run: run.ID, OutputDir: run.OutputDir,
			Params: map[string]string{}, Metrics: viewMetrics(run), StartedAt: run.StartedAt,
		}
		if run.Result != nil {
			experiment.EndedAt = run.Result.At
		}
		if run.Result != nil || slices.ContainsFunc(run.Tasks, func(task *job.Task) bool { return task.Launches > 0 }) {
			experiment.Reason = explain(run)
		} else if waiting == "" {
			waiting = "; the next: " + explain(run)
		}
		if experiment.State == client.Failed && failure == "" {
			failure = fmt.Sprintf("; #%d failed: %s", run.Experiment, experiment.Reason)
		}
		for _, param := range run.Params {
			if experiment.Params[param.Name] = param.Value; !slices.Contains(view.Parameters, param.Name) {
				view.Parameters = append(view.Parameters, param.Name)
			}
		}
		view.Experiments = append(view.Experiments, experiment)
	}
	if view.State != client.Queued {
		waiting = "" // the running ones are why
	}
	if view.State != client.Succeeded {
		view.Reason = sub.Tally() + failure + waiting
	}
}

func viewMetrics(run *job.Run) map[string]any {
	metrics := map[string]any{}
	for _, metric := range run.Metrics() {
		if metrics[metric.Name] = metric.Text; metric.Number != nil {
			metrics[metric.Name] = *metric.Number
		}
	}
	return metrics
}

func viewTask(task *job.Task, role *job.Role) client.Task {
	view := client.Task{Role: task.Role, Index: task.Index}
	attempts := task.Attempts
	if last := task.Last(); last != nil && last.State == task.State {
		view.Attempt, attempts = viewAttempt(last), attempts[:len(attempts)-1]
		view.IP = last.IP(role)
		for _, e := range role.Endpoints(last.Ports) {
			view.Endpoints = append(view.Endpoints, client.Endpoint{
				Name: e.Name, Address: last.Reach(role, e), HostPort: e.HostPort, ContainerPort: e.ContainerPort, Protocol: e.Protocol,
			})
		}
	} else {
		// The task waits for its next attempt, or was killed while it did.
		view.Attempt = viewAttempt(&job.Attempt{Number: task.NextNumber(), State: task.State})
	}
	for _, attempt := range attempts {
		view.Earlier = append(view.Earlier, viewAttempt(attempt))
	}
	return view
}

func viewAttempt(a *job.Attempt) client.Attempt {
	warnings := []string{}
	if a.Usage != nil {
		warnings = append(warnings, a.Usage.Warnings...)
	}
	return client.Attempt{
		Report: viewReport(a.Report), Use: viewUse(a), GPUsUsed: a.GPUsUsed(), Warnings: warnings,
		ID: a.ID, Number: a.Number, Host: a.Host, State: client.TaskState(a.State),
		ExitCode: a.ExitCode, Signal: a.Signal, Cause: string(a.Cause), Reason: a.Reason, Message: a.Message,
		GPUs: append([]string{}, a.GPUs...), Simulated: a.Simulated, Ports: a.Ports, Address: a.Address,
		Healthy: a.Healthy, HealthReason: a.HealthReason,
		LaunchedAt: a.LaunchedAt, StartedAt: a.StartedAt, EndedAt: a.EndedAt,
	}
}

func viewReport(r *job.Report) *client.Report {
	if r == nil {
		return nil
	}
	view := &client.Report{Source: r.Source, Version: r.Version, Nodes: r.Nodes, Note: r.Note, Devices: []client.Device{}}
	for _, device := range r.Devices {
		view.Devices = append(view.Devices, client.Device(device))
	}
	return view
}
