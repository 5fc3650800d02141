package probe

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
)

// A symptom is a library's message and what it means.
type symptom struct {
	pattern string
	cause   report.Cause
	// explanation follows "because", and ends with the fix. {library} and {images} stand for the library's.
	explanation string
}

const noDriver = "the driver's library libcuda.so.1 cannot be loaded; install the NVIDIA driver on the agent and set its gpu_runtime to a runtime that mounts the driver into containers"

// decisive symptoms outrank a missing library, which a log often mentions beside them.
var decisive = []symptom{
	{`does not match DSO version|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE|unsupported display driver / cuda driver|forward compatibility was attempted`, report.DriverMismatch,
		"the driver's kernel module and its library libcuda differ in version; reboot the agent if its driver was upgraded, or remove the image's own libcuda and compat libraries"},
	{`CUDA driver version is insufficient|(?i:insufficient_?driver)|NVIDIA driver on your system is too old`, report.DriverTooOld,
		"the agent's NVIDIA driver is too old for this build's CUDA; upgrade the driver, or use an image with an older CUDA"},
	{`Ignoring (visible )?gpu device.*minimum required Cuda capability`, report.GPUTooOld,
		"the GPU's compute capability is too old for this build; use an older {library}, or constrain the job to newer GPUs"},
	{`Ignoring (visible )?gpu device.*TF_MIN_GPU_MULTIPROCESSOR_COUNT`, report.GPUTooSmall,
		"it ignores a GPU with so few multiprocessors; lower TF_MIN_GPU_MULTIPROCESSOR_COUNT in the job's env, or constrain the job to larger GPUs"},
	{`system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY`, report.DriverUnusable,
		"the driver is not ready; start nvidia-fabricmanager on the agent, in the version of its driver"},
	{`Found no NVIDIA driver on your system|Unknown CUDA error 303`, report.NoDriver, noDriver},
}

// vague symptoms also follow from the causes above, and count only without those.
var vague = []symptom{
	{`Cannot dlopen some GPU libraries|Unable to load (cu[A-Z]+|CUDA)\. Is it installed|Outdated \w+ installation found`, report.MissingLibrary,
		"cuDNN or another CUDA library is missing or too old; install the ones that this {library} was built for, or use {images}"},
	{`CUDA-enabled jaxlib is not installed|Torch not compiled with CUDA`, report.CPUOnlyBuild,
		"this {library} is a CPU-only build; use a GPU build, such as {images}"},
	{`Could not find cuda drivers|cuInit: UNKNOWN ERROR \((303|34)\)|CUDA_ERROR_STUB_LIBRARY|unable to find libcuda\.so`, report.NoDriver, noDriver},
	{`cuInit(\(0\) failed)?: CUDA_ERROR_UNKNOWN|CUDA unknown error|CUDA driver initialization failed`, report.DriverUnusable,
		"the driver fails to initialise; load the nvidia-uvm module on the agent and check that /dev/nvidia-uvm reaches the task"},
	{`no NVIDIA GPU device is present|CUDA_ERROR_NO_DEVICE|No CUDA GPUs are available|No visible GPU devices`, report.NoDeviceNode,
		"CUDA finds no device node for it; check that /dev/nvidiactl and /dev/nvidiaN reach the task, and that the agent declares GPUs which it has"},
}

const unloadedLibrary = `(?:Could not (?:load dynamic|dlopen) library '|Couldn't open CUDA library )(lib[\w+-]+\.so(?:\.\d+)*)|(lib[\w+-]+\.so(?:\.\d+)*): cannot open shared object file`

// diagnose completes a fact with the cause that a log shows, or returns nil. A
// log can only explain a failure: working set-ups print some of these lines too.
func (l library) diagnose(fact, log string) *pb.Outcome {
	missing := missingLibraries(log)
	if slices.ContainsFunc(missing, func(name string) bool { return strings.HasPrefix(name, "libcuda.so") }) {
		return report.NoDriver.Because("%s, because %s.", fact, noDriver)
	}
	if found := l.firstSymptom(decisive, fact, log); found != nil {
		return found
	}
	if len(missing) > 0 {
		for i, name := range missing {
			if strings.HasPrefix(name, "libcudnn") {
				missing[i] = "cuDNN (" + name + ")"
			}
		}
		return report.MissingLibrary.Because("%s, because it cannot load %s; install the version that it names and put it on LD_LIBRARY_PATH, or use %s.",
			fact, strings.Join(missing, ", "), l.gpuImages)
	}
	return l.firstSymptom(vague, fact, log)
}

func (l library) firstSymptom(symptoms []symptom, fact, log string) *pb.Outcome {
	for _, s := range symptoms {
		if regexp.MustCompile(s.pattern).MatchString(log) {
			return s.cause.Because("%s, because %s.", fact, strings.NewReplacer("{library}", l.name, "{images}", l.gpuImages).Replace(s.explanation))
		}
	}
	return nil
}

// missingLibraries lists the libraries that failed to load, but for TensorRT and the profiler's, which are optional.
func missingLibraries(log string) []string {
	var names []string
	for _, m := range regexp.MustCompile(unloadedLibrary).FindAllStringSubmatch(log, -1) {
		name := m[1] + m[2]
		optional := strings.HasPrefix(name, "libnvinfer") || strings.HasPrefix(name, "libcupti")
		if !optional && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
