package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// Agent is what doctor found on one agent.
type Agent struct {
	ID      string `json:"id"`
	Host    string `json:"host"`
	Result  Grade  `json:"result"`
	Fetched bool   `json:"fetchedExecutor"`
	// Executor is its path on the agent, and Container the result of starting one, if that was tried.
	Executor  string `json:"executor,omitempty"`
	Container Grade  `json:"container,omitempty"`
	GPUs      int    `json:"gpus"`
	Simulated bool   `json:"simulated"`
	Driver    string `json:"driver"`
	Runtime   string `json:"runtime"`
	Docker    string `json:"docker"`
	// Findings lists only what is not well.
	Findings Findings `json:"findings"`
}

// GPU is the result of one test of a GPU.
type GPU struct {
	Host      string      `json:"host"`
	Test      client.Test `json:"test"`
	GPU       string      `json:"gpu"`
	Simulated bool        `json:"simulated"`
	Result    Grade       `json:"result"`
	// Health is as the check left it.
	Health   client.Health  `json:"health,omitempty"`
	Cause    string         `json:"cause,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	Evidence string         `json:"evidence,omitempty"`
	Report   *client.Report `json:"report"`
}

func (d *Diagnosis) checkCluster(f Facts) {
	for _, task := range f.Tasks {
		if task.Kind == client.SystemTaskDiscover {
			d.checkAgent(f, task)
		}
	}
	switch {
	case len(d.Agents) == 0:
		d.Checks.add("agents", Failed, "the master has no active agent; if one has exited, its log says why; on its host, start it with the flags from `tfmesos agent-config`")
	case f.Probed && len(d.GPUs) == 0:
		d.Checks.add("gpus", Failed, "no agent has a GPU on which to run the check, or none that meets the job's constraints; see `tfmesos gpus`")
	case f.Server == "" && slices.ContainsFunc(d.GPUs, func(g GPU) bool { return g.Health == client.Quarantined }):
		d.Checks.add("quarantine", Info, "it ends with this command, which was its own framework; to keep it, run `tfmesos doctor --server URL`")
	}
}

func (d *Diagnosis) checkAgent(f Facts, discovery client.SystemTask) {
	var agent client.Agent
	if i := slices.IndexFunc(f.Agents, func(a client.Agent) bool { return a.ID == discovery.Agent }); i >= 0 {
		agent = f.Agents[i]
	}
	a := Agent{
		ID: discovery.Agent, Host: discovery.Host, Fetched: discovery.State == client.SystemTaskSucceeded,
		GPUs: agent.Declared, Simulated: agent.Simulated, Driver: agent.Driver, Executor: agent.Executor, Findings: Findings{},
	}
	if agent.Declared > 0 {
		a.Runtime = agent.Runtime
	}

	checked, passed := map[string]bool{}, false
	for _, task := range f.Tasks {
		switch {
		case task.Kind != client.SystemTaskCheck || task.Agent != a.ID:
			continue
		case task.Test == client.TestContainer:
			a.checkContainer(task, agent)
		default:
			g := diagnoseGPU(task, agent, f.DefaultImage)
			d.GPUs, checked[g.GPU] = append(d.GPUs, g), checked[g.GPU] || g.Result != Skipped
		}
		passed = passed || task.State == client.SystemTaskSucceeded && task.Image != "" && task.GPU != ""
	}

	switch {
	case a.Fetched && agent.Discovery != nil:
		a.Docker = agent.Discovery.Docker
		a.checkDriver(agent, f.Embedded())
		if problem := agent.Discovery.CDIProblem; problem != "" && agent.Declared > 0 {
			a.Findings.add("cdi", Failed, "%s", problem)
		}
		if !f.Embedded() && !passed { // this machine's own checks have said what it lacks
			a.checkDocker(agent)
		}
	case discovery.State == client.SystemTaskSkipped && agent.ID == "":
		a.Findings.add("agent", Failed, "it has left the cluster; its log says why, as on its host with `journalctl -u tfmesos-agent`")
	case !a.Fetched:
		a.Findings = append(a.Findings, Finding{"executor", gradeOf(discovery), "cannot run the executor: " + discovery.Reason, discovery.Message})
	}
	for _, g := range agent.GPUs {
		// One fault of the whole host, which has been named, is that of each of its GPUs.
		if !checked[g.ID] && (g.Health != client.Faulty || !a.hasSaid(g.Reason)) {
			a.checkHealth(g)
		}
	}
	if i := slices.IndexFunc(f.Access, func(access client.AgentAccess) bool { return access.Agent == a.ID }); i >= 0 && a.Fetched {
		a.checkAccess(f.Access[i])
	}
	if agent.Drained {
		a.Findings.add("drain", Info, "it is drained, and gets no job until its maintenance in Mesos ends, or you run `tfmesos undrain %s`", a.Host)
	}
	a.Result = a.Findings.worst()
	d.Agents = append(d.Agents, a)
}

func (a *Agent) checkAccess(access client.AgentAccess) {
	if access.Problem != "" {
		a.Findings.add("sandboxes", Failed, "the scheduler cannot read its tasks' logs and outputs: %s", access.Problem)
	}
	if access.Open {
		a.Findings.add("authentication", Warning, "it serves every task's code, logs and outputs to anyone who reaches its port; "+
			"give the scheduler --principal and --secret-file, and start the agent with the flags of `tfmesos agent-config --http-credentials FILE`")
	}
}

// hasSaid reports whether a finding of the whole host already gives the evidence that is in a GPU's reason.
func (a *Agent) hasSaid(reason string) bool {
	evidence := reason
	if _, rest, found := strings.Cut(reason, ": "); found {
		evidence = rest
	}
	return slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Check != "health" && strings.Contains(f.Detail, evidence) })
}

// checkContainer takes the result of starting a container as a job would.
func (a *Agent) checkContainer(task client.SystemTask, agent client.Agent) {
	what := "a container"
	if task.Image == "" {
		what = "a task"
	}
	if task.GPU != "" {
		what += " with " + gpu.MarkSimulated(task.GPU, a.Simulated)
	}
	switch a.Container = gradeOf(task); {
	case a.Container == Failed:
		a.Findings = append(a.Findings, Finding{"container", Failed, "it cannot start " + what + ": " + task.Reason, task.Message})
	case a.Container == Skipped:
		a.Findings.add("container", Skipped, "no container was started, because %s; later, run `tfmesos doctor`", task.Reason)
	case task.GPU == "" && agent.Declared > 0:
		a.Container = Skipped // the GPUs' own findings say why it had none
	}
}

func (a *Agent) checkDriver(agent client.Agent, embedded bool) {
	switch found := agent.Discovery; {
	case found.GPUProblem != "":
		a.Findings.add("driver", Failed, "%s", found.GPUProblem)
	case agent.Problem != "":
		a.Findings.add("gpus", Failed, "%s", agent.Problem)
	case agent.Declared > 0 && found.Found == 0 && agent.Driver == "":
		a.Findings.add("driver", Failed, "the agent declares GPUs, but its host has no NVIDIA driver: install it, then run `sudo reboot`")
	case agent.Declared > 0 && found.Found == 0:
		a.Findings.add("driver", Failed, "the agent declares GPUs, but no driver on its host lists one: look for Xid errors in its `sudo dmesg`, then run `sudo reboot`")
	case agent.Declared == 0 && found.Found > 0 && !embedded:
		a.Findings.add("gpus", Warning, "the host has GPUs, but its agent declares none: %s", gpu.RedeclareFix)
	}
}

// checkDocker goes by what is installed, so it is for agents where no GPU has passed a check in a container.
func (a *Agent) checkDocker(agent client.Agent) {
	found := agent.Discovery
	needed := agent.Declared > 0 && agent.Runtime != string(gpu.RuntimeMesos)
	switch {
	case found.DockerProblem != "" && needed:
		a.Findings.add("docker", Failed, "%s", found.DockerProblem)
	case found.DockerProblem != "":
		a.Findings.add("docker", Warning, "%s", found.DockerProblem)
	case !needed || found.Found == 0 || slices.Contains(found.Runtimes, agent.Runtime):
	case len(found.Runtimes) == 0:
		a.Findings.add("toolkit", Failed, "Docker has no way to give a container a GPU: %s", gpu.NoRuntimeFix)
	default:
		a.Findings.add("toolkit", Failed, "the agent's runtime is %s, but its Docker supports only %s: "+gpu.RedeclareFix,
			agent.Runtime, strings.Join(found.Runtimes, ", "))
	}
}

func (a *Agent) checkHealth(g client.GPU) {
	result, reason := Failed, g.Reason
	switch {
	case g.Health == client.Healthy && g.State != client.GPUOccupied:
		return
	case g.Health == client.Suspect:
		result = Warning
	case g.Health == client.Disabled:
		result, reason = Info, reason+"."+enableFix(a.Host, g.ID)
	case g.Health == client.Quarantined:
		reason += enableFix(a.Host, g.ID)
	}
	a.Findings.add("health", result, "%s is %s: %s", gpu.MarkSimulated(g.ID, a.Simulated), g.Condition(), reason)
}

func enableFix(host, id string) string {
	if _, err := strconv.Atoi(id); err == nil {
		id = host + "/" + id
	}
	return " To use it again, run `tfmesos gpus enable " + id + "`"
}

// pullCauses are those of a task that did not get its image.
var pullCauses = []cause.Code{cause.ImageNotPulled, cause.ImageNotFound, cause.LoginRequired, cause.WrongPassword, cause.LaunchTimeout}

func diagnoseGPU(check client.SystemTask, agent client.Agent, defaultImage bool) GPU {
	g := GPU{
		Host: check.Host, Test: check.Test, GPU: check.GPU, Simulated: check.Simulated, Result: gradeOf(check),
		Cause: check.Cause, Reason: check.Reason, Evidence: check.Message, Report: check.Report,
	}
	if i := slices.IndexFunc(agent.GPUs, func(known client.GPU) bool { return known.ID == g.GPU }); i >= 0 {
		g.Health = agent.GPUs[i].Health
	}
	switch {
	case defaultImage && check.Image == tfmesospb.TensorFlowGPUImage && cause.Code(g.Cause).In(pullCauses...):
		g.Result, g.Evidence = Skipped, ""
		g.Reason = fmt.Sprintf("No operation was run, because the agent cannot pull %s. Name an image that it has, with `tfmesos doctor --full --image IMAGE`", check.Image)
	case g.Result == Failed && g.Health == client.Quarantined:
		g.Reason += " The GPU is quarantined." + enableFix(agent.Host, g.GPU)
	case g.Result != OK:
	case g.Health == client.Quarantined:
		g.Result, g.Reason = Warning, "It passed, but is still quarantined."+enableFix(agent.Host, g.GPU)
	case g.Test != client.TestJob: // The others ask only which GPUs a task can reach.
	case g.Report != nil && g.Report.Note != "":
		g.Result, g.Reason = Warning, g.Report.Note
	}
	return g
}

func gradeOf(task client.SystemTask) Grade {
	switch task.State {
	case client.SystemTaskSucceeded:
		return OK
	case client.SystemTaskFailed:
		return Failed
	}
	return Skipped
}
