package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// This file turns a run that was stored back into a job, and changes its parameters.

// Write returns a job file in JSON, which Parse reads as the job under those settings.
func Write(j *job.Spec, settings Settings) []byte { return jobfile.Write(j, settings).JSON() }

// Of returns the job that was submitted to make these runs, which are all those of a submission. It has their latest code.
func Of(runs []*job.Run) job.Spec {
	j := (&job.Submission{Runs: runs}).Newest().Submitted()
	if j.Sweep != nil {
		j.Sweep = &job.Sweep{MaxParallel: j.Sweep.MaxParallel}
		for _, run := range runs {
			j.Sweep.Sets = append(j.Sweep.Sets, run.Params)
		}
	}
	return j
}

// OfExperiment returns one experiment as a job of its own, whose tasks get the same args and variables.
func OfExperiment(run *job.Run) (job.Spec, error) {
	j := run.Submitted()
	j.Sweep, j.Definition = nil, nil
	number := strconv.Itoa(run.Experiment)
	variables := map[string]string{"TFMESOS_EXPERIMENT": number}
	if j.BatchVariables {
		variables["AWS_BATCH_JOB_ARRAY_INDEX"] = cmp.Or(valuesOf(run.Params)[job.ArrayIndex], number)
	}
	j.Roles = slices.Clone(j.Roles)
	for i := range j.Roles {
		j.Roles[i].Env = merged(variables, j.Roles[i].Env)
	}
	return withValues(j, valuesOf(run.Params), diag.NewReport("job "+j.ID))
}

// Override returns the job with the values of --set in place of those that it has, as variables and in its args. Several values
// for a name multiply its experiments, or make it a sweep. Experiments that become the same run once, unless keepAll is set.
func Override(j job.Spec, set []string, keepAll bool) (changed job.Spec, warnings []string, err error) {
	report := diag.NewReport("job " + j.ID)
	plan := sweep.Flags{Set: set}.Read(report).Set
	if len(plan) == 0 || report.Err() != nil {
		return j, nil, report.Err()
	}
	names := plan.Names()
	warnings = slices.Concat(report.Warnings(), warnOfCopies(&j, names))
	j.Definition, j.Roles = nil, slices.Clone(j.Roles)
	for i := range j.Roles {
		j.Roles[i].Secrets = slices.DeleteFunc(slices.Clone(j.Roles[i].Secrets), func(s job.Secret) bool { return slices.Contains(names, s.Variable) })
	}
	var values map[string]string
	if j.Sweep == nil && len(set) == len(names) {
		values = valuesOf(plan.Sets()[0])
	} else {
		old := cmp.Or(j.Sweep, &job.Sweep{Sets: [][]job.Param{nil}})
		plan = append(sweep.Plan{without(old.Sets, names, keepAll)}, plan...)
		if plan.Count(doc.Root(doc.NewObject(), report)) == 0 {
			return j, nil, report.Err()
		}
		j.Sweep = &job.Sweep{MaxParallel: old.MaxParallel, Sets: plan.Sets()}
	}
	j, err = withValues(j, values, report)
	return j, warnings, err
}

// without takes the named parameters out of the sets. Unless keepAll is set, it drops those that only these told from an earlier one.
func without(sets [][]job.Param, names []string, keepAll bool) (rest sweep.Factor) {
	first := map[string][]job.Param{}
	for _, set := range sets {
		others := slices.DeleteFunc(slices.Clone(set), func(p job.Param) bool { return slices.Contains(names, p.Name) })
		key := fmt.Sprintf("%q", others)
		if earlier, seen := first[key]; keepAll || !seen || slices.Equal(earlier, set) {
			first[key], rest = set, append(rest, others)
		}
	}
	return rest
}

// withValues gives a job, whose Roles are its own, these variables and fills in its args anew. It has the reader do that, for its checks.
func withValues(j job.Spec, values map[string]string, report *diag.Report) (job.Spec, error) {
	template := cmp.Or(j.Template, &job.Template{})
	j.Template = &job.Template{Args: template.Args, Values: merged(template.Values, values)}
	for i := range j.Roles {
		j.Roles[i].Env = merged(j.Roles[i].Env, values)
	}
	read := jobfile.Read(doc.Root(jobfile.Write(&j, Settings{}), report), jobfile.Options{}, report)
	if err := report.Err(); err != nil {
		return j, err
	}
	for i := range j.Roles {
		j.Roles[i].Args = read[0].Roles[i].Args
	}
	j.Template = read[0].Template
	return j, nil
}

// warnOfCopies tells of args that spell out a variable's old value, since they do not follow the variable.
func warnOfCopies(j *job.Spec, names []string) (warnings []string) {
	for _, name := range names {
		spellsOut := func(role job.Role) bool {
			old := role.Env[name]
			return old != "" && slices.ContainsFunc(role.Args, func(arg string) bool { return arg == old || strings.HasSuffix(arg, "="+old) })
		}
		if _, follows := cmp.Or(j.Template, &job.Template{}).Values[name]; !follows && slices.ContainsFunc(j.Roles, spellsOut) {
			warnings = append(warnings, fmt.Sprintf("--set changes the variable %s, and not its old value in the job's args, which have no {%[1]s}; "+
				"to change those, edit and submit what tfmesos show prints", name))
		}
	}
	return warnings
}

func valuesOf(params []job.Param) map[string]string {
	values := map[string]string{}
	for _, param := range params {
		values[param.Name] = param.Value
	}
	return values
}

// merged returns a new map, in which over's values win. It returns nil for an empty one, as the store does.
func merged(base, over map[string]string) map[string]string {
	if len(base)+len(over) == 0 {
		return nil
	}
	all := maps.Collect(maps.All(base))
	maps.Copy(all, over)
	return all
}
