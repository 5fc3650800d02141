package scheduler

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The causes of a failed check that one broken GPU can have, and those that only
// outdated knowledge of the whole host can excuse. Any other is the job's own.
var (
	gpuCauses  = []string{"no-device-node", "wrong-gpu", "missing-gpu", "driver-unusable", "check-crashed", "check-timeout"}
	hostCauses = []string{"no-gpu-runtime", "no-driver", "driver-mismatch"}
)

// maxFailedChecks is how often a task may fail its check with no fault found in a host.
const maxFailedChecks = 3

// A check that fails on maxSuspects GPUs of one host is the job's fault, without waiting for more to come free.
const maxSuspects = 3

// inquest finds out whether an attempt failed its check through the fault of its
// host. Meanwhile its GPUs are Suspect, and its task may run on others.
//
// The host is discovered again, and if the launch was out of date, that was it.
// Otherwise the job's own check runs on single GPUs. One is quarantined only if
// it fails together with or after a neighbour's pass, so a bad image convicts none.
type inquest struct {
	*attempt
	env   map[string]string
	steps []*Step
	// suspects are the attempt's GPUs, and the neighbours that have failed too.
	suspects []string
}

func (s *Scheduler) mayBeTheHost(a *attempt) bool {
	return (slices.Contains(gpuCauses, a.Cause) || slices.Contains(hostCauses, a.Cause)) &&
		len(a.GPUs) > 0 && !a.Isolated && s.agents[a.AgentID] != nil && !a.run.Doomed() &&
		a.task.Count(job.TaskFailed) < maxFailedChecks
}

func (s *Scheduler) openInquest(a *attempt) {
	q, on := &inquest{attempt: a, suspects: slices.Clone(a.GPUs), env: job.Environment(a.run.Run, a.task, a.Attempt)}, s.agents[a.AgentID]
	s.inquests, a.Investigated = append(s.inquests, q), true
	s.proceed(q, []*Step{s.rediscover(on)}, func() {
		switch {
		case q.outdated(on):
			s.excuse(q)
		case !slices.Contains(gpuCauses, q.Cause):
			s.blameJob(q)
		case len(q.GPUs) > 1:
			s.checkSuspects(q, on, nil)
		default:
			s.askNeighbour(q, on)
		}
	})
}

// proceed calls next once the steps have ended, unless the inquest has been closed by then.
func (s *Scheduler) proceed(q *inquest, steps []*Step, next func()) {
	afterAll(steps, func() {
		if slices.Contains(s.inquests, q) {
			next()
		}
	})
}

// outdated reports whether the attempt would be launched otherwise now.
func (q *inquest) outdated(on *agent) bool {
	all, err := on.GPUs()
	if err != nil || len(q.devices) == 0 {
		return false
	}
	var now []gpu.Device
	for _, then := range q.devices {
		i := slices.IndexFunc(all, func(d gpu.Device) bool { return d.ID == then.ID })
		if i < 0 || all[i].Missing || then.Path != "" && then.Path != all[i].Path {
			return true
		}
		now = append(now, all[i])
	}
	return q.host.Runtime != on.Host.Runtime ||
		!slices.Equal(q.host.Access(q.devices, true).Parameters, on.Host.Access(now, true).Parameters)
}

func (s *Scheduler) hasHealthyGPU(on *agent) bool {
	devices, _ := on.GPUs() // an agent with a problem has none
	return slices.ContainsFunc(devices, func(d gpu.Device) bool {
		health, _ := s.health(on.ID, d.ID)
		return health == Healthy && !d.Missing
	})
}

func (q *inquest) addCheck(s *Scheduler, on *agent, gpuID string) *Step {
	step := s.addCheck(on, q.role(), gpuID)
	step.env, step.outputDir, step.upload = q.env, q.run.OutputDir, q.run.Spec.Upload
	q.steps = append(q.steps, step)
	return step
}

// addCheck adds a step that runs the role's check on one GPU.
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
	return s.addStep(on, &Step{Kind: CheckStep, GPU: gpuID, Image: role.Image(), role: &single, env: role.Env})
}

