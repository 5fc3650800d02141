package follow

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// The results show at most this much of a failed task's stderr, and of each task's past.
const (
	evidenceLines   = 10
	earlierAttempts = 5
)

// Printer prints jobs as its user has asked.
type Printer struct {
	*cmdutil.Terminal
	// sortBy is the metric or parameter that ranks a sweep's experiments, with a - before it for the largest first.
	sortBy string
	// ShowTasks also lists the tasks of a sweep.
	ShowTasks bool
	// Muted, if set, selects the tasks whose logs are not shown.
	Muted func(client.Task) bool
}

// PrintResults prints jobs in full. Evidence that the user has just seen in the logs is left out.
func (p *Printer) PrintResults(list client.JobList, sawLogs bool) error {
	list.Jobs = p.Rank(list.Jobs)
	return p.Print(list, func(w io.Writer) {
		if sawLogs {
			fmt.Fprintln(w)
		}
		plain := slices.DeleteFunc(slices.Clone(list.Jobs), func(job client.Job) bool { return job.Experiments != nil && !p.ShowTasks })
		if len(plain) > 0 {
			printTasks(w, plain)
			printEndpoints(w, plain)
		}
		for i, job := range list.Jobs {
			if job.Experiments != nil && (i > 0 || len(plain) > 0) {
				fmt.Fprintln(w)
			}
			if job.Experiments != nil {
				printExperiments(w, p.WithBest(job), p.sortBy)
			}
			printSummary(w, job, sawLogs && p.Muted == nil)
		}
	})
}

// MemberName names a task within its run.
func MemberName(task client.Task) string { return fmt.Sprintf("%s:%d", task.Role, task.Index) }

// TaskName names a task within its job.
func TaskName(task client.Task) string {
	if task.Experiment != nil {
		return fmt.Sprintf("#%d %s", *task.Experiment, MemberName(task))
	}
	if task.Outdated {
		return "old " + MemberName(task)
	}
	return MemberName(task)
}

// Launched returns the task's attempts that have an id, in order.
func Launched(task client.Task) []client.Attempt {
	if task.ID == "" {
		return task.Earlier
	}
	return append(slices.Clone(task.Earlier), task.Attempt)
}

