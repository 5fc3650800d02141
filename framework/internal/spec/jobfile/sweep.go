package jobfile

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

var (
	maxParallelRange = doc.Range{Max: sweep.MaxExperiments, Fix: "give the number of experiments to run at once, or 0 for any number"}
	arrayRange       = doc.Range{Max: sweep.MaxExperiments, Fix: "give the number of experiments, such as 10"}
)

// maxRefusedSweeps ends the counting of a file's sweeps, since a few bytes can ask for a large one.
const maxRefusedSweeps = 10

// readSweep plans a job's experiments, from its own sweep and the command line's, and
// counts its tasks. The roles must be set.
func (f *file) readSweep(app doc.Value, extension *doc.Fields, spec *job.Spec) {
	v, most := extension.Get("sweep"), extension.Get("maxParallel")
	maxParallel := cmp.Or(f.Extra.MaxParallel, most.Int(0, maxParallelRange))
	array, parameters := extension.Get("array").Int(0, arrayRange), extension.Get("parameters")
	if f.tooManyTasks() || f.tooLarge || f.refusedSweeps >= maxRefusedSweeps {
		f.uncounted = true
		return
	}
	plan := f.Extra.Whole
	if v.Given() && (v.Kind() != doc.Object || v.Len() > 0) {
		if plan != nil {
			v.Refuse("the job has a sweep of its own, so --sweep and --array do not apply",
				"leave the flag out or remove this sweep; --set NAME=VALUE, repeated, adds to it")
		}
		if plan = f.ownSweep(v); plan == nil {
			return
		}
	}
	if array > 0 && !slices.Contains(plan.Names(), job.ArrayIndex) {
		plan = append(slices.Clip(plan), sweep.Array(array))
	}
	own := plan.Names()
	for _, name := range f.Extra.Set.Names() {
		if slices.Contains(own, name) {
			v.Refuse(name+" is a parameter of the sweep, and --set gives it too", "leave it out of one of the two")
		}
	}
	isSweep := plan != nil || slices.ContainsFunc(f.Extra.Set, func(values sweep.Factor) bool { return len(values) > 1 })
	if isSweep && plan == nil && spec.IsService() {
		extension.Peek("restart").Warn("several values of --set make this a sweep that never ends, and no service; submit the service apart")
	}
	isSweep = isSweep || len(f.Extra.Set) > 0 && f.Extends != nil && f.Extends(f.prefixed(spec.ID))
	plan = slices.Concat(plan, f.Extra.Set)

	count := plan.Count(v)
	for _, role := range spec.Roles {
		f.tasks += role.Instances * count
	}
	if !isSweep && maxParallel > 0 {
		most.Ignore("ignored, since the job has no sweep; it limits experiments, not instances")
	}
	if isSweep {
		f.experiments += count
	}
	if count > 1 && !spec.Gang && spec.Roles[0].Instances == 1 && slices.ContainsFunc(spec.Roles[0].Constraints, spreads) {
		app.Peek("constraints").Warn("UNIQUE, MAX_PER and GROUP_BY count only an experiment's own tasks, so several experiments may share a host; " +
			`to keep them apart, give each a fixed port with "requirePorts"`)
	}
	if count > 0 && !f.countParameters(v, plan, count, parameters, len(spec.Roles), isSweep) {
		return
	}
	switch {
	case count == 0:
		f.refusedSweeps++
	case isSweep:
		spec.Sweep = &job.Sweep{MaxParallel: maxParallel}
		index := len(f.jobs) // which it is about to get
		f.expansions = append(f.expansions, func() { f.expand(plan, &f.jobs[index], app) })
	default:
		f.expand(plan, spec, app)
	}
}

func spreads(c job.Constraint) bool {
	return c.Operator == job.Unique || c.Operator == job.MaxPer || c.Operator == job.GroupBy
}

// expand multiplies a plan out, and gives the job its parameters.
func (f *file) expand(plan sweep.Plan, spec *job.Spec, app doc.Value) {
	parameters := app.Peek("tfmesos").Peek("parameters")
	names, sets := plan.Names(), plan.Sets()
	fixed := f.readDefaults(parameters, spec.Roles, names).complete(sets, names)
	f.checkUse(app, spec, names, sets)
	spec.Pair = f.readPair(app.Peek("tfmesos").Peek("pair"), spec, names)
	if spec.Sweep != nil {
		spec.Sweep.Sets = sets
	} else {
		setVariables(spec.Roles, sets[0])
		fixed = append(fixed, sets[0]...)
	}
	spec.Template = newTemplate(spec.Roles, fixed)
	f.fillArgs(parameters, spec.Roles, fixed)
}

func (f *file) ownSweep(v doc.Value) sweep.Plan {
	if v.Kind() != doc.String || v.Empty() {
		return sweep.Read(v)
	}
	name, ok := v.Text()
	if plan, known := f.sweepFiles[name]; known || !ok {
		return plan
	}
	opened, err := sweep.File{}, errors.New("write the sweep in the job file itself")
	if f.Open != nil {
		opened, err = f.Open(name)
	}
	if err != nil {
		v.Refuse("cannot read the sweep file "+v.Describe(), err.Error())
		return nil
	}
	f.sweepFiles[name] = opened.Read(f.report)
	return f.sweepFiles[name]
}

// setVariables does for a job that runs once what an experiment's parameters do to its variables.
func setVariables(roles []job.Role, set []job.Param) {
	for i := range roles {
		for _, param := range set {
			if roles[i].Env == nil {
				roles[i].Env = map[string]string{}
			}
			roles[i].Env[param.Name] = param.Value
		}
	}
}
