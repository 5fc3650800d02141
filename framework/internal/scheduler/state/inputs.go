package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
)

// inputs is what a run reads. The experiments that were admitted together share
// one unless they are paired, so a dependency costs the same in a sweep of any size.
type inputs struct {
	all  []job.Input
	runs []*Run // by Seq
	// live counts those of the runs that have no result, and unlaunched those among them that have not been launched.
	live, unlaunched int
	// subsets has one for each input that is a sweep, and nil for the others. It is set by resolve.
	subsets []*subset
	// waitsFor and failed are as they were when State.outcomes had the value checked.
	waitsFor, failed *Dependency
	checked          int
}

// Dependency is an input that keeps a run from starting.
type Dependency struct {
	*Submission
	subset *subset
}

// Name returns the job's id, and says which of its experiments are meant if that is not all.
func (d *Dependency) Name() string {
	switch id, part := d.Spec().ID, d.subset; {
	case part == nil || part.isWhole():
		return id
	case len(part.experiments) == 1:
		return fmt.Sprintf("%s #%d", id, part.experiments[0])
	default:
		return fmt.Sprintf("%s (%d of its experiments)", id, len(part.experiments))
	}
}

// State is that of the experiments which are meant.
func (d *Dependency) State() job.State {
	part := d.subset
	if part == nil || part.isWhole() {
		return d.Submission.State()
	}
	if part.state == "" || part.live > 0 {
		part.state = d.Select(part.experiments).State()
	}
	return part.state
}

// Meant returns the runs that must end.
func (d *Dependency) Meant() []*job.Run {
	if d.subset == nil || d.subset.isWhole() {
		return d.Runs
	}
	return d.Select(d.subset.experiments).Runs
}

func (d *Dependency) ended() bool {
	if d.subset != nil {
		return d.subset.live == 0
	}
	return d.Live == 0
}

// hasFailed reports whether it has ended, and nothing that depends on it can start.
func (d *Dependency) hasFailed() bool {
	if d.subset != nil {
		return d.ended() && d.subset.failed > 0
	}
	return d.Failed()
}

// met reports whether a run that was submitted at that time may start: once a job has succeeded, or a service is up.
// The instances of an old definition do not count for a run that came with the new one, or before it.
func (d *Dependency) met(r *Run) bool {
	if first := d.Runs[0]; !d.ended() {
		return first.Service != nil && first.Service.Up && (first.Service.Complete || first.SubmittedAt.Before(r.SubmittedAt))
	}
	return r.Spec.AfterAny || !d.hasFailed()
}

// IsLate reports whether it is a service that has not been ready in time, and has nothing to go back to.
func (d *Dependency) IsLate() bool {
	service := d.Runs[0].Service
	return !d.ended() && service != nil && service.TimedOut && !service.Abandoned
}

func inputsOrder(a, b *inputs) int { return BySeq(a.runs[0], b.runs[0]) }

// addInputs gives a new run its inputs, if it has dependencies and has not ended.
func (s *State) addInputs(r *Run) {
	if len(r.After) == 0 || r.Result != nil {
		return
	}
	if r.inputs = r.Of.lastInputs; r.inputs == nil || &r.inputs.all[0] != &r.After[0] || len(r.Spec.Pair) > 0 {
		r.inputs = &inputs{all: r.After}
	}
	in := r.inputs
	r.Of.lastInputs, in.runs, in.live = in, append(in.runs, r), in.live+1
	if in.unlaunched++; in.unlaunched == 1 {
		for _, id := range r.Spec.Dependencies {
			s.dependants[id] = sorted.Insert(s.dependants[id], in, inputsOrder)
		}
	}
}

// resolve returns the subsets, or none for nil. It must not be called until all the runs of a request have been added, since a dependency may be the last.
func (in *inputs) resolve(s *State) []*subset {
	if in == nil {
		return nil
	}
	if in.subsets == nil {
		in.subsets = make([]*subset, len(in.all))
		for i, input := range in.all {
			if sub := s.submissions[input.Run]; sub != nil && sub.Spec().Sweep != nil {
				in.subsets[i] = sub.subsetFor(in.runs[0].Run, input)
				in.subsets[i].readers = sorted.Insert(in.subsets[i].readers, in, inputsOrder)
			}
		}
	}
	return in.subsets
}

// dropDependant follows a run's first launch, or its end if that comes first.
func (s *State) dropDependant(r *Run) {
	if r.inputs == nil {
		return
	}
	if r.inputs.unlaunched--; r.inputs.unlaunched > 0 {
		return
	}
	for _, id := range r.Spec.Dependencies {
		if s.dependants[id] = sorted.Remove(s.dependants[id], r.inputs, inputsOrder); len(s.dependants[id]) == 0 {
			delete(s.dependants, id)
		}
	}
}

// dropInputs follows a run's end. Its dependencies may be pruned from then on.
func (r *Run) dropInputs() {
	in := r.inputs
	if r.inputs = nil; in == nil {
		return
	}
	if in.live--; in.live > 0 {
		return
	}
	for _, part := range in.subsets {
		if part != nil {
			part.readers = sorted.Remove(part.readers, in, inputsOrder)
		}
	}
	if r.Of.lastInputs == in {
		r.Of.lastInputs = nil
	}
}

