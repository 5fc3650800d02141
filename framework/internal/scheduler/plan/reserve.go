package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/queue"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Small tasks would take each GPU as it comes free, and a large one never start.
// So room is reserved for it, against the tasks behind it, on the agent that looks
// likely to have enough first. Offers are declined as ever: this binds no other
// framework. Nothing of it is stored, since each cycle works it out anew.

const (
	// maxReservedShare is the share of the cluster's GPUs beyond which no more room is reserved.
	maxReservedShare = 0.1
	// overdue is the wait after which room is reserved for a task of one GPU or none, too.
	overdue = 10 * time.Minute
	// preemptAfter is how long a task waits before it preempts: long enough for every refused offer to come back.
	preemptAfter = driver.RefuseFor + time.Second
	// maxReservingQueues bounds the queues for which one cycle reserves room.
	maxReservingQueues = 32
	// Stop after this many failed searches, so that jobs which fit nowhere cannot slow a cycle.
	// A search of a small cluster is cheap, so there they go on until they have looked at minAgentsSearched in all.
	maxFailedSearches = 32
	minAgentsSearched = 32_000
	// reservePerAgent spaces the searches of a large cluster. Until the next, the last reservations stand.
	reservePerAgent = time.Millisecond
	// stayFor is how long a task's room stays on its agent with no search for a better one, as long as it would still come free.
	stayFor = time.Minute
)

// reservation is room on one agent for one task.
type reservation struct {
	run     *state.Run
	agentID string
	need    placement.Amount
	// chosenAt is when a search last found the agent best.
	chosenAt time.Time
	// readyAt is when the task, or its whole gang, is expected to fit.
	readyAt time.Time
	// preempts is set if the room needs no wait, but for the tasks that are stopped for it.
	preempts bool
	// second is set if the task has room on another agent too. It starts where the room is complete first.
	second bool
}

// reserver is the part of a cycle that reserves room.
type reserver struct {
	// renews is false if the last cycle's reservations, which are in before, stand.
	renews bool
	before map[*queue.Queue][]reservation
	// byAgent has this cycle's reservations, and offersOn its offers, by agent id.
	byAgent  map[string][]reservation
	offersOn map[string][]*placement.Offer

	// future is the forecast ifOurTasksEnded, out of which reservations are taken through its board. It is made when first needed.
	future      forecast
	futureBoard *placement.Board
	// budget is how many more GPUs may be reserved.
	budget float64
	// found counts the queues that have found room, and failed those that have not.
	found, failed int
}

// askForUnreserved asks again for the offers of agents that are no longer reserved, since those were refused.
func (c *cycle) askForUnreserved() {
	for _, reservations := range c.before {
		for _, old := range reservations {
			if c.byAgent[old.agentID] == nil && !slices.ContainsFunc(c.offers, func(o *placement.Offer) bool { return o.Agent.ID == old.agentID }) {
				c.p.Driver.WantOffers()
			}
		}
	}
}

// reserve finds room for the queue's next task or gang, and reports whether to go on to the one after.
func (c *cycle) reserve(at *queue.Cursor, s *search) bool {
	before := c.before[at.Queue]
	if !c.renews {
		c.keepAsBefore(at, before)
		return false
	}
	// Room that has been made stays reserved when the last victim has gone, as during a pull.
	mayPreempt := c.p.mayPreempt(at.Run) || slices.ContainsFunc(before, func(room reservation) bool { return room.preempts && room.run == at.Run })
	mayWait := c.mayWait(at.Run, s)
	if !mayWait && !mayPreempt || before == nil && c.p.pulling(at.Run) || s.reserved == 0 && c.searchedEnough() {
		return false
	}

	var found []reservation
	if mayPreempt {
		found = c.findRoom(at, s, true)
	}
	if found == nil && mayWait {
		found = c.waitForRoom(at, s)
	}
	if s.reserved == 0 && found != nil {
		c.found++
	} else if s.reserved == 0 {
		c.failed++
	}
	c.keep(at.Queue, found)
	return found != nil
}

