package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"
)

// TaskState is the state of a task or of one attempt at it.
type TaskState string

// The states of a task, roughly in order. An attempt is never TaskQueued.
const (
	TaskQueued      TaskState = "queued"      // waiting for an offer that fits
	TaskStaging     TaskState = "staging"     // fetching, pulling the image, listing devices
	TaskStarting    TaskState = "starting"    // the devices are listed
	TaskRunning     TaskState = "running"     // the command has started
	TaskUnreachable TaskState = "unreachable" // the master has lost touch with the agent
	TaskFinished    TaskState = "finished"
	TaskFailed      TaskState = "failed"
	TaskKilled      TaskState = "killed"
	TaskLost        TaskState = "lost" // ended by the cluster, not by the program or its user
)

// Ended reports whether the state is final.
func (s TaskState) Ended() bool {
	return s == TaskFinished || s == TaskFailed || s == TaskKilled || s == TaskLost
}

// Alive reports whether a task in that state is known to be on its agent, or on its way there.
func (s TaskState) Alive() bool { return s == TaskStaging || s == TaskStarting || s == TaskRunning }

// Task is one instance of a role.
type Task struct {
	// Seq is the task's position in Run.Tasks.
	Seq   int    `json:"seq"`
	Role  string `json:"role"`
	Index int    `json:"index"`
	// State follows the last attempt's, except while the task waits for another.
	State    TaskState  `json:"state"`
	Attempts []*Attempt `json:"attempts,omitempty"`
	// Launches also counts those that were turned back before anything ran, and
	// so left no attempt. It keeps Mesos task ids unique.
	Launches int `json:"launches,omitempty"`
	// Restarts counts what a task that is in no gang has used of Retries.
	Restarts int `json:"restarts,omitempty"`
	// EarlierLosses counts those of its losses whose attempts are no longer kept.
	EarlierLosses int `json:"earlierLosses,omitempty"`
	// Retired marks an instance that its service no longer wants.
	Retired bool `json:"retired,omitempty"`
}

// Name returns role:index.
func (t *Task) Name() string { return fmt.Sprintf("%s:%d", t.Role, t.Index) }

func (t *Task) failed() bool { return !t.Retired && (t.State == TaskFailed || t.State == TaskLost) }

// Launched reports whether the task has left the queue, and has not ended.
func (t *Task) Launched() bool { return t.State != TaskQueued && !t.State.Ended() }

// Copying reports whether the outputs of its last attempt are on their way to the server.
func (t *Task) Copying() bool { return len(t.Attempts) > 0 && t.Last().Copying }

// NextNumber returns the Number of the attempt to come.
func (t *Task) NextNumber() int {
	if last := t.Last(); last != nil {
		return last.Number + 1
	}
	return 1
}

// Last returns the latest attempt, or nil.
func (t *Task) Last() *Attempt {
	if len(t.Attempts) == 0 {
		return nil
	}
	return t.Attempts[len(t.Attempts)-1]
}

// lastToEnd returns the latest attempt whose command has run to an end, or nil.
func (t *Task) lastToEnd() *Attempt {
	for _, a := range slices.Backward(t.Attempts) {
		if a.State == TaskFinished || a.ExitCode != nil || len(a.Metrics) > 0 {
			return a
		}
	}
	return nil
}

