package state

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
)

// dependency returns a submission, or the one that has replaced it if it was a service's.
func (s *State) dependency(id string) *Submission {
	sub := s.submissions[id]
	if service := sub.Runs[0].Service; service != nil && service.ReplacedBy != "" {
		return cmp.Or(s.latest[sub.Spec().ID], sub)
	}
	return sub
}

// met reports whether what depends on the submission may start: once a job has succeeded, or a service is up.
func (sub *Submission) met() bool {
	if sub.Live > 0 {
		return sub.Runs[0].Service != nil && sub.Runs[0].Service.Up
	}
	return sub.State() == job.Succeeded
}

// unmet returns the first dependency that keeps the run from starting and matches, or nil.
func (r *Run) unmet(which func(*Submission) bool) *Submission {
	if r.Active || r.Result != nil { // the dependencies of one that has ended may have been pruned
		return nil
	}
	for _, id := range r.After {
		if dependency := r.state.dependency(id); !dependency.met() && which(dependency) {
			return dependency
		}
	}
	return nil
}

// WaitsFor returns the first dependency that keeps the run from starting, or nil.
func (r *Run) WaitsFor() *Submission { return r.unmet(func(*Submission) bool { return true }) }

// FailedDependency returns the first that keeps the run from starting and has ended, or nil.
func (r *Run) FailedDependency() *Submission {
	return r.unmet(func(sub *Submission) bool { return sub.Live == 0 })
}

// Inputs returns the output folders of the run's dependencies.
func (r *Run) Inputs() []string {
	dirs := make([]string, len(r.After))
	for i, id := range r.After {
		dirs[i] = r.state.submissions[id].OutputDir()
	}
	return dirs
}

// Dependants returns the live runs that depend on the submission and have not been launched, by Seq.
func (s *State) Dependants(sub *Submission) []*Run {
	return slices.DeleteFunc(slices.Clone(s.dependants[sub.Spec().ID]), func(r *Run) bool {
		return !slices.ContainsFunc(r.After, func(id string) bool { return s.dependency(id) == sub })
	})
}

func (s *State) dropDependant(r *Run) {
	for _, id := range r.Spec.Dependencies {
		if s.dependants[id] = sorted.Remove(s.dependants[id], r, BySeq); len(s.dependants[id]) == 0 {
			delete(s.dependants, id)
		}
	}
}

// DependsOn reports whether a submission's start depends on the end of the one with that id, at any remove.
func (s *State) DependsOn(sub *Submission, otherID string) bool {
	if s.submissions[otherID] == nil {
		return false // nothing waits for one that is new
	}
	seen := map[string]bool{}
	for todo := []*Submission{sub}; len(todo) > 0; todo = todo[1:] {
		for _, r := range todo[0].Runs {
			for _, id := range r.After {
				if r.Result == nil && !seen[id] {
					seen[id], todo = true, append(todo, s.submissions[id])
				}
			}
		}
	}
	return seen[otherID]
}
