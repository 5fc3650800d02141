package fleet

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// AgentGPUs is one agent's GPUs and who has them.
type AgentGPUs struct {
	AgentID, Host string
	Simulated     bool
	// Count is how many the agent declares. Problem says why GPUs lists fewer.
	Count   int
	Problem string
	GPUs    []GPU

	Runtime gpu.Runtime
	Driver  string
	Links   []gpu.Link
	Drained bool
	// Executor is the path of the executor on the agent, once it is installed.
	Executor string
	// Tasks counts the attempts that have not ended.
	Tasks int
	// Discovery is nil until the agent has been discovered.
	Discovery    *tfmesospb.Discovery
	DiscoveredAt time.Time
}

// GPU is a device with what has it.
type GPU struct {
	gpu.Device
	msg.Condition
	Availability placement.Availability
	// Claimant is nil unless an attempt has it.
	Claimant *state.Attempt
	// ForeignProcess says what process outside Mesos fills it, if one does.
	ForeignProcess string
}

// Inventory lists every known agent, and every claim even if its agent is gone.
func (f *Fleet) Inventory() []*AgentGPUs {
	var list []*AgentGPUs
	byID := map[string]*AgentGPUs{}
	add := func(to *AgentGPUs, device gpu.Device) {
		if slices.ContainsFunc(to.GPUs, func(listed GPU) bool { return listed.ID == device.ID }) {
			return
		}
		entry := GPU{
			Device: device, Condition: f.Condition(to.AgentID, device.ID), Availability: f.ByUse(to.AgentID, device.ID),
			Claimant: f.state.Claimant(to.AgentID, device.ID), ForeignProcess: f.agents[to.AgentID].ForeignProcess(device.ID),
		}
		if device.Missing && entry.Health == msg.Healthy {
			entry.Condition = msg.Condition{Health: msg.Missing, Reason: gpu.MissingReason}
		}
		to.GPUs = append(to.GPUs, entry)
	}

	for _, a := range f.Agents() {
		entry := &AgentGPUs{
			AgentID: a.ID, Host: a.Hostname, Simulated: a.Host.Simulated != "", Count: a.GPUCount(a.Total),
			Runtime: a.Host.Runtime, Driver: a.Host.Driver, Links: a.Host.Links, Drained: a.Drained,
			Executor: a.executor.path, Discovery: a.Found, DiscoveredAt: a.foundAt,
		}
		devices, err := a.GPUs()
		if err != nil && a.Discovering {
			entry.Problem = "its GPUs are being discovered"
		} else if err != nil {
			entry.Problem = err.Error()
		}
		for _, device := range devices {
			add(entry, device)
		}
		list, byID[a.ID] = append(list, entry), entry
	}
	for _, a := range f.state.OpenAttempts() {
		entry := byID[a.AgentID]
		if entry == nil {
			_, drained := f.state.Fleet.Drained[a.Host]
			entry = &AgentGPUs{AgentID: a.AgentID, Host: a.Host, Simulated: a.Simulated, Drained: drained}
			list, byID[a.AgentID] = append(list, entry), entry
		}
		if !a.State.Ended() {
			entry.Tasks++
		}
		for _, id := range a.GPUs {
			add(entry, gpu.Device{ID: id})
		}
	}
	return list
}
