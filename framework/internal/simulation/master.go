package simulation

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// standing is what the master takes an agent to be.
type standing int

const (
	active       standing = iota
	disconnected          // its socket has closed, and its tasks are still listed
	recovered             // in the registry, and not heard of since a failover
	unreachable
)

// member is the master's record of an agent.
type member struct {
	id         string
	agent      *agent
	standing   standing
	registered int64
	tasks      []*entry
	// pendingKills are delivered when it is back.
	pendingKills []string
	filters      []filter
}

// entry is the master's record of a task, which it keeps until the last update is acknowledged.
type entry struct {
	*task
	// latest frees the resources once it is final; forwarded is what reconciliation tells.
	latest, forwarded job.TaskState
	forwardedUUID     string
}

type master struct {
	actor
	up bool
	// pingLimit is how long an agent may be silent, and returnLimit how long it has to return after a failover.
	pingLimit, returnLimit time.Duration
	// secretive closes the operator API.
	secretive bool

	frameworkID string
	stream      *stream
	suppressed  bool
	members     []*member
	offers      []*offer
}

func newMaster(w *world) *master {
	m := &master{actor: w.newActor("master"), up: true}
	m.pingLimit = m.between(5*time.Second, pick(m, 20*time.Second, 80*time.Second))
	m.returnLimit, m.secretive = m.between(20*time.Second, 2*time.Minute), m.chance(0.15)
	m.every(time.Second, m.allocate)
	return m
}

func (m *master) member(id string) *member {
	if i := slices.IndexFunc(m.members, func(known *member) bool { return known.id == id }); i >= 0 {
		return m.members[i]
	}
	return nil
}

func (m *master) find(taskID string) (*member, *entry) {
	for _, on := range m.members {
		for _, e := range on.tasks {
			if e.TaskID == taskID {
				return on, e
			}
		}
	}
	return nil, nil
}

func (m *master) tell(event msg.Event) {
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
	for _, on := range m.members {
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

func (m *master) toAgent(on *member, deliver func()) {
	if on != nil && on.standing == active {
		on.agent.carry(&on.agent.downlink, deliver)
	}
}

func (m *master) toExecutor(ref msg.TaskRef, deliver func(*task)) {
	on := m.member(ref.AgentID)
	m.toAgent(on, func() {
		if t := on.agent.task(ref.TaskID); t != nil && t.alive() {
			m.chaos.tempt(on.agent)
			deliver(t)
		}
	})
}

func (m *master) kill(ref msg.TaskRef) {
	switch on, e := m.find(ref.TaskID); {
	case e == nil:
		m.reconcile([]msg.TaskRef{ref})
	case on.id != ref.AgentID:
	case on.standing == disconnected:
		on.pendingKills = append(on.pendingKills, ref.TaskID)
	default:
		m.toExecutor(ref, (*task).kill)
	}
}

func (m *master) acknowledge(call msg.Acknowledge) {
	on := m.member(call.AgentID)
	if on == nil || on.standing != active {
		return
	}
	on.tasks = slices.DeleteFunc(on.tasks, func(e *entry) bool {
		return e.TaskID == call.TaskID && e.forwardedUUID == string(call.UUID) && e.forwarded.Ended()
	})
	m.toAgent(on, func() { on.agent.acknowledged(call.TaskID, string(call.UUID)) })
}

// forward passes an agent's update on.
func (m *master) forward(t *task, u update, latest job.TaskState) {
	if t.frameworkID != m.frameworkID {
		return
	}
	if _, e := m.find(t.TaskID); e != nil {
		e.latest, e.forwarded, e.forwardedUUID = latest, u.state, string(u.status.UUID)
	}
	m.tell(u.status)
}

func (m *master) reconcile(refs []msg.TaskRef) {
	if len(refs) == 0 {
		for _, on := range m.members {
			for _, e := range on.tasks {
				m.tell(hearsay(e.ref(), e.forwarded))
			}
		}
	}
	for _, ref := range refs {
		on := m.member(ref.AgentID)
		switch _, e := m.find(ref.TaskID); {
		case e != nil:
			m.tell(hearsay(e.ref(), e.forwarded))
		case on == nil || on.standing == unreachable: // TASK_UNKNOWN or TASK_UNREACHABLE
			m.tell(hearsay(ref, job.TaskUnreachable))
		case on.standing != recovered: // TASK_GONE
			m.tell(hearsay(ref, job.TaskLost))
		}
	}
}

// hearsay is an update of the master's own, as package mesos reads it: it has no uuid and no data.
func hearsay(ref msg.TaskRef, state job.TaskState) msg.Status {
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
	for _, old := range slices.Clone(m.members) {
		if old.agent == a && old.id != a.id && old.standing <= disconnected { // a new agent at the same address
			m.giveUp(old, job.TaskLost)
			m.members = slices.DeleteFunc(m.members, func(other *member) bool { return other == old })
		}
	}
	on := m.member(a.id)
	if on == nil {
		on = &member{id: a.id, agent: a, standing: recovered}
		m.members = append(m.members, on)
	}
	was := on.standing
	on.standing, on.registered = active, m.now().UnixNano()

	for _, e := range on.tasks {
		if a.task(e.TaskID) == nil {
			m.toAgent(on, func() { a.disown(e.task) })
		}
	}
	for _, t := range slices.Clone(a.tasks) {
		switch {
		case t.frameworkID != m.frameworkID:
			m.toAgent(on, t.shutDown)
		case was == recovered || was == unreachable:
			e := &entry{task: t, latest: t.state, forwarded: t.state}
			if len(t.updates) > 0 && m.chance(0.5) {
				e.forwarded = t.updates[0].state
			}
			if on.tasks = append(on.tasks, e); was == unreachable {
				m.tell(hearsay(e.ref(), e.forwarded))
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
func (m *master) lose(on *member, seen bool) {
	if !m.up || on == nil || on.standing != active {
		return
	}
	if seen {
		on.standing = disconnected
		m.rescind(func(o *offer) bool { return o.on == on })
	}
	m.await(on, m.pingLimit)
}

func (m *master) await(on *member, limit time.Duration) {
	was := on.registered
	m.after(limit, func() {
		if on.registered == was && on.standing != unreachable && slices.Contains(m.members, on) {
			m.log("master", "marks %s unreachable", on.id)
			m.counts["agents marked unreachable"]++
			m.giveUp(on, job.TaskUnreachable)
		}
	})
}

func (m *master) giveUp(on *member, state job.TaskState) {
	for _, e := range on.tasks {
		m.tell(hearsay(e.ref(), state))
	}
	on.standing, on.tasks, on.pendingKills = unreachable, nil, nil
	m.rescind(func(o *offer) bool { return o.on == on })
	m.tell(msg.AgentRemoved{AgentID: on.id})
}

// failOver leaves the next master only the registry: which agents there are, and which are unreachable.
func (m *master) failOver(outage time.Duration) {
	m.up = false
	m.unsubscribe(m.stream)
	m.server.disconnect()
	registry := m.members
	m.members = nil
	for _, a := range m.agents {
		a.hangUp(false)
	}
	m.after(outage, func() {
		m.log("master", "is back")
		m.up = true
		for _, old := range registry {
			on := &member{id: old.id, agent: old.agent, standing: max(old.standing, recovered)}
			m.members = append(m.members, on)
			m.await(on, m.returnLimit)
		}
	})
}

// tearDown removes the framework, and shuts down its tasks on the agents that can hear it.
func (m *master) tearDown() {
	m.frameworkID = ""
	m.unsubscribe(m.stream)
	m.server.disconnect()
	for _, on := range m.members {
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
