package trace

import (
	"math"
	"math/rand/v2"
)

// Recipe describes a made-up cluster and its tasks. An entry that a list repeats is that much more common.
type Recipe struct {
	Name  string
	Nodes int
	Kinds []Node
	// Mixes follow one another.
	Mixes []Mix
	// Run times are log-normal, with that median in seconds and that standard deviation of their logarithm.
	Median, Sigma float64
}

// Mix describes the tasks of a Recipe.
type Mix struct {
	// NoGPU and Several are the shares of tasks that want no GPU, and one of Sizes. The rest want one.
	NoGPU, Several float64
	Sizes          []int
	// Cores and GiB are for each GPU, or for a task that has none.
	Cores, GiB []int
	// Named is the share of one-GPU tasks that accept only one of the entries of Models.
	Named  float64
	Models []string
}

// Generate makes up the workload, which is the same each time.
func (r Recipe) Generate() *Workload {
	rng, w := random(1), &Workload{Name: r.Name}
	for i := range r.Nodes {
		w.Nodes = append(w.Nodes, r.Kinds[i%len(r.Kinds)])
	}
	for _, mix := range r.Mixes {
		list := make([]Shape, 8000)
		for i := range list {
			list[i] = mix.draw(rng)
		}
		w.Lists = append(w.Lists, list)
	}
	for range 5000 {
		w.RunTimes = append(w.RunTimes, min(math.Ceil(r.Median*math.Exp(r.Sigma*rng.NormFloat64())), maxRunTime))
	}
	return w
}

func (m Mix) draw(rng *rand.Rand) Shape {
	gpus := 1
	if draw := rng.Float64(); draw < m.NoGPU {
		gpus = 0
	} else if draw < m.NoGPU+m.Several {
		gpus = pick(rng, m.Sizes)
	}
	shape := Shape{Size: Size{gpus, max(gpus, 1) * pick(rng, m.Cores) * 1000, max(gpus, 1) * pick(rng, m.GiB) << 10}}
	if gpus == 1 && rng.Float64() < m.Named {
		shape.Models = pick(rng, m.Models)
	}
	return shape
}
