package probe

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

const (
	useOtherBuild = "use a build that has kernels for this GPU's compute capability, or keep the job to other GPUs with tfmesos.gpuModel"
	inspectCard   = "look for Xid errors in the agent's kernel log and for ECC errors in nvidia-smi -q"
)

// gpuSymptoms show why a library that has reached a GPU cannot use it. {gpu} stands for that GPU.
// A kernel that fails to load for any reason ends in an invalid handle, so that comes last.
var gpuSymptoms = []symptom{
	{`CUDA_ERROR_ECC_UNCORRECTABLE|uncorrectable ECC error`, cause.GPUOperationFailed,
		"{gpu} has an uncorrectable ECC error; reset it, and have it serviced if the error returns"},
	{`CUDA_ERROR_JIT_COMPILER_NOT_FOUND|PTX JIT compiler library not found`, cause.NoDriver, noDriverLibrary("libnvidia-ptxjitcompiler")},
	{`CUDA_ERROR_UNSUPPORTED_PTX_VERSION|PTX was compiled with an unsupported toolchain`, cause.DriverTooOld, driverTooOld},
	{`CUDA_ERROR_(INVALID_PTX|NO_BINARY_FOR_GPU)|PTX JIT compilation failed|no kernel image is available|device kernel image is invalid|invalid device function|is not defined for option 'gpu-name'`,
		cause.GPUUnsupported, noKernels},
	{`CUDA_ERROR_OUT_OF_MEMORY|(CUDA|CUDA error:|Status:) out of memory|RESOURCE_EXHAUSTED: Out of memory|OOM when allocating|Allocator \(GPU\w+\) ran out of memory`, cause.GPUOutOfMemory,
		"{gpu} has no free memory; find what else fills it with nvidia-smi on the agent, and stop that"},
	{`CUDA_ERROR_INVALID_HANDLE`, cause.GPUUnsupported, noKernels},
}

const noKernels = "this build has no kernels for {gpu}; " + useOtherBuild

// operation names what the script runs on each GPU. A simulated GPU has memory, but no kernels.
func (c Check) operation() string {
	if c.Allocation.Simulation != nil {
		return "copy"
	}
	return "multiply"
}

// judgeOperation says why one of the listed GPUs did not pass. If all did, it may return a note.
func (c Check) judgeOperation(a answer) (mismatch *pb.Outcome, note string) {
	if gpus := a.gpus(); a.Passed < uint(len(gpus)) {
		return c.explainOperation(a, gpus[a.Passed]), ""
	}
	if warning := kernelWarning(a.log); warning != "" {
		note = fmt.Sprintf("A small operation ran on each GPU, but others may be slow to start or fail, since %s warned %q.", a.library().name, warning)
	}
	return nil, note
}

func (c Check) explainOperation(a answer, gpu *pb.Device) *pb.Outcome {
	lib, name := a.library().name, gpu.Name
	if gpu.Description != "" {
		name += " (" + shorten(gpu.Description) + ")"
	}
	if limit := c.explainLimit(a, "running a small operation on "+name); limit != nil {
		return limit
	}
	how := "Python " + a.exit.String()
	switch {
	case a.WrongResult != "":
		how = "it returned " + a.WrongResult
	case a.Error != "":
		how = gist(a.Error)
	}
	fact := fmt.Sprintf("%s fails to run a small operation on %s: %s", lib, name, how)

	var found *pb.Outcome
	switch {
	case c.Allocation.Simulation != nil:
		return cmp.Or(c.diagnoseGPU(a, fact, "that simulated GPU"),
			cause.GPUOperationFailed.Because("%s; use the TensorFlow that the simulated GPUs' plugin was built for.", fact))
	case a.WrongResult != "": // nothing failed, so the log contains only harmless warnings
	case a.exit.SIGKILLed():
		return c.explainKill(fact)
	default:
		found = cmp.Or(c.diagnoseGPU(a, fact, "that GPU"), c.diagnose(a, fact, a.finalError()))
	}
	return cmp.Or(found, cause.GPUOperationFailed.Because("%s; the card may be at fault, so %s.", fact, inspectCard))
}

// diagnoseGPU completes a fact with one of gpuSymptoms, or returns nil. It reads
// the whole log, because an exception often names only the last of a chain of errors.
func (c Check) diagnoseGPU(a answer, fact, gpu string) *pb.Outcome {
	s := firstSymptom(gpuSymptoms, a.log+"\n"+a.Error)
	if s == nil {
		return nil
	}
	if warning := kernelWarning(a.log); warning != "" && s.cause == cause.GPUUnsupported {
		fact += fmt.Sprintf(", after warning %q", warning)
	}
	return s.cause.Because("%s, because %s.", fact, strings.ReplaceAll(s.explanation, "{gpu}", gpu))
}

const kernelWarningPattern = `TensorFlow was not built with CUDA kernel binaries.*|CUDA capability sm_\w+ is not compatible with the current PyTorch installation`

// kernelWarning returns what a library logged about GPUs for which its build has no compiled kernels, or "".
func kernelWarning(log string) string {
	var warnings []string
	for _, line := range regexp.MustCompile(kernelWarningPattern).FindAllString(log, -1) {
		if line = strings.TrimRight(line, ". \r"); !slices.Contains(warnings, line) {
			warnings = append(warnings, line)
		}
	}
	return shorten(strings.Join(warnings, ". "))
}
