package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// No test here is parallel: package run waits for every child of the process.

type (
	tensorflow = fixture.TensorFlow
	devices    = []fixture.Device
)

var (
	cpu    = fixture.CPU
	ownGPU = fixture.GPU(0, fixture.BusID(2))
	xlaGPU = fixture.Device{Name: "/device:XLA_GPU:0", Type: "XLA_GPU", Description: "device: XLA_GPU device"}
)

// newCheck returns the check of a container that was given the GPU with minor number 2, and holds it.
// -S hides any TensorFlow that the interpreter really has.
func newCheck(t *testing.T, python string, tf *tensorflow) Check {
	t.Helper()
	launch := &pb.Launch{Container: true, MemMib: 128, Python: []string{python, "-S"}, Gpus: []*pb.GPU{{Id: fixture.UUID(2)}}}
	c := Check{Launch: launch, Env: run.Env{}}
	c.Allocation = gpu.ResolveIn(launch, fixture.Dev(t, 2), fixture.Driver(t, 0, 1, 2, 3))
	if tf != nil {
		c.Env["PYTHONPATH"] = tf.Install(t)
	}
	return c
}

func onBothPythons(t *testing.T, test func(t *testing.T, python string)) {
	t.Run("python3", func(t *testing.T) { test(t, fixture.Python3(t)) })
	t.Run("python2", func(t *testing.T) { test(t, fixture.Python2(t)) })
}

func assertCause(t *testing.T, result Result, cause cause.Code, words string) {
	t.Helper()
	require.NotNil(t, result.Mismatch, "listing: %v", result.Listing)
	assert.Equal(t, string(cause), result.Mismatch.Cause, result.Mismatch.Reason)
	assert.Contains(t, result.Mismatch.Reason, words)
	assert.Contains(t, result.Mismatch.Reason, "; ", "a reason ends with its fix")
	assert.NotContains(t, result.Mismatch.Reason, "\n")
}

func TestEveryEraIsListed(t *testing.T) {
	eras := []tensorflow{
		{Version: "0.9.0", Early: true, Devices: devices{
			{Name: "/cpu:0", Type: "CPU"},
			{Name: "/gpu:0", Type: "GPU", Memory: 11 << 30, Description: "device: 0, name: Tesla K80, pci bus id: " + fixture.BusID(2)},
		}},
		{Version: "1.4.1", Devices: devices{cpu, ownGPU}},
		{Version: "1.15.5", Devices: devices{cpu, xlaGPU, ownGPU}, Log: "Could not load dynamic library 'libnvinfer.so.6'\n"},
		{Version: "2.19.0", Devices: devices{cpu, ownGPU}, Log: "Could not find cuda drivers on your machine\n",
			OnImport: `os.write(1, b"noise \xff" * 100000)`, OnList: `os.write(1, b"a line that does not end")`},
	}
	onBothPythons(t, func(t *testing.T, python string) {
		for _, tf := range eras {
			result := newCheck(t, python, &tf).Run(t.Context())
			require.Nil(t, result.Mismatch, tf.Version)
			assert.Equal(t, "tensorflow", result.Listing.Source)
			assert.Equal(t, tf.Version, result.Listing.Version)
			assert.Empty(t, result.Listing.Note)
			assert.Len(t, result.Listing.Nodes, 1)
			var got devices
			for _, d := range result.Listing.Devices {
				got = append(got, fixture.Device{Name: d.Name, Type: d.Type, Memory: d.MemoryBytes, Description: d.Description})
			}
			assert.Equal(t, tf.Devices, got)
		}
	})
}

