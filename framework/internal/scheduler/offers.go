package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// refuseFor is how long refused resources stay with other frameworks. It delays
// no job: Mesos offers an agent again as soon as more is free there, and new
// work or an ended task revives offers.
const refuseFor = 5 * time.Second

// returnWait is how long the news of an abandoned attempt may trail the first offer of its agent.
const returnWait = 3 * time.Second

// offered gives the offers to the scheduler's own steps, and then to the waiting
// tasks in order of submission. A task that does not fit holds up none behind it.
func (s *Scheduler) offered(offers []*placement.Offer) {
	gpusWanted := s.gpusWanted()
	for _, offer := range offers {
		known := s.learn(offer.Agent, offer.Free)
		offer.Agent = &known.Agent
		if !s.surveyed && offer.Free.GPUCount > 0 {
			// With no list of totals, what our own tasks hold must be added to what is free.
			held := s.ledger.count(known.ID)
			known.Total.GPUCount = max(known.Total.GPUCount, min(offer.Free.GPUCount+held, len(known.Host.Devices)))
		}
		s.tend(known, gpusWanted)
		s.releaseOffered(offer)
	}
	s.awaitReturned(offers)
	kept := s.hoard
	s.hoard = nil
	for _, offer := range kept {
		if known := s.agents[offer.Agent.ID]; known != nil {
			offer.Agent, offers = &known.Agent, append(offers, offer)
		} else {
			s.call(Accept{OfferID: offer.ID, Source: offer.Source, Refuse: refuseFor})
		}
	}

	launches := map[*placement.Offer][]Launch{}
	s.launchSteps(offers, launches)
	wantsMore := false
	var stuck *submission // the experiments of a sweep are alike: if one finds no room, none will
	for _, r := range slices.Clone(s.queue) {
		switch {
		case r.of == stuck && !r.active || s.whyBlocked(r) != "":
			continue
		case r.Spec.Gang:
			wantsMore = s.launchGang(r, offers, launches) || wantsMore
		default:
			s.launchRole(r, &r.Spec.Roles[0], offers, launches)
		}
		if !r.active {
			stuck = r.of
		}
	}

	hoard := wantsMore && s.mayHoard(offers)
	for _, offer := range offers {
		s.agents[offer.Agent.ID].lastFree = offer.Free
		if hoard && len(launches[offer]) == 0 {
			s.hoard = append(s.hoard, offer)
			continue
		}
		s.call(Accept{OfferID: offer.ID, Source: offer.Source, Launches: launches[offer], Refuse: refuseFor})
	}
}

// launchRole launches what it can on agents that need no pull, and has the
// image pulled where the rest would go. No GPU is held during a pull.
func (s *Scheduler) launchRole(r *run, role *job.Role, offers []*placement.Offer, launches map[*placement.Offer][]Launch) {
	usable, lacking := offers, []*placement.Offer(nil)
	if role.Container != nil {
		usable = nil
		for _, offer := range offers {
			if s.mustPull(s.agents[offer.Agent.ID], role, r.SubmittedAt) {
				lacking = append(lacking, offer)
			} else {
				usable = append(usable, offer)
			}
		}
	}

	request, unplaced := s.request(r, role, s.holdOrHealth), 0
	for task := range s.ready(r, role) {
		if unplaced == 0 {
			if place, ok := request.Place(usable); ok {
				launches[place.Offer] = append(launches[place.Offer], s.launch(s.newAttempt(r, task, place), place))
				continue
			}
		}
		if unplaced++; unplaced > len(lacking) {
			break
		}
	}

	if unplaced > 0 && !r.active { // the rest of a sweep will need the image too
		unplaced *= r.of.live - r.of.active
	}
	for unplaced -= len(s.pulls(role.Image())); unplaced > 0; unplaced-- {
		place, ok := request.Best(lacking)
		if !ok {
			return
		}
		s.pull(s.agents[place.Offer.Agent.ID], role.Image(), role.Container.ForcePull)
		lacking = slices.DeleteFunc(lacking, func(offer *placement.Offer) bool { return offer.Agent == place.Offer.Agent })
	}
}

// awaitReturned holds a task back when the agent of its abandoned attempt shows
// up again: that attempt may have finished, or still be running.
func (s *Scheduler) awaitReturned(offers []*placement.Offer) {
	for _, r := range s.queue {
		if len(r.lostOn) == 0 {
			continue
		}
		for _, task := range r.waiting {
			last := task.Last()
			if last == nil || last.Cause != causeUnreachable || s.attempts[last.ID].awaited ||
				!slices.ContainsFunc(offers, func(offer *placement.Offer) bool { return offer.Agent.ID == last.AgentID }) {
				continue
			}
			a := s.attempts[last.ID]
			a.awaited, a.askAt = true, never
			s.hold(task, returnWait)
		}
	}
}

// releaseOffered frees the claims of abandoned attempts whose set items Mesos
// offers again: the agent is back, and the attempt is not on it.
func (s *Scheduler) releaseOffered(offer *placement.Offer) {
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

func (s *Scheduler) request(r *run, role *job.Role, ledger holdFunc) *placement.Request {
	var peers []map[string]string
	if len(role.Constraints) > 0 && !r.Spec.Gang { // a gang is placed anew as a whole
		for _, task := range r.Tasks {
			if task.Role == role.Name && task.State != job.TaskQueued && !task.State.Ended() {
				peers = append(peers, task.Last().Fields)
			}
		}
	}
	request := placement.NewRequest(role, peers, ledger)
	request.Shun = func(a *placement.Agent) int { return r.lostOn[a.ID] }
	if role.Container != nil {
		image := imageKey(role.Image())
		request.Cost = func(a *placement.Agent) int { return int(s.agents[a.ID].presence(image)) }
	}
	return request
}
