package driver

import (
	"time"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
)

// A Task is the work that the driver runs.
type Task interface {
	// Run does the work, reports its progress, and returns the last status.
	Run(progress func(Status)) Status
	// Stop makes Run return. It must not block, and may be called at any time and more than once.
	Stop(Stop)
	// Receive takes a message from the scheduler. It must not block, and may be called before Run.
	Receive(data []byte)
	// Messages carries messages for the scheduler, any of which may be lost.
	Messages() <-chan []byte
}

// State is the state of a task.
type State = mesos.TaskState

// The states that an executor reports.
const (
	Starting = mesos.TaskState_TASK_STARTING
	Running  = mesos.TaskState_TASK_RUNNING
	Finished = mesos.TaskState_TASK_FINISHED
	Failed   = mesos.TaskState_TASK_FAILED
	Killed   = mesos.TaskState_TASK_KILLED
)

// Status is a task's part of a status update.
type Status struct {
	State   State
	Message string
	Data    []byte
	// Healthy shows in Mesos's own pages and state.
	Healthy *bool
}

// Origin is what asked a task to stop.
type Origin int

// The origins of a Stop.
const (
	Kill      Origin = iota // the scheduler's KILL
	Shutdown                // the agent's ShutdownExecutorMessage
	Signal                  // a signal to the executor
	AgentLost               // the agent is gone and did not return
)

// Stop asks a task to end.
type Stop struct {
	Origin Origin
	// Grace, if set, replaces the task's own time between SIGTERM and SIGKILL.
	Grace *time.Duration
	// Limit, if set, is the most that this time may be.
	Limit *time.Duration
}
