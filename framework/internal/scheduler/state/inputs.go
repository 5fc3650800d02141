package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
)

// inputs is the submissions that a run depends on. The experiments that were
// admitted together share one, so a dependency costs the same in a sweep of any size.
type inputs struct {
	ids  []string
	runs []*Run // by Seq
	// unlaunched counts those of the runs that are live, and have not been launched.
	unlaunched int

	// waitsFor and failed are as they were when State.outcomes had the value checked.
	waitsFor, failed *Submission
	checked          int
}

func inputsOrder(a, b *inputs) int { return BySeq(a.runs[0], b.runs[0]) }

// addInputs gives a new run its inputs, if it has dependencies.
func (s *State) addInputs(r *Run) {
	if len(r.After) == 0 {
		return
	}
	if r.inputs = r.Of.lastInputs; r.inputs == nil || &r.inputs.ids[0] != &r.After[0] {
		r.inputs = &inputs{ids: r.After}
	}
	in := r.inputs
	if r.Of.lastInputs, in.runs = in, append(in.runs, r); r.Result != nil {
		return
	}
	if in.unlaunched++; in.unlaunched == 1 {
		for _, id := range r.Spec.Dependencies {
			s.dependants[id] = sorted.Insert(s.dependants[id], in, inputsOrder)
		}
	}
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

// Dependency returns a submission, or the one that has replaced it if it was a service's. It returns nil for one that has been pruned.
func (s *State) Dependency(id string) *Submission {
	sub := s.submissions[id]
	if sub != nil && sub.Runs[0].Service != nil && sub.Runs[0].Service.ReplacedBy != "" {
		return cmp.Or(s.latest[sub.Spec().ID], sub)
	}
	return sub
}

// Failed reports whether the submission has ended, and nothing that depends on it can start.
func (sub *Submission) Failed() bool { return sub.Live == 0 && sub.State() != job.Succeeded }

// met reports whether a run that was submitted at that time may start: once a job has succeeded, or a service is up.
// The instances of an old definition do not count for a run that came with the new one, or before it.
func (sub *Submission) met(submittedAt time.Time) bool {
	if first := sub.Runs[0]; sub.Live > 0 {
		return first.Service != nil && first.Service.Up && (first.Service.Complete || first.SubmittedAt.Before(submittedAt))
	}
	return !sub.Failed()
}

// unmet returns the first dependency that keeps the run from starting, and the first that has failed.
func (r *Run) unmet() (waitsFor, failed *Submission) {
	s, in := r.state, r.inputs
	if in == nil || r.Active || r.Result != nil { // the dependencies of one that has ended may have been pruned
		return nil, nil
	}
	if in.checked != s.outcomes {
		in.waitsFor, in.failed, in.checked = nil, nil, s.outcomes
		for _, id := range in.ids {
			dependency := s.Dependency(id)
			if r.Spec.AfterAny && dependency.Live == 0 {
				continue
			}
			if !dependency.met(r.SubmittedAt) {
				in.waitsFor = cmp.Or(in.waitsFor, dependency)
			}
			if dependency.Failed() {
				in.failed = cmp.Or(in.failed, dependency)
			}
		}
	}
	return in.waitsFor, in.failed
}

// WaitsFor returns the first dependency that keeps the run from starting, or nil.
func (r *Run) WaitsFor() *Submission {
	waitsFor, _ := r.unmet()
	return waitsFor
}

// FailedDependency returns the first that keeps the run from starting and has ended, or nil.
func (r *Run) FailedDependency() *Submission {
	_, failed := r.unmet()
	return failed
}

// Inputs returns the output folders of the run's dependencies, as a container mounts them.
// A service's is optional: a job waits for a service to serve, and not for its files. So is that of one
// that has failed, which may never have reached an agent.
func (r *Run) Inputs() []job.Volume {
	volumes := make([]job.Volume, len(r.After))
	for i, id := range r.After {
		sub := r.state.submissions[id]
		volumes[i] = job.Volume{HostPath: sub.OutputDir(), ContainerPath: sub.OutputDir(), ReadOnly: true, Optional: sub.Runs[0].Service != nil || sub.Failed()}
	}
	return volumes
}

// Released returns the runs that depend on a job, have not been launched, and have nothing more to wait for: they may start, or must fail.
func (s *State) Released(jobID string) (runs []*Run) {
	unlaunched := func(r *Run) bool { return !r.Active && r.Result == nil }
	for _, in := range s.dependants[jobID] {
		if waitsFor, failed := in.runs[slices.IndexFunc(in.runs, unlaunched)].unmet(); waitsFor != nil && failed == nil {
			continue
		}
		for _, r := range in.runs {
			if unlaunched(r) {
				runs = append(runs, r)
			}
		}
	}
	return runs
}

// WaitingFor returns the ids of the submissions whose start depends on the end of the one with that id, at any remove.
func (s *State) WaitingFor(id string) map[string]bool {
	waiting := map[string]bool{}
	if s.submissions[id] == nil {
		return waiting // nothing waits for one that is new
	}
	for todo := []*Submission{s.submissions[id]}; len(todo) > 0; todo = todo[1:] {
		for _, in := range s.dependants[todo[0].Spec().ID] {
			if sub := in.runs[0].Of; !waiting[sub.ID] && slices.Contains(in.ids, todo[0].ID) {
				waiting[sub.ID], todo = true, append(todo, sub)
			}
		}
	}
	return waiting
}
