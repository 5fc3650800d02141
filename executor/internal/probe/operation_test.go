package probe

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

const (
	ptxWarning = "TensorFlow was not built with CUDA kernel binaries compatible with compute capability 12.0. " +
		"CUDA kernels will be jit-compiled from PTX, which could take 30 minutes or longer"
	ptxLog        = "W0000 gpu_device.cc:2431] " + ptxWarning + ".\n"
	invalidHandle = "'cuLaunchKernel(function, gridX, gridY, gridZ)' failed with 'CUDA_ERROR_INVALID_HANDLE'"
)

func raise(message string) string { return fmt.Sprintf("raise RuntimeError(%q)", message) }

func moduleFailed(code string) string {
	return "W tf_gpu_runtime_wrappers.cc:40] 'cuModuleLoadData(&module, data)' failed with '" + code + "'\n"
}

// withTwoGPUs gives a check's task the GPUs with minor numbers 2 and 3.
func withTwoGPUs(t *testing.T, c Check) Check {
	c.Launch.Gpus = []*pb.GPU{{Id: fixture.UUID(2)}, {Id: fixture.UUID(3)}}
	c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t, 2, 3), fixture.Driver(t, 2, 3))
	return c
}

func TestEachGPURunsTheOperation(t *testing.T) {
	both := devices{cpu, xlaGPU, ownGPU, fixture.GPU(1, fixture.BusID(3))}
	onBothPythons(t, func(t *testing.T, python string) {
		for name, library := range map[string]func(onRun string) standIn{
			"TensorFlow 1": func(onRun string) standIn { return tensorflow{Version: "1.4.1", Devices: both, OnRun: onRun} },
			"TensorFlow 2": func(onRun string) standIn { return tensorflow{Devices: both, OnRun: onRun} },
			"PyTorch":      func(onRun string) standIn { return pytorch{GPUs: []string{"", ""}, OnRun: onRun} },
			"JAX":          func(onRun string) standIn { return jax{GPUs: 2, OnRun: onRun} },
		} {
			t.Run(name, func(t *testing.T) {
				check := func(onRun string) Result {
					return withTwoGPUs(t, checkWith(t, python, library(onRun))).Run(t.Context())
				}
				assert.Nil(t, check("").Mismatch)
				for _, index := range []string{":0", ":1"} {
					result := check(fmt.Sprintf("if device.endswith(%q): result += 1", index))
					assertCause(t, result, cause.GPUOperationFailed, "it returned 15253.25 instead of 15252.25; the card may be at fault")
					assert.Regexp(t, "operation on (/device:GPU|cuda)"+index+` \(.*Tesla T4`, result.Mismatch.Reason)
					assert.NotEqual(t, sourceNodes, result.Listing.Source, "the listing survives")
				}
			})
		}
	})
}