// Dependency returns a submission, or the one that has replaced it if it was a service's. It returns nil for one that has been pruned.
func (s *State) Dependency(id string) *Submission {
	sub := s.submissions[id]
	if sub != nil && sub.Runs[0].Service != nil && sub.Runs[0].Service.ReplacedBy != "" {
		return cmp.Or(s.latest[sub.Spec().ID], sub)
	}
	return sub
}

// Failed reports whether the submission has ended without success.
func (sub *Submission) Failed() bool { return sub.Live == 0 && sub.State() != job.Succeeded }

// unmet returns the first dependency that keeps the run from starting, and the first that has failed.
func (r *Run) unmet() (waitsFor, failed *Dependency) {
	s, in := r.state, r.inputs
	if in == nil || r.Active {
		return nil, nil
	}
	if in.checked != s.outcomes {
		in.waitsFor, in.failed, in.checked = nil, nil, s.outcomes
		for i, part := range in.resolve(s) {
			dependency := Dependency{s.Dependency(in.all[i].Run), part}
			if dependency.met(r) {
				continue
			}
			if in.waitsFor == nil {
				in.waitsFor = new(dependency)
			}
			// Marathon's apps wait for one another without end.
			if in.failed == nil && (dependency.hasFailed() || dependency.IsLate() && r.Spec.Definition == nil) {
				in.failed = new(dependency)
			}
		}
	}
	return in.waitsFor, in.failed
}

// WaitsFor returns the first dependency that keeps the run from starting, or nil.
func (r *Run) WaitsFor() *Dependency {
	waitsFor, _ := r.unmet()
	return waitsFor
}

// FailedDependency returns the first that keeps the run from starting and has ended or is late, or nil.
func (r *Run) FailedDependency() *Dependency {
	_, failed := r.unmet()
	return failed
}

// Inputs returns the output folders of a live run's dependencies, and what a container mounts to have each.
// A service's is optional: a job waits for a service to serve, and not for its files. So is that of one
// that has failed, which may never have reached an agent.
func (r *Run) Inputs() (dirs []string, volumes []job.Volume) {
	for i, part := range r.inputs.resolve(r.state) {
		input := Dependency{r.state.submissions[r.After[i].Run], part}
		dir, mount := input.OutputDir(), input.OutputDir()
		if part != nil {
			if dir = part.dir(); part.alone {
				mount = dir
			}
		}
		dirs = append(dirs, dir)
		volumes = append(volumes, job.Volume{HostPath: mount, ContainerPath: mount, ReadOnly: true, Optional: input.Runs[0].Service != nil || input.hasFailed()})
	}
	return dirs, volumes
}

// Released returns the runs that have not been launched, and that the end of this one, or its coming up, has left nothing to wait for: they may start, or must fail.
func (r *Run) Released() (runs []*Run) {
	var readers []*inputs
	if r.Spec.Sweep == nil {
		readers = r.state.dependants[r.Spec.ID]
	}
	for _, part := range r.Of.subsetsWith(r.Experiment) {
		if part.live == 0 {
			readers = append(readers, part.readers...)
		}
	}
	for _, in := range readers {
		if in.unlaunched == 0 {
			continue
		}
		if waitsFor, failed := in.runs[slices.IndexFunc(in.runs, (*Run).unlaunched)].unmet(); waitsFor != nil && failed == nil {
			continue
		}
		for _, r := range in.runs {
			if r.unlaunched() {
				runs = append(runs, r)
			}
		}
	}
	return runs
}

// Dependants returns the runs that have dependencies and have not been launched, in no order, and some more than once.
// One stands for all that share its inputs.
func (s *State) Dependants() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for _, readers := range s.dependants {
			for _, in := range readers {
				if !yield(in.runs[slices.IndexFunc(in.runs, (*Run).unlaunched)]) {
					return
				}
			}
		}
	}
}

func (r *Run) unlaunched() bool { return !r.Active && r.Result == nil }

// Reader is a live run with a sweep among its inputs.
type Reader struct {
	*Run
	// Whole says that it gets the sweep's own folder.
	Whole bool
}

// Readers returns those that read any of these experiments of a sweep, by Seq.
func (sub *Submission) Readers(experiments ...int) (readers []Reader) {
	seen := map[*subset]bool{}
	for _, number := range experiments {
		for _, part := range sub.subsetsWith(number) {
			for i := 0; i < len(part.readers) && !seen[part]; i++ {
				for _, r := range part.readers[i].runs {
					if r.Result == nil {
						readers = append(readers, Reader{r, part.isWhole()})
					}
				}
			}
			seen[part] = true
		}
	}
	slices.SortFunc(readers, func(a, b Reader) int { return BySeq(a.Run, b.Run) })
	return readers
}

// WaitingFor returns the ids of the submissions whose start depends on the end of the one with that id, at any remove.
func (s *State) WaitingFor(id string) map[string]bool {
	waiting := map[string]bool{}
	if s.submissions[id] == nil {
		return waiting // nothing waits for one that is new
	}
	for todo := []*Submission{s.submissions[id]}; len(todo) > 0; todo = todo[1:] {
		for _, in := range s.dependants[todo[0].Spec().ID] {
			if sub := in.runs[0].Of; !waiting[sub.ID] && in.runs[0].Reads(todo[0].ID) {
				waiting[sub.ID], todo = true, append(todo, sub)
			}
		}
	}
	return waiting
}
