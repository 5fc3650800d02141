package probe

import (
	"regexp"
	"slices"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A symptom is a library's message and what it means.
type symptom struct {
	pattern string
	cause   cause.Code
	// explanation follows "because", and ends with the fix. {library} and {images} stand for the
	// library's, and {fault} for whose fault a missing library is.
	explanation string
}

const driverTooOld = "the agent's NVIDIA driver is too old for this build's CUDA; upgrade the driver, or use an image with an older CUDA"

var noDriver = noDriverLibrary("libcuda.so.1")

func noDriverLibrary(name string) string {
	return "the driver's library " + name + " cannot be loaded, which is the host's fault; " +
		"install the NVIDIA driver on the agent and set its gpu_runtime to a runtime that mounts the driver into containers"
}

// decisive symptoms outrank a missing library, which a log often mentions beside them.
// The lines that start with "tfmesos:" are the script's own, from tfmesos_driver.py.
var decisive = []symptom{
	// The official images contain a stub of libcuda, which loads when the host's is not mounted, and returns 34.
	{`tfmesos: libcuda\.so\.1 does not load|tfmesos: cuInit returns 34\b|cuInit: .*UNKNOWN ERROR \((303|34)\)|CUDA_ERROR_STUB_LIBRARY|Found no NVIDIA driver on your system|Unknown CUDA error 303`,
		cause.NoDriver, noDriver},
	{`tfmesos: cuInit returns 80[34]\b|does not match DSO version|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE|unsupported display driver / cuda driver|forward compatibility was attempted`, cause.DriverMismatch,
		"the driver's kernel module and its library libcuda differ in version; reboot the agent if its driver was upgraded, or remove the image's own libcuda and compat libraries"},
	{`CUDA driver version is insufficient|(?i:insufficient_?driver)|NVIDIA driver on your system is too old`, cause.DriverTooOld, driverTooOld},
	{`Ignoring (visible )?gpu device.*minimum required Cuda capability`, cause.GPUTooOld,
		"the GPU's compute capability is too old for this build; use an older {library}, or constrain the job to newer GPUs"},
	{`Ignoring (visible )?gpu device.*TF_MIN_GPU_MULTIPROCESSOR_COUNT`, cause.GPUTooSmall,
		"it ignores a GPU with so few multiprocessors; lower TF_MIN_GPU_MULTIPROCESSOR_COUNT in the job's env, or constrain the job to larger GPUs"},
	{`tfmesos: cuInit returns 802\b|system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY`, cause.DriverUnusable,
		"the driver is not ready; start nvidia-fabricmanager on the agent, in the version of its driver"},
	{`tfmesos: cuInit returns 999\b|cuInit(\(0\) failed)?: .*CUDA_ERROR_UNKNOWN|CUDA unknown error|CUDA driver initialization failed`, cause.DriverUnusable,
		"the driver fails to initialise; load the nvidia-uvm module on the agent with `sudo nvidia-modprobe -u -c 0`, and check that /dev/nvidia-uvm reaches the task"},
	{`tfmesos: cuInit returns 100\b|no NVIDIA GPU device is present|CUDA_ERROR_NO_DEVICE|No CUDA GPUs are available|No visible GPU devices`, cause.NoDeviceNode,
		"CUDA finds no device node for it; check that /dev/nvidiactl and /dev/nvidiaN reach the task, and that the agent declares GPUs which it has"},
	{`unable to find libcuda\.so`, cause.NoDriver, noDriver},
	{`tfmesos: cuInit returns -?[1-9]|failed call to cuInit`, cause.DriverUnusable,
		"the driver fails to initialise, which is the host's fault; look up cuInit's error in the log, and run nvidia-smi on the agent"},
}

// vague symptoms count only if the driver shows no fault and the log names no missing library.
var vague = []symptom{
	// TensorFlow says "Could not find cuda drivers" of libcudart, which is no part of the driver.
	{`Cannot dlopen some GPU libraries|Could not find cuda drivers|Unable to load (cu[A-Z]+|CUDA)\. Is it installed|Outdated \w+ installation found|` +
		`DNN library initialization failed|libdevice not found|Couldn't find a suitable version of ptxas|No PTX compilation provider`, cause.MissingLibrary,
		"cuDNN or another CUDA library is missing or too old, {fault}; install the ones that this {library} was built for, or use {images}"},
	{`CUDA-enabled jaxlib is not installed|Torch not compiled with CUDA`, cause.CPUOnlyBuild,
		"this {library} is a CPU-only build; use a GPU build, such as {images}"},
}

const unloadedLibrary = `(?:Could not (?:load dynamic|dlopen) library '|Couldn't open CUDA library )(lib[\w+-]+\.so(?:\.\d+)*)|(lib[\w+-]+\.so(?:\.\d+)*): cannot open shared object file`

// diagnose completes a fact with the cause that a log shows, or returns nil. A
// log can only explain a failure: working set-ups print some of these lines too.
func (c Check) diagnose(a answer, fact, log string) *pb.Outcome {
	s := findCause(log)
	if s == nil {
		return nil
	}
	fault := "which is the image's fault and not the host's"
	if !c.Launch.GetContainer() {
		fault = "which is the fault of the job's environment and not of the driver"
	}
	lib := a.library()
	return s.cause.Because("%s, because %s.", fact, strings.NewReplacer("{library}", lib.name, "{images}", lib.gpuImages, "{fault}", fault).Replace(s.explanation))
}

func findCause(log string) *symptom {
	ofDriver, ofImage := missingLibraries(log)
	if slices.ContainsFunc(ofDriver, func(name string) bool { return strings.HasPrefix(name, "libcuda.so") }) {
		return &symptom{cause: cause.NoDriver, explanation: noDriver}
	}
	switch s := firstSymptom(decisive, log); {
	case s != nil:
		return s
	case len(ofImage) > 0:
		return &symptom{cause: cause.MissingLibrary, explanation: "it cannot load " + shorten(strings.Join(ofImage, ", ")) +
			", {fault}; install the version that it names and put it on LD_LIBRARY_PATH, or use {images}"}
	case len(ofDriver) > 0:
		return &symptom{cause: cause.NoDriver, explanation: noDriverLibrary(ofDriver[0])}
	}
	return firstSymptom(vague, log)
}

func firstSymptom(symptoms []symptom, log string) *symptom {
	for _, s := range symptoms {
		if regexp.MustCompile(s.pattern).MatchString(log) {
			return &s
		}
	}
	return nil
}

// missingLibraries lists the libraries that failed to load, by who provides them.
// It leaves out TensorRT and the profiler's, which are optional.
func missingLibraries(log string) (ofDriver, ofImage []string) {
	seen := map[string]bool{}
	for _, m := range regexp.MustCompile(unloadedLibrary).FindAllStringSubmatch(log, -1) {
		name := m[1] + m[2]
		switch {
		case seen[name], strings.HasPrefix(name, "libnvinfer"), strings.HasPrefix(name, "libcupti"):
		case strings.HasPrefix(name, "libcuda.so"), strings.HasPrefix(name, "libnvidia-"):
			ofDriver = append(ofDriver, name)
		case strings.HasPrefix(name, "libcudnn"):
			ofImage = append(ofImage, "cuDNN ("+name+")")
		default:
			ofImage = append(ofImage, name)
		}
		seen[name] = true
	}
	return ofDriver, ofImage
}
