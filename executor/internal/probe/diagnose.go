package probe

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
)

// A symptom is a message of TensorFlow's and what it means.
type symptom struct {
	pattern string
	cause   report.Cause
	// explanation follows "because", and ends with the fix.
	explanation string
}

const noDriver = "the driver's library libcuda.so.1 cannot be loaded; install the NVIDIA driver on the agent and set its gpu_runtime to a runtime that mounts the driver into containers"

// decisive symptoms outrank a missing library, which a log often mentions beside them.
var decisive = []symptom{
	{`does not match DSO version|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE`, report.DriverMismatch,
		"the driver's kernel module and its library libcuda differ in version; reboot the agent if its driver was upgraded, or remove the image's own libcuda and compat libraries"},
	{`CUDA driver version is insufficient|(?i:insufficient_?driver)`, report.DriverTooOld,
		"the agent's NVIDIA driver is too old for this build's CUDA; upgrade the driver, or use an image with an older CUDA"},
	{`Ignoring (visible )?gpu device.*minimum required Cuda capability`, report.GPUTooOld,
		"the GPU's compute capability is too old for this build; use an older TensorFlow, or constrain the job to newer GPUs"},
	{`Ignoring (visible )?gpu device.*TF_MIN_GPU_MULTIPROCESSOR_COUNT`, report.GPUTooSmall,
		"it ignores a GPU with so few multiprocessors; lower TF_MIN_GPU_MULTIPROCESSOR_COUNT in the job's env, or constrain the job to larger GPUs"},
}

// vague symptoms also follow from the causes above, and count only without those.
var vague = []symptom{
	{`Cannot dlopen some GPU libraries`, report.MissingLibrary,
		"cuDNN or another CUDA library is missing; install the ones that this TensorFlow was built for, or use one of its -gpu images"},
	{`Could not find cuda drivers|cuInit: UNKNOWN ERROR \((303|34)\)|CUDA_ERROR_STUB_LIBRARY|unable to find libcuda\.so`, report.NoDriver, noDriver},
	{`cuInit: CUDA_ERROR_UNKNOWN`, report.DriverUnusable,
		"the driver fails to initialise; load the nvidia-uvm module on the agent and check that /dev/nvidia-uvm reaches the task"},
	{`no NVIDIA GPU device is present|CUDA_ERROR_NO_DEVICE`, report.NoDeviceNode,
		"CUDA finds no device node for it; check that /dev/nvidiactl and /dev/nvidiaN reach the task, and that the agent declares GPUs which it has"},
}

const unloadedLibrary = `(?:Could not (?:load dynamic|dlopen) library '|Couldn't open CUDA library )(lib[\w+-]+\.so(?:\.\d+)*)|(lib[\w+-]+\.so(?:\.\d+)*): cannot open shared object file`

// diagnose completes a fact with the cause that a log shows, or returns nil. A
// log can only explain a failure: working set-ups print some of these lines too.
func diagnose(fact, log string) *pb.Outcome {
	libraries := missingLibraries(log)
	if slices.ContainsFunc(libraries, func(name string) bool { return strings.HasPrefix(name, "libcuda.so") }) {
		return report.NoDriver.Because("%s, because %s.", fact, noDriver)
	}
	if found := firstSymptom(decisive, fact, log); found != nil {
		return found
	}
	if len(libraries) > 0 {
		for i, name := range libraries {
			if strings.HasPrefix(name, "libcudnn") {
				libraries[i] = "cuDNN (" + name + ")"
			}
		}
		return report.MissingLibrary.Because("%s, because it cannot load %s; install the version that it names and put it on LD_LIBRARY_PATH, or use one of TensorFlow's -gpu images.",
			fact, strings.Join(libraries, ", "))
	}
	return firstSymptom(vague, fact, log)
}

func firstSymptom(symptoms []symptom, fact, log string) *pb.Outcome {
	for _, s := range symptoms {
		if regexp.MustCompile(s.pattern).MatchString(log) {
			return s.cause.Because("%s, because %s.", fact, s.explanation)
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
