package placement

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// rank orders the offers that a task may fit, field by field. The lowest comes first.
type rank struct {
	// order is that of Request.Rank, or else how much the agent is avoided.
	order float64
	// group is the size of the agent's GROUP_BY groups.
	group int32
	// hasGPUs keeps a CPU task off GPU agents, whatever else it costs.
	hasGPUs int32
	// apart is lowest where most of a gang would be together.
	apart int32
	cost  int32
	// waste has few digits, so that places which differ only by rounding are equal, and the tightest fit comes first.
	waste    float32
	freeGPUs int32
}

func (a *rank) compare(b *rank) int {
	return cmp.Or(cmp.Compare(a.order, b.order), int(a.group-b.group), int(a.hasGPUs-b.hasGPUs),
		int(a.apart-b.apart), int(a.cost-b.cost), cmp.Compare(a.waste, b.waste), int(a.freeGPUs-b.freeGPUs))
}

// rank is far cheaper than fit. It reports false for most offers that do not fit, and for none that does.
func (r *Request) rank(offer *Offer) (rank, bool) {
	agent := offer.Agent
	free := agent.Amount(&offer.Free)
	if !free.Covers(r.need) || !r.cards.onHost(&agent.Host) || r.Usable != nil && !r.Usable(offer) {
		return rank{}, false
	}
	if !free.Minus(offer.Reserved).Covers(r.need) && (r.Backfills == nil || !r.Backfills(offer)) {
		return rank{}, false
	}
	ranked := rank{
		group: int32(r.groupSize(agent)), hasGPUs: int32(min(agent.Amount(&agent.Total).GPUs, 1)),
		waste: float32(agent.waste(free, r.need)), freeGPUs: int32(free.GPUs),
	}
	switch {
	case r.Rank != nil:
		ranked.order = r.Rank(offer)
	case r.Avoid != nil:
		ranked.order = float64(r.Avoid(agent))
	}
	if r.Gang != nil {
		ranked.apart = r.Gang.apart(agent, free.Minus(offer.Reserved), r.need)
	}
	if r.Cost != nil {
		ranked.cost = int32(r.Cost(agent))
	}
	return ranked, true
}

func (r *Request) groupSize(agent *Agent) int {
	size := 0
	for _, c := range r.constraints {
		if c.Operator != job.GroupBy {
			continue
		}
		if value, ok := agent.field(c.Field); ok {
			size += c.peers[value]
		}
	}
	return size
}

// Gang is shared by the requests of a gang's roles, and gathers their tasks on few agents.
type Gang struct {
	// What is still to be placed: GPUs, and tasks that have none.
	gpus, others int
	on           map[*Agent]bool
}

// NewGang returns a gang of which nothing is placed yet.
func NewGang(roles []job.Role) *Gang {
	g := &Gang{on: map[*Agent]bool{}}
	for i := range roles {
		g.count(roles[i].GPUs, roles[i].Instances)
	}
	return g
}

func (g *Gang) count(gpusEach, tasks int) {
	if g.gpus += gpusEach * tasks; gpusEach == 0 {
		g.others += tasks
	}
}

// apart puts first an agent that has members already, and then those with room for
// most of the rest. All that have room for the whole rest are equal, so that packing decides.
func (g *Gang) apart(agent *Agent, free, need Amount) int32 {
	switch {
	case g.on[agent]:
		return -int32(g.gpus+g.others) - 1
	case need.GPUs == 0:
		return -int32(min(free.times(need), g.others))
	}
	return -int32(min(free.times(need)*need.GPUs, g.gpus))
}
