package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// kind is a reason to turn an offer down.
type kind int

const (
	failsConstraint kind = iota
	drained
	lacksDocker
	avoided
	undiscovered
	unusableGPUs
	lacksModel
	lacksGPUs
	lacksCPUs
	lacksMem
	lacksDisk
	lacksPorts
	reservedAhead
	kinds
)

var kindNames = [kinds]string{
	"constraints", "being drained", "Mesos's containerizer", "a failed check", "discovery", "unusable GPUs", "the GPUs' model or memory",
	"gpus", "cpus", "mem", "disk", "ports", "a job that is ahead",
}

// misfit is one obstacle, with the facts that its kind needs to be put in words.
type misfit struct {
	kind                        kind
	constraint                  *constraint
	err                         error
	usable, elsewhere, outOfUse int
	otherModel, slices          int
	port                        int
}

// Explain says why none of the offers fits: the request beside the closest
// offer, and how many agents were turned down for what. It returns "" if one fits.
func (r *Request) Explain(offers []*Offer) string {
	if len(offers) == 0 {
		return fmt.Sprintf("needs %s; no agent has made an offer yet: check that the master has agents, and the role", r)
	}
	var (
		counts      [kinds]int
		best        *Offer
		bestMisfits []misfit
		clusterGPUs int
	)
	for _, offer := range offers {
		_, misfits := r.fit(offer)
		if len(misfits) == 0 {
			return ""
		}
		counts[misfits[0].kind]++
		clusterGPUs += offer.Agent.GPUCount(offer.Agent.Total)
		if best == nil || r.distance(offer, misfits) < r.distance(best, bestMisfits) {
			best, bestMisfits = offer, misfits
		}
	}

	var obstacles []string
	for _, m := range bestMisfits {
		obstacles = append(obstacles, r.describe(m, best))
	}
	free := best.Free.usableBy(r.role)
	text := fmt.Sprintf("needs %s; the best offer, from %s, has %s: %s",
		r, best.Agent.Hostname, r.amounts(best.Agent.Amount(&free)), strings.Join(obstacles, "; ")+acceptsNote(r.role, offers))
	switch {
	case r.role.GPUs > 0 && clusterGPUs == 0:
		text += "; no agent is known to have a GPU"
	case len(offers) > 1:
		text += "; agents turned down: " + tally(counts)
	}
	return text
}

// Rejection is one reason for which agents were turned down.
type Rejection struct {
	Reason string
	Agents int
	// Host is the closest of them, and Detail says what stands in the way there.
	Host, Detail string
}

// Rejections counts the offers by the first thing that stands in their way, and those that fit.
func (r *Request) Rejections(offers []*Offer) (rejections []Rejection, fitting int) {
	var (
		byKind  [kinds]Rejection
		closest [kinds]float64
	)
	for _, offer := range offers {
		_, misfits := r.fit(offer)
		if len(misfits) == 0 {
			fitting++
			continue
		}
		k, distance := misfits[0].kind, r.distance(offer, misfits)
		if byKind[k].Agents++; byKind[k].Agents == 1 || distance < closest[k] {
			closest[k], byKind[k] = distance, Rejection{kindNames[k], byKind[k].Agents, offer.Agent.Hostname, r.describe(misfits[0], offer)}
		}
	}
	return slices.DeleteFunc(byKind[:], func(r Rejection) bool { return r.Agents == 0 }), fitting
}

// String spells out the request.
func (r *Request) String() string {
	return r.amounts(r.need) + " (with the executor's share)"
}

// amounts lists those resources that the request is about.
func (r *Request) amounts(res Amount) string {
	text := fmt.Sprintf("cpus %s, mem %s", res.CPUs, res.Mem)
	if r.role.GPUs > 0 {
		text = fmt.Sprintf("gpus %d, %s", res.GPUs, text)
	}
	if r.need.Disk > 0 {
		text += fmt.Sprintf(", disk %s", res.Disk)
	}
	return text
}

