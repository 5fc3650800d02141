package probe

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

type (
	pytorch = fixture.PyTorch
	jax     = fixture.JAX
	standIn interface{ Install(*testing.T) string }
)

func checkWith(t *testing.T, python string, installed ...standIn) Check {
	c := newCheck(t, python, nil)
	for _, library := range installed {
		c.Env.AppendPath("PYTHONPATH", library.Install(t))
	}
	return c
}

func withUUID(minor int) string {
	return fmt.Sprintf("uuid=Record(text=%q)", strings.TrimPrefix(fixture.UUID(minor), "GPU-"))
}

func withBus(minor int) string {
	return fmt.Sprintf("pci_domain_id=0, pci_bus_id=0x%s, pci_device_id=0", strings.Split(fixture.BusID(minor), ":")[1])
}

func summary(l *pb.Listing) []string {
	lines := []string{l.Source + " " + l.Version}
	for _, d := range l.Devices {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(d.Name, " ", d.Type, " ", d.MemoryBytes>>30, " ", d.Description)))
	}
	return lines
}

func TestPyTorchAndJAXAreListed(t *testing.T) {
	onBothPythons(t, func(t *testing.T, python string) {
		result := checkWith(t, python, pytorch{GPUs: []string{withUUID(2) + ", " + withBus(2)}}).Run(t.Context())
		assert.Nil(t, result.Mismatch)
		assert.Equal(t, []string{"pytorch 2.5.1", "cpu CPU 0",
			"cuda:0 GPU 15 name: Tesla T4, uuid: " + fixture.UUID(2) + ", pci bus id: " + fixture.BusID(2) + ", compute capability: 7.5"}, summary(result.Listing))

		c := checkWith(t, python, jax{GPUs: 1, OnList: "assert os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] == 'false'"})
		c.Env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "true"
		result = c.Run(t.Context())
		assert.Nil(t, result.Mismatch)
		assert.Equal(t, []string{"jax 0.4.35", "cuda:0 GPU 11 name: Tesla T4"}, summary(result.Listing))
	})
}

func TestWhichLibraryIsAsked(t *testing.T) {
	python := fixture.Python3(t)
	source := func(c Check) string { return c.Run(t.Context()).Listing.Source }
	assert.Equal(t, "tensorflow", source(checkWith(t, python, jax{}, pytorch{}, tensorflow{})))
	assert.Equal(t, "pytorch", source(checkWith(t, python, jax{}, pytorch{})))
	assertCause(t, checkWith(t, python, pytorch{GPUs: []string{""}}, tensorflow{OnImport: "import gone"}).Run(t.Context()), cause.ImportFailed, "TensorFlow fails")

	for want, pair := range map[string][2]standIn{"tensorflow": {pytorch{}, tensorflow{}}, "pytorch": {pytorch{}, jax{}}} {
		c := newCheck(t, "", nil)
		c.Launch.Python, c.Env["PATH"] = nil, t.TempDir()
		for i, name := range []string{"python3", "python"} {
			fixture.WriteFile(t, filepath.Join(c.Env["PATH"], name), fmt.Sprintf("#!/bin/sh\nPYTHONPATH='%s' exec %s -S \"$@\"", pair[i].Install(t), python))
		}
		assert.Equal(t, want, source(c), "of two interpreters")
	}
}

