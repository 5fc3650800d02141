package placement

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// findGPUs puts every GPU that the task could have into p, or says why they are too few.
func (r *Request) findGPUs(p *Placement) []misfit {
	agent, free := p.Offer.Agent, p.Offer.Free.usableBy(r.role)
	switch {
	case agent.Discovering:
		return []misfit{{kind: undiscovered}}
	case agent.GPUCount(agent.Total) > 0 && agent.Host.Problem == "" && !r.cards.onHost(&agent.Host):
		return []misfit{{kind: lacksModel}}
	case p.Isolated:
		switch out := agent.CountIn(r.ledger, OutOfUse); {
		case out > 0: // Mesos might choose that one
			return []misfit{{kind: lacksGPUs, outOfUse: out}}
		case agent.Host.Problem != "": // reported below
		case free.GPUCount < r.role.GPUs:
			return []misfit{{kind: lacksGPUs, usable: free.GPUCount}}
		default:
			p.Used.GPUCount = r.role.GPUs
			return nil
		}
	}
	devices, err := agent.devices(free)
	if err != nil {
		return []misfit{{kind: unusableGPUs, err: agent.withDiscovery(err)}}
	}

	lack := misfit{kind: lacksGPUs}
	p.GPUs = devices[:0]
	for i, device := range devices {
		switch use := r.ledger(agent.ID, device.ID); {
		case use == OutOfUse || device.Missing:
			lack.outOfUse++
		case use == OtherFramework:
			lack.elsewhere++
		case use == Allocated || p.has(device):
		case !r.cards.accepts(&device):
			lack.otherModel++
		default:
			if p.GPUs = append(p.GPUs, device); agent.namesGPUs() {
				p.Used.GPUItems = append(p.Used.GPUItems, free.GPUItems[i])
			}
		}
	}
	if r.role.GPUs > 1 && slices.ContainsFunc(p.GPUs, gpu.Device.IsSlice) {
		lack.slices = p.keepVisibleTogether(r.role.GPUs)
	}
	if lack.usable = min(len(p.GPUs), agent.GPUCount(free)); lack.usable < r.role.GPUs {
		return []misfit{lack}
	}
	if !agent.namesGPUs() {
		p.Used.GPUCount = r.role.GPUs
	}
	return nil
}

// CountIn counts the agent's known GPUs that have this availability in the ledger.
func (a *Agent) CountIn(ledger Ledger, availability Availability) (count int) {
	for i := range a.Host.Devices {
		if ledger(a.ID, a.Host.Devices[i].ID) == availability {
			count++
		}
	}
	return count
}

// has guards against an agent that declares one GPU under two names.
func (p *Placement) has(device gpu.Device) bool {
	return slices.ContainsFunc(p.GPUs, func(found gpu.Device) bool { return found.ID == device.ID })
}

// narrowGPUs keeps the best-linked of the GPUs that were found.
func (p *Placement) narrowGPUs(count int) {
	if len(p.GPUs) <= count {
		return
	}
	if links := p.Offer.Agent.Host.Links; len(links) > 0 {
		for i, position := range bestLinked(p.GPUs, count, links) {
			if p.GPUs[i] = p.GPUs[position]; p.Used.GPUItems != nil {
				p.Used.GPUItems[i] = p.Used.GPUItems[position]
			}
		}
	}
	if p.GPUs = slices.Clone(p.GPUs[:count]); p.Used.GPUItems != nil {
		p.Used.GPUItems = p.Used.GPUItems[:count]
	}
}
