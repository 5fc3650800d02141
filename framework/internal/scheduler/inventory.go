package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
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

// GPU is a device with its holder. Run and Attempt are set if a task claims it.
type GPU struct {
	gpu.Device
	Hold    placement.Availability
	Run     *job.Run
	Attempt *job.Attempt
	Health  msg.Health
	// Why says why it is not healthy.
	Why string
	// Occupant says what process outside Mesos fills it, if one does.
	Occupant string
}

// GPUs lists every known agent, and every claim even if its agent is gone.
func (s *Scheduler) GPUs() []*AgentGPUs {
	var list []*AgentGPUs
	byID := map[string]*AgentGPUs{}
	listed := map[gpuKey]bool{}
	add := func(to *AgentGPUs, device gpu.Device) {
		key := gpuKey{to.AgentID, device.ID}
		if listed[key] {
			return
		}
		listed[key] = true
		entry := GPU{Device: device, Hold: s.holder(to.AgentID, device.ID)}
		if occupant := s.occupant(to.AgentID, device.ID); occupant.outsideMesos() {
			entry.Occupant = occupant.what
		}
		if entry.Health, entry.Why = s.health(to.AgentID, device.ID); device.Missing && entry.Health == msg.Healthy {
			entry.Health, entry.Why = msg.Missing, gpu.MissingReason
		}
		if a := s.ledger.claims[key]; a != nil {
			entry.Run, entry.Attempt = a.run.Run, a.Attempt
		}
		to.GPUs = append(to.GPUs, entry)
	}

	for _, a := range s.sortedAgents() {
		entry := &AgentGPUs{
			AgentID: a.ID, Host: a.Hostname, Simulated: a.Host.Simulated != "", Count: a.GPUCount(a.Total),
			Runtime: a.Host.Runtime, Driver: a.Host.Driver, Links: a.Host.Links, Drained: a.Drained,
			Executor: a.executor.path, Discovery: a.found, DiscoveredAt: a.foundAt,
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
	for _, a := range s.openAttempts() {
		entry := byID[a.AgentID]
		if entry == nil {
			_, drained := s.fleet.Drained[a.Host]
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
