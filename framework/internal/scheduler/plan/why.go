package plan

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// WhyNoRoom says why the last offers had no room for the run. Its Text is empty if they had, or if fresh ones may.
func (p *Planner) WhyNoRoom(r *state.Run) placement.Reason {
	const offerDelay = 2 * time.Second // Mesos allocates once a second
	if r.Spec.Gang && !r.OnlyHelpersWait() && p.neverFits(r) {
		if len(p.Fleet.Agents()) == 0 {
			return placement.Reason{Text: p.WhyNever(r)}
		}
		return placement.Reason{Text: "The cluster is too small, even when it is empty. " + p.WhyNever(r)}
	}
	if slices.ContainsFunc(p.reservations[p.Queues.Of(r)], p.awaitsVictims) {
		return placement.Reason{Text: "Waiting for tasks of lower priority to stop and make room.", Busy: true}
	}
	why := p.ifNothingChanges(r).whyNot(r, p.request)
	if why.Busy && p.Queues.Of(r) != nil && p.Queues.Waited(r) < offerDelay &&
		slices.ContainsFunc(p.Fleet.Agents(), func(a *fleet.Agent) bool { _, stale := p.Fleet.Free(a); return stale }) {
		return placement.Reason{}
	}
	return why
}

func (p *Planner) awaitsVictims(room reservation) bool {
	return slices.ContainsFunc(p.State.OpenOn(room.agentID), func(a *state.Attempt) bool { return a.PreemptedBy == room.run.Spec.ID })
}

// ReservedOn returns the hosts on which room is reserved for the run.
func (p *Planner) ReservedOn(r *state.Run) (hosts []string) {
	for _, room := range p.reservations[p.Queues.Of(r)] {
		if on := p.Fleet.Agent(room.agentID); room.run == r && on != nil {
			hosts = append(hosts, on.Hostname)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// DropReservations forgets the room of runs that have left their queues, have moved to others or are beyond a limit, so that none waits behind it until the next cycle.
func (p *Planner) DropReservations() {
	for q, reservations := range p.reservations {
		p.reservations[q] = slices.DeleteFunc(reservations, func(room reservation) bool {
			return p.Queues.Of(room.run) != q || room.run.Account.LimitNow(room.run.AtOnce()).Found()
		})
		if len(p.reservations[q]) == 0 {
			delete(p.reservations, q)
		}
	}
	p.reservedAt = time.Time{} // the next cycle searches anew
}

// RoleStanding is what placement makes of each agent, as it was last offered, for one task of a role.
type RoleStanding struct {
	Role, Needs string
	Fitting     int
	Rejections  []placement.Rejection
}

// Standings returns that of each of the run's roles.
func (p *Planner) Standings(r *state.Run) (roles []RoleStanding) {
	f := p.ifNothingChanges(r)
	for i := range r.Spec.Roles {
		request := p.request(r, &r.Spec.Roles[i], f.ledger)
		role := RoleStanding{Role: r.Spec.Roles[i].Name, Needs: request.String()}
		role.Rejections, role.Fitting = request.Rejections(f.offers)
		roles = append(roles, role)
	}
	return roles
}
