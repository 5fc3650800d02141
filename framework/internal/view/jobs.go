package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/proto/plain"
)

// Reasons says, by run id, why live runs are in their states.
type Reasons map[string]string

// Add asks explain about the runs whose reasons a job shows.
func (r Reasons) Add(j *Job, explain func(runID string) string) {
	next := j.nextExperiment()
	for _, run := range j.Runs {
		if run.Result == nil && (run == next || hasOwnReason(run)) {
			r[run.ID] = explain(run.ID)
		}
	}
}

// hasOwnReason reports whether a live experiment shows a reason apart from its sweep's. Paired ones wait for different things.
func hasOwnReason(run *job.Run) bool {
	const mostPaired = 100 // since each reason costs the scheduler time
	return launched(run) || len(run.Spec.Pair) > 0 && run.Experiment < mostPaired
}

// AddForRow asks only about the one run whose reason the job's Row shows.
func (r Reasons) AddForRow(j *Job, explain func(runID string) string) {
	run := j.Runs[0]
	if j.Spec().Sweep != nil {
		run = j.nextExperiment()
	}
	if run != nil && run.Result == nil {
		r[run.ID] = explain(run.ID)
	}
}

// Of returns a run's reason, or "" if its state needs none.
func (r Reasons) Of(run *job.Run) string {
	if run.Result != nil {
		return plain.Text(run.Result.Reason)
	}
	return plain.Text(r[run.ID])
}

func (j *Job) reason(reasons Reasons) string {
	if j.Spec().Sweep == nil {
		return reasons.Of(j.Runs[0])
	}
	t := j.totals()
	state := t.runs.State()
	if state == job.Succeeded {
		return ""
	}
	reason := t.runs.String()
	if t.starting > 0 {
		reason += fmt.Sprintf(" (%d of them starting)", t.starting)
	}
	if t.firstFailed != nil {
		reason += fmt.Sprintf("; #%d failed: %s", t.firstFailed.Experiment, reasons.Of(t.firstFailed))
	}
	if next := j.nextExperiment(); next != nil && state == job.Queued { // otherwise the running ones are why
		reason += "; the next: " + reasons.Of(next)
	}
	return reason
}

// Show returns the job in the API's types. InFull is for users who may read its results. Without it, Show leaves out
// the end of each task's standard error, the upload, and the parameters that all experiments share.
func (j *Job) Show(reasons Reasons, inFull bool) client.Job {
	spec, first, row := j.Spec(), j.Runs[0], j.row()
	view := client.Job{
		ID: spec.ID, State: row.State, Starting: row.Starting, Reason: j.reason(reasons), Run: j.ID,
		OutputDir: j.OutputDir(), Owner: row.Owner, Team: spec.Team, Shared: spec.Shared,
		Priority: row.Priority, TimeoutSeconds: j.totals().settings.TimeoutSeconds, Deferred: row.Deferred,
		Labels: spec.Labels, Dependencies: spec.Dependencies, SubmittedAt: row.SubmittedAt, EndedAt: row.EndedAt, Tasks: []client.Task{},
	}
	view.Upload, view.Inputs, view.Origin = j.origin(inFull)
	if service := first.Service; service != nil {
		changing := service.Deployment.State == job.Deploying || first.Result == nil && (first.Terminating() || service.TimedOut && !service.Abandoned)
		view.Service = &client.Service{Instances: spec.Roles[0].Instances, Deploying: changing, WasReady: service.Complete, ReplacedBy: service.ReplacedBy}
		if slices.ContainsFunc(service.Versions, func(v job.Version) bool { return v.Run != first.ID }) { // or else it only has that one's id
			view.Service.Replaces = service.Replaces
		}
		if view.Service.Failure = plain.Text(first.RolloutFailure()); service.FailedReplacement != "" {
			view.Service.FailedRun = service.FailedRun
		}
	}
	for i, run := range slices.Concat(j.Runs, j.Replaced) {
		for _, task := range run.Tasks {
			if task.Gone() && first.Service.ReplacedBy == "" && !first.Service.Abandoned {
				continue
			}
			shown := viewTask(task, run.Spec.Role(task.Role), inFull)
			if spec.Sweep != nil {
				shown.Experiment = new(run.Experiment)
			}
			if shown.Outdated = i >= len(j.Runs); view.Service != nil && !shown.Outdated && task.Ready(&spec.Roles[0]) {
				view.Service.Ready++
			}
			view.Tasks = append(view.Tasks, shown)
		}
	}
	if spec.Gang && spec.Sweep == nil && view.State == client.Failed && first.Tasks[0].Last() != nil {
		view.FailedFirst = first.FirstFailed().Name()
	}
	if spec.Sweep == nil {
		metrics := metricsOf(first)
		view.Metrics, view.MetricRanges = latest(metrics), ranges(metrics)
	} else {
		j.addExperiments(&view, reasons, inFull)
	}
	return view
}

