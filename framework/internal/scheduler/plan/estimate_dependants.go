package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// result returns the time that the estimate has reached, unless a job that waits for a dependency may have gone first by then.
func (e *estimate) result() (start time.Time, whyNot string) {
	if !e.now.After(e.p.Driver.Now) {
		return e.now, ""
	}
	var first *state.Run
	known := map[*state.Dependency]bool{}
	for r := range e.p.State.Dependants() {
		if e.steps += stepsPerPlace; e.mayGoFirst(r) && e.mayBeReleased(r, known) && (first == nil || r.Seq < first.Seq) {
			first = r
		}
		if e.steps > maxSteps {
			return time.Time{}, ""
		}
	}
	if first != nil {
		return time.Time{}, fmt.Sprintf("%s waits for %s, and may then start first.", first.Spec.ID, first.WaitsFor().Name())
	}
	return e.now, ""
}

// mayBeReleased reports whether the run waits for a dependency that may have been met by now. It keeps its answers in known.
func (e *estimate) mayBeReleased(r *state.Run, known map[*state.Dependency]bool) bool {
	dependency := r.WaitsFor()
	if dependency == nil || r.Deferred {
		return false
	}
	if _, asked := known[dependency]; !asked {
		known[dependency] = dependency.Spec().IsService() || !slices.ContainsFunc(dependency.Meant(), func(record *job.Run) bool {
			e.steps++
			other := e.run(e.p.State.Run(record.ID))
			return other.Result == nil && (other.open > 0 || len(other.waiting) > 0 && !other.pastTimeout(e.now) && !e.mayBeReleased(other.Run, known))
		})
	}
	return known[dependency]
}
