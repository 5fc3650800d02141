package marathon

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

var (
	maxParallelRange = doc.Range{Max: sweep.MaxExperiments, Fix: "give the number of experiments to run at once, or 0 for any number"}
	// placeholder also matches the shell's ${NAME}, which is none.
	placeholder = regexp.MustCompile(`\$?\{(\w+)\}`)
	// gangNames are the variables and placeholders that only a gang has.
	gangNames = []string{
		"MASTER_ADDR", "MASTER_PORT", "RANK", "NODE_RANK", "WORLD_SIZE",
		"PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_NNODES",
		"ps_hosts", "worker_hosts", "job_name", "task_index",
	}
)

// readSweep gives a job its experiments, from its own sweep and the command line's, and
// counts its tasks. The roles must be set.
func (f *file) readSweep(extension *doc.Fields, spec *job.Spec) {
	v, most := extension.Get("sweep"), extension.Get("maxParallel")
	maxParallel := cmp.Or(f.Extra.MaxParallel, most.Int(0, maxParallelRange))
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
	own := plan.Names()
	for _, name := range f.Extra.Set.Names() {
		if slices.Contains(own, name) {
			v.Refuse(name+" is a parameter of the sweep, and --set gives it too", "leave it out of one of the two")
		}
	}
	isSweep := plan != nil || slices.ContainsFunc(f.Extra.Set, func(values sweep.Factor) bool { return len(values) > 1 })
	plan = slices.Concat(plan, f.Extra.Set)

	count := plan.Count(v)
	for _, role := range spec.Roles {
		f.tasks += role.Instances * count
	}
	if !isSweep && maxParallel > 0 {
		most.Warn("ignored, since the job has no sweep; it limits experiments, not instances")
	}
	if isSweep {
		f.experiments += count
	}
	if plan == nil || count == 0 || max(f.tasks, f.experiments) > maxTasks {
		return
	}
	sets := plan.Sets()
	checkUse(v, spec, plan.Names(), sets)
	if isSweep {
		spec.Sweep = &job.Sweep{Sets: sets, MaxParallel: maxParallel}
		return
	}
	for i := range spec.Roles {
		setVariables(&spec.Roles[i], sets[0])
	}
}

func (f *file) ownSweep(v doc.Value) sweep.Plan {
	if v.Kind() != doc.String || v.Empty() {
		return sweep.Read(v)
	}
	name, ok := v.Text()
	if plan, known := f.sweepFiles[name]; known || !ok {
		return plan
	}
	opened, err := f.Open(name)
	if err != nil {
		v.Refuse("cannot read the sweep file "+v.Describe(), err.Error())
		return nil
	}
	f.sweepFiles[name] = opened.Read(f.report)
	return f.sweepFiles[name]
}

// checkUse checks how a job's commands take up the parameters.
func checkUse(v doc.Value, spec *job.Spec, names []string, sets [][]job.Param) {
	for _, name := range names {
		if spec.Gang && slices.Contains(gangNames, name) {
			v.Refuse("in a job with roles, tfmesos sets "+name, fmt.Sprintf("give the parameter another name, such as %q", "MY_"+name))
		}
	}
	inArgs := map[string]bool{}
	for _, role := range spec.Roles {
		for _, name := range placeholders(role.Cmd) {
			if slices.Contains(names, name) {
				v.Warn(fmt.Sprintf(`cmd holds {%s}, which is replaced only in args; in cmd write "$%s"`, name, name))
			}
		}
		for _, name := range placeholders(role.Args...) {
			if slices.Contains(names, name) {
				inArgs[name] = true
			} else if meant := doc.Closest(name, names); meant != "" && len(name) > 1 {
				v.Warn(fmt.Sprintf("args holds %s, which is no parameter and stays as it is; did you mean {%s}?", diag.Quote("{"+name+"}"), meant))
			}
		}
	}
	for _, name := range names {
		if !inArgs[name] {
			continue
		}
		lacks := func(set []job.Param) bool {
			return !slices.ContainsFunc(set, func(p job.Param) bool { return p.Name == name })
		}
		if i := slices.IndexFunc(sets, lacks); i >= 0 {
			v.Refuse(fmt.Sprintf("args holds {%s}, and parameter set %d of %d has no %s", name, i+1, len(sets), name), "give it in every set")
		}
	}
}

func placeholders(texts ...string) []string {
	var names []string
	for _, text := range texts {
		for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
			if match[0][0] != '$' {
				names = append(names, match[1])
			}
		}
	}
	return names
}

// setVariables does for a job that runs once what an experiment's parameters do for it.
func setVariables(role *job.Role, set []job.Param) {
	if role.Env == nil {
		role.Env = map[string]string{}
	}
	values := map[string]string{}
	for _, param := range set {
		role.Env[param.Name], values["{"+param.Name+"}"] = param.Value, param.Value
	}
	for i, arg := range role.Args {
		role.Args[i] = placeholder.ReplaceAllStringFunc(arg, func(match string) string {
			if value, ok := values[match]; ok {
				return value
			}
			return match
		})
	}
}