func (j *Job) addExperiments(view *client.Job, reasons Reasons, inFull bool) {
	var shown map[string]bool
	if !inFull {
		shown = cmp.Or(j.whole, j).varying()
	}
	named := map[string]bool{}
	for _, run := range j.Runs {
		metrics := metricsOf(run)
		experiment := client.Experiment{
			Index: run.Experiment, State: client.JobState(run.State()), Starting: starting(run), Run: run.ID, OutputDir: run.OutputDir,
			Params: map[string]string{}, Metrics: latest(metrics), MetricRanges: ranges(metrics), StartedAt: run.StartedAt,
		}
		if inFull {
			experiment.Upload, experiment.Git = run.Spec.Upload, (*client.Git)(run.Spec.Git)
		}
		if run.Result != nil {
			experiment.EndedAt = run.Result.At
		}
		if run.Result != nil || hasOwnReason(run) {
			experiment.Reason = reasons.Of(run)
		}
		for _, param := range run.Params {
			if !inFull && !shown[param.Name] {
				continue
			}
			if experiment.Params[param.Name] = param.Value; !named[param.Name] {
				named[param.Name], view.Parameters = true, append(view.Parameters, param.Name)
			}
		}
		view.Experiments = append(view.Experiments, experiment)
	}
}

// varyingParams returns the names that differ among the runs. One that they all share may be a key given with --set.
func varyingParams(runs []*job.Run) map[string]bool {
	uses := map[job.Param]int{}
	for _, run := range runs {
		for _, param := range run.Params {
			uses[param]++
		}
	}
	varying := map[string]bool{}
	for param, count := range uses {
		varying[param.Name] = count < len(runs)
	}
	return varying
}

func viewTask(task *job.Task, role *job.Role, withLogs bool) client.Task {
	view := client.Task{Role: task.Role, Index: task.Index}
	attempts := task.Attempts
	var final []job.Metric
	if len(attempts) > 0 {
		view.DroppedAttempts = max(0, attempts[0].Number-1)
	}
	if last := task.Last(); last != nil && last.State == task.State {
		view.Attempt, attempts = viewAttempt(last, withLogs), attempts[:len(attempts)-1]
		view.IP, view.KeptDir = last.IP(role), last.KeptDir // an earlier attempt's has been renamed
		final, view.Stopping = last.Metrics, last.Dismissed != "" && !last.State.Ended()
		for _, e := range role.Endpoints(last.Ports) {
			view.Endpoints = append(view.Endpoints, client.Endpoint{
				Name: e.Name, Address: last.Reach(role, e), HostPort: e.HostPort, ContainerPort: e.ContainerPort, Protocol: e.Protocol,
			})
		}
	} else {
		// The task waits for its next attempt, or was killed while it did.
		view.Attempt = viewAttempt(&job.Attempt{Number: task.NextNumber(), State: task.State}, withLogs)
	}
	if metrics := reported(final, task); len(metrics) > 0 {
		view.Metrics = latest(metrics)
	}
	for _, attempt := range attempts {
		view.Earlier = append(view.Earlier, viewAttempt(attempt, withLogs))
	}
	return view
}

func viewAttempt(a *job.Attempt, withLogs bool) client.Attempt {
	warnings, message := []string{}, ""
	if withLogs {
		message = plain.Text(a.Message)
	}
	if a.Usage != nil {
		warnings = append(warnings, a.Usage.Warnings...)
	}
	if a.CopyProblem != "" {
		warnings = append(warnings, "Its latest outputs are not yet on the server: "+a.CopyProblem)
	}
	return client.Attempt{
		Report: viewReport(a.Report), Use: viewUse(a), GPUsUsed: a.GPUsUsed(), Warnings: append(warnings, a.Warnings...),
		ID: a.ID, Number: a.Number, Host: a.Host, State: client.TaskState(a.State),
		ExitCode: a.ExitCode, Signal: a.Signal, Cause: string(a.Cause), Reason: plain.Text(a.Reason), Message: message,
		GPUs: append([]string{}, a.GPUs...), Simulated: a.Simulated, Ports: a.Ports, Address: a.Address, ImageDigest: a.ImageDigest,
		Healthy: a.Healthy, HealthReason: plain.Text(a.HealthReason),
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
