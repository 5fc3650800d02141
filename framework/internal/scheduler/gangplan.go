package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Beside other frameworks, Mesos may never offer all that a gang needs at once.
// So unused offers are kept for hoardFor, and then left to others for hoardRest.
// Kept offers belong to no gang, so two gangs cannot each sit on a part.
const (
	hoardFor  = 2 * time.Second
	hoardRest = 4 * time.Second
)

// plan is a place for every member of a gang, or the reason that there is none.
type plan struct {
	places map[string][]placement.Placement // by role
	// left is what each offer would have free afterwards.
	left   map[*placement.Offer]placement.Resources
	whyNot func() string
	stuck  *job.Role
}

// planGang takes nothing from the offers. Usable selects those that a role may
// have. A role may take the one place that another needs, so one that finds none
// gets to choose first in the next try.
func (s *Scheduler) planGang(r *run, offers []*placement.Offer, ledger holdFunc, usable func(*job.Role, *placement.Offer) bool) plan {
	roles := hardestFirst(&r.Spec)
	first := s.planRoles(r, roles, offers, ledger, usable)
	for p, tries := first, 1; tries < 2*len(roles) && p.stuck != nil && p.stuck != roles[0]; tries++ {
		roles = slices.Insert(slices.DeleteFunc(roles, func(role *job.Role) bool { return role == p.stuck }), 0, p.stuck)
		if p = s.planRoles(r, roles, offers, ledger, usable); p.stuck == nil {
			return p
		}
	}
	return first
}

func (s *Scheduler) planRoles(r *run, roles []*job.Role, offers []*placement.Offer, ledger holdFunc, usable func(*job.Role, *placement.Offer) bool) plan {
	copies, originals := make([]*placement.Offer, len(offers)), map[*placement.Offer]*placement.Offer{}
	for i, offer := range offers {
		copies[i] = new(*offer)
		originals[copies[i]] = offer
	}
	taken := map[gpuKey]bool{}
	withTaken := func(agentID, gpuID string) placement.Hold {
		if taken[gpuKey{agentID, gpuID}] {
			return placement.HeldByTask
		}
		return ledger(agentID, gpuID)
	}

	p, placed := plan{places: map[string][]placement.Placement{}, left: map[*placement.Offer]placement.Resources{}}, 0
	for _, role := range roles {
		request := s.request(r, role, withTaken)
		open := slices.DeleteFunc(slices.Clone(copies), func(offer *placement.Offer) bool { return !usable(role, offer) })
		for range role.Instances {
			place, ok := request.Place(open)
			if !ok {
				return plan{stuck: role, whyNot: func() string {
					return fmt.Sprintf("there is room for %d of its %d tasks, and with those placed the next %s %s", placed, len(r.Tasks), role.Name, request.Explain(open))
				}}
			}
			for _, device := range place.GPUs {
				taken[gpuKey{place.Offer.Agent.ID, device.ID}] = true
			}
			p.left[originals[place.Offer]] = place.Offer.Free
			place.Offer = originals[place.Offer]
			p.places[role.Name] = append(p.places[role.Name], place)
			placed++
		}
	}
	return p
}

func anyOffer(*job.Role, *placement.Offer) bool { return true }

// hardestFirst puts the roles with constraints, and then the larger ones, before those that fit anywhere.
func hardestFirst(spec *job.Spec) []*job.Role {
	roles := make([]*job.Role, len(spec.Roles))
	for i := range roles {
		roles[i] = &spec.Roles[i]
	}
	slices.SortStableFunc(roles, func(a, b *job.Role) int {
		return cmp.Or(cmp.Compare(len(b.Constraints), len(a.Constraints)), cmp.Compare(b.GPUs, a.GPUs),
			cmp.Compare(b.Mem, a.Mem), cmp.Compare(b.CPUs, a.CPUs))
	})
	return roles
}

// launchGang launches every member or none, and reports whether more offers could help.
func (s *Scheduler) launchGang(r *run, offers []*placement.Offer, launches map[*placement.Offer][]Launch) (wantsMore bool) {
	if slices.ContainsFunc(r.Tasks, func(task *job.Task) bool { return !s.held[task].IsZero() }) {
		return false
	}
	hasImage := func(role *job.Role, offer *placement.Offer) bool {
		return !s.mustPull(s.agents[offer.Agent.ID], role, r.SubmittedAt)
	}
	p := s.planGang(r, offers, s.holdOrHealth, hasImage)
	if p.whyNot != nil {
		return !s.pullForGang(r, offers) && (!s.surveyed || s.whyNever(r) == "")
	}

	for offer, left := range p.left {
		offer.Free = left
	}
	// Every address must be known before any member's environment is.
	attempts := make([]*attempt, len(r.Tasks))
	for i, task := range r.Tasks {
		attempts[i] = s.newAttempt(r, task, p.places[task.Role][task.Index])
	}
	for _, a := range attempts {
		place := p.places[a.task.Role][a.task.Index]
		launches[place.Offer] = append(launches[place.Offer], s.launch(a, place))
	}
	return false
}

// pullForGang has the images pulled where the gang would go, and reports whether it would fit.
func (s *Scheduler) pullForGang(r *run, offers []*placement.Offer) bool {
	p := s.planGang(r, offers, s.holdOrHealth, anyOffer)
	for _, role := range hardestFirst(&r.Spec) {
		for _, place := range p.places[role.Name] {
			if on := s.agents[place.Offer.Agent.ID]; s.mustPull(on, role, r.SubmittedAt) {
				s.pull(on, role.Image(), role.Container.ForcePull)
			}
		}
	}
	return p.whyNot == nil
}

// mayHoard reports whether unused offers are to be kept for a gang that wants more.
func (s *Scheduler) mayHoard(offers []*placement.Offer) bool {
	offered := map[string]bool{}
	for _, offer := range offers {
		offered[offer.Agent.ID] = true
	}
	switch {
	case s.surveyed && len(offered) >= len(s.agents):
		return false // there is nothing else to wait for
	case s.now.Sub(s.hoardUntil) >= hoardRest:
		s.hoardUntil = s.now.Add(hoardFor)
		s.call(Revive{}) // so that those refused earlier come in time
	}
	return s.now.Before(s.hoardUntil)
}

func (s *Scheduler) whyGangWaits(r *run, offers []*placement.Offer) string {
	if why := s.whyNever(r); why != "" && s.surveyed {
		return "the cluster as it is can never run it: " + why
	}
	if p := s.planGang(r, offers, s.holdOrHealth, anyOffer); p.whyNot != nil {
		return "its tasks start together, but " + p.whyNot()
	}
	return ""
}
