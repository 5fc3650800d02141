package follow

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// PrintOutcome prints the jobs that it has followed. Those of a pipeline are also listed as its steps, last, where a long log ends.
func (f *Follower) PrintOutcome(ctx context.Context, list client.JobList) error {
	if err := f.PrintResults(list, f.Logs != nil); err != nil || f.JSON() || pipelineOf(list.Jobs) == "" {
		return err
	}
	if group, err := f.Client.Group(ctx, pipelineOf(list.Jobs)); err == nil { // an error would only cost this summary
		fmt.Fprintln(f.Out)
		PrintSteps(f.Out, group)
	}
	return nil
}

// pipelineOf returns the innermost group that has all of several jobs, if any of them has dependencies, or "".
func pipelineOf(jobs []client.Job) string {
	if len(jobs) < 2 || !slices.ContainsFunc(jobs, func(job client.Job) bool { return len(job.Dependencies) > 0 }) {
		return ""
	}
	id := path.Dir(jobs[0].ID)
	for id != "/" && slices.ContainsFunc(jobs, func(job client.Job) bool { return !strings.HasPrefix(job.ID, id+"/") }) {
		id = path.Dir(id)
	}
	return strings.TrimSuffix(id, "/")
}

// PrintSteps prints a group's jobs in their order, with what each waits for, and then the group's state.
func PrintSteps(w io.Writer, group client.Group) {
	short := func(id string) string { return strings.TrimPrefix(id, group.ID+"/") }
	table := cmdutil.Table{{"STEP", "STATE", "RUN", "AFTER", "DONE", "TIME", "METRICS", "REASON"}}
	var stale, failed, failedRollouts []string
	for _, job := range group.Jobs {
		state, reason := stepState(job), job.Reason
		if len(job.Stale) > 0 && job.Service != nil && job.RerunOf != "" {
			state += " (rolled back)"
		} else if len(job.Stale) > 0 {
			state, reason, stale = state+" (stale)", strings.TrimSuffix(Staleness(job)+"; "+reason, "; "), append(stale, job.ID)
		}
		if job.State == client.Failed || job.State == client.Killed {
			failed = append(failed, job.ID)
		} else if job.Service != nil && job.Service.Failure != "" {
			failedRollouts = append(failedRollouts, job.ID)
		}
		after := slices.Clone(job.Dependencies)
		for i := range after {
			after[i] = short(after[i])
		}
		table.Row(short(job.ID), state, job.Run, cmp.Or(strings.Join(after, ", "), "-"), done(job), took(job), FewMetrics(job.Metrics), reason)
	}
	table.DropIfEmpty("METRICS")
	table.Print(w)
	printEndpoints(w, slices.DeleteFunc(slices.Clone(group.Jobs), func(job client.Job) bool { return job.Service == nil }))
	fmt.Fprintf(w, "\n%s\n", cmdutil.Printable(fmt.Sprintf("%s %s", group.ID, group.State)))
	if failed = append(failed, failedRollouts...); len(failed) > 0 {
		fmt.Fprintf(w, "  %s\n", cmdutil.Printable("to see what went wrong: tfmesos status "+failed[0]))
	}
	if len(failed)+len(stale) > 0 && group.State.Ended() {
		fmt.Fprintf(w, "  %s\n", cmdutil.Printable(fmt.Sprintf("to run what has failed or is stale: tfmesos retry %s/ --downstream", group.ID)))
	}
}

func stepState(job client.Job) string {
	if job.Ready() {
		return "ready"
	}
	return StateWord(job.State, job.Starting)
}

// done counts the experiments that have succeeded, a service's instances that are ready, or else the tasks that have finished.
func done(job client.Job) string {
	switch {
	case job.Service != nil:
		return fmt.Sprintf("%d/%d", job.Service.Ready, job.Service.Instances)
	case job.Experiments != nil:
		rest := slices.DeleteFunc(slices.Clone(job.Experiments), func(e client.Experiment) bool { return e.State != client.Succeeded })
		return fmt.Sprintf("%d/%d", len(rest), len(job.Experiments))
	}
	rest := slices.DeleteFunc(slices.Clone(job.Tasks), func(task client.Task) bool { return task.State != client.TaskFinished })
	return fmt.Sprintf("%d/%d", len(rest), len(job.Tasks))
}

// took is the time since the first of its present tasks started.
func took(job client.Job) string {
	var first time.Time
	for _, task := range job.Tasks {
		if at := task.StartedAt; !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	if first.IsZero() {
		return "-"
	}
	return cmp.Or(job.EndedAt, time.Now()).Sub(first).Round(time.Second).String()
}
