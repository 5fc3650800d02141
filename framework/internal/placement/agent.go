package placement

import (
	"errors"
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Agent is a Mesos agent.
type Agent struct {
	ID, Hostname string
	// URL is the base of the agent's HTTP API.
	URL          string
	Region, Zone string
	// Attributes are in the text form that Marathon's constraints compare.
	Attributes map[string]string
	// Host is what the attributes say about GPUs.
	Host gpu.Host
	// Total is what the agent is known to have, free or not.
	Total Resources
	// Registered changes when the agent registers anew, as after a reboot. It is 0 if unknown.
	Registered int64

	// Drained agents get no task, and Discovering ones no GPU.
	Drained, Discovering bool
	// Unavailable is set if Mesos's own maintenance is why the agent is Drained, and says so.
	Unavailable string
	// Undiscovered says why discovery failed, if it did.
	Undiscovered string
	// DrainChance is the chance that it soon has no task, if it gets no more.
	DrainChance float64

	// prices are nil until Demand.SetPrices, and on an agent with no GPU.
	prices *prices
}

// Isolates reports whether Mesos's own containerizer would run the role here.
func (a *Agent) Isolates(role *job.Role) bool {
	return a.Host.Runtime == gpu.RuntimeMesos && (role.GPUs > 0 || role.Container != nil && role.Container.Mesos)
}

// needsDocker says what the role would lose under Mesos's own containerizer, or returns "".
func needsDocker(role *job.Role) string {
	switch container := role.Container; {
	case container == nil:
	case role.Network != nil:
		return "the job has a Docker network of its own: put it on the host's"
	case len(container.Parameters) > 0:
		return "the job has Docker parameters: remove them"
	case role.Cmd == "" && len(role.Args) == 0:
		return "the image's own command cannot be run there: give the job a cmd"
	case role.Cmd == "" && !container.Mesos:
		return "args would lose the image's ENTRYPOINT: give a cmd, or set container.type to MESOS and start args with the program"
	}
	return ""
}

// Offer is what is free on one agent.
type Offer struct {
	ID    string
	Agent *Agent
	Free  Resources
	// Source is the offer as Mesos sent it, from which a launch is carved.
	Source any
	// Reserved is kept for the waiting job ReservedFor. It may be more than is free.
	Reserved    Amount
	ReservedFor string
}

// ByAgent groups offers by the id of their agent.
func ByAgent(offers []*Offer) map[string][]*Offer {
	byAgent := make(map[string][]*Offer, len(offers))
	for _, offer := range offers {
		byAgent[offer.Agent.ID] = append(byAgent[offer.Agent.ID], offer)
	}
	return byAgent
}

// Spare returns what is free and not reserved for a waiting job.
func (o *Offer) Spare() Amount { return o.Agent.Amount(&o.Free).Minus(o.Reserved) }

// namesGPUs reports whether the agent declares its GPUs as a set. Mesos may
// count the same cards as scalar gpus too. Only one of the two is ever used:
// the scalar where Mesos's isolator chooses, and otherwise the set.
func (a *Agent) namesGPUs() bool {
	return len(a.Total.GPUItems) > 0 && a.Host.Runtime != gpu.RuntimeMesos
}

// GPUCount returns how many of r's GPUs count on this agent.
func (a *Agent) GPUCount(r Resources) int {
	if a.namesGPUs() {
		return len(r.GPUItems)
	}
	return r.GPUCount
}

// GPUs returns all the agent's GPUs, or says why no task can be given one.
func (a *Agent) GPUs() ([]gpu.Device, error) {
	if a.Host.Runtime == gpu.RuntimeMesos && a.Host.Problem == "" {
		return a.Host.Devices, nil // as far as they are known: Mesos needs no names
	}
	devices, err := a.devices(a.Total)
	return devices, a.withDiscovery(err)
}

func (a *Agent) withDiscovery(err error) error {
	if err != nil && a.Undiscovered != "" {
		return fmt.Errorf("%w; discovery, which could tell, failed: %s", err, a.Undiscovered)
	}
	return err
}

// devices returns the GPUs that r may stand for. For a set they match
// r.GPUItems one for one; a scalar may stand for any of the agent's.
func (a *Agent) devices(r Resources) ([]gpu.Device, error) {
	switch {
	case a.GPUCount(a.Total) == 0:
		return nil, nil
	case a.Host.Problem != "":
		return nil, errors.New(a.Host.Problem)
	case !a.namesGPUs():
		return a.Host.Identify(a.Total.GPUCount)
	}
	devices := make([]gpu.Device, len(r.GPUItems))
	for i, item := range r.GPUItems {
		var err error
		if devices[i], err = a.Host.Resolve(item); err != nil {
			return nil, err
		}
	}
	return devices, nil
}
