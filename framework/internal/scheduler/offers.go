package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// refuseFor is how long refused resources stay with other frameworks. It delays
// no job: Mesos offers an agent again as soon as more is free there, and new
// work or an ended task revives offers.
const refuseFor = 5 * time.Second

// revivePerAgent spaces the revivals of a large cluster, each of which has every agent offered
// again. In between, Mesos offers what has come free at its next allocation.
const revivePerAgent = 500 * time.Microsecond

// returnWait is how long the news of an abandoned attempt may trail the first offer of its agent.
const returnWait = 3 * time.Second

// offered gives the offers to the scheduler's own steps, and then to the waiting tasks in the queue's order.
func (s *Scheduler) offered(fresh []*placement.Offer) {
	o := &round{Scheduler: s, offers: s.takeIn(fresh), launches: map[*placement.Offer][]msg.Launch{}, lastLaunch: s.launches + launchesPerRound}
	if s.demand.Stale() || s.unrated {
		s.rateAgents()
	}
	s.launchSteps(o.offers, o.launches)
	o.board = placement.NewBoard(o.offers)
	o.beginPlans()
	s.inOrder(o.serve)
	o.endPlans()

	hoard, refuse := o.full() || o.wantsMore && s.mayHoard(o.offers), refuseFor
	if o.full() {
		refuse = 0 // what is left of a used offer has not been turned down
	}
	for _, offer := range o.offers {
		s.agents[offer.Agent.ID].lastFree = offer.Free
		if hoard && len(o.launches[offer]) == 0 {
			s.hoard = append(s.hoard, offer)
			continue
		}
		s.call(msg.Accept{OfferID: offer.ID, Source: offer.Source, Launches: o.launches[offer], Refuse: refuse})
	}
	for _, a := range o.preempted {
		s.stop(a)
	}
	s.endStranded(o.stranded)
}

// takeIn learns what fresh offers say of their agents, and returns them with those that were kept.
func (s *Scheduler) takeIn(offers []*placement.Offer) []*placement.Offer {
	wanted := s.gpusWanted()
	for _, offer := range offers {
		known := s.learn(offer.Agent, offer.Free)
		offer.Agent = &known.Agent
		if !s.surveyed && offer.Free.GPUCount > 0 {
			// With no list of totals, what our own tasks hold must be added to what is free.
			held := s.ledger.used(known.ID).GPUs
			known.Total.GPUCount = max(known.Total.GPUCount, min(offer.Free.GPUCount+held, len(known.Host.Devices)))
		}
		s.tend(known, wanted)
		s.awaitReturned(known)
		s.releaseOffered(offer)
		known.ours = s.ledger.used(known.ID)
	}
	kept := s.hoard
	s.hoard = nil
	for _, offer := range kept {
		if known := s.agents[offer.Agent.ID]; known != nil {
			offer.Agent, offer.Reserved, offers = &known.Agent, placement.Amount{}, append(offers, offer)
			known.ours = s.ledger.used(known.ID)
		} else {
			s.call(msg.Accept{OfferID: offer.ID, Source: offer.Source, Refuse: refuseFor})
		}
	}
	for _, offer := range offers {
		known := s.agents[offer.Agent.ID]
		known.ours = known.ours.Plus(offer.Spare())
	}
	return offers
}

// awaitReturned holds a task back when the agent of its abandoned attempt shows
// up again: that attempt may have finished, or still be running.
func (s *Scheduler) awaitReturned(on *agent) {
	for _, a := range s.ledger.tenants[on.ID] {
		if a.Unconfirmed && !a.awaited && a.task.State == job.TaskQueued && a.task.Last() == a.Attempt {
			a.awaited, a.askAt = true, never
			s.hold(a.task, returnWait)
		}
	}
}

// releaseOffered frees the claims of abandoned attempts whose set items Mesos
// offers again: the agent is back, and the attempt is not on it.
func (s *Scheduler) releaseOffered(offer *placement.Offer) {
	if !slices.ContainsFunc(s.ledger.tenants[offer.Agent.ID], func(a *attempt) bool { return a.Unconfirmed }) {
		return
	}
	for _, item := range offer.Free.GPUItems {
		device, err := offer.Agent.Host.Resolve(item)
		if err != nil {
			continue
		}
		if a := s.ledger.claims[gpuKey{offer.Agent.ID, device.ID}]; a != nil && a.Unconfirmed {
			s.close(a)
		}
	}
}

// pace returns the least time between two things whose cost grows with the agents. On a small cluster it is 0.
func (s *Scheduler) pace(perAgent time.Duration) time.Duration {
	const small = 200
	return time.Duration(max(len(s.agents)-small, 0)) * perAgent
}

// askForOffers suppresses offers while nothing waits, and revives them when refused ones may suit.
func (s *Scheduler) askForOffers() {
	idle := len(s.lines) == 0 && !slices.ContainsFunc(s.steps, (*Step).waiting) && !s.now.Before(s.listenUntil)
	switch {
	case idle && !s.suppressed:
		s.call(msg.Suppress{})
	case idle || !s.wantOffers:
	case !s.suppressed && s.now.Sub(s.revivedAt) < s.pace(revivePerAgent):
		return
	default:
		s.call(msg.Revive{})
		s.revivedAt = s.now
	}
	s.suppressed, s.wantOffers = idle, false
}