// distance ranks refused offers. An agent that is only busy beats one that is
// too small, which beats one that a constraint rules out; then the smaller shortfall wins.
func (r *Request) distance(offer *Offer, misfits []misfit) float64 {
	const tooSmall, ruledOut = 10, 100
	total := 0.0
	for _, m := range misfits {
		need, free, all := r.measure(m, offer.Agent, offer.Free.usableBy(r.role))
		switch {
		case m.kind == failsConstraint || m.kind == lacksModel || m.kind == avoided:
			total += ruledOut
		case m.kind == reservedAhead:
		case need == 0:
			total++
		case all < need:
			total += tooSmall + 1 - float64(all)/float64(need)
		default:
			total += 1 - float64(free)/float64(need)
		}
	}
	return total
}

// measure returns the needed, free and total amounts of the resource that a misfit lacks.
func (r *Request) measure(m misfit, agent *Agent, offered Resources) (need, free, all Milli) {
	switch m.kind {
	case lacksGPUs:
		return ToMilli(float64(r.role.GPUs)), ToMilli(float64(m.usable)), ToMilli(float64(agent.GPUCount(agent.Total)))
	case lacksCPUs:
		return r.need.CPUs, offered.CPUs, agent.Total.CPUs
	case lacksMem:
		return r.need.Mem, offered.Mem, agent.Total.Mem
	case lacksDisk:
		return r.need.Disk, offered.Disk, agent.Total.Disk
	}
	return 0, 0, 0
}

func (r *Request) describe(m misfit, offer *Offer) string {
	agent := offer.Agent
	need, _, all := r.measure(m, agent, Resources{})
	switch {
	case m.kind == failsConstraint:
		return "the constraint " + m.constraint.String() + " rules it out"
	case m.kind == drained:
		return cmp.Or(agent.Unavailable, "it is drained; see tfmesos undrain")
	case m.kind == lacksDocker:
		return "it runs the job under Mesos's own containerizer (gpu_runtime mesos), and " + needsDocker(r.role)
	case m.kind == avoided:
		return "the job has failed its check on that host"
	case m.kind == undiscovered:
		return "its GPUs are being discovered"
	case m.kind == reservedAhead:
		return "it is held for " + offer.ReservedFor + ", which is ahead in the queue; a job with a short tfmesos.timeout may run there meanwhile"
	case m.kind == lacksModel:
		return fmt.Sprintf("the job asks for %s, and its GPUs are %s", r.cards, describeCards(&agent.Host))
	case m.kind == unusableGPUs:
		return m.err.Error()
	case m.kind == lacksPorts && m.port != 0:
		return fmt.Sprintf("port %d, which requirePorts or a hostPort asks for, is in use or outside the agent's ports", m.port)
	case m.kind == lacksPorts:
		return `too few ports are free ("portDefinitions": [] asks for none)`
	case all < need:
		return fmt.Sprintf("the whole agent has only %s %s", kindNames[m.kind], all)
	case m.outOfUse > 0:
		return fmt.Sprintf("of its gpus %s, %d out of use; see tfmesos gpus", all, m.outOfUse)
	case m.slices > 0:
		return fmt.Sprintf("%d of its free GPUs are MIG slices, of which CUDA shows a task only one before driver %d", m.slices, severalSlicesFrom)
	case m.otherModel > 0:
		return fmt.Sprintf("the job asks for %s, which rules out %d of its free GPUs", r.cards, m.otherModel)
	case m.elsewhere > 0:
		return fmt.Sprintf("another scheduler's tasks have locked %d of its GPUs", m.elsewhere)
	}
	return fmt.Sprintf("of its %s %s, the rest is in use or reserved for another role", kindNames[m.kind], all)
}

func tally(counts [kinds]int) string {
	var parts []string
	for k, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d for %s", count, kindNames[k]))
		}
	}
	return strings.Join(parts, ", ")
}
