package placement

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// Reason is one sentence that says why a task has no place. Rejections has the figures.
type Reason struct {
	// Text is empty if the task has a place.
	Text string
	// Busy is set if it only has to wait for other tasks.
	Busy bool
}

// Explain says why none of the offers fits, going by the one that comes closest.
func (r *Request) Explain(offers []*Offer) Reason {
	if len(offers) == 0 {
		return Reason{Text: "No agent has made an offer yet; check that the master has agents, and the role."}
	}
	var closest *Offer
	var misfits []misfit
	var least float64
	for _, offer := range offers {
		if closest != nil && r.shortfall(offer) >= least && least > 0 {
			continue
		}
		_, found := r.fit(offer)
		if len(found) == 0 {
			return Reason{}
		}
		if distance := r.distance(offer, found); closest == nil || distance < least {
			closest, misfits, least = offer, found, distance
		}
	}

	for _, m := range misfits {
		if need, _, all := r.measure(m.kind, closest); all < need {
			return Reason{Text: r.tooLarge(m.kind, closest, offers)}
		} else if m.kind == failsConstraint && len(m.constraint.peers) > 0 {
			return Reason{Text: fmt.Sprintf("No agent meets the constraint %s, given where the job's other tasks are.", m.constraint)}
		} else if m.kind == failsConstraint {
			return Reason{Text: fmt.Sprintf("No agent meets the constraint %s.", m.constraint)}
		}
	}
	return r.waits(misfits[0], closest, offers)
}

// shortfall is far cheaper than fit, and at most the distance of an offer that lacks only resources.
func (r *Request) shortfall(offer *Offer) float64 {
	free := offer.Agent.Amount(&offer.Free)
	if free.Covers(r.need) {
		return 0
	}
	lacks := make([]misfit, 0, 3)
	for k, short := range [kinds]bool{lacksGPUs: free.GPUs < r.need.GPUs, lacksCPUs: free.CPUs < r.need.CPUs, lacksMem: free.Mem < r.need.Mem} {
		if short {
			lacks = append(lacks, misfit{kind: kind(k), usable: free.GPUs})
		}
	}
	return r.distance(offer, lacks)
}

// tooLarge counts as the job file does, without the executor's share.
func (r *Request) tooLarge(k kind, closest *Offer, offers []*Offer) string {
	need, _, has := r.measure(k, closest)
	most, share := has, executorShare(k)
	for _, offer := range offers {
		_, _, all := r.measure(k, offer)
		most = max(most, all)
	}
	switch asks := need - share; {
	case most <= share:
		return fmt.Sprintf("No agent has any %s, and this job asks for %s.", quantity(k, 0)[2:], asks)
	case most < need:
		return fmt.Sprintf("No agent has more than %s, and this job asks for %s.", quantity(k, most-share), asks)
	default:
		return fmt.Sprintf("No suitable agent is large enough: %s has %s, and this job asks for %s.", closest.Agent.Hostname, quantity(k, has-share), asks)
	}
}

func executorShare(k kind) Milli {
	return [kinds]Milli{lacksCPUs: ExecutorCPUs, lacksMem: ExecutorMem}[k]
}

func (r *Request) waits(m misfit, closest *Offer, offers []*Offer) Reason {
	need, free, all := r.measure(m.kind, closest)
	host := closest.Agent.Hostname
	// Mesos's isolator might choose the GPU that is out of use.
	outOfUse := m.outOfUse > 0 && (m.tooFewWork(need, all) || closest.Agent.Isolates(r.role))
	switch {
	case m.kind == reserved:
		return Reason{fmt.Sprintf("Waiting behind %s, for which the free room is reserved.", closest.ReservedFor), true}
	case m.kind == undiscovered:
		return Reason{Text: fmt.Sprintf("Waiting for the GPUs of %s to be discovered.", host)}
	case !m.tooFewWork(need, free) || outOfUse || slices.ContainsFunc(offers, func(o *Offer) bool { return acceptsNote(r.role, o) != "" }):
		if len(offers) > 1 {
			host = "any agent now, not even on " + host
		}
		return Reason{Text: fmt.Sprintf("Cannot run on %s: %s.", host, r.describe(m, closest))}
	case m.kind != lacksGPUs:
		return Reason{fmt.Sprintf("Waiting for %s: no agent has that much free.", quantity(m.kind, need-executorShare(m.kind))), true}
	}
	return Reason{"Waiting for " + quantity(m.kind, need) + r.gpusInUse(offers) + ".", true}
}

// gpusInUse ends the sentence that says how many GPUs a task waits for.
func (r *Request) gpusInUse(offers []*Offer) (text string) {
	var inUse, free, unavailable int
	for _, offer := range offers {
		on := offer.Agent
		offered, out := on.Amount(&offer.Free).GPUs, 0
		if on.Drained {
			out = offered
		} else if offered > 0 {
			devices, _ := on.GPUs()
			out = min(offered, len(slices.DeleteFunc(slices.Clone(devices), func(d gpu.Device) bool { return r.ledger(on.ID, d.ID) != OutOfUse })))
		}
		inUse, free, unavailable = inUse+on.Amount(&on.Total).GPUs-offered, free+offered-out, unavailable+out
	}
	switch {
	case free > 0:
		text = fmt.Sprintf(" on one suitable agent: %d of %d are in use", inUse, inUse+free)
	case inUse == 1:
		text = ": the only one is in use"
	default:
		text = fmt.Sprintf(": all %d are in use", inUse)
	}
	if unavailable > 0 {
		text += fmt.Sprintf(", with %d more drained or out of use", unavailable)
	}
	return text
}
