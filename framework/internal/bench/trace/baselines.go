package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// baseline walks its queue in order of arrival, and gives each task the node
// that scores highest, or the first of several.
type baseline struct {
	cluster *Cluster
	score   func(free Node, task Shape) int
	// strict lets no task pass one that does not fit.
	strict bool
	queue  []*Task
}

// FirstFit starts any task that fits, on the first node that it fits.
func FirstFit(c *Cluster, _ []Shape) Policy { return &baseline{cluster: c} }

// StrictFIFO is FirstFit with no overtaking.
func StrictFIFO(c *Cluster, _ []Shape) Policy { return &baseline{cluster: c, strict: true} }

// BestFit takes the node that would have least left, counting 128 cores as much as 8 GPUs.
func BestFit(c *Cluster, _ []Shape) Policy {
	return &baseline{cluster: c, score: func(free Node, task Shape) int {
		left := free.Plus(-1, task.Size)
		return int(100 * (1 - float64(left.CPUs)/256_000 - float64(left.GPUs)/16))
	}}
}

// FGD is fragmentation gradient descent (Weng et al., USENIX ATC 2023) with
// whole GPUs: it takes the node where the GPUs that a typical task cannot use grow least.
func FGD(c *Cluster, list []Shape) Policy {
	counts := map[Shape]int{}
	for _, shape := range list {
		shape.Mem = 0
		counts[shape]++
	}
	typical := slices.SortedFunc(maps.Keys(counts), func(a, b Shape) int {
		return cmp.Or(counts[b]-counts[a], b.CPUs-a.CPUs, b.GPUs-a.GPUs, cmp.Compare(b.Models, a.Models))
	})
	covered, kept := 0, 0
	for ; covered*100 < len(list)*95; kept++ {
		covered += counts[typical[kept]]
	}

	known := map[Node]float64{}
	fragment := func(free Node) float64 {
		free.Mem = 0
		sum, ok := known[free]
		if !ok {
			for _, shape := range typical[:kept] {
				if shape.GPUs == 0 || !shape.Fits(free) {
					sum += float64(free.GPUs*counts[shape]) / float64(covered)
				}
			}
			known[free] = sum
		}
		return sum
	}
	return &baseline{cluster: c, score: func(free Node, task Shape) int {
		gain := fragment(free) - fragment(Node{free.Plus(-1, task.Size), free.Model})
		return int(100 / (1 + math.Exp(-gain)))
	}}
}

func (b *baseline) Arrived(task *Task) {
	if b.strict && len(b.queue) > 0 || !b.place(task) {
		b.queue = append(b.queue, task)
	}
}

func (b *baseline) Dropped(*Task) { b.queue = b.queue[:len(b.queue)-1] }

func (b *baseline) Ended(ended *Task) {
	if b.strict {
		for len(b.queue) > 0 && b.place(b.queue[0]) {
			b.queue = b.queue[1:]
		}
		return
	}
	// Only the node that has changed can have room for one that was waiting.
	b.queue = slices.DeleteFunc(b.queue, func(task *Task) bool { return task.Fits(b.cluster.Free[ended.Node]) && b.place(task) })
}

func (b *baseline) place(task *Task) bool {
	best, highest := -1, math.MinInt
	for node, free := range b.cluster.Free {
		if !task.Fits(free) {
			continue
		}
		if b.score == nil {
			best = node
			break
		}
		if score := b.score(free, task.Shape); score > highest {
			best, highest = node, score
		}
	}
	if best >= 0 {
		b.cluster.Launch(task, best)
	}
	return best >= 0
}
