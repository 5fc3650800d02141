package simulation

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// amount is some of one agent's resources. Items and ports are sets, a bit for each.
type amount struct {
	cpus, mem    placement.Milli
	gpus         int
	items, ports uint64
}

const firstPort, portCount = 31000, 64

func (a amount) minus(b amount) amount {
	return amount{a.cpus - b.cpus, a.mem - b.mem, a.gpus - b.gpus, a.items &^ b.items, a.ports &^ b.ports}
}

func (a amount) contains(b amount) bool {
	return a.cpus >= b.cpus && a.mem >= b.mem && a.gpus >= b.gpus && b.items&^a.items == 0 && b.ports&^a.ports == 0
}

func (a *agent) resources(of amount) placement.Resources {
	r := placement.Resources{CPUs: of.cpus, Mem: of.mem, GPUCount: of.gpus}
	for i, card := range a.cards {
		if of.items&(1<<i) != 0 {
			r.GPUItems = append(r.GPUItems, card.id)
		}
	}
	for i := range portCount {
		switch last := len(r.Ports) - 1; {
		case of.ports&(1<<i) == 0:
		case last >= 0 && r.Ports[last].End == firstPort+i-1:
			r.Ports[last].End++
		default:
			r.Ports = append(r.Ports, placement.PortRange{Begin: firstPort + i, End: firstPort + i})
		}
	}
	return r
}

func (a *agent) amount(r placement.Resources) amount {
	of := amount{cpus: r.CPUs, mem: r.Mem, gpus: r.GPUCount}
	for _, item := range r.GPUItems {
		of.items |= 1 << slices.Index(a.cards, a.card(item))
	}
	for _, span := range r.Ports {
		for port := span.Begin; port <= span.End; port++ {
			of.ports |= 1 << (port - firstPort)
		}
	}
	return of
}

type offer struct {
	id string
	on *knownAgent
	amount
}

// filter hides what was refused, and any part of it.
type filter struct {
	amount
	until time.Duration
}

func (m *master) clearFilters() {
	for _, on := range m.known {
		on.filters = nil
	}
}

func (m *master) describe(on *knownAgent) *placement.Agent {
	return &placement.Agent{ID: on.id, Hostname: on.agent.host, URL: "http://" + on.agent.host + ":5051", Attributes: on.agent.attributes}
}

func (m *master) listAgents() msg.Agents {
	event := msg.Agents{Refused: m.operatorAPIClosed}
	for _, on := range m.known {
		if on.state == active && !m.operatorAPIClosed {
			listed := m.describe(on)
			listed.Total, listed.Registered = on.agent.resources(on.agent.total), on.registered
			event.Agents = append(event.Agents, listed)
		}
	}
	return event
}

// allocate offers what is free. Like Mesos, it does not merge that with an offer that is out.
func (m *master) allocate() {
	if m.stream == nil || m.suppressed {
		return
	}
	var event msg.Offers
	for _, on := range m.known {
		if on.state != active || m.clock < on.agent.withheldUntil {
			continue
		}
		free := on.agent.total
		for _, e := range on.tasks {
			if !e.latest.Ended() {
				free = free.minus(e.used)
			}
		}
		for _, o := range m.offers {
			if o.on == on {
				free = free.minus(o.amount)
			}
		}
		on.filters = slices.DeleteFunc(on.filters, func(f filter) bool { return f.until <= m.clock })
		if free.cpus < placement.ExecutorCPUs && free.mem < placement.ExecutorMem ||
			slices.ContainsFunc(on.filters, func(f filter) bool { return f.contains(free) }) {
			continue
		}
		o := &offer{m.newID("offer-"), on, free}
		m.offers = append(m.offers, o)
		event.Offers = append(event.Offers, &placement.Offer{ID: o.id, Agent: m.describe(on), Free: on.agent.resources(free)})
	}
	if len(event.Offers) > 0 {
		m.tell(event)
	}
}

func (m *master) rescind(which func(*offer) bool) {
	m.offers = slices.DeleteFunc(m.offers, func(o *offer) bool {
		rescinded := which(o)
		if rescinded {
			m.tell(msg.Rescind{OfferID: o.id})
		}
		return rescinded
	})
}

func (m *master) accept(call msg.Accept) {
	i := slices.IndexFunc(m.offers, func(o *offer) bool { return o.id == call.OfferID })
	if i < 0 {
		for _, launch := range call.Launches { // TASK_DROPPED, for an invalid offer
			m.counts["launches on a rescinded offer"]++
			m.tell(msg.Status{TaskID: launch.TaskID, AgentID: launch.Agent.ID, State: job.TaskQueued})
		}
		return
	}
	on, left := m.offers[i].on, m.offers[i].amount
	m.offers = slices.Delete(m.offers, i, i+1)
	for _, launch := range call.Launches {
		m.require(launch.Agent.ID == on.id, ValidCalls, "%s is for %s, on an offer of %s", launch.TaskID, launch.Agent.ID, on.id)
		t := &task{Launch: launch, on: on.agent, frameworkID: m.frameworkID, used: on.agent.amount(launch.Used)}
		m.oracle.launched(t)
		m.require(left.contains(t.used), ValidCalls, "%s takes more than %s has left", launch.TaskID, call.OfferID)
		left = left.minus(t.used)
		m.chaos.mayStrikeSoon(on.agent)
		on.tasks = append(on.tasks, &knownTask{task: t, latest: job.TaskStaging, forwarded: job.TaskStaging})
		if on.id == on.agent.id {
			m.toAgent(on, t.stage)
		}
	}
	if call.Refuse > 0 {
		on.filters = append(on.filters, filter{left, m.clock + call.Refuse})
	}
}