func TestCausesOfAFailedOperation(t *testing.T) {
	tf := func(log, onRun string) standIn {
		return tensorflow{Devices: devices{cpu, ownGPU}, Log: log, OnRun: onRun}
	}
	torch := func(onRun string) standIn { return pytorch{GPUs: []string{""}, OnRun: onRun} }
	const torchWarning = "CUDA capability sm_120 is not compatible with the current PyTorch installation"
	for _, c := range []struct {
		name    string
		library standIn
		cause   cause.Code
		words   string
	}{
		{"invalid PTX", tf(ptxLog+ptxLog+moduleFailed("CUDA_ERROR_INVALID_PTX"), raise(invalidHandle)), cause.GPUUnsupported, `"` + ptxWarning + `"`},
		{"only an invalid handle", tf("", raise(invalidHandle)), cause.GPUUnsupported, ownGPU.Description},
		{"abort for lack of kernels", tf("F Non-OK-status: GpuLaunchKernel status: Internal: no kernel image is available for execution on the device\n", "os.abort()"), cause.GPUUnsupported, "SIGABRT"},
		{"no kernels in PyTorch", torch("sys.stderr.write('RTX 5090 with " + torchWarning + ".'); " + raise("CUDA error: no kernel image is available for execution on the device")), cause.GPUUnsupported, torchWarning},
		{"no PTX compiler", tf(ptxLog+moduleFailed("CUDA_ERROR_JIT_COMPILER_NOT_FOUND"), raise(invalidHandle)), cause.NoDriver, "libnvidia-ptxjitcompiler cannot be loaded, " + hostsFault},
		{"PTX newer than the driver", tf(ptxLog+moduleFailed("CUDA_ERROR_UNSUPPORTED_PTX_VERSION"), raise(invalidHandle)), cause.DriverTooOld, "upgrade the driver"},
		{"no memory for the kernel", tf(moduleFailed("CUDA_ERROR_OUT_OF_MEMORY"), raise(invalidHandle)), cause.GPUOutOfMemory, "no free memory"},
		{"no memory for the tensor", tf("Allocator (GPU_0_bfc) ran out of memory trying to allocate 4B\n", raise("Dst tensor is not initialized.")), cause.GPUOutOfMemory, "nvidia-smi"},
		{"no memory in PyTorch", torch(raise("CUDA error: out of memory")), cause.GPUOutOfMemory, "cuda:0"},
		{"no memory in JAX", jax{GPUs: 1, OnRun: raise("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4 bytes.")}, cause.GPUOutOfMemory, "cuda:0"},
		{"no cuDNN in JAX", jax{GPUs: 1, OnRun: raise("FAILED_PRECONDITION: DNN library initialization failed.")}, cause.MissingLibrary, imagesFault},
		{"ECC", tf(ptxLog+moduleFailed("CUDA_ERROR_ECC_UNCORRECTABLE"), raise(invalidHandle)), cause.GPUOperationFailed, "uncorrectable ECC error"},
		{"harmless warnings", tf(ptxLog+noRuntime, raise("CUDA_ERROR_LAUNCH_FAILED")), cause.GPUOperationFailed, "CUDA_ERROR_LAUNCH_FAILED"},
		{"not a number", tf("failed to allocate 2G from device: CUDA_ERROR_OUT_OF_MEMORY\n", "result = float('nan')"), cause.GPUOperationFailed, "it returned nan"},
		{"crash", tf("", "os.kill(os.getpid(), 11)"), cause.GPUOperationFailed, "SIGSEGV"},
		{"silent exit", tf("", "os._exit(0)"), cause.GPUOperationFailed, "code 0"},
		{"killed", tf("", "os.kill(os.getpid(), 9)"), cause.CheckCrashed, "possibly for lack of memory"},
		{"the task's own memory", tf("", "raise MemoryError()"), cause.CheckOutOfMemory, "while running a small operation on /device:GPU:0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assertCause(t, checkWith(t, fixture.Python3(t), c.library).Run(t.Context()), c.cause, c.words)
		})
	}
}

func TestAGPUThatFailsWhileItIsListed(t *testing.T) {
	const noContext = "failed call to cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY: out of memory\n"
	for _, c := range []struct {
		library standIn
		cause   cause.Code
	}{
		{tensorflow{OnList: raise("CUDA runtime implicit initialization on GPU:0 failed. Status: out of memory")}, cause.GPUOutOfMemory},
		{tensorflow{Log: noContext + "F no supported devices found for platform CUDA\n", OnList: "os.abort()"}, cause.GPUOutOfMemory},
		{jax{BackendError: noContext}, cause.GPUOutOfMemory},
		{tensorflow{OnList: raise("CUDA runtime implicit initialization on GPU:0 failed. Status: device kernel image is invalid")}, cause.GPUUnsupported},
		{tensorflow{OnList: raise("failed call to cuDevicePrimaryCtxRetain: CUDA_ERROR_ECC_UNCORRECTABLE")}, cause.GPUOperationFailed},
	} {
		assertCause(t, checkWith(t, fixture.Python3(t), c.library).Run(t.Context()), c.cause, fixture.UUID(2))
	}
}

