// Package placement decides which agent and which GPUs a task gets, or says
// why none will do. It is pure: the same offers give the same answer.
package placement

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Hold says who has a GPU that Mesos may think is free.
type Hold int

// The ways in which a GPU can be held.
const (
	NotHeld       Hold = iota
	HeldByTask         // claimed by one of this scheduler's tasks
	HeldElsewhere      // locked on its host by a task of another scheduler
	OutOfUse           // disabled, quarantined or suspect
)

// Ledger tells who holds a GPU.
type Ledger interface {
	Hold(agentID, gpuID string) Hold
}

// Request places the tasks of one role, one after another.
type Request struct {
	// Shun and Cost, if set, rank the agents that fit; the lowest comes first.
	// Shun outweighs every other preference, and Cost only tight packing.
	Shun, Cost func(*Agent) int
	// Maintenance lets the task onto a drained agent.
	Maintenance bool

	role        *job.Role
	need        Resources // the scalars, with the executor's share
	constraints []*constraint
	ledger      Ledger
}

// NewRequest returns a request for the role. Peers are the Fields of the role's live attempts.
func NewRequest(role *job.Role, peers []map[string]string, ledger Ledger) *Request {
	r := &Request{role: role, ledger: ledger, need: Resources{
		CPUs: ToMilli(role.CPUs) + ExecutorCPUs,
		Mem:  ToMilli(role.Mem) + ExecutorMem,
		Disk: ToMilli(role.Disk),
	}}
	for _, c := range role.Constraints {
		r.constraints = append(r.constraints, newConstraint(c))
	}
	for _, fields := range peers {
		r.addPeer(fields)
	}
	return r
}

func (r *Request) addPeer(fields map[string]string) {
	for _, c := range r.constraints {
		if value, ok := fields[c.Field]; ok {
			c.peers[value]++
		}
	}
}

// Placement is one task's share of an offer.
type Placement struct {
	Offer *Offer
	// Used includes the executor's share.
	Used  Resources
	GPUs  []gpu.Device
	Ports []int // in the order of the role's
	// Fields holds the agent's value of each field that a constraint names.
	Fields map[string]string
	// Isolated is set under Mesos's own containerizer. GPUs is then empty, since Mesos chooses them.
	Isolated bool
}

// Best returns where Place would put a task, and takes nothing.
func (r *Request) Best(offers []*Offer) (Placement, bool) {
	var best Placement
	for _, offer := range offers {
		if best.Offer != nil && !r.prefers(offer, best.Offer) {
			continue
		}
		if placement, misfits := r.fit(offer); len(misfits) == 0 {
			best = placement
		}
	}
	return best, best.Offer != nil
}

// Place takes one task's share out of the best offer that fits, and reports
// whether there was one. The caller must enter the GPUs in the ledger before
// it places another task.
func (r *Request) Place(offers []*Offer) (Placement, bool) {
	best, ok := r.Best(offers)
	if !ok {
		return best, false
	}
	best.Offer.Free = best.Offer.Free.minus(best.Used)
	for _, c := range r.constraints {
		if value, ok := best.Offer.Agent.field(c.Field); ok {
			if best.Fields == nil {
				best.Fields = map[string]string{}
			}
			best.Fields[c.Field] = value
		}
	}
	r.addPeer(best.Fields)
	return best, true
}

// prefers ranks offers. A CPU task keeps off GPU agents whatever the cost, and
// the fewest free GPUs come last, which keeps whole agents free for large tasks.
func (r *Request) prefers(a, b *Offer) bool {
	by := func(rank func(*Agent) int) int {
		if rank == nil {
			return 0
		}
		return cmp.Compare(rank(a.Agent), rank(b.Agent))
	}
	return cmp.Or(
		by(r.Shun),
		by(r.groupSize),
		by(func(agent *Agent) int { return min(agent.GPUCount(agent.Total), 1) }),
		by(r.Cost),
		cmp.Compare(a.Agent.GPUCount(a.Free), b.Agent.GPUCount(b.Free)),
	) < 0
}

