package plan

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// gangPlan is a place for every member of a gang, or how far the search for those came.
type gangPlan struct {
	places map[string][]placement.Placement // by role
	// left is what each offer would have free afterwards.
	left map[*placement.Offer]placement.Resources

	// stuck is the role that found no place after so many tasks had, and why says why.
	stuck  *job.Role
	placed int
	why    func() placement.Reason
}

// requestFunc returns the request for a role of a run, under a ledger.
type requestFunc func(*state.Run, *job.Role, placement.Ledger) *placement.Request

// take takes the places out of the offers.
func (g gangPlan) take(board *placement.Board) {
	for offer, left := range g.left {
		offer.Free = left
	}
	board.Changed(func(offer *placement.Offer) bool { _, changed := g.left[offer]; return changed })
}

// planGang takes nothing from the offers. A role may take the one place that another needs, so one that finds none
// gets to choose first in the next try.
func planGang(r *state.Run, offers []*placement.Offer, ledger placement.Ledger, newRequest requestFunc) gangPlan {
	roles := hardestFirst(r.RolesAtOnce())
	first := planRoles(r, roles, offers, ledger, newRequest)
	for g, tries := first, 1; tries < 2*len(roles) && g.stuck != nil && g.stuck != roles[0]; tries++ {
		roles = slices.Insert(slices.DeleteFunc(roles, func(role *job.Role) bool { return role == g.stuck }), 0, g.stuck)
		if g = planRoles(r, roles, offers, ledger, newRequest); g.stuck == nil {
			return g
		}
	}
	return first
}

func planRoles(r *state.Run, roles []*job.Role, offers []*placement.Offer, ledger placement.Ledger, newRequest requestFunc) gangPlan {
	copies, originals := make([]*placement.Offer, len(offers)), map[*placement.Offer]*placement.Offer{}
	for i, offer := range offers {
		copies[i] = new(*offer)
		originals[copies[i]] = offer
	}
	taken := map[state.GPU]bool{}
	withTaken := func(agentID, gpuID string) placement.Availability {
		if taken[state.GPU{AgentID: agentID, ID: gpuID}] {
			return placement.Allocated
		}
		return ledger(agentID, gpuID)
	}

	g := gangPlan{places: map[string][]placement.Placement{}, left: map[*placement.Offer]placement.Resources{}}
	gang, hosts := placement.NewGang(r.RolesAtOnce()), hostsInUse(r)
	for _, role := range roles {
		request := newRequest(r, role, withTaken)
		if request.Gang = gang; r.Spec.DistinctHosts {
			request.OnePerHost(hosts)
		}
		for range role.Instances {
			place, ok := request.Place(copies)
			if !ok {
				return gangPlan{stuck: role, placed: g.placed, why: func() placement.Reason { return request.Explain(copies) }}
			}
			for _, device := range place.GPUs {
				taken[state.GPU{AgentID: place.Offer.Agent.ID, ID: device.ID}] = true
			}
			g.left[originals[place.Offer]] = place.Offer.Free
			place.Offer = originals[place.Offer]
			g.places[role.Name] = append(g.places[role.Name], place)
			g.placed, hosts = g.placed+1, append(hosts, place.Offer.Agent.Hostname)
		}
	}
	return g
}

// hostsInUse returns those of a gang that goes on while its helpers are placed.
func hostsInUse(r *state.Run) (hosts []string) {
	for _, task := range r.Tasks {
		if r.OnlyHelpersWait() && task.Launched() {
			hosts = append(hosts, task.Last().Host)
		}
	}
	return hosts
}

// hardestFirst puts the roles with constraints, and then the larger ones, before those that fit anywhere.
func hardestFirst(all []job.Role) []*job.Role {
	roles := make([]*job.Role, len(all))
	for i := range roles {
		roles[i] = &all[i]
	}
	slices.SortStableFunc(roles, func(a, b *job.Role) int {
		return cmp.Or(cmp.Compare(len(b.Constraints), len(a.Constraints)), cmp.Compare(b.GPUs, a.GPUs),
			cmp.Compare(b.Mem, a.Mem), cmp.Compare(b.CPUs, a.CPUs))
	})
	return roles
}

// launchGang launches every task that waits, or none. If they would fit once their agents have the executor and the images, it prepares those.
func (c *cycle) launchGang(r *state.Run) bool {
	f := c.p.Fleet
	g := planGang(r, c.offers, f.Availability, func(r *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
		request := c.offerRequest(r, role, ledger)
		request.Usable = c.prepared(r, role)
		return request
	})
	if g.stuck == nil {
		g.take(c.board)
		places := make([]placement.Placement, len(r.Waiting))
		for i, task := range r.Waiting {
			places[i], g.places[task.Role] = g.places[task.Role][0], g.places[task.Role][1:]
		}
		c.launch(r, slices.Clone(r.Waiting), places)
		return true
	}

	g = planGang(r, c.offers, f.Availability, c.offerRequest)
	for _, role := range hardestFirst(r.Spec.Roles) {
		for _, place := range g.places[role.Name] {
			f.Prepare(f.Agent(place.Offer.Agent.ID), role, r.SubmittedAt)
		}
	}
	c.gangWaits = c.gangWaits || g.stuck != nil && !c.p.neverFits(r)
	return false
}
