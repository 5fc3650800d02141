package scheduler

import (
	"slices"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Test is what a check of an examination is to show.
type Test string

// The tests of an examination, in their order. Those with no job use an empty image.
const (
	// TestContainer starts one container on the agent, with a GPU if it has any.
	TestContainer Test = "container"
	// TestAlone gives a container each GPU in turn, and no other.
	TestAlone Test = "alone"
	// TestJob runs a job's device check, with its small operation, on each GPU.
	TestJob Test = "job"
	// TestPair runs two tasks at once, of which neither may see the other's GPU.
	TestPair Test = "side-by-side"
	// TestNoGPU runs a task that has no GPU, and must see none.
	TestNoGPU Test = "no-gpu"
)

// examination is the part of an Examine that concerns one agent.
type examination struct {
	*Scheduler
	op *Operation
	on *agent
	// role is nil if no job's check is to run here.
	role *job.Role
	full bool
	// offered is how many GPUs Mesos had offered when the agent was discovered.
	offered int
}

// Examine discovers every agent, and starts a container there. Given a role, it then runs that role's check on each
// free GPU, and quarantines those that fail while a neighbour passes. With full, it makes the other tests too.
func (s *Scheduler) examine(id string, role *job.Role, full bool) error {
	op, err := s.newOperation(id)
	if err != nil {
		return err
	}
	for _, a := range s.sortedAgents() {
		e := &examination{Scheduler: s, op: op, on: a, full: full}
		if role != nil && a.Matches(role.Constraints) {
			e.role = role
		}
		discovery := s.rediscover(a)
		op.Steps = append(op.Steps, discovery)
		discovery.then(func() {
			if e.offered = a.GPUCount(a.lastFree); discovery.State == StepSucceeded {
				e.after(e.recheckNow(), func() { e.after(e.startContainer(), e.checkAlone) })
			} else {
				e.checkJob()
			}
		})
	}
	return nil
}

// after calls next once the steps have ended, which may be at once.
func (e *examination) after(steps []*Step, next func()) {
	if pending := slices.DeleteFunc(slices.Clone(steps), (*Step).Ended); len(pending) > 0 {
		afterAll(pending, next)
	} else {
		next()
	}
}

func (e *examination) add(test Test, check *Step) *Step {
	check.Test, e.op.Steps = test, append(e.op.Steps, check)
	return check
}

func (e *examination) isolates() bool { return e.on.Host.Runtime == gpu.RuntimeMesos }

// busy reports whether every GPU that could be used is some task's, of whatever framework.
func (e *examination) busy() bool {
	return e.offered == 0 || !e.isolates() && len(e.freeGPUs(e.on)) == 0 && len(e.usableGPUs(e.on)) > 0
}

// recheckNow looks again at the GPUs that are set aside, which may have just been mended.
func (e *examination) recheckNow() (checks []*Step) {
	for _, aside := range e.on.setAside {
		aside.dueAt = e.now
	}
	e.recheck(e.on)
	for _, aside := range e.on.setAside {
		checks = append(checks, aside.recheck)
	}
	return checks
}

func (e *examination) startContainer() []*Step {
	role := e.emptyRole(e.on)
	var check *Step
	switch hasGPUs := e.on.GPUCount(e.on.Total) > 0; {
	case role.Container != nil && e.on.found.GetDocker().GetVersion() == "":
		return nil // the discovery says why
	case hasGPUs && e.busy():
		check = e.addCheck(e.on, role, "")
		e.skipStep(check, "the agent is busy: tasks have all its GPUs")
	case hasGPUs && (len(e.freeGPUs(e.on)) > 0 || e.isolates() && !e.on.hasUnfitGPU()):
		check = e.addCheck(e.on, role, "")
		check.then(func() { e.setAsideIfRefused(e.on, check) })
	default:
		check = e.addCPUCheck(e.on, role)
	}
	return []*Step{e.add(TestContainer, check)}
}

// canStart reports whether no test so far has shown that the agent starts no container.
func (e *examination) canStart() bool {
	return slices.ContainsFunc(e.op.Steps, func(step *Step) bool {
		return step.AgentID == e.on.ID && step.Test == TestContainer && (step.State != StepFailed || hostCanCause(step.Outcome))
	})
}

func (e *examination) checkAlone() {
	var checks []*Step
	if e.full && e.canStart() {
		checks = e.checkEveryGPU(TestAlone, e.emptyRole(e.on))
	}
	e.after(checks, func() {
		for _, check := range checks {
			e.setAsideIfRefused(e.on, check)
		}
		e.checkJob()
	})
}

func (e *examination) checkJob() {
	var checks []*Step
	if e.role != nil {
		checks = e.checkEveryGPU(TestJob, e.role)
	}
	e.after(checks, func() {
		if !e.isolates() {
			e.quarantine(e.on, checks)
		}
		role := e.role
		if !slices.ContainsFunc(checks, func(check *Step) bool { return check.State == StepSucceeded }) {
			role = e.emptyRole(e.on)
		}
		if e.full && e.canStart() && e.on.GPUCount(e.on.Total) > 0 {
			e.after(e.checkPair(role), func() { e.add(TestNoGPU, e.addCPUCheck(e.on, role)) })
		}
	})
}

func (e *examination) checkPair(role *job.Role) []*Step {
	if e.on.GPUCount(e.on.Total) < 2 {
		return nil
	}
	free := len(e.freeGPUs(e.on))
	if e.isolates() {
		free = e.on.Total.GPUCount - e.isolatedGPUs(e.on)
	}
	first := e.add(TestPair, e.addCheck(e.on, role, ""))
	if min(free, e.offered) < 2 {
		e.skipStep(first, "it takes two GPUs that are healthy and free")
		return nil
	}
	second := e.add(TestPair, e.addCheck(e.on, role, ""))
	e.pair(first, second)
	return []*Step{first, second}
}

func (e *examination) checkEveryGPU(test Test, role *job.Role) []*Step {
	a := e.on
	var checks []*Step
	if e.isolates() {
		// Mesos chooses, so the checks cover every GPU only if they all fit at once.
		for range a.Total.GPUCount - e.isolatedGPUs(a) {
			checks = append(checks, e.add(test, e.addCheck(a, role, "")))
		}
		return checks
	}

	devices, _ := a.GPUs() // GPUs tells of an agent's problem
	for _, device := range devices {
		check, holder := e.add(test, e.addCheck(a, role, device.ID)), e.ledger.claims[gpuKey{a.ID, device.ID}]
		switch fault, occupant := a.Host.Fault(device.ID), a.occupants[device.ID]; {
		case fault != "":
			e.endStep(check, StepFailed, job.Outcome{Cause: cause.GPUFaulty, Reason: fault})
		case device.Missing:
			e.endStep(check, StepFailed, job.Outcome{Cause: cause.NotListed, Reason: gpu.MissingReason})
		case occupant.outsideMesos():
			e.endStep(check, StepFailed, job.Outcome{Cause: cause.GPUOccupied, Reason: occupant.what})
		case holder != nil:
			e.skipStep(check, "in use by job %s", holder.run.Spec.ID)
		case e.holder(a.ID, device.ID) == placement.OtherFramework:
			e.skipStep(check, "another scheduler's task has locked the GPU")
		}
		checks = append(checks, check)
	}
	return checks
}

func (s *Scheduler) isolatedGPUs(on *agent) int {
	count := 0
	for _, a := range s.ledger.tenants[on.ID] {
		if a.Isolated {
			count += a.role().GPUs
		}
	}
	return count
}
