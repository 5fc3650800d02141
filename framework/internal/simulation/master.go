package simulation

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// agentState is what the master takes an agent to be.
type agentState int

const (
	active       agentState = iota
	disconnected            // its socket has closed, and its tasks are still listed
	recovered               // in the registry, and not heard of since a failover
	unreachable
)

// knownAgent is the master's record of an agent.
type knownAgent struct {
	id         string
	agent      *agent
	state      agentState
	registered int64
	tasks      []*knownTask
	// pendingKills are delivered when it is back.
	pendingKills []string
	filters      []filter
}

// knownTask is the master's record of a task, which it keeps until the last update is acknowledged.
type knownTask struct {
	*task
	// latest is its state on the agent, and frees the resources once final. forwarded is that of the last update passed on, which reconciliation tells.
	latest, forwarded job.TaskState
	forwardedUUID     string
}

type master struct {
	actor
	up bool
	// pingLimit is how long an agent may be silent, and returnLimit how long it has to return after a failover.
	pingLimit, returnLimit time.Duration
	operatorAPIClosed      bool

	frameworkID string
	stream      *stream
	suppressed  bool
	known       []*knownAgent
	offers      []*offer
}

func newMaster(w *world) *master {
	m := &master{actor: w.newActor("master"), up: true}
	m.pingLimit = m.between(5*time.Second, pick(m, 20*time.Second, 80*time.Second))
	m.returnLimit, m.operatorAPIClosed = m.between(20*time.Second, 2*time.Minute), m.chance(0.15)
	m.every(time.Second, m.allocate)
	return m
}

func (m *master) findAgent(id string) *knownAgent {
	return find(m.known, func(on *knownAgent) bool { return on.id == id })
}

func (m *master) findTask(taskID string) (*knownAgent, *knownTask) {
	for _, on := range m.known {
		for _, e := range on.tasks {
			if e.TaskID == taskID {
				return on, e
			}
		}
	}
	return nil, nil
}

func (m *master) tell(event msg.Event) {
	if status, is := event.(msg.Status); is && status.State == job.TaskUnreachable && m.oracle.tasks[status.TaskID] != nil {
		m.oracle.tasks[status.TaskID].wasCutOff = true
	}
	if to := m.stream; to != nil {
		m.transmit(&to.events, func() { m.server.receive(to, event) })
	}
}

func (m *master) subscribe(opened *stream, frameworkID string) string {
	m.unsubscribe(m.stream)
	if frameworkID == "" {
		m.frameworkID = m.newID("framework-")
	}
	m.stream, m.suppressed = opened, false
	for _, on := range m.known {
		m.toAgent(on, on.agent.resendUpdates)
	}
	m.after(0, m.allocate)
	return m.frameworkID
}

func (m *master) unsubscribe(closed *stream) {
	if m.stream == closed {
		m.stream, m.offers = nil, nil
		m.clearFilters()
	}
}

func (m *master) call(over *stream, call msg.Call) {
	if over != m.stream {
		return // its stream id is stale
	}
	switch call := call.(type) {
	case msg.Accept:
		m.accept(call)
	case msg.Acknowledge:
		m.acknowledge(call)
	case msg.Kill:
		m.kill(call.TaskRef)
	case msg.Start:
		m.toExecutor(call.TaskRef, (*task).release)
	case msg.Shutdown:
		m.toExecutor(call.TaskRef, func(t *task) { t.later(5*time.Second, t.destroy) })
	case msg.Reconcile:
		m.reconcile(call.Tasks)
	case msg.Revive:
		m.suppressed = false
		m.clearFilters()
		m.allocate()
	case msg.Suppress:
		m.suppressed = true
	}
}

func (m *master) toAgent(on *knownAgent, deliver func()) {
	if on != nil && on.state == active {
		on.agent.carry(&on.agent.downlink, deliver)
	}
}

func (m *master) toExecutor(ref msg.TaskRef, deliver func(*task)) {
	on := m.findAgent(ref.AgentID)
	m.toAgent(on, func() {
		if t := on.agent.task(ref.TaskID); t != nil && t.alive() {
			m.chaos.mayStrikeSoon(on.agent)
			deliver(t)
		}
	})
}

func (m *master) kill(ref msg.TaskRef) {
	switch on, e := m.findTask(ref.TaskID); {
	case e == nil:
		m.reconcile([]msg.TaskRef{ref})
	case on.id != ref.AgentID:
	case on.state == disconnected:
		on.pendingKills = append(on.pendingKills, ref.TaskID)
	default:
		m.toExecutor(ref, (*task).kill)
	}
}

func (m *master) acknowledge(call msg.Acknowledge) {
	on := m.findAgent(call.AgentID)
	if on == nil || on.state != active {
		return
	}
	on.tasks = slices.DeleteFunc(on.tasks, func(e *knownTask) bool {
		return e.TaskID == call.TaskID && e.forwardedUUID == string(call.UUID) && e.forwarded.Ended()
	})
	m.toAgent(on, func() { on.agent.acknowledged(call.TaskID, string(call.UUID)) })
}

// forward passes an agent's update on.
func (m *master) forward(t *task, update msg.Status, latest job.TaskState) {
	if t.frameworkID != m.frameworkID {
		return
	}
	if _, e := m.findTask(t.TaskID); e != nil {
		e.latest, e.forwarded, e.forwardedUUID = latest, mesosState(update), string(update.UUID)
	}
	m.tell(update)
}

