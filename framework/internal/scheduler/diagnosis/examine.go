package diagnosis

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// The tests of an examination, in their order. Those with no job use an empty image.
const (
	// TestContainer starts one container on the agent, with a GPU if it has any.
	TestContainer = "container"
	// TestAlone gives a container each GPU in turn, and no other.
	TestAlone = "alone"
	// TestJob runs a job's device check, with its small operation, on each GPU.
	TestJob = "job"
	// TestPair runs two tasks at once, of which neither may see the other's GPU.
	TestPair = "side-by-side"
	// TestNoGPU runs a task that has no GPU, and must see none.
	TestNoGPU = "no-gpu"
)

// examination is the part of an Examine that concerns one agent.
type examination struct {
	ds *Diagnoses
	op *fleet.Operation
	on *fleet.Agent
	// job has a nil Role if no job's check is to run here.
	job  fleet.Setup
	full bool
	// offered is how many GPUs Mesos had offered when the agent was discovered.
	offered int
	// container is the check of TestContainer, if there is one.
	container *fleet.SystemTask
}

// Examine starts an operation that discovers every agent, and starts a container there. Given a role, it then runs that role's
// check on each free GPU, and quarantines those that fail while a neighbour passes. With full, it makes the other tests too.
func (ds *Diagnoses) Examine(id string, role *job.Role, full bool) error {
	op, err := ds.fleet.NewOperation(id)
	if err != nil {
		return err
	}
	for _, a := range ds.fleet.Agents() {
		e := &examination{ds: ds, op: op, on: a, full: full}
		if role != nil && a.Matches(role.Constraints) {
			e.job = fleet.Setup{Role: role, Env: role.Env}
		}
		discovery := ds.fleet.Rediscover(a)
		op.Tasks = append(op.Tasks, discovery)
		discovery.Then(func() {
			if e.offered = a.GPUCount(a.LastFree); passed(discovery) {
				fleet.After(ds.fleet.RecheckNow(a), e.testContainer)
			} else {
				e.testJob()
			}
		})
	}
	return nil
}

func (e *examination) add(test string, setup fleet.Setup, gpuID string) *fleet.SystemTask {
	check := e.ds.fleet.AddCheck(e.on, setup, gpuID)
	check.Test, e.op.Tasks = test, append(e.op.Tasks, check)
	return check
}

func (e *examination) isolates() bool { return e.on.Host.Runtime == gpu.RuntimeMesos }

func (e *examination) gpus() int { return e.on.GPUCount(e.on.Total) }

// free counts the GPUs that a check could have now.
func (e *examination) free() int {
	if e.isolates() {
		return e.on.Total.GPUCount - e.ds.state.UsedOn(e.on.ID).GPUs
	}
	return len(e.on.GPUsWhere(e.ds.fleet.Availability))
}

func (e *examination) testContainer() {
	f, setup := e.ds.fleet, e.ds.emptySetup(e.on)
	if setup.Role.Container != nil && e.on.Found.GetDocker().GetVersion() == "" {
		e.testAlone() // the discovery says why there is no container
		return
	}
	e.container = e.add(TestContainer, setup, "")
	switch free := len(e.on.GPUsWhere(f.Availability)); {
	case e.gpus() > 0 && (e.offered == 0 || !e.isolates() && free == 0 && len(e.on.GPUsWhere(f.ByHealth)) > 0):
		f.Skip(e.container, "the agent is busy: tasks have all its GPUs")
	case e.gpus() > 0 && (free > 0 || e.isolates() && !e.on.HasUnfitGPU()):
		e.container.Then(func() { e.ds.noteRuntime(e.on, e.container) })
	default:
		e.container.Setup.Role.GPUs = 0
	}
	fleet.After([]*fleet.SystemTask{e.container}, e.testAlone)
}

// goesOn reports whether the further tests are asked for, and none so far has shown that the agent starts no container.
func (e *examination) goesOn() bool {
	return e.full && e.container != nil && (e.container.State != fleet.Failed || hostCanCause(e.container.Outcome))
}

func (e *examination) testAlone() {
	var checks []*fleet.SystemTask
	if e.goesOn() {
		checks = e.checkEveryGPU(TestAlone, e.ds.emptySetup(e.on))
	}
	fleet.After(checks, func() {
		for _, check := range checks {
			e.ds.noteRuntime(e.on, check)
		}
		e.testJob()
	})
}

func (e *examination) testJob() {
	var checks []*fleet.SystemTask
	if e.job.Role != nil {
		checks = e.checkEveryGPU(TestJob, e.job)
	}
	fleet.After(checks, func() {
		if !e.isolates() {
			e.ds.takeOutFailed(e.on, checks)
		}
		setup := e.job
		if !slices.ContainsFunc(checks, passed) {
			setup = e.ds.emptySetup(e.on)
		}
		if e.goesOn() && e.gpus() > 0 {
			fleet.After(e.testPair(setup), func() { e.add(TestNoGPU, setup, "").Setup.Role.GPUs = 0 })
		}
	})
}

func (e *examination) testPair(setup fleet.Setup) []*fleet.SystemTask {
	if e.gpus() < 2 {
		return nil
	}
	first := e.add(TestPair, setup, "")
	if min(e.free(), e.offered) < 2 {
		e.ds.fleet.Skip(first, "it takes two GPUs that are healthy and free")
		return nil
	}
	second := e.add(TestPair, setup, "")
	e.ds.fleet.Pair(first, second)
	return []*fleet.SystemTask{first, second}
}

func (e *examination) checkEveryGPU(test string, setup fleet.Setup) (checks []*fleet.SystemTask) {
	f, a := e.ds.fleet, e.on
	if e.isolates() {
		// Mesos chooses, so the checks cover every GPU only if they all fit at once.
		for range e.free() {
			checks = append(checks, e.add(test, setup, ""))
		}
		return checks
	}
	for _, device := range a.Devices() {
		check := e.add(test, setup, device.ID)
		switch fault, claimant := a.Host.Fault(device.ID), e.ds.state.Claimant(a.ID, device.ID); {
		case fault != "":
			f.End(check, fleet.Failed, job.Outcome{Cause: cause.GPUFaulty, Reason: fault})
		case device.Missing:
			f.End(check, fleet.Failed, job.Outcome{Cause: cause.NotListed, Reason: gpu.MissingReason})
		case a.ForeignProcess(device.ID) != "":
			f.End(check, fleet.Failed, job.Outcome{Cause: cause.GPUOccupied, Reason: a.ForeignProcess(device.ID)})
		case claimant != nil:
			f.Skip(check, "in use by job %s", claimant.Run.Spec.ID)
		case f.ByUse(a.ID, device.ID) == placement.OtherFramework:
			f.Skip(check, fleet.LockedReason)
		}
		checks = append(checks, check)
	}
	return checks
}
