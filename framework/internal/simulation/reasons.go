package simulation

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// staleFor is how long a waiting reason may be untrue once the faults have stopped, since news takes its time.
const staleFor = 2 * time.Minute

const beyondLimit = "unless its limit is raised"

var namesDependency = regexp.MustCompile(`Waiting for (/\S+)(?: #\d+| \(.*?\))? to (finish|be ready)`)

// checkReasons compares what each waiting run is told with what is so.
func (o *oracle) checkReasons() {
	explain := o.server.scheduler.Explainer()
	for _, run := range o.runs {
		waits := slices.ContainsFunc(run.Tasks, func(task *job.Task) bool { return isQueued(task) || task.State == job.TaskUnreachable })
		if run.Result != nil || !waits && (run.State() != job.Queued || run.Service != nil) {
			delete(o.untrue, run)
			continue
		}
		launches, reason := 0, explain(run.ID)
		for _, task := range run.Tasks {
			launches += task.Launches
		}
		o.require(reason != "", Reasons, "%s waits with none", run.ID)
		if slices.ContainsFunc(run.Tasks, isQueued) && !run.Stopping() {
			o.require(run.Deferred == strings.Contains(reason, "tfmesos undefer"), Reasons, "%s is deferred: %t, and is told: %s", run.ID, run.Deferred, reason)
		}
		if strings.Contains(reason, beyondLimit) {
			o.counts["reasons that ask for a higher limit"]++
			o.require(o.beyondLimits(run), Reasons, "%s is within its limits, and is told: %s", run.ID, reason)
		}
		// This needs no news from Mesos, so it may never be stale.
		blocked := launches == 0 && slices.ContainsFunc(o.runs, func(other *job.Run) bool {
			return other.Result == nil && other.Service == nil && other.Spec.Sweep == nil && run.Reads(other.Submission)
		})
		o.require(!blocked || !strings.Contains(reason, scheduler.NextOffer), Reasons, "%s waits for a dependency, and is told: %s", run.ID, reason)
		if last, known := o.untrue[run]; !o.calm() || o.plausible(run, reason) {
			delete(o.untrue, run)
		} else if !known || last.launches != launches {
			o.untrue[run] = untrueReason{o.clock, launches}
		} else {
			o.require(o.clock-last.since < staleFor, Reasons, "%s has been told for %s: %s", run.ID, staleFor, reason)
		}
	}
}

// untrueReason says since when a run has been told one. A further launch starts the time anew.
type untrueReason struct {
	since    time.Duration
	launches int
}

func (o *oracle) plausible(run *job.Run, reason string) bool {
	says := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(reason, text) })
	}
	switch dependency := namesDependency.FindStringSubmatch(reason); {
	case says(scheduler.NextOffer, "not connected", "No agent has", "Pausing", "Sending the executor", job.ExperimentsFile):
		return false // none of it lasts, and users ask only for what fits
	case dependency != nil:
		o.counts["reasons that name a dependency"]++
		return slices.Contains(run.Spec.Dependencies, dependency[1]) && slices.ContainsFunc(o.runs, func(other *job.Run) bool {
			return other.Spec.ID == dependency[1] && (other.Result == nil || other.Result.State != job.Succeeded && !run.Spec.AfterAny)
		})
	case says("in use", "is using"):
		o.counts["reasons that say in use"]++
		inUse := false
		o.eachTask(func(_ *job.Run, task *job.Task) { inUse = inUse || task.Last() != nil && task.Last().Open() })
		return inUse
	}
	return true
}