// keepAsBefore keeps the last cycle's reservations for the tasks that still wait, and their part of their owner's limits.
func (c *cycle) keepAsBefore(at *queue.Cursor, before []reservation) {
	seconds := 0
	if len(before) > 1 && before[1].second {
		seconds = 1
	}
	kept := before[:min(len(before), at.Queue.Tasks+seconds)]
	c.keep(at.Queue, kept)
	count := len(kept) - seconds
	if at.Run.Spec.Gang { // each has a reservation for every member
		count /= max(len(at.Run.Waiting), 1)
	}
	at.Run.Account.Reserve(at.Run.AtOnce().Times(count))
}

// waitForRoom reserves room that comes free as tasks end by themselves. Any one of those may run far longer than
// expected, so the first task of a queue gets a second agent if it has several GPUs and the budget allows.
func (c *cycle) waitForRoom(at *queue.Cursor, s *search) []reservation {
	found := c.findRoom(at, s, false)
	c.charge(found)
	if found == nil || s.reserved > 0 || at.Run.Spec.Gang || at.Run.GPUsAtOnce() < 2 || c.budget <= 0 || !found[0].readyAt.After(c.p.Driver.Now) {
		return found
	}
	if second := c.findRoom(at, s, false); second != nil {
		c.charge(second)
		second[0].second, second[0].readyAt = true, earlier(second[0].readyAt, found[0].readyAt)
		found = append(found, second[0])
	}
	return found
}

// charge takes the room for a task or a gang out of the budget. Reserved GPUs that are still in use cost
// nobody anything, so a task counts only twice those that are idle, which leaves a margin for more to come free.
func (c *cycle) charge(found []reservation) {
	if found == nil {
		return
	}
	r, on := found[0].run, c.p.Fleet.Agent(found[0].agentID)
	gpus := max(r.GPUsAtOnce(), 1)
	if !r.Spec.Gang {
		idle := c.p.Fleet.Ours(on).GPUs - c.p.State.UsedOn(on.ID).GPUs
		gpus = min(gpus, 2*max(idle, 1))
	}
	c.budget -= float64(gpus)
}

// mayWait reports whether room may be reserved for the run while other tasks end by themselves.
func (c *cycle) mayWait(r *state.Run, s *search) bool {
	large := r.Spec.Gang || r.Spec.GPUsAtOnce() > 1
	return (large || s.reserved == 0 && (r.Inherits() || c.p.Queues.Waited(r) >= overdue)) && (c.futureBoard == nil || c.budget > 0 || len(c.byAgent) == 0)
}

// mayPreempt reports whether the run has waited long enough, and any attempt would give way to it.
func (p *Planner) mayPreempt(r *state.Run) bool {
	return p.State.HasPreemptible(r.Spec.Priority) && p.Queues.Waited(r) >= preemptAfter
}

// WantsToPreempt reports whether a cycle is due even with no offer, since a full cluster makes none.
func (p *Planner) WantsToPreempt() bool {
	for q := range p.Queues.All() {
		if p.mayPreempt(q.Runs[0]) {
			return true
		}
	}
	return false
}

func (p *Planner) pulling(r *state.Run) bool {
	return slices.ContainsFunc(r.Spec.Roles, func(role job.Role) bool { return p.Fleet.CountPulls(role.Image()) > 0 })
}

func (c *cycle) searchedEnough() bool {
	return c.found >= maxReservingQueues || c.failed >= maxFailedSearches && c.failed*c.p.Fleet.Len() >= minAgentsSearched
}

// keep puts reservations into effect.
func (c *cycle) keep(q *queue.Queue, reservations []reservation) {
	for _, room := range reservations {
		if c.byAgent == nil {
			c.p.reservations, c.byAgent, c.offersOn = map[*queue.Queue][]reservation{}, map[string][]reservation{}, placement.ByAgent(c.offers)
		}
		c.p.reservations[q], c.byAgent[room.agentID] = append(c.p.reservations[q], room), append(c.byAgent[room.agentID], room)
		for _, offer := range c.offersOn[room.agentID] {
			offer.Reserved = offer.Reserved.Plus(room.need)
		}
	}
}

