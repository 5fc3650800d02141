package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// gpuName names a GPU across the cluster: by its UUID, or as HOST/INDEX.
func gpuName(host, id string) string {
	if _, err := strconv.Atoi(id); err == nil {
		return host + "/" + id
	}
	return id
}

// Condition returns a GPU's health, and why it is not Healthy.
func (f *Fleet) Condition(agentID, gpuID string) msg.Condition {
	if a := f.agents[agentID]; a != nil {
		if stored := f.state.Fleet.OutOfUse; len(stored) > 0 && stored[gpuName(a.Hostname, gpuID)].Health != "" {
			return stored[gpuName(a.Hostname, gpuID)]
		}
		if fault := a.fault(gpuID); fault != "" {
			return msg.Condition{Health: msg.Faulty, Reason: fault}
		}
	}
	for _, suspects := range f.suspects {
		if suspects.AgentID == agentID && slices.Contains(suspects.GPUs, gpuID) {
			return msg.Condition{Health: msg.Suspect, Reason: suspects.Reason}
		}
	}
	return msg.Condition{Health: msg.Healthy}
}

// Availability is the ledger as a job's tasks see it.
func (f *Fleet) Availability(agentID, gpuID string) placement.Availability {
	return cmp.Or(f.ByHealth(agentID, gpuID), f.ByUse(agentID, gpuID))
}

// ByHealth is the ledger of a cluster with no task.
func (f *Fleet) ByHealth(agentID, gpuID string) placement.Availability {
	if f.Condition(agentID, gpuID).Health != msg.Healthy || f.agents[agentID].ForeignProcess(gpuID) != "" {
		return placement.OutOfUse
	}
	return placement.Available
}

// ByUse is the ledger of a cluster with no fault.
func (f *Fleet) ByUse(agentID, gpuID string) placement.Availability {
	switch key := (state.GPU{AgentID: agentID, ID: gpuID}); {
	case f.claimed(key):
		return placement.Allocated
	case f.locks[key] != nil && !f.locks[key].until.IsZero(), f.agents[agentID].occupant(gpuID).task:
		return placement.OtherFramework
	}
	return placement.Available
}

func (f *Fleet) claimed(key state.GPU) bool {
	return f.state.Claimant(key.AgentID, key.ID) != nil || f.system.claims[key] != nil
}

// ByOperator is the ledger of an empty cluster in which every fault has been mended.
func (f *Fleet) ByOperator(agentID, gpuID string) placement.Availability {
	if health := f.Condition(agentID, gpuID).Health; health == msg.Quarantined || health == msg.Disabled {
		return placement.OutOfUse
	}
	return placement.Available
}

// Eventually is the ledger of an empty cluster, without the GPUs that no job should wait for.
// A server outlasts the repair of a fault, and a scheduler that ends with its jobs does not.
func (f *Fleet) Eventually(agentID, gpuID string) placement.Availability {
	if f.Condition(agentID, gpuID).Health != msg.Faulty {
		return f.ByOperator(agentID, gpuID)
	}
	var why cause.Code
	if check := f.agents[agentID].FailedCheck(gpuID); check != nil {
		why = check.Outcome.Cause
	}
	if why == cause.NoGPURuntime || !f.Config.Server && !why.In(cause.GPUOccupied, cause.GPUOutOfMemory) {
		return placement.OutOfUse
	}
	return placement.Available
}

// GPUsWhere returns those of the agent's GPUs that the driver lists, and that are Available in the ledger.
func (a *Agent) GPUsWhere(ledger placement.Ledger) (ids []string) {
	for _, device := range a.Devices() {
		if !device.Missing && ledger(a.ID, device.ID) == placement.Available {
			ids = append(ids, device.ID)
		}
	}
	return ids
}

// Devices returns the agent's GPUs, of which it has none while it has a problem.
func (a *Agent) Devices() []gpu.Device {
	devices, _ := a.GPUs()
	return devices
}

// CountOutOfUse counts the agent's GPUs that no task could have even if they were free.
func (f *Fleet) CountOutOfUse(a *Agent) (count int) {
	for i := range a.Host.Devices {
		if a.Host.Devices[i].Missing {
			count++
		}
	}
	if len(f.state.Fleet.OutOfUse)+len(f.suspects) > 0 || a.HasUnfitGPU() {
		count += len(a.GPUsWhere(placement.AllAvailable)) - len(a.GPUsWhere(f.ByHealth))
	}
	return count
}

// A GPU found locked by another scheduler's task is left alone for a while.
// Only a launch can tell whether it is free again, so the wait grows each time.
const (
	minLockBackoff = 2 * time.Second
	maxLockBackoff = 30 * time.Second
)

type lock struct {
	backoff time.Duration
	until   time.Time // zero once the backoff is over
}

// FoundLocked starts or lengthens the backoff of each of the GPUs.
func (f *Fleet) FoundLocked(agentID string, gpuIDs []string) {
	for _, id := range gpuIDs {
		key, backoff := state.GPU{AgentID: agentID, ID: id}, minLockBackoff
		if last := f.locks[key]; last != nil {
			backoff = min(2*last.backoff, maxLockBackoff)
		}
		f.locks[key] = &lock{backoff, f.driver.Now.Add(backoff)}
	}
}

// TickLocks ends the backoffs that are over.
func (f *Fleet) TickLocks() {
	for _, l := range f.locks {
		if !l.until.IsZero() && !f.driver.Now.Before(l.until) {
			l.until = time.Time{}
			f.driver.WantOffers()
		}
	}
}
