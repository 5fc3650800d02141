package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// examination is a finished operation, with the agents as it left them.
type examination struct {
	steps  []client.Step
	agents []client.Agent
	// probed is set if a job's check was asked for.
	probed bool
	// recommended is set if that job's image is doctor's own choice, which a host need not be able to pull.
	recommended bool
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
		d.add("agents", gradeFailed, "the master has no active agent; if one has exited, its log says why; on its host, start it with the flags from `tfmesos agent-config`")
	case e.probed && len(d.GPUs) == 0:
		d.add("gpus", gradeFailed, "no agent has a GPU on which to run the check, or none that meets the job's constraints; see `tfmesos gpus`")
	case e.transient && slices.ContainsFunc(d.GPUs, func(g gpuDiagnosis) bool { return g.Health == client.Quarantined }):
		d.add("quarantine", gradeInfo, "it ends with this command, which was its own framework; to keep it, run `tfmesos doctor --server URL`")
	}
}

func (d *diagnosis) checkAgent(e examination, discovery client.Step) {
	var agent client.Agent
	if i := slices.IndexFunc(e.agents, func(a client.Agent) bool { return a.ID == discovery.Agent }); i >= 0 {
		agent = e.agents[i]
	}
	a := agentDiagnosis{
		ID: discovery.Agent, Host: discovery.Host, Fetched: discovery.State == client.StepSucceeded,
		GPUs: agent.Declared, Simulated: agent.Simulated, Driver: agent.Driver, Executor: agent.Executor, Findings: []finding{},
	}
	if agent.Declared > 0 {
		a.Runtime = agent.Runtime
	}

	checked, passed := map[string]bool{}, false
	for _, step := range e.steps {
		switch {
		case step.Kind != client.StepCheck || step.Agent != a.ID:
			continue
		case step.Test == client.TestContainer:
			a.checkContainer(step, agent)
		default:
			g := diagnoseGPU(step, agent, e.recommended)
			d.GPUs, checked[g.GPU] = append(d.GPUs, g), checked[g.GPU] || g.Result != gradeSkipped
		}
		passed = passed || step.State == client.StepSucceeded && step.Image != "" && step.GPU != ""
	}

	switch {
	case a.Fetched && agent.Discovery != nil:
		a.Docker = agent.Discovery.Docker
		a.checkDriver(agent, e.embedded)
		if problem := agent.Discovery.CDIProblem; problem != "" && agent.Declared > 0 {
			a.add("cdi", gradeFailed, "%s", problem)
		}
		if !e.embedded && !passed {
			a.checkDocker(agent)
		}
	case discovery.State == client.StepSkipped && agent.ID == "":
		a.add("agent", gradeFailed, "it has left the cluster; its log says why, as on its host with `journalctl -u tfmesos-agent`")
	case !a.Fetched:
		a.Findings = append(a.Findings, finding{"executor", stepGrade(discovery), "cannot run the executor: " + discovery.Reason, discovery.Message})
	}
	for _, g := range agent.GPUs {
		// One fault of the whole host, which has been named, is that of each of its GPUs.
		if !checked[g.ID] && (g.Health != client.Faulty || !a.hasSaid(g.Reason)) {
			a.checkHealth(g)
		}
	}
	if agent.Drained {
		a.add("drain", gradeInfo, "it is drained, and gets no job until its maintenance in Mesos ends, or you run `tfmesos undrain %s`", a.Host)
	}
	a.Result = worst(a.Findings)
	d.Agents = append(d.Agents, a)
}

func (a *agentDiagnosis) add(check string, result grade, format string, args ...any) {
	a.Findings = append(a.Findings, finding{Check: check, Result: result, Detail: fmt.Sprintf(format, args...)})
}

// hasSaid reports whether a finding of the whole host already gives the evidence that is in a GPU's reason.
func (a *agentDiagnosis) hasSaid(reason string) bool {
	evidence := reason
	if _, rest, found := strings.Cut(reason, ": "); found {
		evidence = rest
	}
	return slices.ContainsFunc(a.Findings, func(f finding) bool { return f.Check != "health" && strings.Contains(f.Detail, evidence) })
}