func TestCausesInPyTorchAndJAX(t *testing.T) {
	python := fixture.Python3(t)
	for _, c := range []struct {
		library standIn
		cause   cause.Code
		words   string
	}{
		{pytorch{CPUOnly: true}, cause.CPUOnlyBuild, "this PyTorch (2.5.1) is a CPU-only build"},
		{pytorch{InitError: "Found no NVIDIA driver on your system."}, cause.NoDriver, "PyTorch lists no GPU"},
		{pytorch{InitError: "The NVIDIA driver on your system is too old (found version 11040)."}, cause.DriverTooOld, "upgrade the driver"},
		{pytorch{InitError: "Error 804: forward compatibility was attempted on non supported HW"}, cause.DriverMismatch, "compat"},
		{pytorch{InitError: "Error 802: system not yet initialized"}, cause.DriverUnusable, "fabricmanager"},
		{pytorch{InitError: "CUDA unknown error - this may be due to"}, cause.DriverUnusable, "nvidia-uvm"},
		{pytorch{InitError: "No CUDA GPUs are available"}, cause.NoDeviceNode, "/dev/nvidiactl"},
		{pytorch{InitError: "something new"}, cause.MissingGPU, "PyTorch lists no GPU"},
		{pytorch{OnImport: "raise ImportError('libcudnn.so.9: cannot open shared object file')"}, cause.MissingLibrary, "pytorch/pytorch"},
		{pytorch{OnImport: "import gone"}, cause.ImportFailed, "repair the PyTorch installation"},
		{pytorch{OnImport: "os.kill(os.getpid(), 11)"}, cause.CheckCrashed, "while importing PyTorch"},
		{pytorch{GPUs: []string{"", ""}}, cause.ExtraGPU, "PyTorch lists 2 GPUs"},
		{pytorch{GPUs: []string{withUUID(3)}}, cause.WrongGPU, fixture.UUID(3)},
		{pytorch{GPUs: []string{withBus(3)}}, cause.WrongGPU, fixture.BusID(3)},
		{jax{CPUOnly: true}, cause.CPUOnlyBuild, "this JAX (0.4.35) is a CPU-only build"},
		{jax{BackendError: "Unable to load cuSPARSE. Is it installed?"}, cause.MissingLibrary, "this JAX was built for"},
		{jax{BackendError: "operation cuInit(0) failed: Unknown CUDA error 303; cuGetErrorName failed."}, cause.NoDriver, "libcuda"},
		{jax{OnList: "fail('Unable to initialize backend: FAILED_PRECONDITION: No visible GPU devices.')"}, cause.NoDeviceNode, "JAX fails to list"},
		{jax{GPUs: 2}, cause.ExtraGPU, "JAX lists 2 GPUs"},
	} {
		result := checkWith(t, python, c.library).Run(t.Context())
		assertCause(t, result, c.cause, c.words)
		assert.NotContains(t, strings.ToLower(result.Mismatch.Reason), "tensorflow")
	}

	c := checkWith(t, python, jax{})
	c.Env["JAX_PLATFORMS"] = "cpu"
	assertCause(t, c.Run(t.Context()), cause.MissingGPU, "remove JAX_PLATFORMS")
}

func TestIdentityByUUID(t *testing.T) {
	check := func(id, properties string) Result {
		c := checkWith(t, fixture.Python3(t), pytorch{GPUs: []string{properties}})
		c.Launch.Gpus[0].Id = id
		c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t, 2), t.TempDir())
		result := c.Run(t.Context())
		require.Nil(t, result.Mismatch, id)
		return result
	}
	assert.Empty(t, check(fixture.UUID(2), withUUID(2)).Listing.Note)
	assert.Contains(t, check(fixture.UUID(2), "").Listing.Note, "Only the number")
	assert.Contains(t, check(fixture.UUID(2), "uuid='00000000-0000-0000-0000-000000000000'").Listing.Note, "Only the number")
	assert.Contains(t, check("MIG-1", withUUID(3)).Listing.Note, "Only the number")
}

func TestOnlyTensorFlowSeesSimulatedGPUs(t *testing.T) {
	driver := fixture.Driver(t, 2)
	fixture.WriteFile(t, filepath.Join(driver, "lib64/libsimulated_gpu.so"), "")
	c := checkWith(t, fixture.Python3(t), pytorch{CPUOnly: true})
	c.Launch.Simulation = &pb.Simulation{DevDir: fixture.Dev(t, 2), DriverDir: driver}
	c.Allocation = gpu.Resolve(c.Launch)
	result := c.Run(t.Context())
	assert.Nil(t, result.Mismatch)
	assert.Equal(t, "device-nodes", result.Listing.Source)
	assert.Contains(t, result.Listing.Note, "PyTorch cannot see simulated GPUs, so only")

	c.Launch.Simulation.DevDir = fixture.Dev(t)
	c.Allocation = gpu.Resolve(c.Launch)
	assertCause(t, c.Run(t.Context()), cause.NoDeviceNode, "simulated")
}
