// Package maintenance follows Mesos's maintenance schedule, and the inverse offers by which it asks for agents back.
package maintenance

import (
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// windowMemory is how long what an offer says of maintenance is believed. An idle
// framework gets no offers, and so would never hear that a window was called off.
const windowMemory = time.Minute

// Schedule is what a subscription has heard of maintenance.
type Schedule struct {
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

// NewSchedule returns one that has heard nothing.
func NewSchedule() *Schedule {
	return &Schedule{agents: map[string]notice{}, tasks: map[string]string{}}
}

// Offered records an offer's maintenance window, and says why its agent should get no work, or returns "".
func (s *Schedule) Offered(agentID string, window *mesos.Unavailability) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if window == nil {
		delete(s.agents, agentID)
		return ""
	}
	s.agents[agentID] = notice{*window, time.Now(), s.agents[agentID].inverse}
	return describeWindow(*window)
}

// Why repeats Offered's last answer, for an agent that is listed and has no offer.
func (s *Schedule) Why(agentID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, ok := s.agents[agentID]
	if !ok || n.inverse == "" && time.Since(n.heardAt) > windowMemory {
		return ""
	}
	return describeWindow(n.window)
}

// Asked records inverse offers.
func (s *Schedule) Asked(offers []mesos.InverseOffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, offer := range offers {
		s.agents[offer.GetAgentID().GetValue()] = notice{offer.Unavailability, time.Now(), offer.OfferID.Value}
	}
}

// Rescinded forgets an inverse offer, with its window.
func (s *Schedule) Rescinded(inverse mesos.OfferID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for agentID, n := range s.agents {
		if n.inverse == inverse.Value {
			delete(s.agents, agentID)
		}
	}
}

// Track records whether a task may be running.
func (s *Schedule) Track(agentID, taskID string, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running {
		s.tasks[taskID] = agentID
	} else {
		delete(s.tasks, taskID)
	}
}

// Vacated takes out the inverse offers for agents on which no task is left.
func (s *Schedule) Vacated() []mesos.OfferID {
	s.mu.Lock()
	defer s.mu.Unlock()
	empty := map[string]bool{}
	for agentID, n := range s.agents {
		if n.inverse != "" {
			empty[agentID] = true
		}
	}
	for _, agentID := range s.tasks {
		if len(empty) == 0 {
			break
		}
		delete(empty, agentID)
	}
	var ids []mesos.OfferID
	for agentID := range empty {
		ids = append(ids, mesos.OfferID{Value: s.agents[agentID].inverse})
		s.agents[agentID] = notice{window: s.agents[agentID].window, heardAt: time.Now()}
	}
	return ids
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
