package api

import (
	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// viewJobs copies runs into the API's types. The slices and maps that it shares with them never change.
func viewJobs(sched *scheduler.Scheduler, runs ...*job.Run) []client.Job {
	explain := sched.Explainer()
	jobs := make([]client.Job, len(runs))
	for i, run := range runs {
		jobs[i] = client.Job{
			ID:          run.Spec.ID,
			State:       client.JobState(run.State()),
			Reason:      explain(run),
			Run:         run.ID,
			OutputDir:   run.OutputDir,
			Labels:      run.Spec.Labels,
			SubmittedAt: run.SubmittedAt,
			Tasks:       make([]client.Task, len(run.Tasks)),
		}
		if run.Result != nil {
			jobs[i].EndedAt = run.Result.At
		}
		for j, task := range run.Tasks {
			jobs[i].Tasks[j] = viewTask(task)
		}
	}
	return jobs
}

func viewTask(task *job.Task) client.Task {
	view := client.Task{Role: task.Role, Index: task.Index}
	attempts := task.Attempts
	if last := task.Last(); last != nil && last.State == task.State {
		view.Attempt, attempts = viewAttempt(last), attempts[:len(attempts)-1]
	} else {
		// The task waits for its next attempt, or was killed while it did.
		view.Attempt = viewAttempt(&job.Attempt{Number: len(attempts) + 1, State: task.State})
	}
	for _, attempt := range attempts {
		view.Earlier = append(view.Earlier, viewAttempt(attempt))
	}
	return view
}

func viewAttempt(a *job.Attempt) client.Attempt {
	return client.Attempt{
		Report: viewReport(a.Report),
		ID:     a.ID, Number: a.Number, Host: a.Host, State: client.TaskState(a.State),
		ExitCode: a.ExitCode, Signal: a.Signal, Cause: a.Cause, Reason: a.Reason, Message: a.Message,
		GPUs: append([]string{}, a.GPUs...), Simulated: a.Simulated, Ports: a.Ports,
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