func TestCompilingFromPTXPassesWithANote(t *testing.T) {
	result := newCheck(t, fixture.Python3(t), &tensorflow{Devices: devices{cpu, ownGPU}, Log: ptxLog + ptxLog}).Run(t.Context())
	assert.Nil(t, result.Mismatch)
	assert.Equal(t, 1, strings.Count(result.Listing.Note, ptxWarning), result.Listing.Note)
}

func TestATimeoutSaysWhatTheCheckWasDoing(t *testing.T) {
	c := newCheck(t, "", nil)
	listed := findings{Started: true, Imported: true, Listed: true, Devices: []*pb.Device{{Name: "/device:GPU:0", Type: "GPU"}}}
	stopped := func(f findings, log string) Result {
		return c.judge(answer{findings: f, python: interpreter.Python{Argv: []string{"python"}}, log: log, exit: run.Exit{Stopped: true}}, gpu.Nodes{})
	}
	assertCause(t, stopped(listed, ""), cause.CheckTimeout, "still running a small operation on /device:GPU:0 after 5m0s; raise")
	assertCause(t, stopped(listed, ptxLog), cause.GPUUnsupported, `GPU:0 after 5m0s, probably compiling kernels, since TensorFlow warned "`+ptxWarning)
	assertCause(t, stopped(findings{Started: true, Imported: true}, ptxLog), cause.GPUUnsupported, "devices after 5m0s, probably compiling kernels")
}

func TestNothingRunsOnGPUsBeyondTheTasks(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "ran")
	tf := tensorflow{Devices: devices{ownGPU, fixture.GPU(1, fixture.BusID(3))}, OnRun: fmt.Sprintf("os.mkdir(%q)", trace)}
	assertCause(t, newCheck(t, fixture.Python3(t), &tf).Run(t.Context()), cause.ExtraGPU, "lists 2 GPUs")
	assert.NoDirExists(t, trace)
}

func TestRealTensorFlowOnSimulatedGPUs(t *testing.T) {
	python := fixture.PythonWithTensorFlow(t)
	// simulate builds the simulated GPUs' plugin, with a change to its source.
	simulate := func(t *testing.T, change string) Check {
		driver := fixture.Driver(t, 2, 3)
		compileLibrary(t, filepath.Join(driver, "lib64/libsimulated_gpu.so"), "#include \"driver.c\"\n"+change+"\n#include \"simulated_gpu.c\"\n",
			"-DSIMULATED_MEMORY_MIB=1024", "-I../../../framework/internal/embedded/simulated/plugin")
		launch := &pb.Launch{
			Python: []string{python}, Gpus: []*pb.GPU{{Id: fixture.UUID(2)}, {Id: fixture.UUID(3)}},
			Simulation: &pb.Simulation{DevDir: fixture.Dev(t, 2, 3), DriverDir: driver},
		}
		c := Check{Launch: launch, Allocation: gpu.Resolve(launch), Env: run.ParseEnv(os.Environ())}
		maps.Copy(c.Env, c.Allocation.Env())
		return c
	}
	t.Run("a copy to each and back passes", func(t *testing.T) {
		result := simulate(t, "").Run(t.Context())
		require.Nil(t, result.Mismatch)
		assert.Len(t, result.Listing.Devices, 3)
	})
	t.Run("memory that loses its contents fails", func(t *testing.T) {
		c := simulate(t, "#define memcpy(to, from, n) memset(to, 0, n)")
		assertCause(t, c.Run(t.Context()), cause.GPUOperationFailed, "it returned 0.0 instead of 123.5")
	})
	t.Run("a multiplication does not move to the CPU", func(t *testing.T) {
		c := simulate(t, "")
		c.Allocation.Simulation = nil // the check now expects kernels, which the plugin lacks
		result := c.Run(t.Context())
		assertCause(t, result, cause.GPUOperationFailed, "Cannot assign a device for operation")
	})
}
