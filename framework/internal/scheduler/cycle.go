package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/plan"
)

// cycle decides what becomes of the fresh offers, and of those that were kept.
func (s *Scheduler) cycle(fresh []*placement.Offer) {
	if s.interrupted {
		s.answerOffers(append(fresh, s.driver.TakeKept()...), nil, plan.Result{})
		return
	}

	// 1. Learn what the offers say of their agents.
	offers := s.takeOffers(fresh)
	s.fleet.BeginCycle(offers)

	// 2. Give system tasks their room first, since jobs wait for them.
	batch := s.lifecycle.NewBatch(s.fleet.LaunchSystemTasks(offers))

	// 3. Serve the waiting tasks in order: launch each, or else reserve room or preempt for it.
	result := s.planner.Place(offers, batch)

	// 4. Accept, decline or keep each offer.
	s.fleet.EndCycle(offers)
	s.answerOffers(offers, batch.Launches, result)

	// 5. Stop what was preempted.
	batch.Finish()
}

func (s *Scheduler) takeOffers(offers []*placement.Offer) []*placement.Offer {
	needs := s.planner.Needs()
	for _, offer := range offers {
		s.fleet.Offered(offer, needs)
		s.lifecycle.Offered(offer)
	}
	for _, offer := range s.driver.TakeKept() {
		if on := s.fleet.Agent(offer.Agent.ID); on != nil {
			offer.Agent, offer.Reserved, offers = &on.Agent, placement.Amount{}, append(offers, offer)
		} else {
			s.driver.Accept(offer, nil, driver.RefuseFor)
		}
	}
	return offers
}

func (s *Scheduler) answerOffers(offers []*placement.Offer, launches map[*placement.Offer][]msg.Launch, result plan.Result) {
	keep, refuseFor := true, time.Duration(0) // what a full cycle has left has not been turned down
	if !result.Full {
		// A gang gains by kept offers only while some agent has yet to be offered.
		keep = result.GangWaits && (!s.fleet.Listed || len(placement.ByAgent(offers)) < s.fleet.Len()) && s.driver.MayKeepOffers()
		refuseFor = driver.RefuseFor
	}
	for _, offer := range offers {
		if keep && len(launches[offer]) == 0 {
			s.driver.Keep(offer)
		} else {
			s.driver.Accept(offer, launches[offer], refuseFor)
		}
	}
}
