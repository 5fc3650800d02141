package scheduler

import (
	"slices"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The causes of a task that did not start, by what may be behind them. Any other is the job's own.
var (
	// gpuCauses are those that one broken GPU can have.
	gpuCauses = []cause.Code{cause.NoDeviceNode, cause.WrongGPU, cause.MissingGPU, cause.DriverUnusable, cause.CheckCrashed, cause.CheckTimeout, cause.GPUOperationFailed}
	// healthCauses should show in discovery too.
	healthCauses   = []cause.Code{cause.GPUFaulty, cause.GPUOccupied, cause.GPUOutOfMemory}
	occupiedCauses = healthCauses[1:]
	refusalCauses  = []cause.Code{cause.NoGPURuntime, cause.GPURuntimeFailed}
	// hostCauses are those of a whole host, or of an image that does not suit it.
	hostCauses = []cause.Code{cause.NoDriver, cause.DriverMismatch, cause.DriverTooOld, cause.GPUTooOld, cause.GPUTooSmall, cause.GPUUnsupported}
	// driverCauses are the host's own once the same check has passed on another.
	driverCauses = []cause.Code{cause.NoDriver, cause.DriverUnusable}
)

// hostCanCause reports whether a task may have failed to start through the fault of its host.
func hostCanCause(outcome job.Outcome) bool {
	return outcome.ExitCode == nil && slices.ContainsFunc([][]cause.Code{gpuCauses, healthCauses, refusalCauses, hostCauses},
		func(causes []cause.Code) bool { return slices.Contains(causes, outcome.Cause) })
}

func (p *Step) failedWith(causes []cause.Code) bool {
	return p.State == StepFailed && slices.Contains(causes, p.Outcome.Cause)
}

func (p *Step) failedAsGPU() bool { return p.failedWith(gpuCauses) || p.failedWith(healthCauses) }

// failedLike reports whether the step has failed with the same kind of fault as an earlier one that set GPUs aside.
func (p *Step) failedLike(earlier *Step) bool {
	return slices.ContainsFunc([][]cause.Code{driverCauses, refusalCauses, healthCauses}, func(causes []cause.Code) bool {
		return p.failedWith(causes) && earlier.failedWith(causes)
	})
}

// cutShort reports whether the step has ended with no result, because its agent was away or had no room for it.
func (p *Step) cutShort() bool {
	return p.State == StepSkipped || p.failedWith([]cause.Code{cause.Lost, cause.Unreachable})
}
