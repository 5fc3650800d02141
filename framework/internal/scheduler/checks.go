package scheduler

import (
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// addCheck adds a step that runs the role's check on one GPU, which is any healthy one if gpuID is empty.
func (s *Scheduler) addCheck(on *agent, role *job.Role, gpuID string) *Step {
	single := *role
	single.GPUs, single.Check, single.Ports, single.Constraints = 1, job.CheckEnforce, nil, nil
	single.Network, single.HealthChecks, single.ReadinessChecks = nil, nil, nil
	if role.Container != nil {
		// Every GPU must be judged on the same image.
		container := *role.Container
		container.ForcePull, single.Container = false, &container
	}
	if single.Cmd == "" && len(single.Args) == 0 {
		single.Cmd = "true" // never run, but Docker starts no container without a command
	}
	return s.addStep(on, &Step{Kind: msg.Check, GPU: gpuID, Image: role.Image(), role: &single, env: role.Env})
}

// addCPUCheck adds a step that runs the role's check with no GPU, and so shows that it sees none.
func (s *Scheduler) addCPUCheck(on *agent, role *job.Role) *Step {
	check := s.addCheck(on, role, "")
	check.role.GPUs = 0
	return check
}

// emptyRole is for a check that only the host can fail. It finds no Python, and so looks at the device nodes alone.
func (s *Scheduler) emptyRole(on *agent) *job.Role {
	role := &job.Role{CPUs: 0.01, Mem: 64, CheckTimeoutSeconds: 60, Env: map[string]string{"PATH": "/nonexistent"}}
	if !s.config.NoContainers && on.Host.Runtime != gpu.RuntimeMesos { // Mesos's containerizer cannot use Docker's images
		role.Container = &job.Container{Image: tfmesospb.EmptyImage}
	}
	return role
}

// setAsideIfRefused takes the result of a check with the emptyRole.
func (s *Scheduler) setAsideIfRefused(on *agent, check *Step) {
	if check.failedWith(refusalCauses) && check.GPU != "" {
		s.putAside(on, check, check.GPU)
	} else if aside := on.asideOf(check.GPU); aside != nil && check.State == StepSucceeded && aside.failed.failedWith(refusalCauses) {
		s.bringBack(on, check.GPU)
	}
}

// pair has two checks made at the same time, or neither.
func (s *Scheduler) pair(a, b *Step) {
	a.partner, b.partner = b, a
	for _, check := range []*Step{a, b} {
		check.then(func() {
			if !a.ready || !b.ready {
				s.skipStep(check.partner, "the other task of the pair did not start")
			}
		})
	}
}

// startPair lets the step and its partner make their checks, once both are ready. Mesos may lose the message, so it is repeated.
func (s *Scheduler) startPair(step *Step) {
	if step.partner == nil || !step.ready || !step.partner.ready {
		return
	}
	for _, check := range []*Step{step, step.partner} {
		if check.State == StepRunning {
			s.call(msg.Start{TaskRef: check.ref()})
		}
	}
}
