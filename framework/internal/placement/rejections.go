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
	excluded
	undiscovered
	unusableGPUs
	lacksModel
	lacksGPUs
	lacksCPUs
	lacksMem
	lacksDisk
	lacksPorts
	reserved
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

// Obstacle says what keeps a task off the offer, or returns "".
func (r *Request) Obstacle(offer *Offer) string {
	if _, misfits := r.fit(offer); len(misfits) > 0 {
		return r.describe(misfits[0], offer)
	}
	return ""
}

// Rejection is one reason for which agents were turned down.
type Rejection struct {
	Reason string
	Agents int
	// Host is the closest of them, and Detail says what stands in the way there.
	Host, Detail string
	// BusyAgent is its id, if that is only what its tasks use.
	BusyAgent string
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
			closest[k], byKind[k] = distance, Rejection{kindNames[k], byKind[k].Agents, offer.Agent.Hostname, r.describe(misfits[0], offer), ""}
			if need, _, all := r.measure(k, offer); need > 0 && all >= need {
				byKind[k].BusyAgent = offer.Agent.ID
			}
		}
	}
	return slices.DeleteFunc(byKind[:], func(r Rejection) bool { return r.Agents == 0 }), fitting
}

// String spells out the request.
func (r *Request) String() string {
	text := fmt.Sprintf("cpus %s, mem %s", r.need.CPUs, r.need.Mem)
	if r.role.GPUs > 0 {
		text = fmt.Sprintf("gpus %d, %s", r.need.GPUs, text)
	}
	if r.need.Disk > 0 {
		text += fmt.Sprintf(", disk %s", r.need.Disk)
	}
	return text + " (with the executor's share)"
}

// distance ranks refused offers. An agent that is only busy beats one that waiting will not help, which beats one
// that is too small, which beats one that a constraint rules out; then the smaller shortfall wins.
func (r *Request) distance(offer *Offer, misfits []misfit) (total float64) {
	const unavailable, tooSmall, ruledOut = 5, 10, 100
	for _, m := range misfits {
		need, free, all := r.measure(m.kind, offer)
		switch {
		case m.kind == failsConstraint || m.kind == lacksModel:
			total += ruledOut
		case m.kind == reserved:
		case m.kind == undiscovered || m.kind == lacksPorts:
			total++
		case all < need:
			total += tooSmall + 1 - float64(all)/float64(need)
		case need == 0 || m.tooFewWork(need, all):
			total += unavailable
		case m.kind == lacksGPUs:
			total += 1 - float64(m.usable)/float64(r.need.GPUs)
		default:
			total += 1 - float64(free)/float64(need)
		}
	}
	return total
}

// tooFewWork reports whether so many of an agent's GPUs are out of use that the rest would not do.
func (m misfit) tooFewWork(need, all Milli) bool { return all-Milli(m.outOfUse)*1000 < need }

// measure returns the needed, free and total amounts of the resource that a kind of misfit lacks, or zeros if it lacks none.
func (r *Request) measure(k kind, offer *Offer) (need, free, all Milli) {
	usable := offer.Free.usableBy(r.role)
	of := func(a Amount) Milli {
		return [kinds]Milli{lacksGPUs: Milli(a.GPUs) * 1000, lacksCPUs: a.CPUs, lacksMem: a.Mem, lacksDisk: a.Disk}[k]
	}
	return of(r.need), of(offer.Agent.Amount(&usable)), of(offer.Agent.Amount(&offer.Agent.Total))
}

// quantity puts an amount of the resource that a kind of misfit lacks in words.
func quantity(k kind, amount Milli) string {
	unit := [kinds]string{lacksGPUs: "GPUs", lacksCPUs: "CPUs", lacksMem: "MiB of memory", lacksDisk: "MiB of disk"}[k]
	if amount == 1000 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return amount.String() + " " + unit
}

// describe says what a misfit is on its agent.
func (r *Request) describe(m misfit, offer *Offer) string {
	agent := offer.Agent
	need, free, all := r.measure(m.kind, offer)
	switch {
	case m.kind == failsConstraint:
		return "the constraint " + m.constraint.String() + " rules it out"
	case m.kind == drained:
		return cmp.Or(agent.Unavailable, "it is drained; see tfmesos undrain")
	case m.kind == lacksDocker:
		return "it runs the job under Mesos's own containerizer (gpu_runtime mesos), and " + needsDocker(r.role)
	case m.kind == excluded:
		return "the job has failed its check on that host"
	case m.kind == undiscovered:
		return "its GPUs are being discovered"
	case m.kind == reserved:
		return "it is reserved for " + offer.ReservedFor + ", which is ahead in the queue; a job with a short tfmesos.timeout may run there meanwhile"
	case m.kind == lacksModel:
		return fmt.Sprintf("the job asks for %s, and its GPUs are %s", r.cards, describeCards(&agent.Host))
	case m.kind == unusableGPUs:
		return m.err.Error()
	case m.kind == lacksPorts && m.port != 0:
		return fmt.Sprintf("port %d, which requirePorts or a hostPort asks for, is in use or outside the agent's ports", m.port)
	case m.kind == lacksPorts:
		return `too few ports are free ("portDefinitions": [] asks for none)`
	case all < need:
		return "it has only " + quantity(m.kind, all)
	case m.outOfUse > 0:
		return fmt.Sprintf("it has %s, with %d out of use; see tfmesos gpus", quantity(m.kind, all), m.outOfUse)
	case m.slices > 0:
		return fmt.Sprintf("%d of its free GPUs are MIG slices: CUDA shows a task no whole card beside one, and only one before driver %d", m.slices, severalSlicesFrom)
	case m.otherModel > 0:
		return fmt.Sprintf("the job asks for %s, which rules out %d of its free GPUs", r.cards, m.otherModel)
	case m.elsewhere > 0:
		return fmt.Sprintf("another scheduler's tasks have locked %d of its GPUs", m.elsewhere)
	case m.kind == lacksGPUs:
		free = Milli(m.usable) * 1000
	}
	return fmt.Sprintf("it has %s, with %s free%s", quantity(m.kind, all), free, acceptsNote(r.role, offer))
}
