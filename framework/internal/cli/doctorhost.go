package cli

import (
	"cmp"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// thisHost is what doctor knows of the machine that it runs on.
type thisHost struct {
	executor string
	// found is nil if the executor could not be run, and err then says why.
	found           *tfmesospb.Discovery
	err             error
	dockerInstalled bool

	// A framework of doctor's own serves the executor from here, and the embedded cluster runs tasks here.
	servesExecutor, runsTasks bool
	// noContainers is set if those tasks were asked to be plain processes.
	noContainers bool
}

// checkHost fails a machine only for what it is meant to have: one with no GPU, that runs no task, needs nothing.
func (d *diagnosis) checkHost(h thisHost) {
	if h.found == nil {
		d.add("executor", failedIf(h.servesExecutor), "%v", h.err)
		return
	}
	d.add("executor", gradeOK, "%s", h.executor)

	found, docker := h.found, h.found.GetDocker()
	realGPUs := len(found.GetGpus()) > 0 && found.GetSimulatedDir() == ""
	if problem := docker.GetProblem(); problem != "" {
		d.add("docker", failedIf(!h.noContainers && (realGPUs || h.runsTasks && h.dockerInstalled)), "%s", problem)
	} else {
		d.add("docker", gradeOK, "%s, which this user may use", docker.GetVersion())
	}

	switch count := len(found.GetGpus()); {
	case found.GetGpuProblem() != "":
		d.add("driver", gradeFailed, "%s", found.GetGpuProblem())
	case count == 0 && found.GetDriverVersion() == "":
		d.add("driver", gradeInfo, "this host has no NVIDIA driver, which only a host with GPUs needs")
	case count == 0:
		d.add("driver", gradeInfo, "%s, which lists no GPU", found.GetDriverVersion())
	default:
		d.add("driver", gradeOK, "%s; GPUs: %s", cmp.Or(found.GetDriverVersion(), "version unknown"), markSimulated(number(float64(count)), !realGPUs))
	}

	switch runtimes := gpu.DockerRuntimes(found); {
	case !realGPUs || docker.GetProblem() != "":
	case len(runtimes) == 0:
		d.add("toolkit", failedIf(!h.noContainers), "Docker has no way to give a container a GPU: %s", gpu.NoRuntimeFix)
	default:
		d.add("toolkit", gradeOK, "GPUs can enter a container through %s", strings.Join(runtimes, ", "))
	}
}

func failedIf(needed bool) grade {
	if needed {
		return gradeFailed
	}
	return gradeInfo
}