func TestCauses(t *testing.T) {
	fallback := func(log ...string) tensorflow {
		return tensorflow{Devices: devices{cpu, xlaGPU}, Log: strings.Join(log, "\n")}
	}
	cases := []struct {
		name  string
		tf    tensorflow
		cause cause.Code
		words string
	}{
		{"no libcuda", fallback("Could not load dynamic library 'libcudart.so.11.0'", "Could not load dynamic library 'libcuda.so.1'; dlerror"), cause.NoDriver, "libcuda"},
		{"no libcuda in 0.x", fallback("Couldn't open CUDA library libcuda.so.1. LD_LIBRARY_PATH:"), cause.NoDriver, "libcuda"},
		{"no libcuda at import", tensorflow{OnImport: `raise ImportError("Traceback:\n  File x\nImportError: libcuda.so.1: cannot open shared object file: No such file\n\nFailed to load the native runtime.")`},
			cause.NoDriver, "(ImportError: libcuda.so.1"},
		{"no device", fallback("failed call to cuInit: CUDA_ERROR_NO_DEVICE"), cause.NoDeviceNode, "/dev/nvidiactl"},
		{"no uvm", fallback("failed call to cuInit: CUDA_ERROR_UNKNOWN", "no NVIDIA GPU device is present"), cause.DriverUnusable, "nvidia-uvm"},
		{"no cuDNN", fallback("Could not load dynamic library 'libnvinfer.so.7'", "Could not load dynamic library 'libcudnn.so.9'"), cause.MissingLibrary, "load cuDNN (libcudnn.so.9),"},
		{"no cuBLAS", fallback("Could not dlopen library 'libcublas.so.10.0'"), cause.MissingLibrary, "libcublas.so.10.0"},
		{"unnamed library", fallback("Cannot dlopen some GPU libraries."), cause.MissingLibrary, "cuDNN"},
		{"old driver", fallback("CUDA driver version is insufficient for CUDA runtime version"), cause.DriverTooOld, "upgrade the driver"},
		{"old driver raises", tensorflow{OnList: `raise RuntimeError("cudaGetDevice() failed. Status: CUDA driver version is insufficient for CUDA runtime version")`}, cause.DriverTooOld, "fails to list"},
		{"mismatch", fallback("kernel version 470.57.2 does not match DSO version 535.54.3"), cause.DriverMismatch, "reboot"},
		{"old GPU", fallback("Ignoring visible gpu device (device: 0) with Cuda compute capability 3.0. The minimum required Cuda capability is 3.5."), cause.GPUTooOld, "compute capability"},
		{"small GPU", fallback("Ignoring visible gpu device (device: 1) with core count: 2. Use TF_MIN_GPU_MULTIPROCESSOR_COUNT."), cause.GPUTooSmall, "TF_MIN_GPU"},
		{"no explanation", fallback("Unable to register cuDNN factory"), cause.MissingGPU, "lists no GPU where the task was given 1"},
		{"CPU build", tensorflow{CPUOnly: true, Devices: devices{cpu}}, cause.CPUOnlyBuild, "CPU-only"},
		{"extra", tensorflow{Devices: devices{ownGPU, fixture.GPU(1, fixture.BusID(3))}}, cause.ExtraGPU, "lists 2 GPUs"},
		{"wrong", tensorflow{Devices: devices{fixture.GPU(0, fixture.BusID(3))}}, cause.WrongGPU, fixture.BusID(3)},
		{"wrong domain", tensorflow{Devices: devices{fixture.GPU(0, "0001"+fixture.BusID(2)[4:])}}, cause.WrongGPU, "0001:"},
		{"missing dependency", tensorflow{OnImport: "import no_such_dependency"}, cause.ImportFailed, "no_such_dependency"},
		{"missing part", tensorflow{OnImport: "import tensorflow.core"}, cause.ImportFailed, "core"},
		{"import exits", tensorflow{OnImport: "sys.exit(0)"}, cause.ImportFailed, "SystemExit"},
		{"binary error", tensorflow{OnImport: `raise ValueError("bad \xff byte")`}, cause.ImportFailed, "ValueError: bad"},
		{"no AVX", tensorflow{OnImport: "os.kill(os.getpid(), 4)"}, cause.CheckCrashed, "AVX"},
		{"crash", tensorflow{OnList: "os.kill(os.getpid(), 11)"}, cause.CheckCrashed, "SIGSEGV while listing"},
		{"silent exit", tensorflow{OnImport: "os._exit(0)"}, cause.CheckCrashed, "code 0 while importing"},
		{"memory", tensorflow{OnImport: "raise MemoryError()"}, cause.CheckOutOfMemory, "128 MiB"},
	}
	onBothPythons(t, func(t *testing.T, python string) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				result := newCheck(t, python, &c.tf).Run(t.Context())
				assertCause(t, result, c.cause, c.words)
				assert.Contains(t, result.Mismatch.StderrTail, c.tf.Log)
			})
		}
	})
}

func TestTimeout(t *testing.T) {
	c := newCheck(t, fixture.Python3(t), &tensorflow{OnImport: "import signal; signal.signal(15, signal.SIG_IGN); signal.pause()"})
	c.Launch.CheckTimeoutSeconds = 1
	assertCause(t, c.Run(t.Context()), cause.CheckTimeout, "after 1s")
}