// placeInFuture takes room for a task, or for each of a gang's, out of the forecast. It returns
// the places by role, or nil, and when they were chosen.
func (c *cycle) placeInFuture(at *queue.Cursor, s *search, room room) (map[string][]placement.Placement, time.Time) {
	if c.futureBoard == nil {
		c.future, c.p.reservedAt = c.p.ifOurTasksEnded(), c.p.Driver.Now
		c.futureBoard = placement.NewBoard(c.future.offers)
		gpus := 0
		for _, offer := range c.future.offers {
			gpus += offer.Agent.GPUCount(offer.Free)
		}
		c.budget = maxReservedShare * float64(gpus)
	}
	if at.Run.Spec.Gang {
		g := planGang(at.Run, c.future.offers, c.future.ledger, room.request)
		g.take(c.futureBoard)
		return g.places, c.p.Driver.Now
	}
	role := &at.Run.Spec.Roles[0]
	if s.requests == nil {
		s.requests = map[bool]*placement.Request{}
	}
	if s.requests[room.stops] == nil {
		s.requests[room.stops] = room.request(at.Run, role, c.future.ledger)
	}
	if !room.stops {
		if place, chosenAt, ok := c.placeAsBefore(at, s); ok {
			return map[string][]placement.Placement{role.Name: {place}}, chosenAt
		}
	}
	if place, ok := c.futureBoard.Place(s.requests[room.stops]); ok {
		return map[string][]placement.Placement{role.Name: {place}}, c.p.Driver.Now
	}
	return nil, time.Time{}
}

// placeAsBefore takes room for a task on the agent that was chosen for it lately, if there is one. That saves a search of all agents in most cycles.
func (c *cycle) placeAsBefore(at *queue.Cursor, s *search) (place placement.Placement, chosenAt time.Time, ok bool) {
	before := c.before[at.Queue]
	for s.passed < len(before) && before[s.passed].run.Seq < at.Run.Seq {
		s.passed++
	}
	if s.passed == len(before) || before[s.passed].run != at.Run {
		return place, chosenAt, false
	}
	old := before[s.passed]
	s.passed++
	on := c.p.Fleet.Agent(old.agentID)
	if on == nil || old.preempts || c.p.Driver.Now.Sub(old.chosenAt) >= stayFor {
		return place, chosenAt, false
	}
	position, _ := slices.BinarySearchFunc(c.future.offers, on, func(offer *placement.Offer, on *fleet.Agent) int {
		return cmp.Or(cmp.Compare(offer.Agent.Hostname, on.Hostname), cmp.Compare(offer.Agent.ID, on.ID)) // the order of Fleet.Agents
	})
	place, ok = c.futureBoard.PlaceOn(s.requests[false], position)
	return place, old.chosenAt, ok
}

// findRoom returns reservations for a task, or for each of a gang's, or nil. The
// image is pulled there meanwhile. With preempts, what stands in the way is stopped.
func (c *cycle) findRoom(at *queue.Cursor, s *search, preempts bool) (found []reservation) {
	r, p := at.Run, c.p
	room := p.roomFor(r, preempts, c.before[at.Queue])
	places, chosenAt := c.placeInFuture(at, s, room)
	readyAt := p.Driver.Now
	for _, name := range slices.Sorted(maps.Keys(places)) {
		role := r.Spec.Role(name)
		for _, place := range places[name] {
			found = append(found, reservation{run: r, agentID: place.Offer.Agent.ID, need: placement.Need(role), preempts: preempts, chosenAt: chosenAt})
			if at := room.readyAt(place.Offer); at.After(readyAt) {
				readyAt = at
			}
			p.Fleet.Prepare(p.Fleet.Agent(place.Offer.Agent.ID), role, r.SubmittedAt)
		}
	}
	for i := range found {
		found[i].readyAt = readyAt
	}
	if preempts {
		room.clear(r, places, func(victim *state.Attempt) { c.actions.Preempt(victim, r) })
	}
	return found
}

// mayBackfill reports whether a job would be gone, or could be preempted, by the time the reserved room is needed.
func (p *Planner) mayBackfill(spec *job.Spec, reservations []reservation) bool {
	now, limit, grace := p.Driver.Now, spec.TimeLimit(), 0
	for i := range spec.Roles {
		grace = max(grace, spec.Roles[i].KillGraceSeconds)
	}
	for _, room := range reservations {
		inTime := limit > 0 && !now.Add(limit+job.Seconds(grace)).After(room.readyAt)
		if !inTime && (!preemptible(spec, room.run) || !room.readyAt.After(now)) {
			return false
		}
	}
	return true
}
