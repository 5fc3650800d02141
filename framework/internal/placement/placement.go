// Package placement decides which agent and which GPUs a task gets, or says
// why none will do. It is pure: the same offers give the same answer.
package placement

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Availability says who has a GPU that Mesos may think is free.
type Availability int

// The availabilities of a GPU.
const (
	Available      Availability = iota
	Allocated                   // to one of this scheduler's tasks
	OtherFramework              // in use by a task of another scheduler
	OutOfUse                    // not healthy, or occupied by a process outside Mesos
)

// Ledger gives the availability of each GPU.
type Ledger func(agentID, gpuID string) Availability

// AllAvailable is the Ledger of an empty cluster with no fault.
func AllAvailable(string, string) Availability { return Available }

// Request places the tasks of one role, one after another.
type Request struct {
	// Avoid and Cost, if set, rank the agents that fit; the lowest comes first.
	// Avoid outweighs every other preference, and Cost only packing.
	Avoid, Cost func(*Agent) int
	// Rank, if set, takes the place of Avoid.
	Rank func(*Offer) float64
	// Usable, if set, selects the offers that the task may have.
	Usable func(*Offer) bool
	// Excludes, if set, selects the agents on which the job has failed its check.
	Excludes func(*Agent) bool
	// Backfills, if set, selects the offers whose Reserved part the task may have too.
	Backfills func(*Offer) bool
	Gang      *Gang
	// Maintenance lets the task onto a drained agent.
	Maintenance bool

	role        *job.Role
	need        Amount
	cards       *cards
	constraints []*constraint
	ledger      Ledger

	last      *Offer // of the last placement
	shortlist shortlist
}

// NewRequest returns a request for the role. Peers are the Fields of the role's live attempts.
func NewRequest(role *job.Role, peers []map[string]string, ledger Ledger) *Request {
	r := &Request{role: role, ledger: ledger, need: Need(role), cards: newCards(role)}
	for _, c := range role.Constraints {
		r.constraints = append(r.constraints, newConstraint(c, peers))
	}
	return r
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

// Place takes one task's share out of the best offer that fits, and reports
// whether there was one. The caller must enter the GPUs in the ledger before
// it places another task.
func (r *Request) Place(offers []*Offer) (Placement, bool) {
	if r.Gang != nil && r.last != nil && len(r.constraints) == 0 && r.Rank == nil {
		// The agent of the last member comes first, so there is no need to look further.
		if best, position := r.search([]*Offer{r.last}); position >= 0 {
			return r.take(best), true
		}
	}
	best, position := r.search(offers)
	if position < 0 {
		return best, false
	}
	return r.take(best), true
}

// search returns the best place with the position of its offer, or -1.
func (r *Request) search(offers []*Offer) (best Placement, position int) {
	var lowest rank
	position = -1
	for i, offer := range offers {
		ranked, ok := r.rank(offer)
		if !ok || position >= 0 && ranked.compare(&lowest) >= 0 {
			continue
		}
		if place, misfits := r.fit(offer); len(misfits) == 0 {
			best, position, lowest = place, i, ranked
		}
	}
	return best, position
}

// take chooses the GPUs, which fit has only counted, and takes the task's share out of the offer.
func (r *Request) take(p Placement) Placement {
	agent := p.Offer.Agent
	p.narrowGPUs(r.need.GPUs)
	p.Offer.Free, r.last = p.Offer.Free.minus(p.Used), p.Offer
	for _, c := range r.constraints {
		if value, ok := agent.field(c.Field); ok {
			if p.Fields == nil {
				p.Fields = map[string]string{}
			}
			p.Fields[c.Field] = value
			c.peers[value]++
		}
	}
	if r.Gang != nil {
		r.Gang.on[agent] = true
		r.Gang.count(r.need.GPUs, -1)
	}
	return p
}

// ranksShift reports whether a placement can raise the rank of other offers than its own.
func (r *Request) ranksShift() bool {
	return r.Gang != nil || slices.ContainsFunc(r.constraints, func(c *constraint) bool { return c.Operator == job.GroupBy })
}

// fit is the one test of whether a task may run on an offer. It returns all
// that stands in the way, the most lasting obstacle first.
func (r *Request) fit(offer *Offer) (Placement, []misfit) {
	var misfits []misfit
	if i := slices.IndexFunc(r.constraints, func(c *constraint) bool { return !c.allows(offer.Agent) }); i >= 0 {
		misfits = append(misfits, misfit{kind: failsConstraint, constraint: r.constraints[i]})
	}
	if offer.Agent.Drained && !r.Maintenance {
		misfits = append(misfits, misfit{kind: drained})
	}

	placement := Placement{Offer: offer, Used: Resources{CPUs: r.need.CPUs, Mem: r.need.Mem, Disk: r.need.Disk}, Isolated: offer.Agent.Isolates(r.role)}
	if placement.Isolated && needsDocker(r.role) != "" {
		misfits = append(misfits, misfit{kind: lacksDocker})
	}
	if r.role.GPUs > 0 && r.Excludes != nil && r.Excludes(offer.Agent) {
		misfits = append(misfits, misfit{kind: excluded})
	} else if r.role.GPUs > 0 {
		misfits = append(misfits, r.findGPUs(&placement)...)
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
	if len(misfits) == 0 && !offer.Spare().Covers(r.need) && (r.Backfills == nil || !r.Backfills(offer)) {
		misfits = append(misfits, misfit{kind: reserved})
	}
	return placement, misfits
}
