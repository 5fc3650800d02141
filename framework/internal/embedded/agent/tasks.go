package agent

import (
	"slices"
	"time"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

type task struct {
	info     mesos.TaskInfo
	state    mesos.TaskState // the latest, which may be ahead of what the scheduler has seen
	executor *executor       // nil if the task never got one
}

// RunTask hands a task to its executor, which it first launches if newExecutor is set.
func (a *Agent) RunTask(info mesos.FrameworkInfo, taskInfo mesos.TaskInfo, newExecutor bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f := a.frameworks[info.ID.Value]
	if f == nil {
		f = &framework{id: info.ID.Value, executors: map[string]*executor{}, tasks: map[string]*task{}, updates: map[string]*updateStream{}}
		a.frameworks[f.id] = f
	}
	f.info = info
	t := &task{info: taskInfo, state: mesos.TASK_STAGING}
	f.tasks[taskInfo.TaskID.Value] = t
	if taskInfo.Executor == nil {
		a.endTask(f, t, mesos.TASK_FAILED, mesos.REASON_CONTAINER_LAUNCH_FAILED,
			"Failed to launch container: the embedded cluster runs only tasks with a custom executor")
		return
	}

	id, dropped := taskInfo.Executor.ExecutorID.Value, protocol.OrLost(&info, mesos.TASK_DROPPED)
	if newExecutor {
		if err := a.launch(f, t); err != nil {
			a.reportExit(f, id, container.UnknownStatus)
			a.endTask(f, t, dropped, mesos.REASON_EXECUTOR_TERMINATED, err.Error())
			return
		}
	}
	e := f.executors[id]
	if e == nil || e.state == terminating {
		a.endTask(f, t, dropped, mesos.REASON_EXECUTOR_TERMINATED, "Executor terminating")
		return
	}
	t.executor = e
	e.queued = append(e.queued, t)
	if e.state == running {
		a.deliverQueued(e)
	}
}

// KillTask kills a task that is still queued. For any other it only tells the
// executor: there is no timer and no escalation.
func (a *Agent) KillTask(frameworkID, taskID string, policy *mesos.KillPolicy) {
	a.withFramework(frameworkID, func(f *framework) {
		t := f.tasks[taskID]
		if t == nil || t.executor == nil {
			return
		}
		switch e := t.executor; {
		case e.state == running:
			a.sendKill(e, taskID, policy)
		case e.state == registering && slices.Contains(e.queued, t):
			e.queued = slices.DeleteFunc(e.queued, func(queued *task) bool { return queued == t })
			a.endTask(f, t, mesos.TASK_KILLED, mesos.REASON_TASK_KILLED_DURING_LAUNCH, "Killed before delivery to the executor")
		}
	})
}

// endTask gives a task a terminal status of the agent's own making.
func (a *Agent) endTask(f *framework, t *task, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	id := uuid.New()
	status := mesos.TaskStatus{
		TaskID: t.info.TaskID, AgentID: &mesos.AgentID{Value: a.cfg.ID},
		State: &state, Reason: &reason, Message: &message,
		Source: mesos.SOURCE_AGENT.Enum(), Timestamp: protocol.Timestamp(time.Now()), UUID: id[:],
	}
	if t.info.Executor != nil {
		status.ExecutorID = &t.info.Executor.ExecutorID
	}
	a.record(f, t, status)
}
