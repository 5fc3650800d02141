package jobfile

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// readPair returns the names that a job pairs by: all its parameters, or those that are listed.
func (f *file) readPair(v doc.Value, spec *job.Spec, parameters []string) (names []string) {
	switch {
	case v.Kind() != doc.List:
		if v.Bool(false) {
			names = slices.Clone(parameters)
		}
	case v.Len() > sweep.MaxNames+1:
		v.Refuse("lists more names than a job may have parameters", `write true, or a list such as ["DAY"]`)
	default:
		for _, item := range v.Items(`["DAY"]`) {
			name, ok := item.Text()
			if slices.Contains(parameters, name) || len(spec.Roles) > 0 && spec.Roles[0].Env[name] != "" {
				names, f.pairedBy[name] = append(names, name), true
			} else if ok {
				f.notPairedBy = append(f.notPairedBy, item)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkPairs refuses an experiment that has no partner in a sweep of the same file. The server checks those of other sweeps.
func (f *file) checkPairs() {
	// A group's list may have a name that only some of its jobs do. Any other would leave a job unpaired, to read every experiment.
	for _, item := range f.notPairedBy {
		if name, _ := item.Text(); !item.IsDefault() || !f.pairedBy[name] {
			item.Refuse("there is no parameter or variable "+item.Describe()+" to pair by", fmt.Sprintf("check its spelling, or give it values, as with --set %s=…", name))
		}
	}
	sets := map[string][][]job.Param{}
	for _, spec := range f.jobs {
		if spec.Sweep != nil {
			sets[spec.ID] = spec.Sweep.Sets
		}
	}
	for i := range f.jobs {
		spec, v := &f.jobs[i], f.places[i].Peek("tfmesos").Peek("pair")
		if len(spec.Dependencies) == 0 && (v.IsTrue() || len(spec.Pair) > 0) {
			spec.Pair = nil
			v.Ignore(`ignored, since the job has no "dependencies"`)
		}
		sweeps := map[string][][]job.Param{}
		for _, id := range spec.Dependencies {
			if sets[id] != nil && spec.Pinned[id] == "" {
				sweeps[id] = sets[id]
			}
		}
		own := sets[spec.ID]
		if own == nil {
			own = [][]job.Param{nil}
		}
		// A sweep that is extended has more experiments than the file lists.
		if problem, fix := spec.CheckPair(own, sweeps); problem != "" && f.Extends == nil {
			v.Refuse(problem, fix)
		}
	}
}
