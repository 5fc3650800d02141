package gpu

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesoshost"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func withDocker(found *tfmesospb.Discovery, problem string, runtimes ...string) *tfmesospb.Discovery {
	found.Docker = &tfmesospb.Docker{Problem: problem, GpuRuntimes: runtimes}
	return found
}

func simulatedIn(dir string, found *tfmesospb.Discovery) *tfmesospb.Discovery {
	found.SimulatedDir = dir
	return withDocker(found, "")
}

// plainMachine calls for no flags of its own.
var plainMachine = mesoshost.Host{
	Mesos: mesoshost.Mesos{Path: "/usr/sbin/mesos-agent", Version: "1.11.0"}, Docker: mesoshost.Docker{Version: "20.10.24"},
	Cgroups: mesoshost.Cgroups{V1: true, SystemdV1: true}, Systemd: true,
}

func TestAnAgentsFlags(t *testing.T) {
	noDocker, onV2, noMesos := plainMachine, plainMachine, plainMachine
	noDocker.Docker = mesoshost.Docker{NoClient: true}
	onV2.Mesos.Version, onV2.Cgroups = "1.12.0", mesoshost.Cgroups{V2: "/sys/fs/cgroup"}
	noMesos.Mesos, noMesos.Docker.Version = mesoshost.Mesos{}, "29.7.2"

	for name, c := range map[string]struct {
		setup       Setup
		found       *tfmesospb.Discovery
		flags, note string
	}{
		"Docker's best runtime": {
			Setup{Resources: "cpus(ml):4; mem:512;", Attributes: "rack:7"}, withDocker(discovery(freshA, freshB), "", "cdi", "gpus"),
			"containerizers=docker,mesos docker=/bin/executor resources=gpu_ids:{GPU-a,GPU-b};cpus(ml):4;mem:512 attributes=gpu_runtime:cdi;arch:arm64;rack:7", "^$",
		},
		"a runtime that was not found": {
			Setup{Runtime: RuntimeNvidia}, withDocker(discovery(freshA), ""),
			"containerizers=docker,mesos docker=/bin/executor resources=gpu_ids:{GPU-a} attributes=gpu_runtime:nvidia;arch:arm64", "does not seem to support",
		},
		"the isolator": {
			Setup{Runtime: RuntimeMesos, Machine: noDocker}, withDocker(discovery(freshA, freshB), "install it"),
			"containerizers=mesos image_providers=docker isolation=" + isolation +
				" nvidia_gpu_devices=0,1 resources=gpus:2 attributes=gpu_runtime:mesos;arch:arm64", "left out.*install it",
		},
		"the isolator where Mesos cannot run Docker": {
			Setup{Runtime: RuntimeMesos, Machine: onV2}, withDocker(discovery(freshA), ""),
			"containerizers=mesos agent_subsystems= systemd_enable_support=false image_providers=docker isolation=" + isolation +
				" nvidia_gpu_devices=0 resources=gpus:1 attributes=gpu_runtime:mesos;arch:arm64", "left out.*cgroup v1",
		},
		"a new Docker, and no Mesos yet": {
			Setup{Machine: noMesos}, withDocker(discovery(freshA), "", "cdi"),
			"containerizers=docker,mesos docker=/bin/executor launcher=posix resources=gpu_ids:{GPU-a} attributes=gpu_runtime:cdi;arch:arm64", "no mesos-agent",
		},
		"simulated": {
			Setup{}, simulatedIn("/sim", discovery(freshA)),
			"containerizers=docker,mesos docker=/bin/executor resources=gpu_ids:{GPU-a} attributes=gpu_runtime:devices;gpu_simulated:/sim;arch:arm64", "simulated",
		},
		"no GPU, and Docker forbidden": {
			Setup{}, withDocker(&tfmesospb.Discovery{}, "join its group"),
			"containerizers=docker,mesos docker=/bin/executor attributes=arch:arm64", "CPU agent.*join its group",
		},
	} {
		c.setup.Arch, c.setup.Executor, c.setup.Machine = "arm64", "/bin/executor", cmp.Or(c.setup.Machine, plainMachine)
		require.NoError(t, c.setup.Check(), name)
		a, err := c.setup.Agent(c.found)
		require.NoError(t, err, name)
		var flags []string
		for _, flag := range a.Flags {
			flags = append(flags, flag.Name+"="+flag.Value)
		}
		assert.Equal(t, c.flags, strings.Join(flags, " "), name)
		assert.Regexp(t, c.note, strings.Join(a.Notes, " "), name)
	}
}

func TestAHostThatNeedsMendingGetsNoFlags(t *testing.T) {
	for want, c := range map[string]struct {
		runtime Runtime
		found   *tfmesospb.Discovery
	}{
		"reboot":                {"", &tfmesospb.Discovery{GpuProblem: "reboot"}},
		"Container Toolkit":     {"", withDocker(discovery(freshA), "")},
		"has no way":            {"", withDocker(discovery(Device{ID: "GPU-x"}), "", "devices")},
		"start Docker":          {"", withDocker(discovery(freshA), "start Docker")},
		"MIG slices":            {RuntimeMesos, discovery(Device{ID: "MIG-x"})},
		"needs the device path": {RuntimeDevices, discovery(Device{ID: "GPU-x"})},
		"leave --runtime out":   {RuntimeCDI, simulatedIn("/sim", discovery(freshA))},
	} {
		_, err := Setup{Runtime: c.runtime, Machine: plainMachine}.Agent(c.found)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnOperatorsEntriesStayText(t *testing.T) {
	for _, s := range []Setup{{Resources: "cpus"}, {Resources: `[{"name":"cpus"}]`}, {Attributes: "a:it's"}, {Attributes: "a:b\nc:d"}} {
		assert.ErrorContains(t, s.Check(), "NAME:VALUE", s)
	}
	for _, s := range []Setup{{Resources: "gpus(ml):2"}, {Attributes: "rack:7;gpu_runtime:cdi"}} {
		assert.ErrorContains(t, s.Check(), "leave it out", s)
	}
}

func TestFlagsForAHostWithFaults(t *testing.T) {
	found := withDocker(discovery(freshA, freshB), "", "cdi", "gpus")
	found.Gpus[1].Fault = "reset it"
	found.Gpus = append(found.Gpus, &tfmesospb.FoundGPU{BusId: "0000:0a:00.0", Fault: "it is lost"})
	a, err := Setup{Machine: plainMachine}.Agent(found)
	require.NoError(t, err)
	assert.Contains(t, a.Flags, mesoshost.Flag{Name: "resources", Value: "gpu_ids:{GPU-a,GPU-b}"})
	assert.Regexp(t, "GPU-b gets no task.*reset it.*0000:0a:00.0 is left out.*it is lost", strings.Join(a.Notes, " "))

	_, err = Setup{Machine: plainMachine, Runtime: RuntimeMesos}.Agent(found)
	assert.ErrorContains(t, err, "it is lost")

	found.Docker.CdiProblem = "generate it again"
	_, err = Setup{Machine: plainMachine}.Agent(found)
	assert.EqualError(t, err, "generate it again")
	_, err = Setup{Machine: plainMachine, Runtime: RuntimeGPUs}.Agent(found)
	assert.NoError(t, err)
}
