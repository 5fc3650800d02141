package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Standing is where a job stands in the queue, and what keeps it there.
type Standing struct {
	// Run is the job's first run that waits, or else its first.
	Run    *job.Run
	State  job.State
	Reason string
	// Position is the run's among the Waiting ones, from 1, if all ahead of it were to start. It is 0 if it is not in the queue.
	Position, Waiting int
	// OwnerGPUs is how many its owner's jobs have, and OwnerLimit how many they may.
	OwnerGPUs  int
	OwnerLimit *int
	// HeldOn lists the hosts on which room is held for it.
	HeldOn []string
	Roles  []RoleStanding
}

// RoleStanding is what placement makes of each agent, as it was last offered, for one task of a role.
type RoleStanding struct {
	Role, Needs string
	Fitting     int
	Rejections  []placement.Rejection
}

// Standing returns that of a job's latest submission. It walks the queue, and every agent.
func (s *Scheduler) Standing(jobID string) (Standing, error) {
	sub, err := s.job(jobID)
	if err != nil {
		return Standing{}, err
	}
	first := slices.IndexFunc(sub.Runs, func(record *job.Run) bool { return len(s.runs[record.ID].waiting) > 0 })
	r := s.runs[sub.Runs[max(first, 0)].ID]
	owner := s.accounts.Of(r.Spec.Owner)
	standing := Standing{Run: r.Run, State: sub.State(), Reason: s.Explainer()(r.ID), OwnerGPUs: owner.Used, OwnerLimit: owner.GPUs, HeldOn: s.heldFor(r)}

	s.walkQueue(func(next *run) bool {
		if standing.Waiting++; next == r {
			standing.Position = standing.Waiting
		}
		return true
	})
	if standing.Position == 0 {
		return standing, nil
	}

	offers := s.lastOffers(r)
	for i := range r.Spec.Roles {
		request := s.request(r, &r.Spec.Roles[i], s.holdOrHealth)
		role := RoleStanding{Role: r.Spec.Roles[i].Name, Needs: request.String()}
		role.Rejections, role.Fitting = request.Rejections(offers)
		standing.Roles = append(standing.Roles, role)
	}
	return standing, nil
}

// QueueHead returns the job of each of the queue's first runs, at most so many.
func (s *Scheduler) QueueHead(most int) (jobIDs []string) {
	s.walkQueue(func(next *run) bool {
		if len(jobIDs) == most {
			return false
		}
		jobIDs = append(jobIDs, next.Spec.ID)
		return true
	})
	return jobIDs
}

// walkQueue visits the waiting runs in the order that they would have if each started. Visit can end the walk of a run's line.
func (s *Scheduler) walkQueue(visit func(*run) bool) {
	s.inOrder(func(t *turn) progress {
		if t.passed > 0 || s.whyDependent(t.run) != "" {
			return runDone
		}
		if !visit(t.run) {
			return lineDone
		}
		t.passed++
		for _, task := range t.run.waiting {
			t.line.account.Reserve(t.run.Spec.Role(task.Role).GPUs)
		}
		return served
	})
}

// lastOffers returns what was left of each agent's last offer, with the room that is held against the run.
func (s *Scheduler) lastOffers(r *run) []*placement.Offer {
	heldOn := map[string][]reservation{}
	for l, reservations := range s.reservations {
		for _, held := range reservations {
			if l != r.line && len(held.run.waiting) > 0 {
				heldOn[held.agentID] = append(heldOn[held.agentID], held)
			}
		}
	}
	var offers []*placement.Offer
	for _, a := range s.sortedAgents() {
		offer := &placement.Offer{Agent: &a.Agent, Free: a.lastFree}
		if reservations := heldOn[a.ID]; !s.mayBackfill(&r.Spec, reservations) {
			offer.ReservedFor = slices.MinFunc(reservations, func(a, b reservation) int { return runOrder(a.run, b.run) }).run.Spec.ID
			for _, held := range reservations {
				offer.Reserved = offer.Reserved.Plus(held.need)
			}
		}
		offers = append(offers, offer)
	}
	return offers
}

func (s *Scheduler) heldFor(r *run) []string {
	var hosts []string
	for _, held := range s.reservations[r.line] {
		if on := s.agents[held.agentID]; held.run == r && on != nil {
			hosts = append(hosts, on.Hostname)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// whyWaiting remembers in noRoom why each line finds none, since that takes a look at every agent.
func (s *Scheduler) whyWaiting(r *run, noRoom map[*line]string) string {
	if len(r.Tasks) == 0 {
		return s.whyBlocked(r)
	}
	if len(r.waiting) == 0 {
		return ""
	}
	task := r.waiting[0]
	role, why := r.Spec.Role(task.Role), s.whyBlocked(r)
	if _, held := s.held[task]; held {
		why = "pausing before the next attempt"
	}
	if why = cmp.Or(why, s.whyInquest(r), s.whyLimited(r)); why == "" {
		var known bool
		if why, known = noRoom[r.line]; !known || r.line == nil {
			why = cmp.Or(s.whyNoRoom(r, role), s.whyPulling(role), s.whyInstalling(), "waiting for Mesos's next offer")
			noRoom[r.line] = why
		}
		if hosts := s.heldFor(r); len(hosts) > 0 {
			why += "; room is held for it on " + someOf(hosts)
		}
	}

	if r.Spec.Gang {
		return strings.TrimSuffix(why+"; "+r.LastFailure, "; ")
	}
	if len(r.Tasks) > 1 {
		why = fmt.Sprintf("%d of %d tasks waiting: %s", len(r.waiting), len(r.Tasks), why)
	}
	if last := task.Last(); last != nil {
		why += strings.TrimSuffix(fmt.Sprintf("; attempt %d ended %s: %s", last.Number, last.State, last.Reason), ": ")
	}
	return why
}

func (s *Scheduler) whyNoRoom(r *run, role *job.Role) string {
	if r.Spec.Gang {
		return s.whyGangWaits(r, s.lastOffers(r))
	}
	return s.request(r, role, s.holdOrHealth).Explain(s.lastOffers(r))
}

func someOf(hosts []string) string {
	const most = 4
	if len(hosts) <= most {
		return strings.Join(hosts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:most], ", "), len(hosts)-most)
}
