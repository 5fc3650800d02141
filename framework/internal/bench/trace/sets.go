package trace

import (
	"maps"
	"slices"
)

// Set is the workloads on which placement is measured, with their seeds. Work on placement against Tuning only,
// and run HeldOut for the figures that are reported. A change that its figures have prompted needs a new FirstSeed for it.
type Set struct {
	Name      string
	FirstSeed uint64
	// lists selects those of the trace, and firstNode where its every tenth node is counted from.
	lists     func(name string) bool
	firstNode int
	generated []loadedRecipe
}

// Case is a workload, with the share of its GPUs that it keeps busy under load.
type Case struct {
	*Workload
	Load float64
}

type loadedRecipe struct {
	Recipe
	load float64
}

func node(gpus, cores, gib int, model string) Node {
	return Node{Size{gpus, cores * 1000, gib << 10}, model}
}

var (
	fourModels = []Node{
		node(8, 96, 768, "A100"), node(8, 96, 768, "A100"), node(8, 128, 1024, "H100"),
		node(4, 48, 256, "V100"), node(2, 64, 256, "T4"), node(2, 32, 128, "T4"),
	}
	plain = Mix{NoGPU: 0.12, Several: 0.03, Sizes: []int{2, 4, 8, 8}, Cores: []int{4, 8, 11}, GiB: []int{16, 48}}

	// Tuning has three of the trace's lists.
	Tuning = Set{
		Name: "tuning", FirstSeed: 1, firstNode: 3,
		lists: func(name string) bool { return name == "default" || name == "multigpu50" || name == "gpuspec33" },
		generated: []loadedRecipe{
			{Recipe{"four models", 120, fourModels, []Mix{{
				NoGPU: 0.12, Several: 0.01, Sizes: []int{2, 4, 8, 8}, Cores: []int{4, 8, 11}, GiB: []int{16, 48},
				Named: 0.33, Models: []string{"T4", "V100", "H100", "A100|H100", "A100|H100"},
			}}, 600, 2}, 0.95},
			{Recipe{"CPU-heavy", 120, fourModels, []Mix{{
				NoGPU: 0.2, Several: 0.03, Sizes: []int{2, 4, 8}, Cores: []int{2, 6, 12, 16, 15}, GiB: []int{16, 32},
			}}, 900, 1.5}, 0.85},
			{Recipe{"24 agents", 24, fourModels, []Mix{plain}, 600, 2}, 0.85},
			{Recipe{"large tasks double", 120, fourModels, []Mix{plain, {
				NoGPU: 0.05, Several: 0.06, Sizes: []int{2, 4, 8, 8}, Cores: []int{6, 10}, GiB: []int{24, 64}, Named: 0.1, Models: []string{"V100"},
			}}, 600, 2}, 0.93},
		},
	}

	// HeldOut has every list of the trace on other nodes, and other generated clusters, mixes and run times.
	HeldOut = Set{
		Name: "held-out", FirstSeed: 201,
		lists: func(string) bool { return true },
		generated: []loadedRecipe{
			{Recipe{"five models", 120, []Node{
				node(8, 112, 1024, "H100"), node(8, 64, 512, "A100"), node(8, 64, 512, "A100"),
				node(4, 64, 384, "L40"), node(4, 32, 256, "A10"), node(1, 16, 64, "L4"),
			}, []Mix{{
				NoGPU: 0.05, Several: 0.04, Sizes: []int{2, 2, 4, 8}, Cores: []int{2, 5, 7}, GiB: []int{12, 30, 60},
				Named: 0.5, Models: []string{"H100", "H100|A100", "A100", "A100|L40", "L40", "A10|L4", "L40|A10|L4"},
			}}, 1200, 1.6}, 0.93},
			{Recipe{"memory-heavy", 120, []Node{
				node(8, 128, 512, "A100"), node(8, 96, 1024, "A100"), node(4, 64, 192, "A100"), node(2, 48, 384, "A100"),
			}, []Mix{{
				NoGPU: 0.15, Several: 0.03, Sizes: []int{2, 4, 8}, Cores: []int{3, 6, 9}, GiB: []int{16, 40, 60, 90, 120},
			}}, 500, 2.1}, 0.85},
			{Recipe{"mostly 4-GPU agents", 140, []Node{
				node(4, 48, 384, "V100"), node(4, 48, 384, "V100"), node(4, 64, 512, "A100"),
				node(4, 40, 256, "A10"), node(4, 64, 512, "A100"), node(4, 48, 384, "V100"), node(8, 96, 768, "A100"),
			}, []Mix{{
				NoGPU: 0.1, Several: 0.15, Sizes: []int{2, 2, 2, 2, 2, 4, 4, 4, 4, 8}, Cores: []int{4, 6, 10, 12}, GiB: []int{24, 56},
			}}, 800, 1.8}, 0.92},
			{Recipe{"16 agents", 16, []Node{node(8, 80, 640, "A100"), node(8, 80, 640, "A100"), node(8, 128, 1024, "H100"), node(4, 40, 256, "A10")},
				[]Mix{{NoGPU: 0.08, Several: 0.1, Sizes: []int{2, 2, 4, 8}, Cores: []int{3, 7, 10}, GiB: []int{20, 60}}}, 1500, 1.3}, 0.85},
			{Recipe{"mix shifts midway", 120, []Node{
				node(8, 96, 768, "H100"), node(8, 80, 512, "A100"), node(4, 64, 256, "L40"), node(2, 24, 192, "T4"),
			}, []Mix{
				{NoGPU: 0.2, Several: 0.01, Sizes: []int{2, 8}, Cores: []int{4, 12}, GiB: []int{16, 32}, Named: 0.25, Models: []string{"L40", "T4|L40"}},
				{NoGPU: 0.02, Several: 0.08, Sizes: []int{4, 8}, Cores: []int{5, 9}, GiB: []int{32, 60}, Named: 0.25, Models: []string{"H100"}},
			}, 700, 1.9}, 0.93},
		},
	}
)

// loads has the load of each list of the trace that is not run at 95%. Its demand for whole agents, CPUs or a model fills the cluster sooner.
var loads = map[string]float64{"multigpu50": 0.90, "cpu250": 0.85, "gpuspec33": 0.70}

// Filling returns the workloads with which an empty cluster is filled. The trace may be nil.
func (s Set) Filling(t *Trace) (cases []Case) {
	if t != nil {
		for _, name := range slices.Sorted(maps.Keys(t.Lists)) {
			if load, set := loads[name]; s.lists(name) {
				if !set {
					load = 0.95
				}
				cases = append(cases, Case{&Workload{name, t.Nodes, [][]Shape{t.Lists[name]}, t.RunTimes}, load})
			}
		}
	}
	for _, g := range s.generated {
		cases = append(cases, Case{g.Generate(), g.load})
	}
	return cases
}

// UnderLoad is Filling, with only every tenth of the trace's nodes.
func (s Set) UnderLoad(t *Trace) []Case {
	if t == nil {
		return s.Filling(nil)
	}
	tenth := &Trace{Lists: t.Lists, RunTimes: t.RunTimes}
	for i := s.firstNode % len(t.Nodes); i < len(t.Nodes); i += 10 {
		tenth.Nodes = append(tenth.Nodes, t.Nodes[i])
	}
	return s.Filling(tenth)
}