// checkContainer takes the result of starting a container as a job would.
func (a *agentDiagnosis) checkContainer(step client.Step, agent client.Agent) {
	what := "a container"
	if step.Image == "" {
		what = "a task"
	}
	if step.GPU != "" {
		what += " with " + markSimulated(step.GPU, a.Simulated)
	}
	switch a.Container = stepGrade(step); {
	case a.Container == gradeFailed:
		a.Findings = append(a.Findings, finding{"container", gradeFailed, "it cannot start " + what + ": " + step.Reason, step.Message})
	case a.Container == gradeSkipped:
		a.add("container", gradeSkipped, "no container was started, because %s; later, run `tfmesos doctor`", step.Reason)
	case step.GPU == "" && agent.Declared > 0:
		a.Container = gradeSkipped // the GPUs' own findings say why it had none
	}
}

func (a *agentDiagnosis) checkDriver(agent client.Agent, embedded bool) {
	switch found := agent.Discovery; {
	case found.GPUProblem != "":
		a.add("driver", gradeFailed, "%s", found.GPUProblem)
	case agent.Problem != "":
		a.add("gpus", gradeFailed, "%s", agent.Problem)
	case agent.Declared > 0 && found.Found == 0 && agent.Driver == "":
		a.add("driver", gradeFailed, "the agent declares GPUs, but its host has no NVIDIA driver: install it, then run `sudo reboot`")
	case agent.Declared > 0 && found.Found == 0:
		a.add("driver", gradeFailed, "the agent declares GPUs, but no driver on its host lists one: look for Xid errors in its `sudo dmesg`, then run `sudo reboot`")
	case agent.Declared == 0 && found.Found > 0 && !embedded:
		a.add("gpus", gradeWarning, "the host has GPUs, but its agent declares none: restart it with the flags from `tfmesos agent-config`")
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
		a.add("toolkit", gradeFailed, "the agent's runtime is %s, but its Docker supports only %s: restart it with the flags from `tfmesos agent-config`",
			agent.Runtime, strings.Join(found.Runtimes, ", "))
	}
}

func (a *agentDiagnosis) checkHealth(g client.GPU) {
	result, reason := gradeFailed, g.Reason
	switch {
	case g.Health == client.Healthy && g.State != client.GPUOccupied:
		return
	case g.Health == client.Suspect:
		result = gradeWarning
	case g.Health == client.Disabled:
		result, reason = gradeInfo, reason+"."+enableFix(g.ID)
	case g.Health == client.Quarantined:
		reason += enableFix(g.ID)
	}
	a.add("health", result, "%s is %s: %s", markSimulated(g.ID, a.Simulated), condition(g), reason)
}

func enableFix(id string) string { return " To use it again, run `tfmesos gpus enable " + id + "`" }

// pullCauses are those of a task that did not get its image.
var pullCauses = []cause.Code{cause.ImageNotPulled, cause.ImageNotFound, cause.LoginRequired, cause.WrongPassword, cause.LaunchTimeout}

func diagnoseGPU(check client.Step, agent client.Agent, recommended bool) gpuDiagnosis {
	g := gpuDiagnosis{
		Host: check.Host, Test: check.Test, GPU: check.GPU, Simulated: check.Simulated, Result: stepGrade(check),
		Cause: check.Cause, Reason: check.Reason, Evidence: check.Message, Report: check.Report,
	}
	if i := slices.IndexFunc(agent.GPUs, func(known client.GPU) bool { return known.ID == g.GPU }); i >= 0 {
		g.Health = agent.GPUs[i].Health
	}
	switch {
	case recommended && check.Image == tfmesospb.TensorFlowGPUImage && cause.Code(g.Cause).In(pullCauses...):
		g.Result, g.Evidence = gradeSkipped, ""
		g.Reason = fmt.Sprintf("No operation was run, because the agent cannot pull %s. Name an image that it has, with `tfmesos doctor --full --image IMAGE`", check.Image)
	case g.Result == gradeFailed && g.Health == client.Quarantined:
		g.Reason += " The GPU is quarantined." + enableFix(g.GPU)
	case g.Result != gradeOK:
	case g.Health == client.Quarantined:
		g.Result, g.Reason = gradeWarning, "It passed, but is still quarantined."+enableFix(g.GPU)
	case g.Test != client.TestJob: // The others ask only which GPUs a task can reach.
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
