package msg

import (
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Event is something that happened. It is one of the types in this file.
type Event interface{ isEvent() }

// Subscribed opens a subscription. All earlier offers are void.
type Subscribed struct{ FrameworkID string }

// Disconnected says that there is no subscription, and why.
type Disconnected struct{ Why string }

// FrameworkRemoved says that the master has removed the framework and killed
// its tasks. The next subscription has a new id.
type FrameworkRemoved struct{}

// Offers brings offers, whose agents need no Host or Total. Each is accepted or declined at once, unless a gang waits.
type Offers struct{ Offers []*placement.Offer }

// Rescind takes an offer back.
type Rescind struct{ OfferID string }

// Agents lists every active agent with its Total, from the master's operator API.
type Agents struct {
	Agents []*placement.Agent
	// Refused is set if the master would not list them. Only offers can then tell.
	Refused bool
}

// AgentRemoved says that the master has given an agent up.
type AgentRemoved struct{ AgentID string }

// Tick lets timers fire. It should come about once a second.
type Tick struct{}

// Sampled brings an executor's samples of its GPUs, which need no At and are not stored, or else what its command has logged.
type Sampled struct {
	TaskID string
	Use    []job.GPUUse
	Usage  *job.GPUUsage
	Logged []job.Metric
	// OutputsChanged comes alone, and is not for the scheduler.
	OutputsChanged bool
}

// Status is a task status update.
type Status struct {
	TaskID, AgentID string
	// UUID is set if the update must be acknowledged.
	UUID []byte
	// State is TaskQueued if the launch was turned back before anything ran,
	// through no fault of the job's.
	State job.TaskState
	// Report is set on the executor's updates, unless the check is off.
	Report  *job.Report
	Outcome job.Outcome
	// Ready says that the check allows the command to start.
	Ready bool
	// Stopping is an executor's answer to a kill. Keeping says that it is still copying what its command has left.
	Stopping, Keeping bool
	// Healthy is the latest verdict of the task's checks, if there is one, and HealthReason says what fails.
	Healthy      *bool
	HealthReason string
	// ContainerIP is the address of a container on a network of its own.
	ContainerIP string
	// ImageDigest is that of job.Attempt.
	ImageDigest string
	// BusyGPUs are those that another scheduler's task had locked.
	BusyGPUs []string
	// IsolatedGPUs are those that Mesos's isolator chose.
	IsolatedGPUs []string
	// Usage comes with the end of a command that had GPUs.
	Usage *job.GPUUsage
	// NoOutputs is that of job.Attempt.
	NoOutputs bool
	// Logged comes with the end of a command that logged metrics.
	Logged []job.Metric
	// ExecutorPath, Discovery and Progress come from system tasks.
	ExecutorPath string
	Discovery    *tfmesospb.Discovery
	Progress     *tfmesospb.PullProgress

	// Secondhand marks the master's word that a task has ended. The agent's own
	// update, which has the details, should follow.
	Secondhand bool
	// Unexplained marks a failure whose cause is only in the sandbox's stderr.
	Unexplained bool
}

func (Subscribed) isEvent()       {}
func (Disconnected) isEvent()     {}
func (FrameworkRemoved) isEvent() {}
func (Rescind) isEvent()          {}
func (Offers) isEvent()           {}
func (Agents) isEvent()           {}
func (AgentRemoved) isEvent()     {}
func (Tick) isEvent()             {}
func (Status) isEvent()           {}
func (Sampled) isEvent()          {}
