package plan

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// A forecast is the cluster as it would be under some assumption: an offer of each agent, and the
// ledger that goes with those. Every question of the form "would it fit, if…" is asked of one.
type forecast struct {
	offers []*placement.Offer
	ledger placement.Ledger
}

func (p *Planner) forecast(ledger placement.Ledger, offer func(*fleet.Agent) placement.Offer) forecast {
	agents := p.Fleet.Agents()
	offers, f := make([]placement.Offer, len(agents)), forecast{make([]*placement.Offer, len(agents)), ledger}
	for i, a := range agents {
		offers[i], f.offers[i] = offer(a), &offers[i]
	}
	return f
}

// ifNothingChanges has what was left of each agent's last offer, less the room that is reserved against the run.
func (p *Planner) ifNothingChanges(r *state.Run) forecast {
	byAgent := map[string][]reservation{}
	for q, reservations := range p.reservations {
		for _, room := range reservations {
			if q != p.Queues.Of(r) && len(room.run.Waiting) > 0 {
				byAgent[room.agentID] = append(byAgent[room.agentID], room)
			}
		}
	}
	return p.forecast(p.Fleet.Availability, func(a *fleet.Agent) placement.Offer {
		free, _ := p.Fleet.Free(a)
		offer := placement.Offer{Agent: p.Fleet.Whole(a), Free: free}
		if reservations := byAgent[a.ID]; !p.mayBackfill(&r.Spec, reservations) {
			offer.ReservedFor = slices.MinFunc(reservations, func(a, b reservation) int { return state.BySeq(a.run, b.run) }).run.Spec.ID
			for _, room := range reservations {
				offer.Reserved = offer.Reserved.Plus(room.need)
			}
		}
		return offer
	})
}

// ifOurTasksEnded has each whole agent. What other frameworks use of it, and its GPUs that are out of use, count as Reserved.
func (p *Planner) ifOurTasksEnded() forecast {
	return p.forecast(p.Fleet.ByHealth, func(a *fleet.Agent) placement.Offer {
		on := p.Fleet.Whole(a)
		if a.Discovering { // that takes moments, and is no reason to stop tasks elsewhere
			on = new(*on)
			on.Discovering = false
		}
		total := on.Amount(&on.Total)
		usable := total.Minus(placement.Amount{GPUs: p.Fleet.CountOutOfUse(a)})
		return placement.Offer{Agent: on, Free: on.Total, Reserved: total.Minus(p.Fleet.Ours(a).Min(usable))}
	})
}

// ifEmpty has each whole agent, with no task of any framework, and none drained.
func (p *Planner) ifEmpty(ledger placement.Ledger) forecast {
	return p.forecast(ledger, func(a *fleet.Agent) placement.Offer {
		on := p.Fleet.Whole(a)
		if a.Discovering || a.Drained {
			on = new(*on)
			on.Discovering, on.Drained = false, false
		}
		return placement.Offer{Agent: on, Free: on.Total}
	})
}

// whyNot says why the forecast has no room for a gang, or for one task of another run.
func (f forecast) whyNot(r *state.Run, newRequest requestFunc) placement.Reason {
	if !r.Spec.Gang {
		return newRequest(r, &r.Spec.Roles[0], f.ledger).Explain(f.offers)
	}
	g := planGang(r, f.offers, f.ledger, newRequest)
	if g.stuck == nil {
		return placement.Reason{}
	}
	if r.OnlyHelpersWait() {
		return g.why()
	}
	why, together := g.why(), fmt.Sprintf("Its %d tasks must start together", len(r.Tasks))
	if r.Spec.DistinctHosts {
		together += ", each on a host of its own"
	}
	room := fmt.Sprintf("%s, and there is room for only %d.", together, g.placed)
	switch {
	case g.placed > 0 && !why.Busy:
		why.Text = room + " " + why.Text
	case g.placed > 0 && slices.ContainsFunc(f.offers, func(offer *placement.Offer) bool { return offer.Agent.Drained }):
		why.Text = room + " Some agents are drained."
	case g.placed > 0: // the next task's reason would count its peers' room as in use
		why.Text = room
	case why.Busy && len(r.Tasks) > 1:
		why.Text = together + ", and there is room for none. " + why.Text
	}
	return why
}

// WhyNever says why a gang, or any task of another run, would not fit on the known
// agents even if they were empty and not drained, or returns "" if it would, or may once they are discovered.
func (p *Planner) WhyNever(r *state.Run) string { return p.whyNever(r, p.Fleet.Eventually) }

func (p *Planner) whyNever(r *state.Run, ledger placement.Ledger) string {
	if len(r.Tasks) == 0 || r.Spec.GPUsAtOnce() > 0 && slices.ContainsFunc(p.Fleet.Agents(), (*fleet.Agent).AwaitsDiscovery) {
		return ""
	}
	return p.ifEmpty(ledger).whyNot(r, func(r *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
		if r.Spec.Gang {
			return p.request(r, role, ledger)
		}
		request := placement.NewRequest(role, nil, ledger) // whose other tasks would have ended too
		request.Excludes = p.excludes(r)
		return request
	}).Text
}

// neverFits is sure only once the master has listed the agents.
func (p *Planner) neverFits(r *state.Run) bool { return p.Fleet.Listed && p.WhyNever(r) != "" }

// NeedFaultyGPUs returns the waiting runs that the cluster could run only if its faulty GPUs were mended, by Seq.
func (p *Planner) NeedFaultyGPUs() (runs []*state.Run) {
	for q := range p.Queues.All() {
		if p.WhyNever(q.Runs[0]) != "" && p.whyNever(q.Runs[0], p.Fleet.ByOperator) == "" {
			runs = append(runs, q.Runs...)
		}
	}
	slices.SortFunc(runs, state.BySeq)
	return runs
}

// PlaceIfEmpty returns where one task of the role would go in the empty cluster, or else a place on a made-up agent.
func (p *Planner) PlaceIfEmpty(role *job.Role) placement.Placement {
	if place, fits := placement.NewRequest(role, nil, placement.AllAvailable).Place(p.ifEmpty(placement.AllAvailable).offers); fits {
		return place
	}
	const plenty = placement.Milli(1e15)
	made := &placement.Agent{
		ID: msg.StandInAgent, Hostname: "AGENT-HOST", URL: "http://AGENT-HOST:5051", Host: gpu.Describe(nil, nil),
		Total: placement.Resources{CPUs: plenty, Mem: plenty, Disk: plenty, Ports: []placement.PortRange{{Begin: 31000, End: 32000 + len(role.Ports)}}},
	}
	if role.RequirePorts {
		made.Total.Ports[0] = placement.PortRange{Begin: 1, End: 65535}
	}
	for i := range role.GPUs {
		made.Total.GPUItems = append(made.Total.GPUItems, fmt.Sprintf("GPU-00000000-0000-0000-0000-%012d", i))
	}
	// It meets whatever else the role asks of an agent.
	sized := job.Role{CPUs: role.CPUs, Mem: role.Mem, Disk: role.Disk, GPUs: role.GPUs, Ports: role.Ports, RequirePorts: role.RequirePorts}
	place, _ := placement.NewRequest(&sized, nil, placement.AllAvailable).Place([]*placement.Offer{{Agent: made, Free: made.Total}})
	return place
}
