package diagnosis

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A task that fails its check with no fault found in the host may try other GPUs and other
// hosts, within a budget. So a bad host does not fail a good job, and a bad image soon fails its own.
const (
	maxFailuresOnAHost = 3
	maxHosts           = 3
	// maxContradictions is how often a task's nvidia-smi may stop it for a fault that the host's does not see.
	maxContradictions = 2
	// A run is excluded from a host for a while, since that may be mended meanwhile, and twice as long after each further failure there.
	excludeFor   = 5 * time.Minute
	maxDoublings = 8
)

// exclusion keeps a run's GPU tasks off a host where its check fails on every GPU that was tried.
type exclusion struct {
	until time.Time
	// check is the one that failed, in a form that can be repeated.
	check *fleet.SystemTask
}

// failedChecks returns the attempts that count against a task's budget: those since its
// command last started that failed as a host can make them, and were not found to be its fault.
func failedChecks(task *job.Task) (failed []*job.Attempt) {
	for _, a := range slices.Backward(task.Attempts) {
		if !a.StartedAt.IsZero() {
			break
		}
		if a.State == job.TaskFailed && !a.Uncounted && hostCanCause(a.Outcome) {
			failed = append(failed, a)
		}
	}
	return failed
}

// stoppedBySMI reports whether the task's own nvidia-smi found its GPU unfit, which no image causes.
func stoppedBySMI(a *job.Attempt) bool { return a.Cause.In(cause.GPUFaulty, cause.GPUOccupied) }

// failuresByHost counts a task's failed checks by agent. The first few stops by nvidia-smi are free.
func failuresByHost(task *job.Task) map[string]int {
	counts, free := map[string]int{}, maxContradictions
	for _, a := range failedChecks(task) {
		if stoppedBySMI(a) && free > 0 {
			free--
		} else {
			counts[a.AgentID]++
		}
	}
	return counts
}

// Contradicted reports whether a task's own nvidia-smi has so often disagreed with its host's that it should no longer stop the task.
func Contradicted(task *job.Task) bool {
	bySMI := slices.DeleteFunc(failedChecks(task), func(a *job.Attempt) bool { return !stoppedBySMI(a) })
	return len(bySMI) >= maxContradictions
}

// Awaited reports whether a task has reached the end of its budget, and so must wait for a diagnosis that may find its host at fault.
func (ds *Diagnoses) Awaited(task *job.Task) bool {
	return slices.ContainsFunc(ds.open, func(d *diagnosis) bool {
		if d.Task != task {
			return false
		}
		counts := failuresByHost(task)
		return len(counts) >= maxHosts || counts[d.AgentID] >= maxFailuresOnAHost && !ds.Excludes(d.Run, d.AgentID)
	})
}

// hostAtFault ends a diagnosis, and lets the task run again at no cost, if it has anywhere left to run.
func (ds *Diagnoses) hostAtFault(d *diagnosis) {
	ds.end(d)
	d.Edit().Uncounted = true
	// The task waits for an agent that is away. A server also waits for a driver that lists nothing, as it does for a faulty GPU.
	on := ds.fleet.Agent(d.AgentID)
	if on == nil || ds.fleet.Config.Server && on.Host.Problem != "" && on.HasUnfitGPU() {
		return
	}
	// If this agent has lost nothing for good, any lack of room is another agent's absence, which may end.
	if devices, err := on.GPUs(); err == nil && len(on.GPUsWhere(ds.fleet.Eventually)) == len(devices) {
		return
	}
	if why := ds.hooks.WhyNever(d.Run); why != "" {
		d.Edit().Reason += " No agent is left that could run the task. " + why
		ds.failTask(d)
	}
}

// tryAgain ends a diagnosis that has found nothing.
func (ds *Diagnoses) tryAgain(d *diagnosis) {
	if counts := failuresByHost(d.Task); len(counts) >= maxHosts || counts[d.AgentID] >= maxFailuresOnAHost {
		ds.tryElsewhere(d)
	} else {
		ds.end(d)
	}
}

// tryElsewhere ends a diagnosis that cannot tell the host from the image. The task fails if it has no other host to try.
func (ds *Diagnoses) tryElsewhere(d *diagnosis) {
	ds.end(d)
	r, counts := d.Run, failuresByHost(d.Task)
	if ds.exclusions[r] == nil {
		ds.exclusions[r] = map[string]*exclusion{}
	}
	ds.exclusions[r][d.AgentID] = &exclusion{
		until: ds.driver.Now.Add(excludeFor << min(max(counts[d.AgentID]-1, 0), maxDoublings)),
		check: &fleet.SystemTask{State: fleet.Failed, Outcome: d.Outcome, Setup: d.setup},
	}
	ds.hooks.Excluded(r)
	onOtherHosts := slices.ContainsFunc(ds.open, func(other *diagnosis) bool { return other.Task == d.Task && other.AgentID != d.AgentID })
	if ds.fleet.Agent(d.AgentID) != nil && ds.hooks.WhyNever(r) != "" {
		delete(ds.exclusions, r) // its other tasks have nowhere else to go either
		ds.failTask(d)
	} else if len(counts) >= maxHosts && !onOtherHosts { // one of those may yet be found at fault
		ds.failTask(d)
	}
}

// failTask spares a task that has been launched again, unless that has failed its check too.
func (ds *Diagnoses) failTask(d *diagnosis) {
	if last := d.Task.Last(); last.State == job.TaskFailed && last.Diagnosed {
		ds.hooks.FailTask(d.Run, d.Task)
	}
}

// HasExclusions reports whether the run is, or has been, excluded from any host.
func (ds *Diagnoses) HasExclusions(r *state.Run) bool { return len(ds.exclusions[r]) > 0 }

// Excludes reports whether the run's GPU tasks are kept off an agent.
func (ds *Diagnoses) Excludes(r *state.Run, agentID string) bool {
	e := ds.exclusions[r][agentID]
	return e != nil && ds.driver.Now.Before(e.until)
}

// Passed follows an attempt's check. A host whose driver failed the same check is now known to be at fault.
func (ds *Diagnoses) Passed(a *state.Attempt) {
	if !ds.HasExclusions(a.Run) || len(a.GPUs) == 0 {
		return
	}
	for _, on := range ds.fleet.Agents() {
		if on.ID == a.AgentID || on.Host.Runtime == gpu.RuntimeMesos || !ds.Excludes(a.Run, on.ID) {
			continue
		}
		if check := ds.exclusions[a.Run][on.ID].check; check.Setup.Role.Name == a.Task.Role && check.FailedWith(fleet.DriverCauses...) {
			ds.fleet.MarkFaulty(on, check, gpu.IDs(on.Devices())...)
			delete(ds.exclusions[a.Run], on.ID)
		}
	}
}
