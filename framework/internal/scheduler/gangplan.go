package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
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

// requestFunc returns the request for a role of a gang, under a ledger.
type requestFunc func(*job.Role, placement.Ledger) *placement.Request

func (s *Scheduler) requests(r *run) requestFunc {
	return func(role *job.Role, ledger placement.Ledger) *placement.Request { return s.request(r, role, ledger) }
}

// take takes the places out of the offers.
func (p plan) take(board *placement.Board) {
	for offer, left := range p.left {
		offer.Free = left
	}
	board.Changed(func(offer *placement.Offer) bool { _, changed := p.left[offer]; return changed })
}

// planGang takes nothing from the offers. A role may take the one place that another needs, so one that finds none
// gets to choose first in the next try.
func planGang(r *run, offers []*placement.Offer, ledger placement.Ledger, newRequest requestFunc) plan {
	roles := hardestFirst(&r.Spec)
	first := planRoles(r, roles, offers, ledger, newRequest)
	for p, tries := first, 1; tries < 2*len(roles) && p.stuck != nil && p.stuck != roles[0]; tries++ {
		roles = slices.Insert(slices.DeleteFunc(roles, func(role *job.Role) bool { return role == p.stuck }), 0, p.stuck)
		if p = planRoles(r, roles, offers, ledger, newRequest); p.stuck == nil {
			return p
		}
	}
	return first
}

func planRoles(r *run, roles []*job.Role, offers []*placement.Offer, ledger placement.Ledger, newRequest requestFunc) plan {
	copies, originals := make([]*placement.Offer, len(offers)), map[*placement.Offer]*placement.Offer{}
	for i, offer := range offers {
		copies[i] = new(*offer)
		originals[copies[i]] = offer
	}
	taken := map[gpuKey]bool{}
	withTaken := func(agentID, gpuID string) placement.Availability {
		if taken[gpuKey{agentID, gpuID}] {
			return placement.Allocated
		}
		return ledger(agentID, gpuID)
	}

	p, placed := plan{places: map[string][]placement.Placement{}, left: map[*placement.Offer]placement.Resources{}}, 0
	gang := placement.NewGang(r.Spec.Roles)
	for _, role := range roles {
		request := newRequest(role, withTaken)
		request.Gang = gang
		for range role.Instances {
			place, ok := request.Place(copies)
			if !ok {
				return plan{stuck: role, whyNot: func() string {
					return fmt.Sprintf("there is room for %d of its %d tasks, and with those placed the next %s %s", placed, len(r.Tasks), role.Name, request.Explain(copies))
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

// launchGang launches every member or none.
func (o *round) launchGang(t *turn) bool {
	r := t.run
	p := planGang(r, o.offers, o.holdOrHealth, func(role *job.Role, ledger placement.Ledger) *placement.Request {
		request := o.offerRequest(t, role, ledger)
		request.Usable = o.isPrepared(t, role)
		return request
	})
	if p.whyNot != nil {
		fitsOncePrepared := o.prepareForGang(t)
		o.wantsMore = o.wantsMore || !fitsOncePrepared && (!o.surveyed || o.whyNever(r) == "")
		return false
	}

	p.take(o.board)
	// Every address must be known before any member's environment is.
	attempts := make([]*attempt, len(r.Tasks))
	for i, task := range r.Tasks {
		attempts[i] = o.newAttempt(r, task, p.places[task.Role][task.Index])
	}
	for _, a := range attempts {
		o.send(a, p.places[a.task.Role][a.task.Index])
	}
	return true
}

// prepareForGang prepares the agents where the gang would go, and reports whether it would fit.
func (o *round) prepareForGang(t *turn) bool {
	r := t.run
	if !o.config.InstallExecutor && !slices.ContainsFunc(r.Spec.Roles, func(role job.Role) bool { return role.Container != nil }) {
		return false
	}
	p := planGang(r, o.offers, o.holdOrHealth, func(role *job.Role, ledger placement.Ledger) *placement.Request {
		return o.offerRequest(t, role, ledger)
	})
	for _, role := range hardestFirst(&r.Spec) {
		for _, place := range p.places[role.Name] {
			o.prepare(o.agents[place.Offer.Agent.ID], r, role)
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
		s.call(msg.Revive{}) // so that those refused earlier come in time
	}
	return s.now.Before(s.hoardUntil)
}

func (s *Scheduler) whyGangWaits(r *run, offers []*placement.Offer) string {
	if why := s.whyNever(r); why != "" && s.surveyed {
		return "the cluster as it is can never run it: " + why
	}
	if p := planGang(r, offers, s.holdOrHealth, s.requests(r)); p.whyNot != nil {
		return "its tasks start together, but " + p.whyNot()
	}
	return ""
}