// askNeighbour follows the failure of every suspect: it takes a GPU that passes to convict them.
func (s *Scheduler) askNeighbour(q *inquest, on *agent) {
	if len(q.suspects) >= maxSuspects || !s.hasHealthyGPU(on) {
		s.blameJob(q)
		return
	}
	neighbour := q.addCheck(s, on, "")
	neighbour.patient = true
	s.proceed(q, []*Step{neighbour}, func() {
		switch {
		case neighbour.State == StepSucceeded:
			s.checkSuspects(q, on, []*Step{neighbour})
		case neighbour.failedAsGPU():
			q.suspects = append(q.suspects, neighbour.GPU)
			s.askNeighbour(q, on)
		default:
			s.closeInquest(q) // nothing was learned, and the task has another try
		}
	})
}

func (s *Scheduler) checkSuspects(q *inquest, on *agent, witnesses []*Step) {
	var checks []*Step
	for _, id := range q.suspects {
		checks = append(checks, q.addCheck(s, on, id))
	}
	s.proceed(q, checks, func() {
		switch {
		case s.quarantine(slices.Concat(witnesses, checks)):
			s.excuse(q)
		case !slices.ContainsFunc(checks, func(check *Step) bool { return !check.failedAsGPU() }):
			s.askNeighbour(q, on)
		default:
			s.closeInquest(q) // nothing was found, and the task has another try
		}
	})
}

// quarantine takes one agent's checks with one image. If any passed, it
// quarantines the GPUs that failed as a broken one does, and reports whether there were any.
func (s *Scheduler) quarantine(checks []*Step) bool {
	if !slices.ContainsFunc(checks, func(check *Step) bool { return check.State == StepSucceeded }) {
		return false
	}
	found := false
	for _, check := range checks {
		if !check.failedAsGPU() {
			continue
		}
		found = true
		if name := gpuName(check.Host, check.GPU); s.fleet.OutOfUse[name].Health != Disabled {
			s.takeOutOfUse(name, Verdict{Quarantined, "it failed a check that a neighbour passed: " + check.Outcome.Reason})
		}
	}
	return found
}

// excuse lets the task run again at no cost, if it has anywhere left to run.
func (s *Scheduler) excuse(q *inquest) {
	s.closeInquest(q)
	q.Excused = true
	s.save(q.run, q.task)
	if why := s.whyNever(q.run); why != "" {
		q.Reason += " No agent is left that could run the task: " + why
		s.blameJob(q)
	}
}

// blameJob fails the task, unless it has been launched again.
func (s *Scheduler) blameJob(q *inquest) {
	s.closeInquest(q)
	switch {
	case q.task.Last() != q.Attempt:
	case q.run.Spec.Gang:
		s.decide(q.run, job.Failed, fmt.Sprintf("%s on %s was the first to fail: %s", q.task.Name(), q.Host, q.Reason))
	case q.task.State == job.TaskQueued:
		s.setTaskState(q.run, q.task, job.TaskFailed)
	}
}

func (s *Scheduler) closeInquest(q *inquest) {
	s.inquests = slices.DeleteFunc(s.inquests, func(other *inquest) bool { return other == q })
	s.wantOffers = true
	for _, step := range q.steps {
		s.skipStep(step, "no longer needed")
	}
}

// tickInquests drops those whose task has failed or was killed. One whose task
// has gone on to run elsewhere is the likeliest to find a broken GPU.
func (s *Scheduler) tickInquests() {
	for _, q := range slices.Clone(s.inquests) {
		if q.run.Retriable() || !q.run.Spec.Gang && q.task.State.Ended() && q.task.State != job.TaskFinished {
			s.closeInquest(q)
		} else if on := s.agents[q.AgentID]; on != nil && slices.ContainsFunc(q.steps, (*Step).awaitsNeighbour) && !s.hasHealthyGPU(on) {
			s.blameJob(q)
		}
	}
}

func (p *Step) awaitsNeighbour() bool { return p.patient && p.waiting() }

func (p *Step) failedAsGPU() bool {
	return p.State == StepFailed && slices.Contains(gpuCauses, p.Outcome.Cause)
}

func (s *Scheduler) whyInquest(r *run) string {
	for _, q := range s.inquests {
		if q.run == r && q.task.State == job.TaskQueued {
			return fmt.Sprintf("finding out whether a GPU of %s or the job is at fault, which may need another of its GPUs to come free", q.Host)
		}
	}
	return ""
}
