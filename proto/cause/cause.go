// Package cause lists the stable codes for why a task did not succeed. Users see them as "cause".
package cause

import (
	"fmt"
	"slices"

	pb "github.com/tfmesos/tfmesos/proto"
)

// Code is one cause. That of a success is empty.
type Code string

// Causes of a command that ran.
const (
	ExitCode    Code = "exit-code"
	Signal      Code = "signal"
	OutOfMemory Code = "out-of-memory"
	Unhealthy   Code = "unhealthy"    // killed by the executor, for failing a health check
	Abandoned   Code = "abandoned"    // killed by the executor, since nobody was attached to its terminal
	GPUUnused   Code = "gpu-unused"   // under tfmesos.requireGpuWithin
	ResultsLost Code = "results-lost" // it succeeded, but its files could not be put in the output folder
)

// Causes that nvidia-smi gives. A GPU may also become faulty while the command runs.
const (
	GPUFaulty   Code = "gpu-faulty"
	GPUOccupied Code = "gpu-occupied"
)

// Causes of TASK_KILLED.
const (
	Killed    Code = "killed"     // by the scheduler
	Shutdown  Code = "shutdown"   // by the agent, or a signal to the executor
	AgentLost Code = "agent-lost" // by the executor, whose agent did not return
)

// Causes of a command that could not start.
const (
	BadLaunch         Code = "bad-launch"
	ExecutorChanged   Code = "executor-changed"
	GPUBusy           Code = "gpu-busy"
	LockFailed        Code = "lock-failed"
	NoWorkDir         Code = "no-work-dir"
	MissingPath       Code = "missing-path"        // that of a read-only volume, or a dependency's output folder
	SandboxClosed     Code = "sandbox-closed"      // to the container's user, whose outputs belong there
	OutputsNotFetched Code = "outputs-not-fetched" // the task's earlier ones, or a dependency's
	NoSecret          Code = "no-secret"
	NoCommand         Code = "no-command"
	NoShell           Code = "no-shell"
	CommandNotFound   Code = "command-not-found"
	CannotStart       Code = "cannot-start"
	Requirements      Code = "requirements-failed"
)

// Causes of a failed check.
const (
	NoDriver           Code = "no-driver"
	NoDeviceNode       Code = "no-device-node"
	ExtraGPU           Code = "extra-gpu"
	WrongGPU           Code = "wrong-gpu"
	MissingGPU         Code = "missing-gpu"     // for no reason that TensorFlow gives
	MissingLibrary     Code = "missing-library" // the image lacks it; a library of the driver is NoDriver
	DriverTooOld       Code = "driver-too-old"
	DriverMismatch     Code = "driver-mismatch"
	DriverUnusable     Code = "driver-unusable"
	GPUTooOld          Code = "gpu-too-old"
	GPUTooSmall        Code = "gpu-too-small"
	GPUUnsupported     Code = "gpu-unsupported"      // the library's build has no kernels for the card
	GPUOutOfMemory     Code = "gpu-out-of-memory"    // something else fills the card
	GPUOperationFailed Code = "gpu-operation-failed" // for any other reason; the card may be at fault
	CPUOnlyBuild       Code = "cpu-only-build"
	ImportFailed       Code = "import-failed"
	CheckCrashed       Code = "check-crashed"
	CheckOutOfMemory   Code = "check-out-of-memory"
	CheckTimeout       Code = "check-timeout"
	BadPython          Code = "bad-python"
)

// Causes of a failed pull.
const (
	WrongPassword  Code = "wrong-password"
	LoginRequired  Code = "login-required"
	ImageNotFound  Code = "image-not-found"
	NoDocker       Code = "no-docker"
	ImageNotPulled Code = "image-not-pulled"
)

// Causes of a failed launch, which the scheduler reads from Mesos's message or from the sandbox.
const (
	LaunchFailed        Code = "launch-failed" // for a reason that has no cause of its own
	LaunchTimeout       Code = "launch-timeout"
	InvalidTask         Code = "invalid-task"
	NoContainer         Code = "no-container" // Mesos created none, and gave no reason
	NoNetwork           Code = "no-network"
	NoGPURuntime        Code = "no-gpu-runtime"
	GPURuntimeFailed    Code = "gpu-runtime-failed"
	PortInUse           Code = "port-in-use"
	DiskFull            Code = "disk-full"
	FetchFailed         Code = "fetch-failed"
	UploadNotFetched    Code = "upload-not-fetched"
	ExecutorNotFetched  Code = "executor-not-fetched"
	ExecutorCorrupt     Code = "executor-corrupt"
	ExecutorNotVerified Code = "executor-not-verified"
)

// Causes of a task that the cluster lost.
const (
	Lost             Code = "lost"
	Unreachable      Code = "unreachable"
	ExecutorDied     Code = "executor-died"
	StoppedByCluster Code = "stopped-by-cluster"
	FrameworkRemoved Code = "framework-removed"
	TurnedBack       Code = "turned-back" // before anything ran
	Unknown          Code = "unknown"     // only the master has told of the failure
)

// Causes of a task that the scheduler stopped, beside Killed.
const (
	Stopped         Code = "stopped" // with the rest of its job or gang
	Preempted       Code = "preempted"
	Drained         Code = "drained"
	ServerRestarted Code = "server-restarted" // with its embedded cluster
	ScaledDown      Code = "scaled-down"
	Replaced        Code = "replaced"
	RolloutFailed   Code = "rollout-failed"
)

// Causes that only the scheduler's own tasks have.
const (
	Timeout   Code = "timeout"
	NotListed Code = "not-listed" // the driver does not list the GPU that was to be checked
)

// OfChecks are the causes with which an executor's check of the devices fails.
var OfChecks = []Code{
	NoDriver, NoDeviceNode, ExtraGPU, WrongGPU, MissingGPU, MissingLibrary, DriverTooOld, DriverMismatch, DriverUnusable,
	GPUTooOld, GPUTooSmall, GPUUnsupported, GPUOutOfMemory, GPUOperationFailed, GPUFaulty, GPUOccupied,
	CPUOnlyBuild, ImportFailed, CheckCrashed, CheckOutOfMemory, CheckTimeout, BadPython,
}

// In reports whether the code is one of these.
func (c Code) In(codes ...Code) bool { return slices.Contains(codes, c) }

// Because returns an outcome with this cause and a formatted reason.
func (c Code) Because(format string, args ...any) *pb.Outcome {
	return &pb.Outcome{Cause: string(c), Reason: fmt.Sprintf(format, args...)}
}
