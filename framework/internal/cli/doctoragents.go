package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// examination is a finished operation, with the agents as it left them.
type examination struct {
	steps  []client.Step
	agents []client.Agent
	// probed is set if a job's check was asked for.
	probed bool
	// embedded is set if the agents are this machine, whose own checks have said what it lacks.
	embedded bool
	// transient is set if the framework ends with this command, and its quarantines with it.
	transient bool
}

func (d *diagnosis) checkCluster(e examination) {
	for _, step := range e.steps {
		if step.Kind == client.StepDiscover {
			d.checkAgent(e, step)
		}
	}
	switch {
	case len(d.Agents) == 0:
		d.add("agents", gradeFailed, "the master has no active agent; start one with the flags from tfmesos agent-config, or read its log")
	case e.probed && len(d.GPUs) == 0:
		d.add("gpus", gradeFailed, "no agent has a GPU on which to run the check, or none that meets the job's constraints")
	case e.transient && slices.ContainsFunc(d.GPUs, func(g gpuDiagnosis) bool { return g.Health == client.Quarantined }):
		d.add("quarantine", gradeInfo, "it ends with this command, which was its own framework; to keep it, run doctor against the server")
	}
}

func (d *diagnosis) checkAgent(e examination, discovery client.Step) {
	var agent client.Agent
	if i := slices.IndexFunc(e.agents, func(a client.Agent) bool { return a.ID == discovery.Agent }); i >= 0 {
		agent = e.agents[i]
	}
	a := agentDiagnosis{
		ID: discovery.Agent, Host: discovery.Host, Fetched: discovery.State == client.StepSucceeded,
		GPUs: agent.Declared, Simulated: agent.Simulated, Driver: agent.Driver, Findings: []finding{},
	}
	if agent.Declared > 0 {
		a.Runtime = agent.Runtime
	}

	checked, passed := map[string]bool{}, false
	for _, step := range e.steps {
		if step.Kind == client.StepCheck && step.Agent == a.ID {
			d.GPUs = append(d.GPUs, diagnoseGPU(step, agent))
			checked[step.GPU] = step.State != client.StepSkipped
			passed = passed || step.State == client.StepSucceeded && step.Image != ""
		}
	}

	if a.Fetched && agent.Discovery != nil {
		a.Docker = agent.Discovery.Docker
		a.checkDriver(agent, e.embedded)
		if !e.embedded && !passed {
			a.checkDocker(agent)
		}
	} else if !a.Fetched {
		a.Findings = append(a.Findings, finding{"executor", stepGrade(discovery), "cannot run the executor: " + discovery.Reason, discovery.Message})
	}
	for _, g := range agent.GPUs {
		if !checked[g.ID] {
			a.checkHealth(g)
		}
	}
	if agent.Drained {
		a.add("drain", gradeInfo, "it is drained, and gets no job until tfmesos undrain, or the end of its maintenance in Mesos")
	}
	a.Result = worst(a.Findings)
	d.Agents = append(d.Agents, a)
}

func (a *agentDiagnosis) add(check string, result grade, format string, args ...any) {
	a.Findings = append(a.Findings, finding{Check: check, Result: result, Detail: fmt.Sprintf(format, args...)})
}

func (a *agentDiagnosis) checkDriver(agent client.Agent, embedded bool) {
	switch found := agent.Discovery; {
	case found.GPUProblem != "":
		a.add("driver", gradeFailed, "%s", found.GPUProblem)
	case agent.Problem != "":
		a.add("gpus", gradeFailed, "%s", agent.Problem)
	case agent.Declared > 0 && found.Found == 0 && agent.Driver == "":
		a.add("driver", gradeFailed, "the agent declares GPUs, but its host has no NVIDIA driver: install it, and reboot")
	case agent.Declared > 0 && found.Found == 0:
		a.add("driver", gradeFailed, "the agent declares GPUs, but no driver on its host lists one: see nvidia-smi -L and the kernel's log there")
	case agent.Declared == 0 && found.Found > 0 && !embedded:
		a.add("gpus", gradeWarning, "the host has GPUs, but its agent declares none: restart it with the flags from tfmesos agent-config")
	}
}

// checkDocker goes by what is installed, so it is for agents where no GPU has passed a check in a container.
func (a *agentDiagnosis) checkDocker(agent client.Agent) {
	found := agent.Discovery
	needed := agent.Declared > 0 && agent.Runtime != string(gpu.RuntimeMesos)
	switch {
	case found.DockerProblem != "" && needed:
		a.add("docker", gradeFailed, "%s", found.DockerProblem)
	case found.DockerProblem != "":
		a.add("docker", gradeWarning, "%s", found.DockerProblem)
	case !needed || found.Found == 0 || slices.Contains(found.Runtimes, agent.Runtime):
	case len(found.Runtimes) == 0:
		a.add("toolkit", gradeFailed, "Docker has no way to give a container a GPU: %s", gpu.NoRuntimeFix)
	default:
		a.add("toolkit", gradeFailed, "the agent's runtime is %s, but its Docker supports only %s: restart it with the flags from tfmesos agent-config",
			agent.Runtime, strings.Join(found.Runtimes, ", "))
	}
}

func (a *agentDiagnosis) checkHealth(g client.GPU) {
	result := gradeFailed
	switch g.Health {
	case client.Healthy:
		return
	case client.Disabled:
		result = gradeInfo
	case client.Suspect:
		result = gradeWarning
	}
	a.add("health", result, "%s", strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", markSimulated(g.ID, a.Simulated), g.Health, g.Reason), ": "))
}

func diagnoseGPU(check client.Step, agent client.Agent) gpuDiagnosis {
	g := gpuDiagnosis{
		Host: check.Host, GPU: check.GPU, Simulated: check.Simulated, Result: stepGrade(check),
		Cause: check.Cause, Reason: check.Reason, Evidence: check.Message, Report: check.Report,
	}
	if i := slices.IndexFunc(agent.GPUs, func(known client.GPU) bool { return known.ID == g.GPU }); i >= 0 {
		g.Health = agent.GPUs[i].Health
	}
	switch {
	case g.Result == gradeFailed && g.Health == client.Quarantined:
		g.Reason += " The GPU is quarantined; once it is mended, run tfmesos gpus enable " + g.GPU
	case g.Result != gradeOK:
	case g.Health == client.Quarantined:
		g.Result, g.Reason = gradeWarning, "It passed, but is still quarantined; to use it again, run tfmesos gpus enable "+g.GPU
	case g.Report != nil && g.Report.Note != "":
		g.Result, g.Reason = gradeWarning, g.Report.Note
	}
	return g
}

func stepGrade(step client.Step) grade {
	switch step.State {
	case client.StepSucceeded:
		return gradeOK
	case client.StepFailed:
		return gradeFailed
	}
	return gradeSkipped
}
