package placement

import (
	"errors"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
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
}

// Offer is what is free on one agent.
type Offer struct {
	ID    string
	Agent *Agent
	Free  Resources
	// Source is the offer as Mesos sent it, from which a launch is carved.
	Source any
}

// namesGPUs reports whether the agent declares its GPUs as a set. Mesos may
// count the same cards as scalar gpus too, so the scalar is then left alone.
func (a *Agent) namesGPUs() bool { return len(a.Total.GPUItems) > 0 }

// GPUCount returns how many of r's GPUs count on this agent.
func (a *Agent) GPUCount(r Resources) int {
	if a.namesGPUs() {
		return len(r.GPUItems)
	}
	return r.GPUCount
}

// GPUs returns all the agent's GPUs, or says why no task can be given one.
func (a *Agent) GPUs() ([]gpu.Device, error) { return a.devices(a.Total) }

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
