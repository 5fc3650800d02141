package plan

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// never is the end of a task that has no timeout.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// futureCluster is an estimate's model of the agents: the forecast ifOurTasksEnded, with the tasks that each would have.
type futureCluster struct {
	p     *Planner
	steps *int

	agents []*futureAgent
	byID   map[string]*futureAgent
	ledger placement.Ledger
	ending endHeap
	// lowestPreemptible is the lowest priority of a preemptible task that it has had.
	lowestPreemptible int
	// freed lists an agent each time that it gets more room, and reservedOn those with room reserved in the present cycle.
	freed, reservedOn []*futureAgent
	// gpus counts all that can be used, and reservedGPUs those that are reserved in the present cycle.
	gpus, reservedGPUs int
}

type futureAgent struct {
	whole *placement.Offer
	tasks []*futureTask // by end
	// free is what the tasks leave, and reserved is kept from those further back in the present cycle.
	free, reserved placement.Amount
	// neededAt is when the first of the reserved room is expected to be complete.
	neededAt time.Time
}

// reservedAgainst returns what a job may not use of the agent, given when it would be gone.
func (on *futureAgent) reservedAgainst(goneAt time.Time) placement.Amount {
	if goneAt.After(on.neededAt) {
		return on.reserved
	}
	return placement.Amount{}
}

// futureTask is an open attempt, or one that an estimate has launched.
type futureTask struct {
	run  *futureRun
	role *job.Role
	// on is nil if the agent is not known.
	on         *futureAgent
	size       placement.Amount
	gpus       []string
	ports      []int
	start, end time.Time

	isReal, charged      bool
	leaving, unreachable bool
	index                int // in the heap
}

// futurePlace is room for one task.
type futurePlace struct {
	role  *job.Role
	on    *futureAgent
	gpus  []string
	ports []int
}

// endHeap has the task that ends first on top.
type endHeap []*futureTask

func (h endHeap) Len() int           { return len(h) }
func (h endHeap) Less(i, j int) bool { return h[i].end.Before(h[j].end) }

func (h endHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *endHeap) Push(item any) {
	t := item.(*futureTask)
	t.index, *h = len(*h), append(*h, t)
}