func printTasks(w io.Writer, jobs []client.Job) {
	table := cmdutil.Table{{"JOB", "TASK", "STATE", "HOST", "GPUS GIVEN", "GPUS SEEN", "USED"}}
	for _, job := range jobs {
		for _, task := range job.Tasks {
			name := TaskName(task)
			if task.Number > 1 {
				name += fmt.Sprintf(" (attempt %d)", task.Number)
			}
			state, gpus := string(task.State), gpuNames(task.Attempt)
			if task.Cause == string(cause.Stopped) {
				state = task.Cause // by its job's end, not by a user
			}
			table.Row(job.ID, name, state, cmp.Or(task.Host, "-"), gpus[0], Seen(task.Report), used(task.Attempt))
			for _, another := range gpus[1:] {
				table.Row("", "", "", "", another, "", "")
			}
		}
	}
	table.Print(w)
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

// Seen says which GPUs a report lists, and which library listed them.
func Seen(report *client.Report) string {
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
	fmt.Fprintf(w, "\n%s\n", cmdutil.Printable(Headline(job)))
	said := map[string]bool{}
	detail := func(label, text string) {
		if text != "" && !said[text] {
			said[text] = true
			fmt.Fprintf(w, "  %s\n", cmdutil.Printable(label+": "+text))
		}
	}

	var first *client.Task
	for _, task := range job.Tasks {
		if task.DroppedAttempts > 0 {
			detail("note", fmt.Sprintf("%s's attempts before number %d are no longer kept", TaskName(task), task.DroppedAttempts+1))
		}
		for _, earlier := range task.Earlier[max(0, len(task.Earlier)-earlierAttempts):] {
			if earlier.Cause == string(cause.Stopped) {
				continue
			}
			detail(TaskName(task), strings.TrimSuffix(fmt.Sprintf("attempt %d on %s ended %s: %s", earlier.Number, earlier.Host, earlier.State, earlier.Reason), ": "))
		}
		if task.State == client.TaskRunning {
			detail(TaskName(task), task.HealthReason)
		}
		if task.Report != nil {
			detail("note", task.Report.Note)
		}
		for _, warning := range task.Warnings {
			if task.Cause != string(cause.GPUUnused) || !strings.Contains(warning, "GPU") { // whose reason says the same
				detail("warning for "+TaskName(task), warning)
			}
		}
		if task.State != client.TaskFailed && task.State != client.TaskLost {
			continue
		}
		if !strings.Contains(job.Reason, strings.TrimSuffix(task.Reason, ".")) && job.Experiments == nil {
			detail(TaskName(task), task.Reason)
		}
		named := func(task *client.Task) bool { return MemberName(*task) == job.FailedFirst }
		if first == nil || named(&task) || !named(first) && task.EndedAt.Before(first.EndedAt) {
			first = &task
		}
	}
	if first != nil && (!sawLogs || first.ExitCode == nil) {
		PrintEvidence(w, first.Message, job.Reason)
	}
	printResultsOfTasks(w, job)
	for _, line := range Origin(job.Origin, job.Upload) {
		detail(line[0], line[1])
	}
	for _, input := range job.Inputs {
		detail("input", Input(input))
	}
	if job.Priority != 0 && !job.State.Ended() {
		detail("priority", fmt.Sprint(job.Priority))
	}
	if job.TimeoutSeconds > 0 && !job.State.Ended() {
		detail("timeout", (time.Duration(job.TimeoutSeconds) * time.Second).String())
	}
	detail("stale", Staleness(job))
	if job.Service != nil && job.Service.FailedRun != "" {
		detail("to see what its failed replacement printed", fmt.Sprintf("tfmesos logs %s --run %s", job.ID, job.Service.FailedRun))
	}
	detail("output", job.OutputDir)
	if _, err := os.Stat(job.OutputDir); err != nil && job.OutputDir != "" && job.Run != "" && job.Results.RemovedAt.IsZero() {
		detail("to copy that to this machine", fmt.Sprintf("tfmesos outputs %s --run %s DEST", job.ID, job.Run))
	}
	detail("results", Retention(job.Results))
}

// Retention says when results expire, or when and why they were removed. It returns "" for those that are kept for ever.
func Retention(r client.Retention) string {
	switch {
	case !r.RemovedAt.IsZero():
		return fmt.Sprintf("removed on %s, %s", r.RemovedAt.Local().Format(time.DateTime), r.RemovedWhy)
	case !r.ExpiresAt.IsZero():
		return fmt.Sprintf("kept until %s, or for as long as a live job reads them", r.ExpiresAt.Local().Format(time.DateTime))
	}
	return ""
}

// printResultsOfTasks says what the job's tasks reported, and where their files are. A sweep's table has its metrics.
func printResultsOfTasks(w io.Writer, job client.Job) {
	line := func(label, text string) { fmt.Fprintf(w, "  %s\n", cmdutil.Printable(label+": "+text)) }
	reported := slices.DeleteFunc(slices.Clone(job.Tasks), func(task client.Task) bool { return len(task.Metrics) == 0 })
	// The tasks of a gang or a service read one file, whichever of them wrote it.
	differ := slices.ContainsFunc(reported, func(task client.Task) bool { return !maps.Equal(task.Metrics, reported[0].Metrics) })
	// While they run, each is at another place in it.
	together := !job.State.Ended() && len(reported) > 0 && (job.Service != nil || reported[0].Address != "")
	if differ && !together && job.Experiments == nil {
		for _, task := range reported {
			line("metrics of "+TaskName(task), listMetrics(task.Metrics))
		}
	} else if len(job.Metrics) > 0 {
		line("metrics", listMetrics(job.Metrics))
	}

	kept := slices.DeleteFunc(slices.Clone(job.Tasks), func(task client.Task) bool { return task.KeptDir == "" })
	if len(kept) == 1 {
		line("files from the working folder", kept[0].KeptDir)
	} else if len(kept) > 1 {
		line("files from the working folders", fmt.Sprintf("%s, and likewise for %s", kept[0].KeptDir, cmdutil.Counted(len(kept)-1, "other task")))
	}
}

func listMetrics(metrics map[string]any) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		pairs = append(pairs, name+" "+shortMetric(metrics[name]))
	}
	return strings.Join(pairs, ", ")
}

// Headline gives a job's id, state and reason in one line.
func Headline(job client.Job) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", job.ID, StateWord(job.State, job.Starting), job.Reason), ": ")
}

// PrintHeadlines prints one line for each job that a command has just changed.
func PrintHeadlines(term *cmdutil.Terminal, list client.JobList) error {
	return term.Print(list, func(w io.Writer) {
		for _, job := range list.Jobs {
			fmt.Fprintln(w, cmdutil.Printable(Headline(job)))
		}
	})
}

// StateWord is the state of a job or an experiment as people see it. One that has been launched is no longer "queued".
func StateWord(state client.JobState, starting bool) string {
	if starting {
		return "starting"
	}
	return string(state)
}

// PrintEvidence prints the last lines of a task's message, unless the reason already quotes it.
func PrintEvidence(w io.Writer, message, reason string) {
	message = strings.TrimSpace(message)
	if strings.Contains(reason, message) {
		return
	}
	lines := strings.Split(message, "\n")
	for _, line := range lines[max(0, len(lines)-evidenceLines):] {
		fmt.Fprintf(w, "  | %s\n", cmdutil.Printable(line))
	}
}
