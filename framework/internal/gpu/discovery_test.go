package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// The GPUs of pluginJSON after a reboot, which has dealt out their minors anew.
var (
	freshA = Device{ID: "GPU-a", Path: "/dev/nvidia1", BusID: "00000000:04:00.0", Model: "NVIDIA A100", MemoryMiB: 40960}
	freshB = Device{ID: "GPU-b", Path: "/dev/nvidia2", BusID: "00000000:05:00.0", Model: "NVIDIA A100", MemoryMiB: 40960}
	freshC = Device{ID: "GPU-c", Path: "/dev/nvidia0", BusID: "00000000:06:00.0", Model: "NVIDIA T4", MemoryMiB: 15360}
)

func discovery(devices ...Device) *tfmesospb.Discovery {
	found := &tfmesospb.Discovery{Indexed: true, DriverVersion: "550.54.14"}
	for _, d := range devices {
		found.Gpus = append(found.Gpus, &tfmesospb.FoundGPU{Uuid: d.ID, Path: d.Path, BusId: d.BusID, Model: d.Model, MemoryMib: d.MemoryMiB})
	}
	return found
}

func resolve(t *testing.T, h Host, item string) Device {
	t.Helper()
	d, err := h.Resolve(item)
	require.NoError(t, err)
	return d
}

func TestDiscoveryIsFresherThanAttributes(t *testing.T) {
	found := discovery(freshA, freshB, freshC)
	found.Links = []*tfmesospb.Link{{A: "GPU-a", B: "GPU-b", Kind: "NV12"}}
	for flag, want := range map[string][]Device{
		"":                                 {freshA, freshB, freshC},
		"gpus:" + pluginBlob:               {freshA, freshB, freshC},
		"gpus:" + pluginBlob[:80]:          {freshA, freshB, freshC},
		"gpu_runtime:devices":              {freshA, freshB, freshC},
		"gpu_ids:GPU-c,0":                  {freshC, freshA},
		"gpu_ids:GPU-b;gpus:" + pluginBlob: {freshB},
	} {
		h := Describe(attributesOf(flag), found)
		assert.Empty(t, h.Problem, flag)
		assert.Equal(t, want, h.Devices, flag)
		assert.Equal(t, "550.54.14", h.Driver, flag)
		assert.Equal(t, []Link{{"GPU-a", "GPU-b", "NV12"}}, h.Links, flag)
		assert.Equal(t, freshB, resolve(t, h, "GPU-b"), flag)
		assert.Equal(t, freshC, resolve(t, h, "2"), flag)
	}
}

func TestAnIndexIsNotGuessedFromAnUnknownOrder(t *testing.T) {
	unordered := discovery(freshB, freshA)
	unordered.Indexed = false
	assert.Equal(t, Device{ID: "0"}, resolve(t, Describe(nil, unordered), "0"))
	assert.Equal(t, freshA, resolve(t, Describe(attributesOf("gpus:"+pluginBlob), unordered), "0"), "the inventory has an order")

	divided := discovery(Device{ID: "MIG-x"}, Device{ID: "MIG-y"}, freshB)
	assert.Equal(t, Device{ID: "1"}, resolve(t, Describe(nil, divided), "1"), "slices take no index")
}