func (h *endHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func byEnd(a, b *futureTask) int { return a.end.Compare(b.end) }

func newFutureCluster(p *Planner, steps *int) *futureCluster {
	f := p.ifOurTasksEnded()
	c := &futureCluster{p: p, steps: steps, byID: map[string]*futureAgent{}, ledger: f.ledger, lowestPreemptible: job.MaxPriority}
	for _, offer := range f.offers {
		on := &futureAgent{whole: offer, free: offer.Spare()}
		c.agents, c.byID[offer.Agent.ID], c.gpus = append(c.agents, on), on, c.gpus+on.free.GPUs
	}
	return c
}

// add puts a task on an agent, which may be nil.
func (c *futureCluster) add(t *futureTask, on *futureAgent) {
	*c.steps += stepsPerPlace
	if heap.Push(&c.ending, t); t.run.Spec.Preemptible {
		c.lowestPreemptible = min(c.lowestPreemptible, t.run.Spec.Priority)
	}
	if t.on = on; on != nil {
		i, _ := slices.BinarySearchFunc(on.tasks, t, byEnd)
		on.tasks, on.free = slices.Insert(on.tasks, i, t), on.free.Minus(t.size)
	}
}

// stop has a task on a known agent end by that time.
func (c *futureCluster) stop(t *futureTask, by time.Time) {
	t.leaving, t.end = true, earlier(t.end, by)
	heap.Fix(&c.ending, t.index)
	slices.SortStableFunc(t.on.tasks, byEnd)
}

func (c *futureCluster) nextEnd() time.Time {
	if len(c.ending) == 0 {
		return never
	}
	return c.ending[0].end
}

// endUntil removes the tasks that have ended by then, and returns them.
func (c *futureCluster) endUntil(now time.Time) (ended []*futureTask) {
	for !c.nextEnd().After(now) {
		t := heap.Pop(&c.ending).(*futureTask)
		if ended = append(ended, t); t.on != nil {
			t.on.tasks = slices.DeleteFunc(t.on.tasks, func(other *futureTask) bool { return other == t })
			t.on.free, c.freed = t.on.free.Plus(t.size), append(c.freed, t.on)
		}
	}
	return ended
}

// untimed returns the tasks that stay for want of a timeout, by their runs' Seq.
func (c *futureCluster) untimed() []*futureTask {
	tasks := slices.DeleteFunc(slices.Clone(c.ending), func(t *futureTask) bool { return !t.end.Equal(never) || t.unreachable })
	slices.SortStableFunc(tasks, func(a, b *futureTask) int { return state.BySeq(a.run.Run, b.run.Run) })
	return tasks
}

// reserve keeps places from the runs that are further back in the present cycle.
func (c *futureCluster) reserve(places []futurePlace, now time.Time) {
	neededAt := now
	for _, place := range places {
		on := place.on
		if on.reserved == (placement.Amount{}) {
			on.neededAt = never
		}
		on.reserved = on.reserved.Plus(placement.Need(place.role))
		c.reservedOn, c.reservedGPUs = append(c.reservedOn, on), c.reservedGPUs+max(place.role.GPUs, 1)
		if at := on.expectedRoom(now); at.After(neededAt) {
			neededAt = at
		}
		*c.steps += stepsPerPlace + len(on.tasks)
	}
	for _, place := range places {
		place.on.neededAt = earlier(place.on.neededAt, neededAt)
	}
}

// expectedRoom returns when the planner would expect all the reserved room to be free. It does not assume that tasks run until their timeouts.
func (on *futureAgent) expectedRoom(now time.Time) time.Time {
	const atLeast = 10 * time.Minute
	expectedEnd := func(t *futureTask) time.Time { return earlier(t.end, now.Add(now.Sub(t.start)+atLeast)) }
	at, free := now, on.free
	for _, t := range slices.SortedFunc(slices.Values(on.tasks), func(a, b *futureTask) int { return expectedEnd(a).Compare(expectedEnd(b)) }) {
		if !free.Covers(on.reserved) && !t.lasts() {
			at, free = expectedEnd(t), free.Plus(t.size)
		}
	}
	return at
}

// lasts reports whether the planner does not wait for the task's end.
func (t *futureTask) lasts() bool { return t.unreachable || t.run.Permanent() && !t.leaving }

// clearReserved ends a cycle. In the next, a run may be ahead of the one that it was behind.
func (c *futureCluster) clearReserved() {
	for _, on := range c.reservedOn {
		on.reserved = placement.Amount{}
	}
	c.freed, c.reservedOn, c.reservedGPUs = append(c.freed, c.reservedOn...), nil, 0
}

// placeNow returns free room for a task of the run or for its gang, or nil. Tried is how long the list of freed agents
// was when a like run last found none, or -1. A single task then needs a look only at the agents that have been freed since.
func (c *futureCluster) placeNow(r *futureRun, now time.Time, tried *int) []futurePlace {
	agents, roles := c.agents, r.Spec.Roles
	if *tried == len(c.freed) {
		return nil
	} else if *tried >= 0 && !r.Spec.Gang && len(c.freed)-*tried < len(agents) {
		agents = c.freed[*tried:]
	}
	needs, grace, goneAt := make([]placement.Amount, len(roles)), 0, never
	for i := range roles {
		needs[i], grace = placement.Need(&roles[i]), max(grace, roles[i].KillGraceSeconds)
	}
	if limit := r.Spec.TimeLimit(); limit > 0 {
		goneAt = now.Add(limit + job.Seconds(grace))
	}
	const enough = 8 // agents to choose between for a single task
	tightest := func(_ *futureAgent, spare, _ placement.Amount) float64 { return float64(spare.GPUs) }
	var roomy []*futureAgent
	freeGPUs := 0
	for i, on := range agents {
		*c.steps++
		if free := on.free.Minus(on.reservedAgainst(goneAt)); slices.ContainsFunc(needs, free.Covers) {
			roomy, freeGPUs = append(roomy, on), freeGPUs+max(free.GPUs, 0)
		}
		if i == len(agents)-1 && len(roomy) > 0 && freeGPUs >= r.GPUsAtOnce() || len(roomy) == enough && !r.Spec.Gang {
			if places := c.search(r, roomy, goneAt, func(*futureTask) bool { return true }, tightest); places != nil {
				return places
			}
			roomy = nil
		}
	}
	*tried = len(c.freed)
	return nil
}

// placeByWaiting returns the room that would come free first, or nil if none would, or if too much is reserved already.
func (c *futureCluster) placeByWaiting(r *futureRun) []futurePlace {
	if len(c.reservedOn) > 0 && float64(c.reservedGPUs) >= maxReservedShare*float64(c.gpus) {
		return nil
	}
	return c.search(r, c.agents, never, (*futureTask).lasts, func(on *futureAgent, spare, need placement.Amount) float64 {
		// The last to end are the last that it would wait for.
		for _, t := range slices.Backward(on.tasks) {
			if !t.lasts() {
				if spare = spare.Minus(t.size); !spare.Covers(need) {
					return float64(t.end.Unix())
				}
			}
		}
		return 0
	})
}

func (t *futureTask) yieldsTo(r *futureRun) bool {
	return !t.leaving && !t.unreachable && preemptible(&t.run.Spec, r.Run)
}

// placeByPreempting returns room that needs no wait but for tasks that are stopped, or nil.
func (c *futureCluster) placeByPreempting(r *futureRun) []futurePlace {
	if c.lowestPreemptible >= r.Spec.Priority {
		return nil
	}
	stays := func(t *futureTask) bool { return !t.leaving && !t.yieldsTo(r) }
	return c.search(r, c.agents, never, stays, func(on *futureAgent, spare, need placement.Amount) float64 {
		var yielding placement.Amount
		for _, t := range on.tasks {
			if t.yieldsTo(r) {
				yielding = yielding.Plus(t.size)
			}
		}
		return need.Minus(spare.Minus(yielding)).Share(need) // the part of its need that takes a victim
	})
}

// victims returns the tasks that must stop for places from placeByPreempting, the lowest priority first.
func (c *futureCluster) victims(r *futureRun, places []futurePlace) (victims []*futureTask) {
	needs := map[*futureAgent]placement.Amount{}
	for _, place := range places {
		on := place.on
		needs[on] = needs[on].Plus(placement.Need(place.role))
		free := on.free.Minus(on.reserved)
		var yielding []*futureTask
		for _, t := range on.tasks {
			switch chosen := slices.Contains(victims, t); {
			case t.leaving || chosen:
				free = free.Plus(t.size)
			case t.yieldsTo(r):
				yielding = append(yielding, t)
			}
		}
		slices.SortStableFunc(yielding, func(a, b *futureTask) int { return cmp.Compare(a.run.Spec.Priority, b.run.Spec.Priority) })
		for _, t := range yielding {
			hasItsGPU := place.role.IsPicky() && slices.ContainsFunc(place.gpus, func(id string) bool { return slices.Contains(t.gpus, id) })
			if !free.Covers(needs[on]) || hasItsGPU || t.hasPortOf(place.role) {
				victims, free = append(victims, t), free.Plus(t.size)
			}
		}
	}
	return victims
}

// placeIfAllEnded returns where the run could go if no task were left but those that are out of reach, or nil.
func (c *futureCluster) placeIfAllEnded(r *futureRun) []futurePlace {
	fewestTasks := func(on *futureAgent, _, _ placement.Amount) float64 { return float64(len(on.tasks)) }
	return c.search(r, c.agents, never, func(t *futureTask) bool { return t.unreachable }, fewestTasks)
}

func (t *futureTask) hasPortOf(role *job.Role) bool {
	return role.RequirePorts && slices.ContainsFunc(role.Ports, func(port job.Port) bool { return slices.Contains(t.ports, port.Number) })
}

// search places a task of the run, or its gang, beside the tasks that stay and the room that is reserved before goneAt.
// The agent of the lowest rank comes first.
func (c *futureCluster) search(r *futureRun, agents []*futureAgent, goneAt time.Time, stays func(*futureTask) bool,
	rank func(on *futureAgent, spare, need placement.Amount) float64,
) (places []futurePlace) {
	offers := make([]*placement.Offer, len(agents))
	for i, on := range agents {
		offers[i] = new(*on.whole)
		offers[i].Reserved = offers[i].Reserved.Plus(on.reservedAgainst(goneAt))
		for _, t := range on.tasks {
			if stays(t) {
				offers[i].Reserved = offers[i].Reserved.Plus(t.size)
			}
		}
		*c.steps += stepsPerPlace + len(on.tasks)
	}
	anyStays := func(agentID string, matches func(*futureTask) bool) bool {
		return slices.ContainsFunc(c.byID[agentID].tasks, func(t *futureTask) bool { return matches(t) && stays(t) })
	}
	ledger := func(agentID, gpuID string) placement.Availability {
		if anyStays(agentID, func(t *futureTask) bool { return slices.Contains(t.gpus, gpuID) }) {
			return placement.Allocated
		}
		return c.ledger(agentID, gpuID)
	}
	newRequest := func(_ *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
		request, need := c.p.request(r.Run, role, ledger), placement.Need(role)
		request.CountOthers(r.placedOn)
		request.Usable = func(offer *placement.Offer) bool {
			*c.steps++
			return *c.steps <= maxSteps && offer.Spare().Covers(need) && !anyStays(offer.Agent.ID, func(t *futureTask) bool { return t.hasPortOf(role) })
		}
		request.Rank = func(offer *placement.Offer) float64 {
			*c.steps += stepsPerPlace
			return rank(c.byID[offer.Agent.ID], offer.Spare(), need)
		}
		return request
	}

	found := map[string][]placement.Placement{}
	if role := &r.Spec.Roles[0]; r.Spec.Gang {
		found = planGang(r.Run, offers, ledger, newRequest).places
	} else if place, ok := newRequest(r.Run, role, ledger).Place(offers); ok {
		found[role.Name] = []placement.Placement{place}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		for _, place := range found[name] {
			places = append(places, futurePlace{r.Spec.Role(name), c.byID[place.Offer.Agent.ID], gpu.IDs(place.GPUs), place.Ports})
		}
	}
	return places
}
