// Package jobfile reads a job file, whose syntax is that of Marathon's apps and groups.
//
// Every key is honoured, warned about with what happens instead, or refused. Refusal is for a
// key without which the job would be wrong or lose data, and so for any that is not known.
package jobfile

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

// Example is a small job file, for messages.
const Example = `{"id": "train", "cmd": "python train.py", "gpus": 1, "mem": 4096}`

// maxTasks bounds what one file can ask a scheduler to keep track of.
const maxTasks = 100_000

// Options are what comes with a file.
type Options struct {
	Settings  task.Settings
	Extra     sweep.Extra
	Overrides Overrides
	// Open returns a sweep file that a job names. Its error says what to do. It may be nil.
	Open func(name string) (sweep.File, error)
	// Extends, if set, reports whether a job adds experiments to a sweep, and so is one even with a single value of --set.
	Extends func(jobID string) bool
	// Converting lets a parameter go without a value, since the job is not about to run.
	Converting bool
}

// Read returns the jobs in an app, a group, a list of them, or a Marathon
// server's reply. They are valid only if nothing in root was refused.
func Read(root doc.Value, options Options, report *diag.Report) []job.Spec {
	f := file{
		Options: options, report: report, roles: task.Reader{Settings: options.Settings},
		lines: map[string]int{}, sweepFiles: map[string]sweep.Plan{}, pairedBy: map[string]bool{},
	}
	for _, item := range root.OneOrMany() {
		f.top(item)
	}
	if !f.sawApp {
		root.Refuse("the file has no job", "describe one, such as "+Example)
	}
	if f.tooManyTasks() {
		tasks := fmt.Sprint(max(f.tasks, f.experiments))
		if f.uncounted {
			tasks = "at least " + tasks
		}
		root.Refuse(fmt.Sprintf("the jobs have %s instances in all, counting each experiment's, and one file may have %d", tasks, maxTasks),
			"split them over several files")
	} else if !f.tooLarge {
		for _, expand := range f.expansions {
			expand()
		}
	}
	f.resolveDependencies(root)
	f.addPrefix()
	f.checkCycles()
	for i := 0; i < len(f.jobs) && !root.Refused(); i++ { // the rest of a refused file may not be whole
		checkExec(f.places[i], &f.jobs[i])
	}
	if !root.Refused() {
		f.checkPairs()
	}
	return f.jobs
}

type file struct {
	Options
	report *diag.Report
	roles  task.Reader

	jobs []job.Spec
	// places contains where each job was written.
	places []doc.Value
	// dependencies contains for each job its groups' lists, and its own.
	dependencies [][][]dependency
	groups       []string
	sweepFiles   map[string]sweep.Plan
	// pairedBy has the names that any job pairs by, and notPairedBy the items of a "pair" that a job has no value for.
	pairedBy    map[string]bool
	notPairedBy []doc.Value
	// lines contains the line on which each id was first used.
	lines              map[string]int
	tasks, experiments int
	// expansions multiply the sweeps out, once the whole file is known to be within maxTasks.
	expansions    []func()
	refusedSweeps int
	// uncounted is set if a job's tasks were left out, since the file was refused already.
	uncounted bool
	// copies counts what roles inherit and settings add, and parameters those of all experiments.
	copies, parameters size
	// tooLarge is set once either has passed its limit, after which nothing more is written out.
	tooLarge bool
	// filled counts the bytes that parameters have put into args.
	filled int
	// compared counts the parameters' names with which placeholders were compared, in search of a misspelling.
	compared int
	// sawApp is set even for an app that was refused.
	sawApp bool
}

func (f *file) tooManyTasks() bool { return max(f.tasks, f.experiments) > maxTasks }

func (f *file) top(v doc.Value) {
	switch {
	case v.Has("app") && !v.Has("id"):
		reply, _ := v.Fields("", nil)
		f.app(reply.Get("app"), "", inherited{})
		reply.Close()
	case isGroup(v):
		f.group(v, rootID, true, inherited{})
	case v.Given():
		f.app(v, "", inherited{})
	}
}

func (f *file) app(v doc.Value, group string, from inherited) {
	f.sawApp = true
	switch {
	case !v.Peek("containers").Empty() && !v.Has("cmd") && !v.Has("container"):
		f.refusePod(v.Peek("containers"))
		return
	case v.Kind() != doc.Object:
		v.Refuse("a job must be an object, not "+v.Describe(), "write it like "+Example)
		return
	}
	if !f.countDefaults(v, from.defaults) {
		return
	}
	if v = withDefaults(v, from.defaults); !f.countCopies(v) {
		return
	}
	v = f.override(v)
	spec, own := f.readApp(v, group)
	if line, taken := f.lines[spec.ID]; taken {
		v.Peek("id").Refuse(fmt.Sprintf("%q is already the id of the job on line %d", spec.ID, line), "give each job its own id")
	} else if spec.ID != "" {
		f.lines[spec.ID] = v.Peek("id").Line()
	}
	f.dependencies = append(f.dependencies, append(slices.Clip(from.dependencies), own))
	f.jobs, f.places = append(f.jobs, spec), append(f.places, v)
}

func (f *file) refusePod(v doc.Value) {
	f.sawApp = true
	v.Refuse("Marathon pods are not supported, since a task here is one container", `write each container as a job of its own, with "container"`)
}
