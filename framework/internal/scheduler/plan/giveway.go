package plan

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// GiveWay returns the fewest of the attempts, on one agent, in whose place a task of the run would fit. The first are spared first.
func (p *Planner) GiveWay(r *state.Run, old []*state.Attempt) []*state.Attempt {
	var victims, best []*state.Attempt
	request := p.request(r, &r.Spec.Roles[0], func(agentID, gpuID string) placement.Availability {
		health := p.Fleet.Condition(agentID, gpuID).Health
		if health == msg.Healthy && slices.ContainsFunc(victims, func(a *state.Attempt) bool { return slices.Contains(a.GPUs, gpuID) }) {
			return placement.Available
		}
		return p.Fleet.Availability(agentID, gpuID)
	})
	byAgent := map[string][]*state.Attempt{}
	for _, a := range slices.Backward(old) {
		if p.Fleet.Agent(a.AgentID) == nil {
			continue
		}
		victims = append(byAgent[a.AgentID], a) //nolint:gocritic // it is put back
		if byAgent[a.AgentID] = victims; best != nil && len(victims) >= len(best) {
			continue
		}
		if request.Fits(offerWithout(p.Fleet.Agent(a.AgentID), victims)) {
			best = victims
		}
	}
	return best
}

// offerWithout returns what the agent would offer if the attempts had ended.
func offerWithout(on *fleet.Agent, gone []*state.Attempt) *placement.Offer {
	whole, free := on.Agent, withShares(on.LastFree, on, gone)
	// Which part their shares came from is not known, and a new definition seldom accepts other parts than the old.
	if split := on.LastFree.Split; split != nil {
		free.Split = &placement.Split{Roles: split.Roles, Reserved: withShares(split.Reserved, on, gone), Unreserved: withShares(split.Unreserved, on, gone)}
	} else if role := gone[0].Role(); !role.Accepts(job.Unreserved) {
		free.Split = &placement.Split{Reserved: withShares(placement.Resources{}, on, gone), Unreserved: on.LastFree}
	}
	// Where the master lists no agents, GPUs that have been held since the scheduler started are in no total.
	whole.Total = whole.Total.AtLeast(free)
	return &placement.Offer{Agent: &whole, Free: free}
}

func withShares(free placement.Resources, on *fleet.Agent, attempts []*state.Attempt) placement.Resources {
	free.GPUItems, free.Ports = slices.Clone(free.GPUItems), slices.Clone(free.Ports)
	for _, a := range attempts {
		role := a.Role()
		need := placement.Need(role)
		free.CPUs += need.CPUs
		free.Mem += need.Mem
		free.Disk += need.Disk
		if a.Isolated || len(on.Total.GPUItems) == 0 && on.Total.GPUCount > 0 {
			free.GPUCount += role.GPUs
		} else {
			free.GPUItems = append(free.GPUItems, a.GPUs...)
		}
		for _, port := range a.Ports {
			free.Ports = append(free.Ports, placement.PortRange{Begin: port, End: port})
		}
	}
	return free
}