// Attempt is one Mesos task with its own executor.
type Attempt struct {
	// ID is the id of both the Mesos task and its executor.
	ID     string    `json:"id"`
	Number int       `json:"number"` // from 1
	State  TaskState `json:"state"`
	// Unconfirmed marks an attempt that was given up while unreachable. It may
	// still be running, so it keeps its GPUs.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Uncounted marks an end that counts against no limit of the job's: a drain, or a fault found in the host.
	Uncounted bool `json:"excused,omitempty"`
	// Diagnosed marks a failed check that may have been the host's fault.
	Diagnosed bool `json:"investigated,omitempty"`
	// Ready is set once the check allows the command to start.
	Ready bool `json:"ready,omitempty"`
	// Isolated is set under Mesos's own containerizer, which chooses the GPUs. They are known once the executor has reported.
	Isolated  bool `json:"isolated,omitempty"`
	Simulated bool `json:"simulated,omitempty"`
	// Evicted is set once its host is drained of its tasks, and stays so if the drain ends.
	Evicted bool `json:"evicted,omitempty"`
	// Interrupted is set once the server stops, and its embedded cluster with it.
	Interrupted bool `json:"interrupted,omitempty"`
	// NeverBegan marks an end that is known to have come before the command's start.
	NeverBegan bool `json:"neverBegan,omitempty"`
	// NoOutputs is set if its executor has said that there is nothing to copy from its sandbox.
	NoOutputs bool `json:"noOutputs,omitempty"`
	// Copying is set from its end until its outputs are on the server, or are given up. Its task runs no other attempt meanwhile.
	Copying bool `json:"copying,omitempty"`
	// PreemptedBy is the id of the job for which the attempt is, or was, stopped.
	PreemptedBy string `json:"preemptedBy,omitempty"`
	// CopyProblem says why the latest try to copy its outputs has failed, while there will be another.
	CopyProblem string `json:"copyProblem,omitempty"`
	// Dismissed is set once a service's attempt is to be stopped by itself, and says why.
	Dismissed cause.Code `json:"dismissed,omitempty"`

	FrameworkID string `json:"frameworkId"`
	AgentID     string `json:"agentId"`
	AgentURL    string `json:"agentUrl"`
	Host        string `json:"host"`
	// Fields holds the agent's value of each field that the role's constraints name.
	Fields map[string]string `json:"fields,omitempty"`
	// GPUs is the ledger: the attempt claims these for as long as it is Open.
	GPUs  []string `json:"gpus,omitempty"`
	Ports []int    `json:"ports,omitempty"`
	// Address is where the peers of a gang's member reach it, as IP:PORT.
	Address string `json:"address,omitempty"`
	// Healthy is the verdict of the role's health checks, or nil before the first.
	Healthy *bool `json:"healthy,omitempty"`
	// HealthReason says which check fails and how, while Healthy is false. HealthAt is when Healthy last changed.
	HealthReason string    `json:"healthReason,omitempty"`
	HealthAt     time.Time `json:"healthAt,omitzero"`
	// ContainerIP is the address of a container that has a Network, once its executor has reported.
	ContainerIP string `json:"containerIp,omitempty"`
	// ImageDigest names the very image of its container, if its executor could tell: REPOSITORY@DIGEST, or the image's id.
	ImageDigest string `json:"imageDigest,omitempty"`

	LaunchedAt time.Time `json:"launchedAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	EndedAt    time.Time `json:"endedAt,omitzero"`

	// Use holds the latest sample of each of its GPUs, which is not stored.
	Use []GPUUse `json:"-"`
	// Usage is what all the samples show. It is nil before the first, and stored with the attempt's end.
	Usage *GPUUsage `json:"usage,omitempty"`

	// Logged is what its command has logged in metrics.jsonl and TensorBoard's event files, and LoggedAt when that last changed.
	Logged   []Metric  `json:"logged,omitempty"`
	LoggedAt time.Time `json:"loggedAt,omitzero"`

	Report *Report `json:"report,omitempty"`
	Outcome
}

// Open reports whether the attempt may be using its agent's resources.
func (a *Attempt) Open() bool { return !a.State.Ended() || a.Unconfirmed }

// MaxExitCode is the highest that a program can exit with.
const MaxExitCode = 255

// Outcome says how an attempt ended.
type Outcome struct {
	// Cause is a stable code, and Reason a sentence for people. Both are empty on success.
	Cause  cause.Code `json:"cause,omitempty"`
	Reason string     `json:"reason,omitempty"`
	// Message is the evidence: the end of stderr, or what Mesos said.
	Message  string `json:"message,omitempty"`
	ExitCode *int   `json:"exitCode,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Metrics are those of metrics.json when the command had ended.
	Metrics []Metric `json:"metrics,omitempty"`
	// Warnings say what a user should know even after a success, such as that the kernel killed a child for memory.
	Warnings []string `json:"warnings,omitempty"`
	// KeptDir is where the files are that the command made or changed in its working folder, if it did any.
	KeptDir string `json:"keptDir,omitempty"`
	// Relayed is the output that may still have been on its way to the sandbox. It matters only for moments.
	Relayed LogSizes `json:"-"`
}

// LogSizes counts the bytes of a command's two streams.
type LogSizes struct{ Stdout, Stderr int64 }

// Metric is a value that a job reported: a finite Number, or else Text.
type Metric struct {
	Name   string   `json:"name"`
	Number *float64 `json:"number,omitempty"`
	Text   string   `json:"text,omitempty"`
	// Min and Max are the smallest and the largest number that it has been, where that is not Number.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Report is what a task could see before its command started. It never changes.
type Report struct {
	Source  string   `json:"source"`
	Version string   `json:"version,omitempty"`
	Devices []Device `json:"devices,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
	Note    string   `json:"note,omitempty"`
}

// Device is a device as TensorFlow lists it.
type Device struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	MemoryBytes int64  `json:"memoryBytes,omitempty"`
	Description string `json:"description,omitempty"`
}

// Attempt returns the one with that id, or nil.
func (t *Task) Attempt(id string) *Attempt {
	for _, a := range t.Attempts {
		if a.ID == id {
			return a
		}
	}
	return nil
}
