package scheduler

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The causes with which Docker refuses a container its GPUs: it has no such runtime, or the runtime fails.
const (
	CauseNoGPURuntime     = "no-gpu-runtime"
	CauseGPURuntimeFailed = "gpu-runtime-failed"
)

// The causes that a task's own nvidia-smi gives.
const (
	CauseGPUFaulty   = "gpu-faulty"
	causeGPUOccupied = "gpu-occupied"
)

// The causes of a task that did not start, by what may be behind them. Any other is the job's own.
var (
	// gpuCauses are those that one broken GPU can have.
	gpuCauses = []string{"no-device-node", "wrong-gpu", "missing-gpu", "driver-unusable", "check-crashed", "check-timeout", "gpu-operation-failed"}
	// healthCauses should show in discovery too.
	healthCauses   = []string{CauseGPUFaulty, causeGPUOccupied, "gpu-out-of-memory"}
	occupiedCauses = healthCauses[1:]
	refusalCauses  = []string{CauseNoGPURuntime, CauseGPURuntimeFailed}
	// hostCauses are those of a whole host, or of an image that does not suit it.
	hostCauses = []string{"no-driver", "driver-mismatch", "driver-too-old", "gpu-too-old", "gpu-too-small", "gpu-unsupported"}
	// driverCauses are the host's own once the same check has passed on another.
	driverCauses = []string{"no-driver", "driver-unusable"}
)

// hostCanCause reports whether a task may have failed to start through the fault of its host.
func hostCanCause(outcome job.Outcome) bool {
	return outcome.ExitCode == nil && slices.ContainsFunc([][]string{gpuCauses, healthCauses, refusalCauses, hostCauses},
		func(causes []string) bool { return slices.Contains(causes, outcome.Cause) })
}

func (p *Step) failedWith(causes []string) bool {
	return p.State == StepFailed && slices.Contains(causes, p.Outcome.Cause)
}

func (p *Step) failedAsGPU() bool { return p.failedWith(gpuCauses) || p.failedWith(healthCauses) }

// failedLike reports whether the step has failed with the same kind of fault as an earlier one that set GPUs aside.
func (p *Step) failedLike(earlier *Step) bool {
	return slices.ContainsFunc([][]string{driverCauses, refusalCauses, healthCauses}, func(causes []string) bool {
		return p.failedWith(causes) && earlier.failedWith(causes)
	})
}

// cutShort reports whether the step has ended with no result, because its agent was away or had no room for it.
func (p *Step) cutShort() bool {
	return p.State == StepSkipped || p.failedWith([]string{causeLost, causeUnreachable})
}