func TestANodeThatHangs(t *testing.T) {
	dev := fixture.Dev(t)
	node, err := os.Open(fixture.WriteFile(t, filepath.Join(dev, "nvidia2"), ""))
	require.NoError(t, err)
	defer node.Close()
	_, err = unix.FcntlInt(node.Fd(), unix.F_SETLEASE, unix.F_RDLCK) // blocks whoever opens it for writing
	require.NoError(t, err)

	launch := &pb.Launch{Gpus: []*pb.GPU{{Id: fixture.UUID(2)}}, CheckTimeoutSeconds: 1}
	c := Check{Launch: launch, Env: run.Env{"PATH": t.TempDir()}, Allocation: gpu.ResolveIn(launch, dev, fixture.Driver(t, 2))}
	assertCause(t, c.Run(t.Context()), cause.CheckTimeout, "did not open")
}

func TestScriptLeavesWithoutCleaningUp(t *testing.T) {
	onBothPythons(t, func(t *testing.T, python string) {
		trace := filepath.Join(t.TempDir(), "cleaned")
		tf := tensorflow{Devices: devices{ownGPU}, OnImport: fmt.Sprintf("import atexit; atexit.register(os.mkdir, %q)", trace)}
		assert.Nil(t, newCheck(t, python, &tf).Run(t.Context()).Mismatch)
		assert.NoDirExists(t, trace)
	})
}

func TestWithoutTensorFlowOnlyNodesAreChecked(t *testing.T) {
	assertNodesOnly := func(t *testing.T, c Check, why string) {
		t.Helper()
		result := c.Run(t.Context())
		assert.Nil(t, result.Mismatch)
		assert.Equal(t, "device-nodes", result.Listing.Source)
		assert.Contains(t, result.Listing.Note, why)
		assert.Contains(t, result.Listing.Note, "only the GPU device nodes were checked")
		require.Len(t, result.Listing.Devices, 1)
		assert.Equal(t, "nvidia2", filepath.Base(result.Listing.Devices[0].Name))

		c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t), fixture.Driver(t, 2))
		assertCause(t, c.Run(t.Context()), cause.NoDeviceNode, "nvidia2")
	}
	onBothPythons(t, func(t *testing.T, python string) {
		assertNodesOnly(t, newCheck(t, python, nil), "not installed")
		assertNodesOnly(t, newCheck(t, python, &tensorflow{Earliest: true}), "too old")

		t.Chdir(t.TempDir())
		require.NoError(t, os.Mkdir("tensorflow", 0o755))
		assertNodesOnly(t, newCheck(t, python, nil), "not installed")
	})
	t.Run("no Python", func(t *testing.T) {
		c := newCheck(t, "", nil)
		c.Launch.Python, c.Env["PATH"] = nil, t.TempDir()
		assertNodesOnly(t, c, "no Python")

		fixture.WriteFile(t, filepath.Join(c.Env["PATH"], "python"), "#!/bin/sh\necho no version is set >&2; exit 127\n")
		assertNodesOnly(t, c, "no version is set")
	})
}

func TestSecondInterpreterIsTried(t *testing.T) {
	python := fixture.Python3(t)
	for name, first := range map[string]string{"no TensorFlow": "exec " + python + ` -S "$@"`, "broken": "exit 127"} {
		c := newCheck(t, "", nil)
		c.Launch.Python, c.Env["PATH"] = nil, t.TempDir()
		fixture.WriteFile(t, filepath.Join(c.Env["PATH"], "python3"), "#!/bin/sh\n"+first)
		fixture.WriteFile(t, filepath.Join(c.Env["PATH"], "python"),
			fmt.Sprintf("#!/bin/sh\nPYTHONPATH='%s' exec %s -S \"$@\"", tensorflow{Devices: devices{ownGPU}}.Install(t), python))
		result := c.Run(t.Context())
		assert.Nil(t, result.Mismatch, name)
		assert.Equal(t, "tensorflow", result.Listing.Source, name)
	}
}

func TestExplicitPython(t *testing.T) {
	python := fixture.Python3(t)
	c := newCheck(t, "no-such-python", &tensorflow{Devices: devices{ownGPU}})
	assertCause(t, c.Run(t.Context()), cause.BadPython, "no-such-python")

	c.Launch.Python = []string{"/bin/sh", "-c", "echo no such environment >&2; exit 1"}
	assertCause(t, c.Run(t.Context()), cause.BadPython, "no such environment")

	// Like conda run: a banner, no input, no other descriptors, and output that comes at the end.
	wrapper := "import subprocess, sys; print('banner'); " +
		"sys.stdout.write(subprocess.run(sys.argv[1:], input='', capture_output=True, text=True).stdout)"
	c.Launch.Python = []string{python, "-c", wrapper, python, "-S"}
	result := c.Run(t.Context())
	assert.Nil(t, result.Mismatch)
	assert.Equal(t, "tensorflow", result.Listing.Source)
}

