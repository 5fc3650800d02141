package msg

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Inquiry asks for an Unexplained status to be explained from the sandbox, and
// then given to the scheduler again. It is not acknowledged until then.
type Inquiry struct {
	Status  Status
	Sandbox Sandbox
}

// Sandbox locates an attempt's files.
type Sandbox struct {
	AgentURL, FrameworkID, ExecutorID string
	// Expected is the least that its logs will hold, if the attempt has only just ended.
	Expected job.LogSizes
}

// Call is a call to the master: one of the types below. Calls share no mutable
// state with the scheduler, so another goroutine may send them.
type Call interface{ isCall() }

// Accept launches tasks on one offer, or declines it if there are none.
type Accept struct {
	OfferID string
	// Source is the offer's.
	Source   any
	Launches []Launch
	// Refuse is how long the unused resources should not be offered again.
	Refuse time.Duration
}

// Launch is everything that goes into one Mesos task.
type Launch struct {
	TaskID    string
	JobID     string
	Labels    map[string]string
	Role      *job.Role
	Env       map[string]string
	OutputDir string
	Agent     placement.Agent
	Used      placement.Resources
	GPUs      []gpu.Device
	// Executor is the path of the verified executor on the agent. Without one, the launch fetches it.
	Executor string
	// SkipHealth starts the task whatever its own nvidia-smi says of its GPUs.
	SkipHealth bool
	// AwaitStart has the command wait until a Start, or the check if there is no command.
	AwaitStart bool
	// Upload is the id of the archive in whose folder the command starts, if any.
	Upload string
	// HasCache says that the agent has the folder of Role.RequirementsCache.
	HasCache bool
	// Results is nil for a system task.
	Results *job.Results
	// Inputs are the dependencies' output folders that must exist, and Peers the hosts of a gang's members.
	Inputs, Peers []string
	// Copy is set if the agent does not see OutputDir. OpenSandbox then lets a container's user write to the sandbox.
	Copy        *Copy
	OpenSandbox bool
	// Isolated asks for Mesos's own containerizer, which chooses Role.GPUs GPUs.
	Isolated bool
	// ForcePull has Mesos ask the registry, or a Pull do so, even if the agent has the image.
	ForcePull bool

	// System is set for a system task, which runs no command. A Pull pulls Image.
	System SystemKind
	Image  string
	// Fetch has an Install fetch the executor. Otherwise it looks for one that the agent has.
	Fetch bool
}

// Copy has, for each dependency, its output folder if the task downloads that from the server, or else "".
type Copy struct{ Inputs []string }

// StandInAgent is the id of the agent that a preview makes up where no known one would fit.
const StandInAgent = "AGENT-ID"

// SystemKind is what a system task does: one that the scheduler runs for itself.
type SystemKind string

// The kinds of system task. All but Check run on the host, with no container: the
// agent's registration timeout, which cuts a launch's own pull short, ends once they start.
const (
	Install  SystemKind = "install"
	Discover SystemKind = "discover"
	Pull     SystemKind = "pull"
	Cache    SystemKind = "cache"
	Check    SystemKind = "check"
	// Opener goes with a launch that has OpenSandbox. The scheduler does not follow it.
	Opener SystemKind = "open-sandbox"
)

// OpenerSuffix makes an attempt's id that of its Opener.
const OpenerSuffix = "." + string(Opener)

// TaskRef names a Mesos task.
type TaskRef struct{ TaskID, AgentID string }

// Acknowledge confirms that a status update is stored.
type Acknowledge struct {
	TaskRef
	UUID []byte
}

// Kill asks a task's executor to stop it.
type Kill struct{ TaskRef }

// Start lets the command of a gang's member start. Mesos may lose it.
type Start struct{ TaskRef }

// AskSnapshot asks an executor for the snapshot of its outputs with the number Take, and says which has been stored. Mesos may lose it.
type AskSnapshot struct {
	TaskRef
	Take, Stored int64
}

// Shutdown has the agent destroy a task's executor.
type Shutdown struct{ TaskRef }

// Reconcile asks for the state of the tasks; with none, of all that the master knows.
type Reconcile struct{ Tasks []TaskRef }

// Revive asks for offers, including those refused before.
type Revive struct{}

// Suppress stops offers.
type Suppress struct{}

func (Accept) isCall()      {}
func (Acknowledge) isCall() {}
func (Start) isCall()       {}
func (AskSnapshot) isCall() {}
func (Kill) isCall()        {}
func (Shutdown) isCall()    {}
func (Reconcile) isCall()   {}
func (Revive) isCall()      {}
func (Suppress) isCall()    {}
