package master

import (
	"bytes"
	"maps"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/allocator"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/validation"
)

// A task is known from its launch until its terminal update is acknowledged.
type task struct {
	allocated allocator.Allocation // its resources are empty once the task has ended
	last      mesos.TaskStatus     // the last update forwarded, without its data
}

type executorKey struct{ agent, id string }

// launch starts a task or reports why not, and returns what it took from the pool.
func (m *Master) launch(f *framework, info mesos.TaskInfo, pool allocator.Allocation) resource.List {
	context := validation.Launch{
		Framework: f.id, Agent: pool.Agent, Offered: pool.Resources,
		DuplicateID: f.tasks[info.TaskID.Value] != nil,
	}
	key := executorKey{agent: pool.Agent}
	fillAllocation(info.Resources, pool.Role)
	if e := info.Executor; e != nil {
		fillAllocation(e.Resources, pool.Role)
		if e.FrameworkID == nil {
			e.FrameworkID = f.info.ID
		}
		key.id = e.ExecutorID.Value
		context.ExecutorRuns = f.executors[key] != nil
	}
	cost, err := validation.Task(&info, context)
	if err != nil {
		f.report(info.TaskID, &info.AgentID, mesos.TASK_ERROR, mesos.REASON_TASK_INVALID, err.Error())
		return resource.List{}
	}

	part := func(resources resource.List) allocator.Allocation {
		return allocator.Allocation{Framework: f.id, Role: pool.Role, Agent: pool.Agent, Resources: resources}
	}
	staging := mesos.TaskStatus{State: mesos.TASK_STAGING.Enum(), ExecutorID: &info.Executor.ExecutorID}
	f.tasks[info.TaskID.Value] = &task{allocated: part(cost.Task), last: staging}
	f.executors[key] = new(part(cost.Executor))
	m.agents[pool.Agent].RunTask(*f.info, info)
	return cost.Task.Plus(cost.Executor)
}

func fillAllocation(resources []mesos.Resource, role string) {
	for i := range resources {
		if resources[i].GetAllocationInfo().GetRole() == "" {
			resources[i].AllocationInfo = &mesos.Resource_AllocationInfo{Role: &role}
		}
	}
}

// masterStatus returns a status that comes from the master itself. It has no uuid, and is sent once.
func masterStatus(id mesos.TaskID, agent *mesos.AgentID, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) mesos.TaskStatus {
	return mesos.TaskStatus{
		TaskID: id, AgentID: agent, State: &state, Reason: &reason, Message: &message,
		Source: mesos.SOURCE_MASTER.Enum(), Timestamp: protocol.Timestamp(),
	}
}

func (f *framework) report(id mesos.TaskID, agent *mesos.AgentID, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	f.sendStatus(masterStatus(id, agent, state, reason, message))
}

func (f *framework) sendStatus(status mesos.TaskStatus) {
	f.send(&scheduler.Event{Type: scheduler.Event_UPDATE, Update: &scheduler.Event_Update{Status: status}})
}

func (m *Master) kill(f *framework, call *scheduler.Call_Kill) error {
	switch t := f.tasks[call.TaskID.Value]; {
	case call.KillPolicy != nil:
		return httpapi.Unimplemented("a kill policy in KILL")
	case t == nil:
		m.reconcileTask(f, call.TaskID, call.AgentID)
	case call.AgentID == nil || call.AgentID.Value == t.allocated.Agent:
		m.agents[t.allocated.Agent].KillTask(f.id, call.TaskID.Value)
	}
	return nil
}

func (m *Master) acknowledge(f *framework, call *scheduler.Call_Acknowledge) {
	a := m.agents[call.AgentID.Value]
	if a == nil {
		return
	}
	id := call.TaskID.Value
	if t := f.tasks[id]; t != nil && t.allocated.Agent == a.ID && protocol.Terminal(t.last.GetState()) && bytes.Equal(t.last.UUID, call.UUID) {
		delete(f.tasks, id)
	}
	a.Acknowledge(f.id, id, call.UUID)
}

func (m *Master) reconcile(f *framework, call *scheduler.Call_Reconcile) {
	for _, t := range call.Tasks {
		m.reconcileTask(f, t.TaskID, t.AgentID)
	}
	if len(call.Tasks) == 0 {
		for _, id := range slices.Sorted(maps.Keys(f.tasks)) {
			m.reconcileTask(f, mesos.TaskID{Value: id}, nil)
		}
	}
}

func (m *Master) reconcileTask(f *framework, id mesos.TaskID, agent *mesos.AgentID) {
	const reason = mesos.REASON_RECONCILIATION
	switch t := f.tasks[id.Value]; {
	case t != nil:
		status := masterStatus(id, &mesos.AgentID{Value: t.allocated.Agent}, t.last.GetState(), reason, "Reconciliation: Latest task state")
		status.ExecutorID, status.Healthy = t.last.ExecutorID, t.last.Healthy
		f.sendStatus(status)
	case m.agents[agent.GetValue()] != nil:
		f.report(id, agent, mesos.TASK_GONE, reason, "Reconciliation: Task is unknown to the agent")
	default:
		f.report(id, agent, mesos.TASK_UNKNOWN, reason, "Reconciliation: Task is unknown")
	}
}

// StatusUpdate forwards an agent's update. The task's resources are freed by its
// latest state, which may be ahead of the update that is being forwarded.
func (m *Master) StatusUpdate(framework string, status mesos.TaskStatus, latest mesos.TaskState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.frameworks[framework]
	if f == nil {
		return
	}
	f.sendStatus(status)

	t := f.tasks[status.TaskID.Value]
	if t == nil || t.allocated.Agent != status.GetAgentID().GetValue() {
		return
	}
	t.last = status
	t.last.Data = nil
	if protocol.Terminal(latest) {
		m.allocator.Recover(t.allocated)
		t.allocated.Resources = resource.List{}
	}
}

// ExecutorExited frees an executor's resources and tells its framework.
func (m *Master) ExecutorExited(agent, framework, executor string, waitStatus int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, key := m.frameworks[framework], executorKey{agent, executor}
	if f == nil || f.executors[key] == nil {
		return
	}
	m.allocator.Recover(*f.executors[key])
	delete(f.executors, key)
	f.send(&scheduler.Event{Type: scheduler.Event_FAILURE, Failure: &scheduler.Event_Failure{
		AgentID: &mesos.AgentID{Value: agent}, ExecutorID: &mesos.ExecutorID{Value: executor}, Status: &waitStatus,
	}})
}

// ExecutorMessage forwards an executor's message, if its framework is connected.
func (m *Master) ExecutorMessage(agent, framework, executor string, data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.frameworks[framework]; f != nil {
		f.send(&scheduler.Event{Type: scheduler.Event_MESSAGE, Message: &scheduler.Event_Message{
			AgentID: mesos.AgentID{Value: agent}, ExecutorID: mesos.ExecutorID{Value: executor},
			Data: append([]byte{}, data...), // a required field, so never nil
		}})
	}
}
