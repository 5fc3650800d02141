package agent

import (
	"errors"
	"syscall"
	"time"

	"github.com/google/uuid"
	v0 "github.com/mesos/mesos-go/api/v0/mesosproto"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

type task struct {
	info     mesos.TaskInfo
	state    mesos.TaskState // the latest, which may be ahead of what the scheduler has seen
	executor *executor       // nil if its launch was refused

	// Of the unacknowledged updates only the oldest is in flight. It is resent until the scheduler acknowledges it.
	pending []mesos.TaskStatus
	seen    map[string]bool // the updates' uuids, since an executor may repeat itself
	retry   *time.Timer
}

// RunTask launches a task's executor, which gets the task once it has registered.
func (a *Agent) RunTask(info mesos.FrameworkInfo, taskInfo mesos.TaskInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f := a.frameworks[info.ID.Value]
	if f == nil {
		f = &framework{id: info.ID.Value, executors: map[string]*executor{}, tasks: map[string]*task{}}
		a.frameworks[f.id] = f
	}
	f.info = info
	t := &task{info: taskInfo, state: mesos.TASK_STAGING, seen: map[string]bool{}}
	f.tasks[taskInfo.TaskID.Value] = t
	release, err := a.Admit()
	if err != nil {
		a.turnBack(f, t, err)
		return
	}
	if err = a.launch(f, t, release); err == nil {
		return
	}
	if release(); container.IsShortage(err) || errors.Is(err, syscall.ENOSPC) {
		a.turnBack(f, t, err)
		return
	}
	a.reportExit(f, taskInfo.Executor.ExecutorID.Value, container.UnknownStatus)
	a.endTask(f, t, mesos.TASK_DROPPED, mesos.REASON_EXECUTOR_TERMINATED, err.Error())
}

// turnBack ends a task of which nothing has run, as Mesos does one whose offer was no longer good.
func (a *Agent) turnBack(f *framework, t *task, why error) {
	a.TurnedBack(why)
	a.reportExit(f, t.info.Executor.ExecutorID.Value, container.UnknownStatus)
	a.endTask(f, t, mesos.TASK_DROPPED, mesos.REASON_INVALID_OFFERS, why.Error())
}

// KillTask kills a task whose executor has yet to register. For any other it only
// tells the executor: there is no timer and no escalation.
func (a *Agent) KillTask(frameworkID, taskID string) {
	a.withFramework(frameworkID, func(f *framework) {
		switch t := f.tasks[taskID]; {
		case t == nil || t.executor == nil:
		case t.executor.state == running:
			a.send(t.executor, "KillTaskMessage", &v0.KillTaskMessage{FrameworkId: &v0.FrameworkID{Value: &f.id}, TaskId: &v0.TaskID{Value: &taskID}})
		case t.executor.state == registering:
			a.endTask(f, t, mesos.TASK_KILLED, mesos.REASON_TASK_KILLED_DURING_LAUNCH, "Killed before delivery to the executor")
		}
	})
}

// endTask gives a task a terminal status that comes from the agent itself.
func (a *Agent) endTask(f *framework, t *task, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	id := uuid.New()
	a.record(f, t, mesos.TaskStatus{
		TaskID: t.info.TaskID, AgentID: &mesos.AgentID{Value: a.ID}, ExecutorID: &t.info.Executor.ExecutorID,
		State: &state, Reason: &reason, Message: &message,
		Source: mesos.SOURCE_AGENT.Enum(), Timestamp: protocol.Timestamp(), UUID: id[:],
	})
}
