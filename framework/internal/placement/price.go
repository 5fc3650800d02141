package placement

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// Packing keeps one sum low: over all shapes of task, the demand for the shape divided by its supply, which is
// the free GPUs that it could use. The price of a GPU to a shape is how much the sum rises if the shape loses one:
// demand / supply². A task goes where the GPUs that the shapes lose by it cost least. That covers a scarce
// model, an agent that is no longer whole, and GPUs that are left without CPUs or memory.

// Some demand is assumed besides what was observed, so that nothing is used up just before somebody asks for it.
// Each is a share of the observed demand, and is split among the models, or the sizes of agent, by their GPUs.
const (
	assumedForModels      = 0.15
	assumedForWholeAgents = 0.06
)

// Supply is what is free on an agent.
type Supply struct {
	Agent *Agent
	Free  Amount
}

// prices are those on the agents that have one kind of GPU.
type prices struct {
	// shapes are those that accept the kind.
	shapes []pricedShape
	// Most agents are in one of a few states, so what worth and worthToLarge return is kept.
	worths, worthsToLarge map[Amount]float64
}

type pricedShape struct {
	need  Amount
	price float64
}

// pool is the agents that have one kind of GPU.
type pool struct {
	prices *prices
	sample *gpu.Host
	gpus   int
	// free lists each amount that some of the agents have free, and agents counts them, in the same order.
	free     []Amount
	agents   []float64
	position map[Amount]int
}

// SetPrices gives each agent the prices that follow from the demand and from the supply on all of them.
func (d *Demand) SetPrices(supply []Supply) {
	pools, gpusBySize, gpus := poolsOf(supply)
	observed := max(d.gpus, 1)
	for _, shape := range d.shapes {
		setPrice(shape.need, shape.gpus/observed, pools, func(p *pool) bool { return shape.cards.onHost(p.sample) })
	}
	for _, only := range pools {
		setPrice(Amount{GPUs: 1}, assumedForModels*float64(only.gpus)/float64(gpus), pools, func(p *pool) bool { return p == only })
	}
	for size, ofSize := range gpusBySize {
		if ofSize > 0 {
			setPrice(Amount{GPUs: size}, assumedForWholeAgents*float64(ofSize)/float64(gpus), pools, func(*pool) bool { return true })
		}
	}
	d.unpriced = 0
}

// poolsOf gives each agent the empty prices of its pool. It also counts the GPUs, by how many their agent has and in all.
func poolsOf(supply []Supply) (pools []*pool, gpusBySize []int, gpus int) {
	type kind struct {
		model     string
		memoryMiB int64
	}
	byKinds := map[[2]kind]*pool{} // of the first and the last GPU, which sets most mixed agents apart
	for _, s := range supply {
		size := s.Agent.Amount(&s.Agent.Total).GPUs
		if s.Agent.prices = nil; size == 0 {
			continue
		}
		var kinds [2]kind
		if devices := s.Agent.Host.Devices; len(devices) > 0 {
			first, last := &devices[0], &devices[len(devices)-1]
			kinds = [2]kind{{first.Model, first.MemoryMiB}, {last.Model, last.MemoryMiB}}
		}
		p := byKinds[kinds]
		if p == nil {
			p = &pool{
				prices: &prices{worths: map[Amount]float64{}, worthsToLarge: map[Amount]float64{}},
				sample: &s.Agent.Host, position: map[Amount]int{},
			}
			byKinds[kinds], pools = p, append(pools, p)
		}
		p.add(s.Free)
		s.Agent.prices, p.gpus, gpus = p.prices, p.gpus+size, gpus+size
		if size >= len(gpusBySize) {
			gpusBySize = slices.Concat(gpusBySize, make([]int, size+1-len(gpusBySize)))
		}
		gpusBySize[size] += size
	}
	return pools, gpusBySize, gpus
}

func (p *pool) add(free Amount) {
	if free.GPUs <= 0 {
		return
	}
	i, known := p.position[free]
	if !known {
		i = len(p.free)
		p.position[free], p.free, p.agents = i, append(p.free, free), append(p.agents, 0)
	}
	p.agents[i]++
}

// setPrice enters a shape with that share of the demand in the pools that it accepts.
func setPrice(need Amount, demand float64, pools []*pool, accepts func(*pool) bool) {
	supply := float64(need.GPUs) // as if there were room for one more, which keeps the price of the last finite
	for _, p := range pools {
		if accepts(p) {
			for i := range p.free {
				supply += p.agents[i] * usableGPUs(&p.free[i], &need)
			}
		}
	}
	for _, p := range pools {
		if accepts(p) {
			p.prices.shapes = append(p.prices.shapes, pricedShape{need, demand / (supply * supply)})
		}
	}
}

// usableGPUs returns how many of the free GPUs tasks of one shape could use. CPUs or memory for part of
// a further task count in proportion, since a task of another shape may take less and leave enough.
func usableGPUs(free, need *Amount) float64 {
	if free.GPUs < need.GPUs || free.CPUs < need.CPUs || free.Mem < need.Mem || free.Disk < need.Disk {
		return 0
	}
	tasks := float64(free.GPUs / need.GPUs)
	limit := func(free, need Milli) {
		if float64(free) < tasks*float64(need) {
			tasks = float64(free) / float64(need)
		}
	}
	limit(free.CPUs, need.CPUs)
	limit(free.Mem, need.Mem)
	limit(free.Disk, need.Disk)
	return tasks * float64(need.GPUs)
}

// waste returns the price of what other tasks lose if one takes need out of what is free on the agent. That is what they
// lose now, and also later: the shapes that need most of the agent lose the chance that it drains.
func (a *Agent) waste(free, need Amount) float64 {
	p := a.prices
	if p == nil {
		return 0
	}
	waste := p.worth(free) - p.worth(free.Minus(need))
	if a.DrainChance > 0 {
		waste += a.DrainChance * p.worthToLarge(a.Amount(&a.Total))
	}
	return waste
}

// worth returns the price of what is free on an agent, to all shapes.
func (p *prices) worth(free Amount) float64 { return p.sum(p.worths, free, 0) }

// worthToLarge returns the price of a whole agent to the shapes that need more than half of its GPUs, and more than one.
func (p *prices) worthToLarge(total Amount) float64 {
	return p.sum(p.worthsToLarge, total, max(total.GPUs/2, 1))
}

// sum adds up the price of what is free to each shape with more than so many GPUs, unless the answer is known.
func (p *prices) sum(known map[Amount]float64, free Amount, aboveGPUs int) float64 {
	const maxKnown = 1 << 14
	if free.GPUs <= aboveGPUs {
		return 0
	}
	sum, ok := known[free]
	if ok {
		return sum
	}
	for i := range p.shapes {
		if shape := &p.shapes[i]; shape.need.GPUs > aboveGPUs {
			sum += shape.price * usableGPUs(&free, &shape.need)
		}
	}
	if len(known) == maxKnown {
		clear(known)
	}
	known[free] = sum
	return sum
}
