package scheduler

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A check that fails on maxSuspects GPUs of one host is no single GPU's fault, without waiting for more to come free.
const maxSuspects = 3

// inquest finds out whether an attempt failed to start through the fault of its
// host. Meanwhile its GPUs are Suspect, and its task may run on others.
//
// The host's GPUs are read again first. If that shows a fault, or a changed driver or device path,
// the task is excused. If Docker refused it, an empty container is tried in its place.
// Otherwise the job's own check runs on single GPUs. One is taken out of use only if
// it fails together with or after a neighbour's pass, which a bad image never gives.
type inquest struct {
	*attempt
	env   map[string]string
	steps []*Step
	// suspects are the attempt's GPUs, and the neighbours that have failed too.
	suspects []string
}

func (s *Scheduler) mayBeTheHost(a *attempt) bool {
	return hostCanCause(a.Outcome) && a.role().GPUs > 0 && !a.run.Terminating() && len(failuresByHost(a.task)) <= maxHosts &&
		(s.agents[a.AgentID] != nil || failuresByHost(a.task)[a.AgentID] < maxFailuresOnAHost)
}

func (s *Scheduler) openInquest(a *attempt) {
	if a.Diagnosed = true; s.agents[a.AgentID] == nil {
		return // it cannot be looked at, so the task has another try
	}
	q, on := &inquest{attempt: a, env: job.Environment(a.run.Run, a.task, a.Attempt)}, s.agents[a.AgentID]
	if !a.Isolated { // Mesos would give them out all the same
		q.suspects = slices.Clone(a.GPUs)
	}
	s.inquests = append(s.inquests, q)
	discovery := s.rediscover(on)
	s.proceed(q, []*Step{discovery}, func() {
		switch health := slices.Contains(healthCauses, q.Cause); {
		case q.outdated(on), slices.ContainsFunc(q.GPUs, on.isUnfit), q.Isolated && s.hasGPUOutOfUse(on):
			s.excuse(q)
		case discovery.cutShort():
			s.tryAgain(q)
		case health && discovery.found.GetIndexed(): // the host's nvidia-smi has answered, and sees nothing wrong
			s.tryAgain(q)
		case q.Isolated, s.isAvoided(q.run, on.ID), slices.Contains(hostCauses, q.Cause):
			s.tryElsewhere(q)
		case slices.Contains(refusalCauses, q.Cause):
			s.checkWithEmptyImage(q, on)
		case health || len(q.GPUs) > 1:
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
	if err != nil {
		return on.found.GetGpuProblem() != ""
	} else if len(q.devices) == 0 {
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

// usableGPUs returns the agent's GPUs that a task could have, now or once they are free.
func (s *Scheduler) usableGPUs(on *agent) []string {
	devices, _ := on.GPUs() // an agent with a problem has none
	return gpu.IDs(slices.DeleteFunc(slices.Clone(devices), func(d gpu.Device) bool {
		return d.Missing || s.onlyHealth(on.ID, d.ID) != placement.Available
	}))
}

// hasGPUOutOfUse reports whether placement keeps GPU tasks off the agent, if its isolator chooses the GPUs.
func (s *Scheduler) hasGPUOutOfUse(on *agent) bool {
	return slices.ContainsFunc(on.Host.Devices, func(d gpu.Device) bool { return s.onlyHealth(on.ID, d.ID) == placement.OutOfUse })
}

func (s *Scheduler) freeGPUs(on *agent) []string {
	return slices.DeleteFunc(s.usableGPUs(on), func(id string) bool { return s.holder(on.ID, id) != placement.Available })
}

// asStep returns the attempt as a check that has failed, and that can be repeated.
func (q *inquest) asStep() *Step {
	return &Step{State: StepFailed, Outcome: q.Outcome, role: q.role(), env: q.env, outputDir: q.run.OutputDir, upload: q.run.Spec.Upload}
}

func (q *inquest) addCheck(s *Scheduler, on *agent, gpuID string) *Step {
	step := s.addCheck(on, q.role(), gpuID)
	step.env, step.outputDir, step.upload, step.of = q.env, q.run.OutputDir, q.run.Spec.Upload, q.run
	q.steps = append(q.steps, step)
	return step
}

// checkWithEmptyImage follows Docker's refusal. The host's free GPUs are tried too, since the fault is likely to be theirs as well.
func (s *Scheduler) checkWithEmptyImage(q *inquest, on *agent) {
	var checks []*Step
	for _, id := range slices.Concat(q.suspects, s.freeGPUs(on)) {
		check := s.addCheck(on, s.emptyRole(on), id)
		check.then(func() {
			if s.setAsideIfRefused(on, check); on.asideOf(id) != nil && slices.Contains(q.GPUs, id) && slices.Contains(s.inquests, q) {
				s.excuse(q)
			}
		})
		checks = append(checks, check)
	}
	own := checks[:len(q.suspects)]
	s.proceed(q, own, func() {
		if slices.ContainsFunc(own, func(check *Step) bool { return check.State == StepFailed && !check.cutShort() }) {
			s.tryElsewhere(q)
		} else {
			s.tryAgain(q)
		}
	})
}

// askNeighbour follows the failure of every suspect: only a GPU that passes shows that they are at fault.
func (s *Scheduler) askNeighbour(q *inquest, on *agent) {
	if len(q.suspects) >= maxSuspects || len(s.usableGPUs(on)) == 0 {
		s.tryElsewhere(q)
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
			s.tryAgain(q)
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
		case s.quarantine(on, slices.Concat(witnesses, checks)):
			s.excuse(q)
		case !slices.ContainsFunc(checks, func(check *Step) bool { return !check.failedAsGPU() }):
			s.askNeighbour(q, on)
		default:
			s.tryAgain(q)
		}
	})
}

// quarantine takes one agent's checks with one image. If any passed, it takes out of use the GPUs that
// failed as a broken one does, and reports whether there were any. Where the fault may pass, they are only set aside.
func (s *Scheduler) quarantine(on *agent, checks []*Step) bool {
	if !slices.ContainsFunc(checks, func(check *Step) bool { return check.State == StepSucceeded }) {
		return false
	}
	for _, check := range checks {
		switch name := gpuName(check.Host, check.GPU); {
		case !check.failedAsGPU() || on.isUnfit(check.GPU):
		case check.failedWith(healthCauses):
			s.putAside(on, check, check.GPU)
		case s.fleet.OutOfUse[name].Health != msg.Disabled:
			s.takeOutOfUse(name, msg.Condition{Health: msg.Quarantined, Reason: "it failed a check that a neighbour passed: " + check.Outcome.Reason})
		}
	}
	return slices.ContainsFunc(checks, (*Step).failedAsGPU)
}

// excuse lets the task run again at no cost, if it has anywhere left to run.
func (s *Scheduler) excuse(q *inquest) {
	s.closeInquest(q)
	q.Uncounted = true
	s.save(q.run, q.task)
	// The task waits for an agent that is away. A server also waits for a driver that lists nothing, as it does for a faulty GPU.
	on := s.agents[q.AgentID]
	if on == nil || s.config.DiscoverAll && on.Host.Problem != "" && on.hasUnfitGPU() {
		return
	}
	// If this agent has lost nothing for good, any lack of room is another agent's absence, which may end.
	devices, err := on.GPUs()
	if err == nil && !slices.ContainsFunc(devices, func(d gpu.Device) bool { return d.Missing || s.outForGood(on.ID, d.ID) }) {
		return
	}
	if why := s.whyNever(q.run); why != "" {
		q.Reason += " No agent is left that could run the task: " + why
		s.failTask(q)
	}
}

func (s *Scheduler) closeInquest(q *inquest) {
	s.inquests = slices.DeleteFunc(s.inquests, func(other *inquest) bool { return other == q })
	s.wantOffers = true
	for _, step := range q.steps {
		s.skipStep(step, "no longer needed")
	}
}

// stopChecks ends the inquests of a run that has failed or was killed, and reports
// whether the run must wait for a check of theirs, which has its environment, to be gone.
func (s *Scheduler) stopChecks(r *run) bool {
	for _, q := range slices.Clone(s.inquests) {
		if q.run == r {
			s.closeInquest(q)
		}
	}
	return r.checks > 0 && r.Service == nil
}

// settleChecked ends the runs that were waiting only for a check when the scheduler last stopped.
func (s *Scheduler) settleChecked() {
	var ended []*run
	for _, r := range s.runs {
		if r.Result == nil && r.unended == 0 && len(r.Tasks) > 0 && r.Service == nil {
			ended = insert(ended, r, runOrder)
		}
	}
	for _, r := range ended {
		s.settle(r)
	}
}

// tickInquests drops those whose task has failed or was killed. One whose task
// has gone on to run elsewhere is the likeliest to find a broken GPU.
func (s *Scheduler) tickInquests() {
	for _, q := range slices.Clone(s.inquests) {
		switch on := s.agents[q.AgentID]; {
		case !slices.Contains(s.inquests, q): // it has ended with an earlier one's run
		case q.run.Retriable() || !q.run.Spec.Gang && q.task.State.Ended() && q.task.State != job.TaskFinished:
			s.closeInquest(q)
		case on != nil && slices.ContainsFunc(q.steps, (*Step).awaitsNeighbour) && len(s.usableGPUs(on)) == 0:
			s.tryElsewhere(q)
		}
	}
}

func (p *Step) awaitsNeighbour() bool { return p.patient && p.waiting() }

func (s *Scheduler) hasInquest(r *run) bool {
	return slices.ContainsFunc(s.inquests, func(q *inquest) bool { return q.run == r })
}

func (s *Scheduler) inquestsOn(r *run, agentID string) (count int) {
	for _, q := range s.inquests {
		if q.run == r && q.AgentID == agentID {
			count++
		}
	}
	return count
}

func (s *Scheduler) whyInquest(r *run) string {
	for _, q := range s.inquests {
		if q.run == r && q.task.State == job.TaskQueued {
			return fmt.Sprintf("finding out whether a GPU of %s or the job is at fault, which may need another of its GPUs to come free", q.Host)
		}
	}
	return ""
}
