package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Small tasks would take each GPU as it comes free, and a large one never start.
// So room is held for it, against the tasks behind it, on the agent that looks
// likely to have enough first. Offers are declined as ever: this binds no other
// framework. Nothing of it is stored, since each round works it out anew.

const (
	// heldShare is the share of the cluster's GPUs beyond which no more room is held.
	heldShare = 0.1
	// overdue is the wait after which room is held for a task of one GPU or none, too.
	overdue = 10 * time.Minute
	// maxPlans bounds the lines for which one round holds room. So many may also find none,
	// or more on a small cluster, until they have looked at vainLooks agents together.
	maxPlans  = 32
	vainLooks = 32_000
	// planPerAgent spaces the plans of a large cluster. Until the next, the last one stands.
	planPerAgent = time.Millisecond
)

// reservation is room on one agent for one task.
type reservation struct {
	run     *run
	agentID string
	need    placement.Amount
	// readyAt is when the task, or its whole gang, is expected to fit.
	readyAt time.Time
	// preempts is set if the room needs no wait, but for what is stopped. Blockers must be among that.
	preempts bool
	blockers []*attempt
}

// planner is the part of a round that holds room.
type planner struct {
	replans bool
	// before has the last round's reservations, and heldOn this one's by agent id.
	before   map[*line][]reservation
	heldOn   map[string][]reservation
	offersOn map[string][]*placement.Offer // by agent id

	outlook *outlook
	// budget is how many more GPUs may be held.
	budget float64
	// plans counts the lines that have found room, and misses those that have looked in vain.
	plans, misses int
}

func (o *round) beginPlans() {
	o.before, o.reservations = o.reservations, nil
	o.replans = o.now.Sub(o.plannedAt) >= o.pace(planPerAgent)
}

// endPlans asks for the offers of agents that are no longer held, which were refused.
func (o *round) endPlans() {
	for _, reservations := range o.before {
		for _, old := range reservations {
			o.wantOffers = o.wantOffers || o.heldOn[old.agentID] == nil && !slices.ContainsFunc(o.offers,
				func(offer *placement.Offer) bool { return offer.Agent.ID == old.agentID })
		}
	}
}

// reserve holds room for the line's next task or gang, and reports whether to go on to the one after.
func (o *round) reserve(t *turn) bool {
	if !o.replans {
		o.keep(t, o.before[t.line][:min(len(o.before[t.line]), t.line.tasks)])
		return false
	}
	spec := &t.run.Spec
	large := spec.Gang || spec.GPUsAtOnce() > 1
	mayWait := large || t.reserved == 0 && o.waited(t.run) >= overdue
	// Room that has been made stays held when the last victim has gone, as during a pull.
	mayPreempt := o.mayPreempt(t.run) ||
		slices.ContainsFunc(o.before[t.line], func(held reservation) bool { return held.preempts && held.run == t.run })
	pulling := o.before[t.line] == nil && slices.ContainsFunc(spec.Roles, func(role job.Role) bool { return len(o.pulls(role.Image())) > 0 })
	mayWait = mayWait && (o.outlook == nil || o.budget > 0 || len(o.heldOn) == 0)
	enough := o.plans >= maxPlans || o.misses >= maxPlans && o.misses*len(o.agents) >= vainLooks
	if !mayWait && !mayPreempt || pulling || t.reserved == 0 && enough {
		return false
	}
	if o.outlook == nil {
		o.outlook, o.plannedAt = o.newOutlook(), o.now
		o.budget = heldShare * float64(o.outlook.gpus)
	}

	var found []reservation
	if mayPreempt {
		found = o.findRoom(t, byPreempting)
		o.preemptFor(t.run, found)
	}
	if found == nil && mayWait {
		if found = o.findRoom(t, byWaiting); found != nil {
			o.budget -= float64(max(spec.GPUsAtOnce(), 1))
		}
	}
	if t.reserved == 0 && found != nil {
		o.plans++
	} else if t.reserved == 0 {
		o.misses++
	}
	o.keep(t, found)
	return found != nil
}

// keep puts reservations into effect.
func (o *round) keep(t *turn, reservations []reservation) {
	if len(reservations) == 0 {
		return
	}
	if o.heldOn == nil {
		o.reservations, o.heldOn, o.offersOn = map[*line][]reservation{}, map[string][]reservation{}, map[string][]*placement.Offer{}
		for _, offer := range o.offers {
			o.offersOn[offer.Agent.ID] = append(o.offersOn[offer.Agent.ID], offer)
		}
	}
	o.reservations[t.line] = append(o.reservations[t.line], reservations...)
	for _, held := range reservations {
		o.heldOn[held.agentID] = append(o.heldOn[held.agentID], held)
		for _, offer := range o.offersOn[held.agentID] {
			offer.Reserved = offer.Reserved.Plus(held.need)
		}
	}
}

// findRoom returns a place in the outlook for a task, or for each of a gang's, or nil. The image is pulled there meanwhile.
func (o *round) findRoom(t *turn, how reach) []reservation {
	r, before := t.run, map[string]bool{}
	newRequest := func(role *job.Role, ledger placement.Ledger) *placement.Request {
		for _, old := range o.before[t.line] {
			before[old.agentID] = true
		}
		return o.outlookRequest(r, role, ledger, how, before)
	}

	places := map[string][]placement.Placement{}
	if r.Spec.Gang {
		p := planGang(r, o.outlook.offers, o.onlyHealth, newRequest)
		if p.whyNot != nil {
			return nil
		}
		p.take(o.outlook.board)
		places = p.places
	} else {
		if t.plans == nil {
			t.plans = map[reach]*placement.Request{}
		}
		if t.plans[how] == nil {
			t.plans[how] = newRequest(&r.Spec.Roles[0], o.onlyHealth)
		}
		place, ok := o.outlook.board.Place(t.plans[how])
		if !ok {
			return nil
		}
		places[r.Spec.Roles[0].Name] = []placement.Placement{place}
	}

	var found []reservation
	readyAt := o.now
	for _, name := range slices.Sorted(maps.Keys(places)) {
		role := r.Spec.Role(name)
		for _, place := range places[name] {
			on := o.agents[place.Offer.Agent.ID]
			held := reservation{run: r, agentID: on.ID, need: placement.Need(role), preempts: how == byPreempting}
			if held.preempts {
				held.blockers = o.blockers(role, place, r.Spec.Priority)
			}
			found = append(found, held)
			if at := o.readyAt(place.Offer, r.Spec.Priority); at.After(readyAt) {
				readyAt = at
			}
			o.prepare(on, r, role)
		}
	}
	for i := range found {
		found[i].readyAt = readyAt
	}
	return found
}

// mayBackfill reports whether a job would be gone, or could be preempted, by the time the held room is needed.
func (s *Scheduler) mayBackfill(spec *job.Spec, reservations []reservation) bool {
	limit, grace := spec.TimeLimit(), 0
	for i := range spec.Roles {
		grace = max(grace, spec.Roles[i].KillGraceSeconds)
	}
	for _, held := range reservations {
		inTime := limit > 0 && !s.now.Add(limit+job.Seconds(grace)).After(held.readyAt)
		if !inTime && (!preemptible(spec, held.run.Spec.Priority) || !held.readyAt.After(s.now)) {
			return false
		}
	}
	return true
}
