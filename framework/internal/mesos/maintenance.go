package mesos

import (
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

// windowMemory is how long an offer's word on maintenance is believed. An idle
// framework gets no offers, and so would never hear that a window was called off.
const windowMemory = time.Minute

// maintenance holds what a subscription has heard of Mesos's maintenance schedule.
type maintenance struct {
	mu     sync.Mutex
	agents map[string]notice
	// tasks maps each task that may be running to its agent.
	tasks map[string]string
}

// notice is one agent's window, with the inverse offer that awaits an answer, if any.
type notice struct {
	window  mesos.Unavailability
	heardAt time.Time
	inverse string
}

func (m *maintenance) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.agents, m.tasks = nil, nil
}

func (m *maintenance) note(agentID string, n notice) {
	if m.agents == nil {
		m.agents = map[string]notice{}
	}
	m.agents[agentID] = n
}

// offered takes an offer's word, and says why its agent should get no work, or returns "".
func (m *maintenance) offered(agentID string, window *mesos.Unavailability) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if window == nil {
		delete(m.agents, agentID)
		return ""
	}
	m.note(agentID, notice{*window, time.Now(), m.agents[agentID].inverse})
	return describeWindow(*window)
}

// why is what offered last said, for an agent that is only listed.
func (m *maintenance) why(agentID string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, ok := m.agents[agentID]
	if !ok || n.inverse == "" && time.Since(n.heardAt) > windowMemory {
		return ""
	}
	return describeWindow(n.window)
}

// asked records inverse offers, by which Mesos asks for agents back.
func (m *maintenance) asked(offers []mesos.InverseOffer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, offer := range offers {
		m.note(offer.GetAgentID().GetValue(), notice{offer.Unavailability, time.Now(), offer.OfferID.Value})
	}
}

func (m *maintenance) rescinded(inverse mesos.OfferID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for agentID, n := range m.agents {
		if n.inverse == inverse.Value {
			delete(m.agents, agentID)
		}
	}
}

func (m *maintenance) track(agentID, taskID string, running bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case !running:
		delete(m.tasks, taskID)
	case m.tasks == nil:
		m.tasks = map[string]string{taskID: agentID}
	default:
		m.tasks[taskID] = agentID
	}
}

// vacated takes out the inverse offers for agents on which no task is left.
func (m *maintenance) vacated() []mesos.OfferID {
	m.mu.Lock()
	defer m.mu.Unlock()
	empty := map[string]bool{}
	for agentID, n := range m.agents {
		if n.inverse != "" {
			empty[agentID] = true
		}
	}
	for _, agentID := range m.tasks {
		if len(empty) == 0 {
			break
		}
		delete(empty, agentID)
	}
	var ids []mesos.OfferID
	for agentID := range empty {
		ids = append(ids, mesos.OfferID{Value: m.agents[agentID].inverse})
		m.agents[agentID] = notice{window: m.agents[agentID].window, heardAt: time.Now()}
	}
	return ids
}

// acceptInverseOffers tells the operator, through Mesos's /maintenance/status, which agents this framework has left.
func (c *Client) acceptInverseOffers(sub *subscription) {
	if ids := c.maintenance.vacated(); len(ids) > 0 {
		if err := c.call(sub.ctx, sub, calls.AcceptInverseOffers(ids...)); err != nil {
			sub.cancel(err)
		}
	}
}

// describeWindow returns "" for a window that is over.
func describeWindow(window mesos.Unavailability) string {
	const layout = "2006-01-02 15:04 MST"
	start := time.Unix(0, window.Start.Nanoseconds).UTC()
	text := "Mesos has it scheduled for maintenance from " + start.Format(layout)
	if window.Duration == nil {
		return text
	}
	end := start.Add(time.Duration(window.Duration.Nanoseconds))
	if !time.Now().Before(end) {
		return ""
	}
	return text + " to " + end.Format(layout)
}

// whyWithdrawn says why an operator's order keeps Mesos from offering the agent, or returns "".
func whyWithdrawn(agent *master.Response_GetAgents_Agent) string {
	switch {
	case agent.DrainInfo != nil:
		return "it is " + agent.DrainInfo.GetState().String() + " in Mesos, until an operator's REACTIVATE_AGENT"
	case agent.GetDeactivated():
		return "it is deactivated in Mesos, until an operator's REACTIVATE_AGENT"
	}
	return ""
}
