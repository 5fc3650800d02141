package probe

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// What recent releases of TensorFlow log.
const (
	registeredTwice = "E0000 cuda_dnn.cc:8310] Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN when one has already been registered\n"
	noRuntime       = "I cudart_stub.cc:32] Could not find cuda drivers on your machine, GPU will not be used.\n"
	noCuDNN         = "I dso_loader.cc:70] Could not load dynamic library 'libcudnn.so.9'; dlerror: libcudnn.so.9: cannot open shared object file: No such file or directory\n"
	cannotDlopen    = "W0000 gpu_device.cc:2344] Cannot dlopen some GPU libraries.\nSkipping registering GPU devices...\n"
	cuInitFailed    = "E cuda_platform.cc:51] failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: "
)

const (
	imagesFault = "the image's fault and not the host's"
	hostsFault  = "which is the host's fault"
)

// compileLibrary builds a shared library from C source, or skips the test.
func compileLibrary(t *testing.T, path, source string, flags ...string) {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("there is no C compiler")
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file := fixture.WriteFile(t, filepath.Join(t.TempDir(), "library.c"), source)
	out, err := exec.Command("cc", append(flags, "-shared", "-fPIC", "-o", path, file)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestTheLogTellsTheImagesFaultFromTheHosts(t *testing.T) {
	for _, c := range []struct {
		name, log string
		cause     cause.Code
		words     string
	}{
		{"an official image after 2.17", registeredTwice + noCuDNN + cannotDlopen, cause.MissingLibrary, "cuDNN (libcudnn.so.9), which is " + imagesFault},
		{"the same, naming no library", registeredTwice + cannotDlopen, cause.MissingLibrary, imagesFault},
		{"an image without CUDA", noRuntime + registeredTwice + cannotDlopen, cause.MissingLibrary, imagesFault},
		{"no libcudart", noRuntime, cause.MissingLibrary, imagesFault},
		{"no CUDA and no driver", noRuntime + cuInitFailed + "UNKNOWN ERROR (303)", cause.NoDriver, hostsFault},
		{"the image's stub of libcuda", noCuDNN + cuInitFailed + "UNKNOWN ERROR (34)", cause.NoDriver, hostsFault},
		{"no CUDA and no device", noRuntime + cuInitFailed + "CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected", cause.NoDeviceNode, "/dev/nvidiactl"},
		{"no CUDA and no nvidia-uvm", noRuntime + cuInitFailed + "CUDA_ERROR_UNKNOWN: unknown error", cause.DriverUnusable, "nvidia-uvm"},
		{"cuInit lacks the host's memory", cuInitFailed + "CUDA_ERROR_OUT_OF_MEMORY: out of memory", cause.DriverUnusable, hostsFault},
		{"a part of the driver", "libnvidia-ptxjitcompiler.so.1: cannot open shared object file", cause.NoDriver, "libnvidia-ptxjitcompiler.so.1 cannot be loaded, " + hostsFault},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := newCheck(t, fixture.Python3(t), &tensorflow{Devices: devices{cpu}, Log: c.log}).Run(t.Context())
			assertCause(t, result, c.cause, c.words)
			if c.cause == cause.MissingLibrary {
				assert.Contains(t, result.Mismatch.Reason, "use "+pb.TensorFlowGPUImage+" or an image in which pip installed tensorflow[and-cuda]")
			}
		})
	}
}

func TestAJobWithoutAnImageIsNotToldOfItsImagesFault(t *testing.T) {
	c := newCheck(t, fixture.Python3(t), &tensorflow{Devices: devices{cpu}, Log: noCuDNN})
	c.Launch.Container = false
	assertCause(t, c.Run(t.Context()), cause.MissingLibrary, "the fault of the job's environment and not of the driver")
}

func TestTheDriverIsAskedWhenNoGPUIsListed(t *testing.T) {
	driver := t.TempDir()
	compileLibrary(t, filepath.Join(driver, "libcuda.so.1"), "#include <stdlib.h>\nint cuInit(unsigned flags) { return atoi(getenv(\"RESULT\")); }\n")
	unloadable := filepath.Dir(fixture.WriteFile(t, filepath.Join(t.TempDir(), "libcuda.so.1"), ""))

	onBothPythons(t, func(t *testing.T, python string) {
		check := func(folder string, result int) Result {
			c := newCheck(t, python, &tensorflow{Devices: devices{cpu}, Log: noRuntime + cannotDlopen})
			require.NoError(t, os.Remove(filepath.Join(c.Env["PYTHONPATH"], "ctypes.py")))
			c.Env["LD_LIBRARY_PATH"], c.Env["RESULT"] = folder, fmt.Sprint(result)
			return c.Run(t.Context())
		}
		assertCause(t, check(unloadable, 0), cause.NoDriver, hostsFault)
		for code, cause := range map[int]cause.Code{
			0: cause.MissingLibrary, 3: cause.DriverUnusable, 34: cause.NoDriver, 100: cause.NoDeviceNode,
			802: cause.DriverUnusable, 803: cause.DriverMismatch, 804: cause.DriverMismatch, 999: cause.DriverUnusable,
		} {
			result := check(driver, code)
			assertCause(t, result, cause, "lists no GPU")
			assert.Contains(t, result.Mismatch.StderrTail, fmt.Sprintf("cuInit returns %d\n", code))
		}
	})
}