func (r *Request) groupSize(agent *Agent) int {
	size := 0
	for _, c := range r.constraints {
		if value, ok := agent.field(c.Field); ok && c.Operator == job.GroupBy {
			size += c.peers[value]
		}
	}
	return size
}

// fit is the one test of whether a task may run on an offer. It returns all
// that stands in the way, the most lasting obstacle first.
func (r *Request) fit(offer *Offer) (Placement, []misfit) {
	var misfits []misfit
	for _, c := range r.constraints {
		if !c.allows(offer.Agent) {
			misfits = append(misfits, misfit{kind: failsConstraint, constraint: c})
			break
		}
	}

	if offer.Agent.Drained && !r.Maintenance {
		misfits = append(misfits, misfit{kind: drained})
	}

	placement := Placement{Offer: offer, Used: r.need, Isolated: offer.Agent.Isolates(r.role)}
	if placement.Isolated && needsDocker(r.role) != "" {
		misfits = append(misfits, misfit{kind: lacksDocker})
	}
	if r.role.GPUs > 0 {
		misfits = append(misfits, r.chooseGPUs(&placement)...)
	}
	free := offer.Free.usableBy(r.role)
	placement.Used.KeepsOffReserved = offer.Free.Split.refusedBy(r.role)
	if free.CPUs < r.need.CPUs {
		misfits = append(misfits, misfit{kind: lacksCPUs})
	}
	if free.Mem < r.need.Mem {
		misfits = append(misfits, misfit{kind: lacksMem})
	}
	if free.Disk < r.need.Disk {
		misfits = append(misfits, misfit{kind: lacksDisk})
	}

	ports, missing, ok := choosePorts(r.role, free.Ports)
	if !ok {
		misfits = append(misfits, misfit{kind: lacksPorts, port: missing})
	}
	placement.Ports = ports
	for _, port := range ports {
		placement.Used.Ports = append(placement.Used.Ports, PortRange{port, port})
	}
	return placement, misfits
}

func (r *Request) chooseGPUs(p *Placement) []misfit {
	agent, free := p.Offer.Agent, p.Offer.Free.usableBy(r.role)
	switch {
	case agent.Discovering:
		return []misfit{{kind: undiscovered}}
	case p.Isolated && agent.Host.Problem == "" && free.GPUCount < r.role.GPUs:
		return []misfit{{kind: lacksGPUs, usable: free.GPUCount}}
	case p.Isolated && agent.Host.Problem == "":
		p.Used.GPUCount = r.role.GPUs
		return nil
	}
	devices, err := agent.devices(free)
	if err != nil {
		return []misfit{{kind: unusableGPUs, err: agent.withDiscovery(err)}}
	}
	elsewhere, outOfUse := 0, 0
	for i, device := range devices {
		hold := r.ledger.Hold(agent.ID, device.ID)
		if device.Missing {
			hold = OutOfUse
		}
		switch hold {
		case HeldElsewhere:
			elsewhere++
		case OutOfUse:
			outOfUse++
		}
		if hold != NotHeld || len(p.GPUs) == min(r.role.GPUs, agent.GPUCount(free)) || p.has(device) {
			continue
		}
		p.GPUs = append(p.GPUs, device)
		if agent.namesGPUs() {
			p.Used.GPUItems = append(p.Used.GPUItems, free.GPUItems[i])
		} else {
			p.Used.GPUCount++
		}
	}
	if len(p.GPUs) < r.role.GPUs {
		return []misfit{{kind: lacksGPUs, usable: len(p.GPUs), elsewhere: elsewhere, outOfUse: outOfUse}}
	}
	return nil
}

// has guards against an agent that declares one GPU under two names.
func (p *Placement) has(device gpu.Device) bool {
	for _, chosen := range p.GPUs {
		if chosen.ID == device.ID {
			return true
		}
	}
	return false
}
