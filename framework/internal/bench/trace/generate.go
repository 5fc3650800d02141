package trace

import "math"

// Generate makes up a cluster of that many nodes, and lists of tasks like those of the same names in the real trace.
func Generate(nodes int) *Trace {
	rng := random(1)
	kinds := []Node{
		{Size{8, 96_000, 768 << 10}, "A100"}, {Size{8, 96_000, 768 << 10}, "A100"}, {Size{8, 128_000, 1024 << 10}, "H100"},
		{Size{4, 48_000, 256 << 10}, "V100"}, {Size{2, 64_000, 256 << 10}, "T4"}, {Size{2, 32_000, 128 << 10}, "T4"},
	}
	t := &Trace{Lists: map[string][]Shape{}}
	for range nodes {
		t.Nodes = append(t.Nodes, pick(rng, kinds))
	}

	// Shares of the tasks that want no GPU, several, and a certain model.
	mixes := [][3]float64{{0.12, 0.01, 0}, {0.12, 0.03, 0}, {0.12, 0.11, 0}, {0.25, 0.01, 0}, {0.12, 0.01, 0.33}}
	for i, name := range FillLists {
		for range 7 * nodes {
			gpus := 1
			if draw := rng.Float64(); draw < mixes[i][0] {
				gpus = 0
			} else if draw < mixes[i][0]+mixes[i][1] {
				gpus = pick(rng, []int{2, 4, 8, 8})
			}
			shape := Shape{Size: Size{gpus, max(gpus, 1) * pick(rng, []int{4000, 8000, 11_000}), max(gpus, 1) * pick(rng, []int{16 << 10, 48 << 10})}}
			if gpus == 1 && rng.Float64() < mixes[i][2] {
				shape.Models = pick(rng, []string{"T4", "V100", "H100", "A100|H100", "A100|H100"})
			}
			t.Lists[name] = append(t.Lists[name], shape)
		}
	}
	for range 5000 {
		t.RunTimes = append(t.RunTimes, min(math.Ceil(600*math.Exp(2*rng.NormFloat64())), maxRunTime))
	}
	return t
}
