package scheduler

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// The outlook counts amounts, as if any attempt's share were as good as another's. That
// is not so for a port that a role requires, nor for a model on an agent that has several.

// outlasts reports whether the attempt would still be there for a task of that priority and reach.
func (a *attempt) outlasts(priority int, how reach) bool {
	stay := a.stay(priority)
	return stay == lasting || stay == ending && how == byPreempting
}

func (a *attempt) hasPortOf(role *job.Role) bool {
	return role.RequirePorts && slices.ContainsFunc(role.Ports, func(port job.Port) bool { return slices.Contains(a.Ports, port.Number) })
}

// portStaysTaken reports whether an attempt that would still be there has a port that the role requires.
func (s *Scheduler) portStaysTaken(agentID string, role *job.Role, priority int, how reach) bool {
	return role.RequirePorts &&
		slices.ContainsFunc(s.ledger.tenants[agentID], func(a *attempt) bool { return a.hasPortOf(role) && a.outlasts(priority, how) })
}

// withOutlasting adds to a ledger the GPUs of attempts that would still be there.
func (s *Scheduler) withOutlasting(ledger placement.Ledger, priority int, how reach) placement.Ledger {
	return func(agentID, gpuID string) placement.Availability {
		if a := s.ledger.claims[gpuKey{agentID, gpuID}]; a != nil && a.outlasts(priority, how) && mixed(&s.agents[agentID].Host) {
			return placement.Allocated
		}
		return ledger(agentID, gpuID)
	}
}

// blockers returns the attempts that must give way for this very place, whatever else is free.
func (s *Scheduler) blockers(role *job.Role, place placement.Placement, priority int) (found []*attempt) {
	on := place.Offer.Agent
	byModel := role.IsPicky() && mixed(&on.Host)
	for _, a := range s.ledger.tenants[on.ID] {
		hasGPU := byModel && slices.ContainsFunc(place.GPUs, func(device gpu.Device) bool { return slices.Contains(a.GPUs, device.ID) })
		if (hasGPU || a.hasPortOf(role)) && a.stay(priority) == yielding {
			found = append(found, a)
		}
	}
	return found
}

// mixed reports whether the host's known GPUs are of several kinds.
func mixed(host *gpu.Host) bool {
	var first *gpu.Device
	for i := range host.Devices {
		switch device := &host.Devices[i]; {
		case device.Model == "":
		case first == nil:
			first = device
		case device.Model != first.Model || device.MemoryMiB != first.MemoryMiB:
			return true
		}
	}
	return false
}