func TestNodesAreASecondWitness(t *testing.T) {
	c := newCheck(t, fixture.Python3(t), &tensorflow{Devices: devices{cpu, ownGPU}})
	c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t, 2, 3), fixture.Driver(t, 2, 3))
	result := c.Run(t.Context())
	assertCause(t, result, cause.ExtraGPU, "nvidia3")
	assert.Len(t, result.Listing.Devices, 2, "the listing survives a mismatch")

	c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t), fixture.Driver(t))
	result = c.Run(t.Context())
	assert.Nil(t, result.Mismatch, "a witness that is absent contradicts nothing")
	assert.Contains(t, result.Listing.Note, "Only the number of GPUs")
}

func TestSimulation(t *testing.T) {
	python := fixture.Python3(t)
	simulated := fixture.GPU(0, "<undefined>")
	check := func(t *testing.T, tf *tensorflow, dev, driver string) Result {
		c := newCheck(t, python, tf)
		c.Launch.Gpus[0].Node = "/dev/nvidia2"
		c.Launch.Simulation = &pb.Simulation{DevDir: dev, DriverDir: driver}
		c.Allocation = gpu.Resolve(c.Launch)
		return c.Run(t.Context())
	}
	whole := fixture.Driver(t, 2, 3)
	fixture.WriteFile(t, filepath.Join(whole, "lib64/libsimulated_gpu.so"), "")
	lists := &tensorflow{CPUOnly: true, Devices: devices{cpu, simulated}}
	listsNone := &tensorflow{CPUOnly: true, Devices: devices{cpu}}

	result := check(t, lists, fixture.Dev(t, 2), whole)
	assert.Nil(t, result.Mismatch)
	assert.Empty(t, result.Listing.Note)

	result = check(t, listsNone, fixture.Dev(t, 2), fixture.Driver(t, 2))
	assert.Nil(t, result.Mismatch)
	assert.Contains(t, result.Listing.Note, "only the simulated GPU device nodes")

	assertCause(t, check(t, listsNone, fixture.Dev(t, 2), t.TempDir()), cause.NoDriver, "simulated driver, which stands for libcuda")
	assertCause(t, check(t, listsNone, fixture.Dev(t), whole), cause.NoDeviceNode, "simulated")
	assertCause(t, check(t, lists, fixture.Dev(t, 2, 3), whole), cause.ExtraGPU, "simulated")
	assertCause(t, check(t, lists, fixture.Dev(t, 3), whole), cause.WrongGPU, "simulated")
	assertCause(t, check(t, listsNone, fixture.Dev(t, 2), whole), cause.MissingGPU, "simulated")
}

func TestThePythonThatComesFirstOnPathIsAsked(t *testing.T) {
	var path []string
	for name, version := range map[string]string{"python": "1.15.5", "python3": "2.19.0"} {
		modules := tensorflow{Version: version, Devices: devices{cpu, ownGPU}}.Install(t)
		script := fmt.Sprintf("#!/bin/sh\nPYTHONPATH=%s exec %s -S \"$@\"\n", modules, fixture.Python3(t))
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
		if path = append(path, dir); name == "python" {
			slices.Reverse(path)
		}
	}
	c := newCheck(t, "", nil)
	c.Launch.Python, c.Env["PATH"] = nil, strings.Join(path, ":")
	assert.Equal(t, "1.15.5", c.Run(t.Context()).Listing.Version)
}

func TestASmallCPUTaskImportsNothing(t *testing.T) {
	c := newCheck(t, fixture.Python3(t), &tensorflow{Version: "2.19.0", Devices: devices{cpu}})
	c.Launch.Gpus, c.Launch.Check = nil, pb.Check_CHECK_REPORT
	c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t), fixture.Driver(t))
	assert.Contains(t, c.Run(t.Context()).Listing.Note, "less than the 512 MiB")
	c.Launch.MemMib = 512
	assert.Equal(t, "2.19.0", c.Run(t.Context()).Listing.Version)
}

func TestRealTensorFlow(t *testing.T) {
	c := newCheck(t, "", nil)
	c.Launch.Python = []string{fixture.PythonWithTensorFlow(t)}
	c.Env = run.ParseEnv(os.Environ())
	c.Env["CUDA_VISIBLE_DEVICES"] = ""

	result := c.Run(t.Context())
	assert.Equal(t, "tensorflow", result.Listing.Source)
	assert.Regexp(t, `^\d+\.\d+`, result.Listing.Version)
	require.NotEmpty(t, result.Listing.Devices)
	assert.Equal(t, "CPU", result.Listing.Devices[0].Type)
	require.NotNil(t, result.Mismatch, "a fallback to the CPU must not pass")
	assert.Contains(t, result.Mismatch.Reason, "lists no GPU where the task was given 1, because")
}