func (m *master) reconcile(refs []msg.TaskRef) {
	if len(refs) == 0 {
		for _, on := range m.known {
			for _, e := range on.tasks {
				m.tell(masterUpdate(e.ref(), e.forwarded))
			}
		}
	}
	for _, ref := range refs {
		on := m.findAgent(ref.AgentID)
		switch _, e := m.findTask(ref.TaskID); {
		case e != nil:
			m.tell(masterUpdate(e.ref(), e.forwarded))
		case on == nil || on.state == unreachable: // TASK_UNKNOWN or TASK_UNREACHABLE
			m.tell(masterUpdate(ref, job.TaskUnreachable))
		case on.state != recovered: // TASK_GONE
			m.tell(masterUpdate(ref, job.TaskLost))
		}
	}
}

// masterUpdate is an update of the master's own, as package mesos reads it: it has no uuid and no data.
func masterUpdate(ref msg.TaskRef, state job.TaskState) msg.Status {
	status := msg.Status{TaskID: ref.TaskID, AgentID: ref.AgentID, State: state, Secondhand: state.Ended() && state != job.TaskLost}
	switch state {
	case job.TaskLost:
		status.Outcome = job.Outcome{Cause: cause.Lost, Reason: "Mesos lost the task"}
	case job.TaskFailed:
		status.Outcome = job.Outcome{Cause: cause.Unknown, Reason: "Mesos says that the task failed"}
	}
	return status
}

// register takes an agent in, for the first time or again.
func (m *master) register(a *agent) {
	for _, old := range slices.Clone(m.known) {
		if old.agent == a && old.id != a.id && old.state <= disconnected { // a new agent at the same address
			m.giveUp(old, job.TaskLost)
			m.known = slices.DeleteFunc(m.known, func(other *knownAgent) bool { return other == old })
		}
	}
	on := m.findAgent(a.id)
	if on == nil {
		on = &knownAgent{id: a.id, agent: a, state: recovered}
		m.known = append(m.known, on)
	}
	was := on.state
	on.state, on.registered = active, m.now().UnixNano()

	for _, e := range on.tasks {
		if a.task(e.TaskID) == nil {
			m.toAgent(on, func() { a.reportUnknown(e.task) })
		}
	}
	for _, t := range slices.Clone(a.tasks) {
		switch {
		case t.frameworkID != m.frameworkID:
			m.toAgent(on, t.shutDown)
		case was == recovered || was == unreachable:
			e := &knownTask{task: t, latest: t.state, forwarded: t.state}
			if len(t.updates) > 0 && m.chance(0.5) {
				e.forwarded = mesosState(t.updates[0])
			}
			if on.tasks = append(on.tasks, e); was == unreachable {
				m.tell(masterUpdate(e.ref(), e.forwarded))
			}
		}
	}
	for _, id := range on.pendingKills {
		m.toExecutor(msg.TaskRef{TaskID: id, AgentID: on.id}, (*task).kill)
	}
	on.pendingKills = nil
	m.after(0, m.allocate)
}

// lose starts the wait for an agent whose connection has gone. The master may have seen its socket close.
func (m *master) lose(on *knownAgent, seen bool) {
	if !m.up || on == nil || on.state != active {
		return
	}
	if seen {
		on.state = disconnected
		m.rescind(func(o *offer) bool { return o.on == on })
	}
	m.await(on, m.pingLimit)
}

// await marks an agent unreachable, unless it registers again within the limit.
func (m *master) await(on *knownAgent, limit time.Duration) {
	was := on.registered
	m.after(limit, func() {
		if on.registered == was && on.state != unreachable && slices.Contains(m.known, on) {
			m.log("master", "marks %s unreachable", on.id)
			m.counts["agents marked unreachable"]++
			m.giveUp(on, job.TaskUnreachable)
		}
	})
}

func (m *master) giveUp(on *knownAgent, state job.TaskState) {
	for _, e := range on.tasks {
		m.tell(masterUpdate(e.ref(), state))
	}
	on.state, on.tasks, on.pendingKills = unreachable, nil, nil
	m.rescind(func(o *offer) bool { return o.on == on })
	m.tell(msg.AgentRemoved{AgentID: on.id})
}

// failOver leaves the next master only the registry: which agents there are, and which are unreachable.
func (m *master) failOver(outage time.Duration) {
	m.up = false
	m.unsubscribe(m.stream)
	m.server.disconnect()
	registry := m.known
	m.known = nil
	for _, a := range m.agents {
		a.hangUp(false)
	}
	m.after(outage, func() {
		m.log("master", "is back")
		m.up = true
		for _, old := range registry {
			on := &knownAgent{id: old.id, agent: old.agent, state: max(old.state, recovered)}
			m.known = append(m.known, on)
			m.await(on, m.returnLimit)
		}
	})
}

// tearDown removes the framework, and shuts down its tasks on the agents that can hear it.
func (m *master) tearDown() {
	m.frameworkID = ""
	m.unsubscribe(m.stream)
	m.server.disconnect()
	for _, on := range m.known {
		on.tasks = nil
		m.toAgent(on, func() {
			for _, t := range slices.Clone(on.agent.tasks) {
				if t.frameworkID != m.frameworkID {
					t.shutDown()
				}
			}
		})
	}
}
