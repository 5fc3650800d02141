package doctor

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Host is what is known of the machine that the command runs on.
type Host struct {
	Executor string
	// Found is nil if the executor could not be run, and Err then says why.
	Found           *tfmesospb.Discovery
	Err             error
	DockerInstalled bool
	// Mesos describes the installed Mesos with its Docker and cgroups, and MesosProblem says why those cannot work together.
	Mesos                 string
	MesosProblem          error
	RunsAgent, RunsMaster bool
	// NoContainers is set if the embedded cluster was asked to run its tasks as plain processes.
	NoContainers bool
}

// checkHost fails a machine only for what it is meant to have: one with no GPU, that runs no task, needs nothing.
func (d *Diagnosis) checkHost(f Facts) {
	h := f.Host
	if h.Found == nil {
		d.Checks.add("executor", failedIf(f.Server == ""), "%v", h.Err) // with no server, agents fetch it from here
		return
	}
	d.Checks.add("executor", OK, "%s", h.Executor)

	found, docker := h.Found, h.Found.GetDocker()
	realGPUs := len(found.GetGpus()) > 0 && found.GetSimulatedDir() == ""
	if problem := docker.GetProblem(); problem != "" {
		d.Checks.add("docker", failedIf(!h.NoContainers && (realGPUs || f.Embedded() && h.DockerInstalled)), "%s", problem)
	} else {
		d.Checks.add("docker", OK, "%s, which this user may use", docker.GetVersion())
	}

	if h.MesosProblem != nil {
		// An agent that runs has found a way out, and the container that it is asked to start shows whether that works.
		d.Checks.add("mesos", failedIf(!h.RunsAgent && (realGPUs || !h.RunsMaster)), "%v", h.MesosProblem)
	} else if h.Mesos != "" {
		d.Checks.add("mesos", OK, "%s", h.Mesos)
	}

	switch count := len(found.GetGpus()); {
	case found.GetGpuProblem() != "":
		d.Checks.add("driver", Failed, "%s", found.GetGpuProblem())
	case count == 0 && found.GetDriverVersion() == "":
		d.Checks.add("driver", Info, "this host has no NVIDIA driver, which only a host with GPUs needs")
	case count == 0:
		d.Checks.add("driver", Info, "%s, which lists no GPU", found.GetDriverVersion())
	default:
		d.Checks.add("driver", OK, "%s; GPUs: %s", cmp.Or(found.GetDriverVersion(), "version unknown"), gpu.MarkSimulated(strconv.Itoa(count), !realGPUs))
	}

	for _, g := range found.GetGpus() {
		if g.GetUuid() == "" { // No agent can declare it, so no agent's findings will name it.
			d.Checks.add("gpu", Failed, "the GPU at %s is faulty: %s", g.GetBusId(), g.GetFault())
		}
	}

	switch runtimes := gpu.DockerRuntimes(found); {
	case !realGPUs || docker.GetProblem() != "":
	case len(runtimes) == 0:
		d.Checks.add("toolkit", failedIf(!h.NoContainers), "Docker has no way to give a container a GPU: %s", gpu.NoRuntimeFix)
	default:
		d.Checks.add("toolkit", OK, "GPUs can enter a container through %s", strings.Join(runtimes, ", "))
	}
}

func failedIf(needed bool) Grade {
	if needed {
		return Failed
	}
	return Info
}
