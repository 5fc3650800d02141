package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// waitsFor reports whether a submission's start depends on another's end, at any remove.
func (s *Scheduler) waitsFor(sub *submission, otherID string) bool {
	if s.submissions[otherID] == nil {
		return false // nothing waits for one that is new
	}
	seen := map[string]bool{}
	for todo := []*submission{sub}; len(todo) > 0; todo = todo[1:] {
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

func (s *Scheduler) whyDependent(r *run) string {
	for _, id := range r.After {
		if dependency := s.dependency(id); !r.active && !dependency.met() {
			return "waiting for its dependency " + dependency.Spec().ID
		}
	}
	return ""
}

// dependency returns a submission, or the one that has replaced it if it was a service's.
func (s *Scheduler) dependency(id string) *submission {
	sub := s.submissions[id]
	if service := sub.Runs[0].Service; service != nil && service.ReplacedBy != "" {
		return cmp.Or(s.latest[sub.Spec().ID], sub)
	}
	return sub
}

// met reports whether what depends on the submission may start: once a job has succeeded, or a service is up.
func (sub *submission) met() bool {
	if sub.live > 0 {
		return sub.Runs[0].Service != nil && sub.Runs[0].Service.Up
	}
	return sub.State() == job.Succeeded
}

// releaseDependants follows the end of a submission, or a service's coming up.
func (s *Scheduler) releaseDependants(sub *submission) {
	s.wantOffers = true
	for _, waiting := range slices.Clone(s.dependants[sub.Spec().ID]) {
		if slices.ContainsFunc(waiting.After, func(id string) bool { return s.dependency(id) == sub }) {
			s.failIfDependencyDid(waiting)
			s.settle(waiting)
			s.joinLine(waiting)
			if v := s.services.byJob[waiting.Spec.ID]; v != nil {
				s.wakeBy(v, s.now)
			}
		}
	}
}

func (s *Scheduler) dropDependant(r *run) {
	for _, id := range r.Spec.Dependencies {
		if s.dependants[id] = remove(s.dependants[id], r, runOrder); len(s.dependants[id]) == 0 {
			delete(s.dependants, id)
		}
	}
}

// failIfDependencyDid spares a service's new definition, whose failure would take the old instances down.
func (s *Scheduler) failIfDependencyDid(r *run) {
	for _, id := range r.After {
		if dependency := s.dependency(id); !r.active && dependency.live == 0 && !dependency.met() && len(s.Replaced(r.Run)) == 0 {
			s.decide(r, job.Failed, fmt.Sprintf("its dependency %s ended %s; once that has succeeded, run tfmesos retry %s",
				dependency.Spec().ID, dependency.State(), r.Spec.ID))
		}
	}
}

// inputs returns the output folders of a run's dependencies.
func (s *Scheduler) inputs(r *run) []string {
	dirs := make([]string, len(r.After))
	for i, id := range r.After {
		dirs[i] = s.submissions[id].OutputDir()
	}
	return dirs
}
