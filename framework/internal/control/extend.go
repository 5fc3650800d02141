package control

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// IsSweep reports whether the latest run of a job is one.
func (c *Control) IsSweep(jobID string) bool {
	j, err := c.Records.Job(jobID, "")
	return err == nil && j.Spec().Sweep != nil
}

// extend adds to a job's latest submission the experiments of spec that it lacks. They read the inputs that the others do.
// A job that is no sweep lacks none, so the other steps of a pipeline keep their results.
func (a *Admitted) extend(latest *view.Job, spec job.Spec) error {
	c, newest := a.control, latest.Newest()
	warnings, err := c.admit(a.who, &spec, &newest.Spec)
	if err != nil {
		return err
	}
	if what := difference(&spec, &newest.Spec); what != "" {
		fix := "compare it with tfmesos show " + spec.ID + ", or leave out --extend to run it all"
		if newest.Spec.Sweep == nil {
			fix += `. That run is no sweep; one with a single experiment is written "sweep": {"NAME": ["value"]}`
		}
		return refusal.Conflict.Because("job %s differs from its run %s in %s, so --extend would mix the results of two different jobs; %s", spec.ID, latest.ID, what, fix)
	}
	if spec.Sweep == nil {
		a.add(spec, nil, warnings)
		return nil
	}
	sets := lacking(spec.Sweep.Sets, latest.Sets())
	if total := len(latest.Runs) + len(sets); total > sweep.MaxExperiments {
		return refusal.Unsuitable.Because("job %s would have %d experiments, and a sweep may have %d; give the new ones another id", spec.ID, total, sweep.MaxExperiments)
	}
	shared := spec
	shared.Sweep, shared.SharedOutput = &job.Sweep{MaxParallel: spec.Sweep.MaxParallel}, newest.Spec.SharedOutput
	runs := make([]*job.Run, len(sets))
	for i, params := range sets {
		number := len(latest.Runs) + i
		runs[i] = &job.Run{
			ID: c.config.NewID(), Submission: latest.ID, Experiment: number, Params: params, Spec: shared,
			OutputDir: filepath.Join(latest.OutputDir(), strconv.Itoa(number)), CopyOutputs: newest.CopyOutputs,
		}
		runs[i].SpecOf = runs[0].ID
	}
	if len(runs) > 0 {
		warnings = append(warnings, c.keepInputs(runs, newest)...)
	}
	a.add(spec, runs, warnings)
	return nil
}

// difference names something that decides a job's results, and in which two specs differ, or returns "".
// Their code, their images and their resources may, since each experiment records its own.
func difference(a, b *job.Spec) string {
	switch {
	case (a.Sweep == nil) != (b.Sweep == nil):
		return "whether it is a sweep"
	case !slices.Equal(a.WrittenDependencies(), b.WrittenDependencies()) || a.AfterAny != b.AfterAny || !slices.Equal(a.Pair, b.Pair):
		return "its dependencies, or the names that it pairs by"
	case !slices.EqualFunc(a.Roles, b.Roles, func(a, b job.Role) bool { return a.Name == b.Name && a.Cmd == b.Cmd && slices.Equal(a.Args, b.Args) }):
		return "its command"
	case !slices.EqualFunc(a.Roles, b.Roles, func(a, b job.Role) bool { return slices.EqualFunc(a.Secrets, b.Secrets, sameSecret) }):
		return "its secrets"
	case a.Team != b.Team || a.Shared != b.Shared:
		return "tfmesos.team or tfmesos.shared"
	}
	for i := range a.Roles {
		if name := cmp.Or(notIn(a.Roles[i].Env, b.Roles[i].Env), notIn(b.Roles[i].Env, a.Roles[i].Env)); name != "" {
			return "its variable " + name
		}
	}
	return ""
}

// sameSecret leaves out whose file it is, since a member of the job's team has their own.
func sameSecret(a, b job.Secret) bool {
	a.File = b.File
	return a == b
}

// notIn names the first variable that the other set lacks, or has with another value. It returns "" if there is none.
func notIn(env, other map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if value, ok := other[name]; !ok || value != env[name] {
			return name
		}
	}
	return ""
}

// lacking returns the wanted sets that are not among those that there are, whatever the order of their names. One that is wanted twice counts twice.
func lacking(wanted, present [][]job.Param) (sets [][]job.Param) {
	key := func(set []job.Param) string {
		return fmt.Sprintf("%q", slices.SortedFunc(slices.Values(set), func(a, b job.Param) int { return cmp.Compare(a.Name, b.Name) }))
	}
	counts := map[string]int{}
	for _, set := range present {
		counts[key(set)]++
	}
	for _, set := range wanted {
		if counts[key(set)]--; counts[key(set)] < 0 {
			sets = append(sets, set)
		}
	}
	return sets
}
