package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// This file reports the changes of hosts' health, by comparing it with what was last reported.

const (
	// lostAfter is longer than a master waits for an agent by default, and than an agent takes to restart.
	lostAfter = 2 * time.Minute
	// forgetAfter bounds the record on a cluster whose hosts come and go under new names.
	forgetAfter = 30 * 24 * time.Hour
)

// ReportHealth turns the reports on or off. The first ones say what is unhealthy already.
func (f *Fleet) ReportHealth(on bool) {
	switch {
	case on == f.reports():
	case on:
		f.state.EditFleet().Reported = map[string]*msg.ReportedHost{}
		for _, a := range f.Agents() {
			f.report(a)
		}
	default:
		f.state.EditFleet().Reported = nil
	}
}

func (f *Fleet) reports() bool { return f.state.Fleet.Reported != nil }

// report follows anything that may have changed the health of an agent or of its GPUs.
func (f *Fleet) report(a *Agent) {
	if !f.reports() || a == nil || f.agents[a.ID] != a {
		return
	}
	a.reported = true
	agents, host := f.onHost(a.Hostname), f.state.Fleet.Reported[a.Hostname]
	if host == nil {
		host = &msg.ReportedHost{Health: msg.Healthy}
		f.state.EditFleet().Reported[a.Hostname] = host
	}
	simulated := host.Simulated && a.Found == nil || a.Host.Simulated != ""
	if !slices.Contains(host.AgentIDs, a.ID) || !host.AbsentSince.IsZero() || simulated && !host.Simulated {
		f.state.EditFleet()
		host.AgentIDs, host.AbsentSince, host.Simulated = nil, time.Time{}, simulated
		for _, on := range agents {
			host.AgentIDs = append(host.AgentIDs, on.ID)
		}
	}
	if condition, known := hostCondition(agents); known || host.Health == msg.Lost {
		f.reportHost(a.Hostname, condition)
	}
	f.reportGPUs(a, host)
}

// hostCondition is not known while an agent's GPUs have yet to be discovered.
func hostCondition(agents []*Agent) (condition msg.Condition, known bool) {
	known = true
	for _, a := range agents {
		if a.Found == nil {
			known = known && a.GPUCount(a.Total) == 0
		} else if _, err := a.GPUs(); err != nil {
			return msg.Condition{Health: msg.Faulty, Reason: err.Error()}, true
		}
	}
	return msg.Condition{Health: msg.Healthy}, known
}

func (f *Fleet) reportHost(name string, now msg.Condition) {
	if host := f.state.Fleet.Reported[name]; host.Health != now.Health {
		f.state.Report(msg.HealthChange{Host: name, Simulated: host.Simulated, Condition: now, Was: host.Health})
		f.state.EditFleet().Reported[name].Health = now.Health
	}
}

// onHost returns a host's agents.
func (f *Fleet) onHost(name string) []*Agent {
	agents := f.Agents()
	first, _ := slices.BinarySearchFunc(agents, name, func(a *Agent, name string) int { return cmp.Compare(a.Hostname, name) })
	end := first
	for end < len(agents) && agents[end].Hostname == name {
		end++
	}
	return agents[first:end]
}

// Lose forgets an agent that the master has given up. It may have left the list of agents long before.
func (f *Fleet) Lose(agentID string) {
	f.Remove(agentID)
	for name, host := range f.state.Fleet.Reported { // an id is that of one host
		if slices.Contains(host.AgentIDs, agentID) && len(f.onHost(name)) == 0 {
			f.reportHost(name, msg.Condition{Health: msg.Lost, Reason: "the Mesos master has given up its agent"})
		}
	}
}

// TickHosts reports the agents that have come, and the hosts that stay away. The master tells of a lost agent only once,
// and so not to a scheduler that was down.
func (f *Fleet) TickHosts() {
	if !f.reports() {
		return
	}
	for _, a := range f.Agents() {
		if !a.reported {
			f.report(a)
		}
	}
	absent := map[string]*msg.ReportedHost{}
	for name, host := range f.state.Fleet.Reported {
		// With no list, an agent that makes no offer may only be full.
		if (f.Listed || host.Health == msg.Lost) && len(f.onHost(name)) == 0 {
			absent[name] = host
		}
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		switch host, now := absent[name], f.driver.Now; {
		case host.AbsentSince.IsZero():
			f.state.EditFleet().Reported[name].AbsentSince = now
		case host.Health == msg.Lost && now.Sub(host.AbsentSince) >= forgetAfter:
			delete(f.state.EditFleet().Reported, name)
		case now.Sub(host.AbsentSince) >= lostAfter && now.Sub(f.driver.SubscribedAt) >= lostAfter:
			f.reportHost(name, msg.Condition{Health: msg.Lost, Reason: "it has had no active agent for 2 minutes"})
		}
	}
}
