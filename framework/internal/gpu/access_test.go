package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func flags(a Access) []string {
	var args []string
	for _, p := range a.Parameters {
		args = append(args, "--"+p.Key+"="+p.Value)
	}
	return args
}

func TestEachRuntimesParameters(t *testing.T) {
	for runtime, c := range map[Runtime]struct {
		flags              []string
		visible, driverDir string
	}{
		RuntimeGPUs:   {[]string{`--gpus="device=GPU-b,GPU-a"`}, "GPU-b,GPU-a", ""},
		RuntimeNvidia: {[]string{"--runtime=nvidia"}, "GPU-b,GPU-a", ""},
		RuntimeCDI:    {[]string{"--device=nvidia.com/gpu=GPU-b", "--device=nvidia.com/gpu=GPU-a"}, "void", ""},
		RuntimeDevices: {[]string{
			"--volume-driver=nvidia-docker", "--volume=nvidia_driver_384.81:/usr/local/nvidia:ro",
			"--device=/dev/nvidiactl", "--device=/dev/nvidia-uvm", "--device=/dev/nvidia0", "--device=/dev/nvidia2",
		}, "void", "/usr/local/nvidia"},
	} {
		t.Run(string(runtime), func(t *testing.T) {
			h := agent("gpus:" + pluginBlob + ";gpu_runtime:" + string(runtime))

			a := h.Access([]Device{gpuB, gpuA}, true)
			assert.Equal(t, c.flags, flags(a))
			assert.Equal(t, map[string]string{"NV_GPU": "GPU-b,GPU-a", "NVIDIA_VISIBLE_DEVICES": c.visible}, a.Env)
			assert.Equal(t, c.driverDir, a.DriverDir)
			assert.Nil(t, a.Simulation)

			none := Access{Env: map[string]string{"NV_GPU": "", "NVIDIA_VISIBLE_DEVICES": "void"}}
			assert.Equal(t, none, h.Access(nil, true))
			assert.Equal(t, none, h.Access(nil, false))
		})
	}
}

func TestContainersAndProcessesLockTheSameFolder(t *testing.T) {
	slice := []Device{{ID: "MIG-GPU-a/1/0", BusID: "0000:04:00.0"}}
	const lock = "/tmp/tfmesos-gpu-MIG-GPU-a_1_0"

	process := agent("").Access(slice, false)
	assert.Empty(t, process.Parameters)
	assert.Empty(t, process.Volumes)
	require.Len(t, process.GPUs, 1)
	assert.Equal(t, lock, process.GPUs[0].GetLockPath())

	container := agent("").Access(slice, true)
	require.Len(t, container.GPUs, 1)
	g := container.GPUs[0]
	assert.Equal(t, []job.Volume{{HostPath: lock, ContainerPath: g.GetLockPath(), ReadOnly: true}}, container.Volumes)
	assert.Equal(t, []string{"MIG-GPU-a/1/0", "0000:04:00.0", ""}, []string{g.GetId(), g.GetBusId(), g.GetNode()})
}

func TestSimulatedAccess(t *testing.T) {
	h := Host{Runtime: RuntimeDevices, Simulated: "/sim", Devices: []Device{{ID: "GPU-a", Path: "/sim/dev/nvidia1"}}}
	driver := job.Volume{HostPath: "/sim/driver", ContainerPath: "/usr/local/nvidia", ReadOnly: true}
	paths := func(a Access) []string {
		found := []string{a.Simulation.GetDevDir(), a.Simulation.GetDriverDir()}
		for _, g := range a.GPUs {
			found = append(found, g.GetNode(), g.GetLockPath())
		}
		return found
	}

	a := h.Access(h.Devices, true)
	assert.Equal(t, []string{
		"--device=/sim/dev/nvidiactl:/dev/nvidiactl", "--device=/sim/dev/nvidia-uvm:/dev/nvidia-uvm", "--device=/sim/dev/nvidia1:/dev/nvidia1",
	}, flags(a))
	assert.Equal(t, []job.Volume{{HostPath: "/sim/locks/GPU-a", ContainerPath: "/run/tfmesos/locks/GPU-a", ReadOnly: true}, driver}, a.Volumes)
	assert.Equal(t, []string{"/dev", "/usr/local/nvidia", "/dev/nvidia1", "/run/tfmesos/locks/GPU-a"}, paths(a))

	a = h.Access(nil, true)
	assert.Empty(t, a.Parameters)
	assert.Equal(t, []job.Volume{driver}, a.Volumes, "a task with no GPU still has the driver")
	assert.Equal(t, []string{"/dev", "/usr/local/nvidia"}, paths(a))

	a = h.Access(h.Devices, false)
	assert.Empty(t, a.Parameters)
	assert.Empty(t, a.Volumes)
	assert.Equal(t, []string{"/sim/dev", "/sim/driver", "/sim/dev/nvidia1", "/sim/locks/GPU-a"}, paths(a))
}
