package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// maxHistory bounds the attempts kept of a task that restarts for ever.
const maxHistory = 100

// newAttempt records a new attempt and claims its GPUs.
func (s *Scheduler) newAttempt(r *run, task *job.Task, place placement.Placement) *attempt {
	on, role := place.Offer.Agent, r.Spec.Role(task.Role)
	task.Launches++
	s.launches++
	s.accounts.Of(r.Spec.Owner).LastLaunch = s.launches
	record := &job.Attempt{
		// Marathon's clients read the job's id from the text before the last dot.
		ID:          fmt.Sprintf("%s.%s-%d-%d%s", r.Spec.FlatID(), r.ID, task.Seq, task.Launches, s.history.Restored),
		Number:      task.NextNumber(),
		State:       job.TaskStaging,
		FrameworkID: s.frameworkID,
		AgentID:     on.ID,
		AgentURL:    on.URL,
		Host:        on.Hostname,
		Fields:      place.Fields,
		Simulated:   on.Host.Simulated != "" && role.GPUs > 0,
		Isolated:    place.Isolated,
		GPUs:        gpu.IDs(place.GPUs),
		Ports:       place.Ports,
		LaunchedAt:  s.now,
	}
	if r.Spec.Gang {
		record.Address = fmt.Sprintf("%s:%d", agentAddress(on), role.PortNamed(job.PeerPort, place.Ports))
	}
	if r.Spec.Retries == job.Unlimited {
		s.trimHistory(r, task)
	}
	task.Attempts = append(task.Attempts, record)
	s.activate(r)
	s.setTaskState(r, task, job.TaskStaging)
	a := s.track(r, task, record)
	a.host, a.devices = on.Host, place.GPUs
	s.heardOf(a)
	return a
}

// agentAddress returns the host in the agent's URL, which is known to be reachable, as its name is not.
func agentAddress(on *placement.Agent) string {
	_, address, _ := strings.Cut(on.URL, "://")
	if i := strings.LastIndex(address, ":"); i > 0 {
		return address[:i]
	}
	return on.Hostname
}

// launch describes an attempt to Mesos.
func (s *Scheduler) launch(a *attempt, place placement.Placement) msg.Launch {
	r, on, role := a.run, place.Offer.Agent, new(*a.role())
	role.Cmd, role.Args = job.Command(r.Run, a.task)
	env := job.Environment(r.Run, a.task, a.Attempt)
	if inputs := s.inputs(r); len(inputs) > 0 {
		env["TFMESOS_INPUT_DIR"], env["TFMESOS_INPUT_DIRS"] = inputs[0], strings.Join(inputs, ":")
		if role.Container != nil {
			role.Container = new(*role.Container)
			role.Container.Volumes = slices.Clip(role.Container.Volumes)
			for _, dir := range inputs {
				role.Container.Volumes = append(role.Container.Volumes, job.Volume{HostPath: dir, ContainerPath: dir, ReadOnly: true})
			}
		}
	}

	return msg.Launch{
		Executor:   s.agents[on.ID].executor.path,
		SkipHealth: contradicted(a.task) >= maxContradictions,
		Upload:     r.Spec.Upload,
		AwaitStart: r.Spec.Gang,
		TaskID:     a.ID,
		JobID:      r.Spec.ID,
		Labels:     r.Spec.Labels,
		Role:       role,
		Env:        env,
		OutputDir:  r.OutputDir,
		Agent:      *on,
		Used:       place.Used,
		GPUs:       place.GPUs,
		Isolated:   place.Isolated,
		ForcePull:  s.agents[on.ID].owesPull(role, r.SubmittedAt),
	}
}