func TestTheRuntimeOfADiscoveredHost(t *testing.T) {
	docker := &tfmesospb.Docker{GpuRuntimes: []string{"from-the-future", "cdi", "gpus"}}
	for name, c := range map[string]struct {
		flag  string
		found *tfmesospb.Discovery
		want  Runtime
	}{
		"nothing known":            {"", &tfmesospb.Discovery{}, RuntimeGPUs},
		"Docker's best":            {"", &tfmesospb.Discovery{Docker: docker}, RuntimeCDI},
		"declared":                 {"gpu_runtime:nvidia", &tfmesospb.Discovery{Docker: docker, GpuIsolator: true}, RuntimeNvidia},
		"inventory":                {"gpus:" + pluginBlob, &tfmesospb.Discovery{Docker: docker}, RuntimeDevices},
		"simulated":                {"", &tfmesospb.Discovery{Docker: docker, SimulatedDir: "/sim"}, RuntimeDevices},
		"simulated by attribute":   {"gpu_simulated:/sim", &tfmesospb.Discovery{}, RuntimeDevices},
		"isolator":                 {"gpus:" + pluginBlob, &tfmesospb.Discovery{Docker: docker, GpuIsolator: true}, RuntimeMesos},
		"simulated under isolator": {"gpu_runtime:mesos", &tfmesospb.Discovery{SimulatedDir: "/sim"}, RuntimeMesos},
	} {
		c.found.Gpus = discovery(freshA).GetGpus()
		h := Describe(attributesOf(c.flag), c.found)
		assert.Empty(t, h.Problem, name)
		assert.Equal(t, c.want, h.Runtime, name)
	}
}

func TestDiscoveryIdentifiesACount(t *testing.T) {
	found := discovery(freshA, freshB, freshC)
	devices, err := Describe(nil, found).Identify(2)
	require.NoError(t, err)
	assert.Equal(t, []Device{freshA, freshB}, devices)

	_, err = Describe(nil, found).Identify(4)
	assert.Regexp(t, "gpus:4 but its host's driver lists 3.*agent-config", err)
	_, err = Describe(nil, discovery()).Identify(4)
	assert.Regexp(t, "driver lists 0", err)
	_, err = Describe(nil, &tfmesospb.Discovery{}).Identify(4)
	assert.Regexp(t, "no NVIDIA driver", err)
}

func TestAMissingGPULeavesTheOthersUsable(t *testing.T) {
	for _, flag := range []string{"gpu_ids:GPU-a,GPU-b,GPU-c", "gpus:" + pluginBlob} {
		h := Describe(attributesOf(flag), discovery(freshA, freshC))
		devices, err := h.Identify(3)
		require.NoError(t, err)
		assert.Equal(t, []Device{freshA, resolve(t, h, "GPU-b"), freshC}, devices)
		assert.True(t, devices[1].Missing)
		assert.Empty(t, devices[1].Path)
		assert.Equal(t, Device{ID: "2", Missing: true}, resolve(t, h, "2"))
		assert.True(t, resolve(t, h, "MIG-x").Missing)
	}

	withoutSMI := discovery(freshA)
	withoutSMI.Indexed = false
	assert.False(t, resolve(t, Describe(nil, withoutSMI), "MIG-x").Missing, "the kernel lists no slices")
}

func TestABrokenDriverIsAProblemAndNoDriverIsNone(t *testing.T) {
	attributes := attributesOf("gpus:" + pluginBlob)
	assert.Equal(t, "reboot", Describe(attributes, &tfmesospb.Discovery{GpuProblem: "reboot"}).Problem)

	h := Describe(attributes, &tfmesospb.Discovery{Indexed: true})
	assert.EqualExportedValues(t, Describe(attributes, nil), h)
	assert.Equal(t, gpuB, resolve(t, h, "1"))

	leftOver := &tfmesospb.Discovery{Docker: &tfmesospb.Docker{GpuRuntimes: []string{"devices"}}}
	assert.EqualExportedValues(t, Describe(nil, nil), Describe(nil, leftOver), "a host with no GPU needs no runtime")
}

func TestTheIsolatorsTasksGetOnlyTheSimulatedDriver(t *testing.T) {
	a := agent("gpu_runtime:mesos;gpu_simulated:/sim").Access([]Device{gpuA}, true)
	assert.Empty(t, a.Parameters)
	assert.Empty(t, a.GPUs)
	assert.Equal(t, []job.Volume{{HostPath: "/sim/driver", ContainerPath: "/usr/local/nvidia", ReadOnly: true}}, a.Volumes)
	assert.Equal(t, "/dev", a.Simulation.GetDevDir())
}
