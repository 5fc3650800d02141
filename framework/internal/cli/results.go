package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// The results show so much of a failed task's stderr, and of each task's past.
const (
	evidenceLines   = 10
	earlierAttempts = 5
)

// printer prints jobs as its user has asked.
type printer struct {
	*terminal
	// sortBy is the metric or parameter that ranks a sweep's experiments, with a - before it for the largest first.
	sortBy string
	// showTasks also lists the tasks of a sweep.
	showTasks bool
	// muted, if set, selects the tasks whose logs are not shown.
	muted func(client.Task) bool
}

// printResults prints jobs in full. Evidence that the user has just seen in the logs is left out.
func (p *printer) printResults(list client.JobList, sawLogs bool) error {
	list.Jobs = p.rank(list.Jobs)
	return p.print(list, func(w io.Writer) {
		if sawLogs {
			fmt.Fprintln(w)
		}
		plain := slices.DeleteFunc(slices.Clone(list.Jobs), func(job client.Job) bool { return job.Experiments != nil && !p.showTasks })
		if len(plain) > 0 {
			printTasks(w, plain)
			printEndpoints(w, plain)
		}
		for i, job := range list.Jobs {
			if job.Experiments != nil && (i > 0 || len(plain) > 0) {
				fmt.Fprintln(w)
			}
			if job.Experiments != nil {
				printExperiments(w, job, p.sortBy)
			}
			printSummary(w, job, sawLogs && p.muted == nil)
		}
	})
}

// verdict turns ended jobs into the exit code.
func verdict(jobs []client.Job) error {
	for _, job := range jobs {
		if job.State != client.Succeeded {
			return exitError{code: exitJobFailed}
		}
	}
	return nil
}

// memberName names a task within its run.
func memberName(task client.Task) string { return fmt.Sprintf("%s:%d", task.Role, task.Index) }

// taskName names a task within its job.
func taskName(task client.Task) string {
	if task.Experiment != nil {
		return fmt.Sprintf("#%d %s", *task.Experiment, memberName(task))
	}
	if task.Outdated {
		return "old " + memberName(task)
	}
	return memberName(task)
}

// launched returns the task's attempts that have an id, in order.
func launched(task client.Task) []client.Attempt {
	if task.ID == "" {
		return task.Earlier
	}
	return append(slices.Clone(task.Earlier), task.Attempt)
}

func printTasks(w io.Writer, jobs []client.Job) {
	table := Table{{"JOB", "TASK", "STATE", "HOST", "GPUS GIVEN", "GPUS SEEN", "USED"}}
	for _, job := range jobs {
		for _, task := range job.Tasks {
			name := taskName(task)
			if task.Number > 1 {
				name += fmt.Sprintf(" (attempt %d)", task.Number)
			}
			state, gpus := string(task.State), gpuNames(task.Attempt)
			if task.Cause == string(cause.Stopped) {
				state = task.Cause // by its job's end, not by a user
			}
			table.row(job.ID, name, state, cmp.Or(task.Host, "-"), gpus[0], seen(task.Report), used(task.Attempt))
			for _, another := range gpus[1:] {
				table.row("", "", "", "", another, "", "")
			}
		}
	}
	table.print(w)
}

func gpuNames(attempt client.Attempt) []string {
	if attempt.ID == "" {
		return []string{"-"}
	}
	if len(attempt.GPUs) == 0 {
		return []string{"none"}
	}
	names := slices.Clone(attempt.GPUs)
	for i := range names {
		names[i] = gpu.MarkSimulated(names[i], attempt.Simulated)
	}
	return names
}

// used says how many of its GPUs a command was seen to use.
func used(attempt client.Attempt) string {
	switch {
	case len(attempt.GPUs) == 0 || attempt.StartedAt.IsZero():
		return "-"
	case attempt.GPUsUsed == nil:
		return "unknown"
	}
	return fmt.Sprintf("%d of %d", len(attempt.GPUsUsed), len(attempt.GPUs))
}

var libraries = map[string]string{"tensorflow": "TensorFlow", "pytorch": "PyTorch", "jax": "JAX"}

// seen says which GPUs a report lists, and on whose word.
func seen(report *client.Report) string {
	if report == nil {
		return "-"
	}
	var names []string
	for _, device := range report.Devices {
		if device.Type == "GPU" {
			names = append(names, strings.TrimPrefix(device.Name, "/device:"))
		}
	}
	source := "device nodes only"
	if library := libraries[report.Source]; library != "" {
		source = library + " " + report.Version
	} else if len(report.Nodes) > len(names) {
		names = report.Nodes // also those that it should not have
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(strings.Join(names, ", "), "no GPU"), source)
}

func printSummary(w io.Writer, job client.Job, sawLogs bool) {
	fmt.Fprintf(w, "\n%s\n", printable(headline(job)))
	said := map[string]bool{}
	detail := func(label, text string) {
		if text != "" && !said[text] {
			said[text] = true
			fmt.Fprintf(w, "  %s\n", printable(label+": "+text))
		}
	}

	var first *client.Task
	for _, task := range job.Tasks {
		for _, earlier := range task.Earlier[max(0, len(task.Earlier)-earlierAttempts):] {
			if earlier.Cause == string(cause.Stopped) {
				continue
			}
			detail(taskName(task), fmt.Sprintf("attempt %d on %s ended %s: %s", earlier.Number, earlier.Host, earlier.State, earlier.Reason))
		}
		if task.State == client.TaskRunning {
			detail(taskName(task), task.HealthReason)
		}
		if task.Report != nil {
			detail("note", task.Report.Note)
		}
		for _, warning := range task.Warnings {
			if task.Cause != string(cause.GPUUnused) { // whose reason says the same
				detail("warning for "+taskName(task), warning)
			}
		}
		if task.State != client.TaskFailed && task.State != client.TaskLost {
			continue
		}
		if !strings.Contains(job.Reason, strings.TrimSuffix(task.Reason, ".")) && job.Experiments == nil {
			detail(taskName(task), task.Reason)
		}
		// The job's reason knows which of a gang's failures came first.
		named := func(task *client.Task) bool { return strings.HasPrefix(job.Reason, taskName(*task)+" on ") }
		if first == nil || named(&task) || !named(first) && task.EndedAt.Before(first.EndedAt) {
			first = &task
		}
	}
	if first != nil && (!sawLogs || first.ExitCode == nil) {
		printEvidence(w, first.Message, job.Reason)
	}
	var metrics []string
	for _, name := range slices.Sorted(maps.Keys(job.Metrics)) {
		metrics = append(metrics, name+" "+shortMetric(job.Metrics[name]))
	}
	detail("metrics", strings.Join(metrics, ", "))
	detail("output", job.OutputDir)
}

func headline(job client.Job) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", job.ID, job.State, job.Reason), ": ")
}

func printEvidence(w io.Writer, message, reason string) {
	message = strings.TrimSpace(message)
	if strings.Contains(reason, message) {
		return
	}
	lines := strings.Split(message, "\n")
	for _, line := range lines[max(0, len(lines)-evidenceLines):] {
		fmt.Fprintf(w, "  | %s\n", printable(line))
	}
}
