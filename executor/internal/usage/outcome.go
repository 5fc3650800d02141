package usage

import (
	"context"
	"regexp"
	"slices"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func (m *Monitor) unusedOutcome() *pb.Outcome {
	return cause.GPUUnused.Because("The command did not use %s within its tfmesos.requireGpuWithin of %v. %s", m.itsGPUs(), m.required(), m.likelyCause())
}

var (
	noDevice  = regexp.MustCompile(`CUDA_ERROR_NO_DEVICE|no CUDA-capable device|No CUDA GPUs are available|No visible GPU devices`)
	noLibrary = regexp.MustCompile(`Cannot dlopen some GPU libraries|CUDA-enabled jaxlib is not installed|Torch not compiled with CUDA`)
)

// likelyCause says why a command may have used no GPU.
func (m *Monitor) likelyCause() string {
	const ownChoice = "A task's GPUs are numbered from 0, and tfmesos has set that variable already: leave it as it is."
	setsVariable := func(word string) bool { return strings.Contains(word, "CUDA_VISIBLE_DEVICES=") }
	switch log := m.Log.String(); {
	case setsVariable(m.launch.Cmd) || slices.ContainsFunc(m.launch.Args, setsVariable):
		return "The likely cause is that it sets CUDA_VISIBLE_DEVICES. " + ownChoice
	case noDevice.MatchString(log):
		return "Its log says that CUDA found no device, most likely because the program sets CUDA_VISIBLE_DEVICES. " + ownChoice
	case noLibrary.MatchString(log):
		return "Its log says that it lacks CUDA's libraries: give it an environment that has them, and name that Python in tfmesos.python."
	}
	return "Most likely the program does not move its work to the GPU, or it sets CUDA_VISIBLE_DEVICES itself."
}

// After returns the outcome of a command that ended by itself, given what its exit alone shows and the end of its standard error.
func (m *Monitor) After(ctx context.Context, outcome *pb.Outcome, stderr string) *pb.Outcome {
	switch code := cause.Code(outcome.Cause); {
	case len(m.evidence) == 0:
		return outcome
	case code == "" && m.required() > 0 && m.noneUsed():
		return m.unusedOutcome()
	case code != cause.ExitCode && code != cause.Signal:
		return outcome
	}
	ended := strings.TrimSuffix(outcome.Reason, ".")
	if !m.wasFaulty {
		if fault := m.fault(m.examine(ctx)); fault != "" {
			return cause.GPUFaulty.Because("%s, and %s.", ended, fault)
		}
	}
	if outOfGPUMemory(stderr) {
		return cause.GPUOutOfMemory.Because("%s after running out of memory on its %s; use a smaller batch or model, "+
			`or ask for a larger GPU with tfmesos.gpuMemory. The job's "mem" is the host's memory, and does not help.`, ended, m.allocation.Noun())
	}
	return outcome
}

var (
	// gpuMemoryError matches TensorFlow, XLA, PyTorch, CuPy and CUDA itself. The same words about the CPU do not match.
	gpuMemoryError = regexp.MustCompile(`OOM when allocating.*(GPU|gpu)|RESOURCE_EXHAUSTED: (Out of memory|Failed to allocate|Error allocating device)|` +
		`ResourceExhaustedError.*device:GPU|Out of memory while trying to allocate|Dst tensor is not initialized|` +
		`CUDA out of memory|CUDA error: out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|cupy\.cuda\.memory\.OutOfMemoryError|CUBLAS_STATUS_ALLOC_FAILED`)
	// logLine starts a line of a library's own log, in which a failed allocation is often followed by a smaller one that works.
	logLine = regexp.MustCompile(`^(\d{4}-\d\d-\d\d [\d:.]+: [IWE] |[IWE]\d{4} )`)
)

// outOfGPUMemory goes by the error that ended the program, and not by one that it caught earlier.
func outOfGPUMemory(stderr string) bool {
	// torchrun ends with a traceback of its own, after its worker's.
	if i := strings.LastIndex(stderr, "Traceback (most recent call last)"); i >= 0 && !strings.Contains(stderr[i:], "ChildFailedError") {
		stderr = stderr[i:]
	}
	for line := range strings.Lines(stderr) {
		if gpuMemoryError.MatchString(line) && !logLine.MatchString(line) {
			return true
		}
	}
	return false
}
