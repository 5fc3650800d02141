package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// operationMemory is how long an operation can be asked about once it is done.
const operationMemory = time.Hour

// Operation is the steps that one request asked for.
type Operation struct {
	ID    string
	Steps []*Step

	doneAt time.Time
}

// Done reports whether every step has ended.
func (o *Operation) Done() bool {
	return !slices.ContainsFunc(o.Steps, func(step *Step) bool { return !step.Ended() })
}

func (s *Scheduler) newOperation(now time.Time) (*Operation, error) {
	s.now = now
	if s.offline != "" {
		return nil, refuse(ErrOffline, "the scheduler is not connected to the Mesos master: %s", s.offline)
	}
	op := &Operation{ID: s.newID()}
	s.operations[op.ID] = op
	return op, nil
}

// Operation returns the operation with that id.
func (s *Scheduler) Operation(id string) (*Operation, error) {
	if op := s.operations[id]; op != nil {
		return op, nil
	}
	return nil, refuse(ErrNotFound, "there is no operation %q; a server forgets them when it restarts, so ask again", id)
}

func (s *Scheduler) forgetOperations() {
	for id, op := range s.operations {
		switch {
		case op.doneAt.IsZero() && op.Done():
			op.doneAt = s.now
		case !op.doneAt.IsZero() && s.now.Sub(op.doneAt) >= operationMemory:
			delete(s.operations, id)
		}
	}
}

// Pull pulls the images on every agent that meets the constraints. With keep, they join the standing list.
func (s *Scheduler) Pull(now time.Time, images []string, constraints []job.Constraint, keep bool) (*Operation, error) {
	op, err := s.newOperation(now)
	if err != nil {
		return nil, err
	}
	for _, name := range images {
		for _, a := range s.sortedAgents() {
			if a.Matches(constraints) {
				if step := s.pull(a, name, true); !slices.Contains(op.Steps, step) {
					op.Steps = append(op.Steps, step)
				}
			}
		}
		if keep {
			_ = s.ForgetImage(name) // it need not be there
			s.fleet.Images = append(s.fleet.Images, StandingImage{imageKey(name), constraints})
			s.saveFleet()
		}
	}
	return op, nil
}

// Examine discovers every agent. Given a role, it then runs that role's check on
// each free GPU, and quarantines those that fail while a neighbour passes.
func (s *Scheduler) Examine(now time.Time, role *job.Role) (*Operation, error) {
	op, err := s.newOperation(now)
	if err != nil {
		return nil, err
	}
	for _, a := range s.sortedAgents() {
		discovery := s.rediscover(a)
		op.Steps = append(op.Steps, discovery)
		if role != nil && a.Matches(role.Constraints) {
			discovery.then(func() { op.Steps = append(op.Steps, s.checkEveryGPU(a, role)...) })
		}
	}
	return op, nil
}

func (s *Scheduler) checkEveryGPU(a *agent, role *job.Role) []*Step {
	var checks []*Step
	if a.Host.Runtime == gpu.RuntimeMesos {
		// Mesos chooses, so the checks cover every GPU only if they all fit at once.
		for range a.Total.GPUCount - s.isolatedGPUs(a) {
			checks = append(checks, s.addCheck(a, role, ""))
		}
		return checks
	}

	devices, _ := a.GPUs() // GPUs tells of an agent's problem
	for _, device := range devices {
		checks = append(checks, s.addCheck(a, role, device.ID))
	}
	afterAll(checks, func() { s.quarantine(checks) })
	for i, device := range devices {
		holder := s.ledger.claims[gpuKey{a.ID, device.ID}]
		switch {
		case device.Missing:
			s.endStep(checks[i], StepFailed, job.Outcome{Cause: "not-listed", Reason: gpu.MissingReason})
		case holder != nil:
			s.skipStep(checks[i], "in use by job %s", holder.run.Spec.ID)
		case s.ledger.Hold(a.ID, device.ID) == placement.HeldElsewhere:
			s.skipStep(checks[i], "another scheduler's task has locked the GPU")
		}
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
