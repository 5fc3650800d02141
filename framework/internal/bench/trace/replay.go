package trace

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"
)

// Task is one arrival. A policy must not look at RunTime.
type Task struct {
	Shape
	ID               int
	Arrival, RunTime float64
	// Node and Start are set once it has started.
	Node    int
	Start   float64
	Started bool
}

// Cluster keeps what is really free on each node, and lets no policy take more.
type Cluster struct {
	Nodes, Free []Node
	Now         float64
	running     byEnd
}

// Launch starts a task on a node.
func (c *Cluster) Launch(task *Task, node int) {
	if task.Started || !task.Fits(c.Free[node]) {
		panic(fmt.Sprintf("task %+v cannot start on node %d, which has %+v free", *task, node, c.Free[node]))
	}
	task.Node, task.Start, task.Started = node, c.Now, true
	c.Free[node].Size = c.Free[node].Plus(-1, task.Size)
	heap.Push(&c.running, task)
}

// Policy launches tasks on a Cluster whenever it hears of a change.
type Policy interface {
	Arrived(*Task)
	Ended(*Task)
	// Dropped takes back a task that has just arrived, and did not start.
	Dropped(*Task)
}

// NewPolicy returns a policy for a cluster. The list is the whole mix of tasks, for those that need to know it ahead.
type NewPolicy func(c *Cluster, list []Shape) Policy

func newCluster(nodes []Node) (c *Cluster, gpus int) {
	for _, node := range nodes {
		gpus += node.GPUs
	}
	return &Cluster{Nodes: nodes, Free: slices.Clone(nodes)}, gpus
}

// Fill offers shuffled tasks once each to an empty cluster, until they have asked for
// all its GPUs. Nothing ends. It returns the percentage of the GPUs that are then in use.
func (w *Workload) Fill(seed uint64, newPolicy NewPolicy) float64 {
	rng := random(seed)
	c, gpus := newCluster(shuffled(rng, w.Nodes))
	policy, placed := newPolicy(c, slices.Concat(w.Lists...)), 0
	left := make([][]Shape, len(w.Lists))
	for i, list := range w.Lists {
		left[i] = shuffled(rng, list)
	}
	for id, asked := 0, 0; asked < gpus; id++ {
		part := asked * len(w.Lists) / gpus
		if len(left[part]) == 0 {
			left[part] = []Shape{pick(rng, w.Lists[part])}
		}
		c.Now++
		task := &Task{Shape: left[part][0], ID: id, Arrival: c.Now}
		left[part] = left[part][1:]
		asked += task.GPUs
		if policy.Arrived(task); task.Started {
			placed += task.GPUs
		} else {
			policy.Dropped(task)
		}
	}
	return 100 * float64(placed) / float64(gpus)
}

// Waits are the mean waits, in seconds, of the tasks with 8 GPUs and of all others.
type Waits struct{ Large, Other float64 }

// Replay runs so many tasks to their end. They arrive as a Poisson process whose rate would keep that share of the GPUs busy.
func (w *Workload) Replay(load float64, count int, seed uint64, newPolicy NewPolicy) (Waits, error) {
	rng := random(seed)
	c, gpus := newCluster(shuffled(rng, w.Nodes))
	var all []Shape
	tasks, now := make([]*Task, 0, count), 0.0
	for i, list := range w.Lists {
		shapes := slices.DeleteFunc(slices.Clone(list), func(s Shape) bool { return !slices.ContainsFunc(w.Nodes, s.Fits) })
		gap := mean(shapes, func(s Shape) float64 { return float64(s.GPUs) }) *
			mean(w.RunTimes, func(seconds float64) float64 { return seconds }) / (load * float64(gpus))
		if gap == 0 {
			return Waits{}, errors.New("no task that wants a GPU fits any node")
		}
		for all = append(all, shapes...); len(tasks) < count*(i+1)/len(w.Lists); {
			now += gap * rng.ExpFloat64()
			tasks = append(tasks, &Task{Shape: pick(rng, shapes), ID: len(tasks), Arrival: now, RunTime: pick(rng, w.RunTimes)})
		}
	}
	c.run(tasks, newPolicy(c, all))

	var large, other []float64
	for _, task := range tasks {
		switch {
		case !task.Started:
			return Waits{}, fmt.Errorf("task %+v never started", *task)
		case task.GPUs == 8:
			large = append(large, task.Start-task.Arrival)
		default:
			other = append(other, task.Start-task.Arrival)
		}
	}
	same := func(wait float64) float64 { return wait }
	return Waits{mean(large, same), mean(other, same)}, nil
}

func (c *Cluster) run(tasks []*Task, policy Policy) {
	for len(tasks) > 0 || len(c.running) > 0 {
		if len(c.running) == 0 || len(tasks) > 0 && tasks[0].Arrival < c.running[0].end() {
			c.Now = tasks[0].Arrival
			policy.Arrived(tasks[0])
			tasks = tasks[1:]
			continue
		}
		task := heap.Pop(&c.running).(*Task)
		c.Now, c.Free[task.Node].Size = task.end(), c.Free[task.Node].Plus(1, task.Size)
		policy.Ended(task)
	}
}

func mean[T any](items []T, value func(T) float64) float64 {
	sum := 0.0
	for _, item := range items {
		sum += value(item)
	}
	return sum / float64(max(len(items), 1))
}

func (t *Task) end() float64 { return t.Start + t.RunTime }

type byEnd []*Task

func (h byEnd) Len() int           { return len(h) }
func (h byEnd) Less(i, j int) bool { return h[i].end() < h[j].end() }
func (h byEnd) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byEnd) Push(task any)     { *h = append(*h, task.(*Task)) }
func (h *byEnd) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
