package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// outlook is the cluster as it would be without this scheduler's tasks: an offer of each
// whole agent, of which what other frameworks use is Reserved. Reservations are taken out of it.
type outlook struct {
	offers  []*placement.Offer
	byAgent map[string]*placement.Offer
	board   *placement.Board
	gpus    int
}

// reach is how a waiting task may come by room.
type reach int

const (
	byWaiting reach = iota
	byPreempting
)

// stay is how long an attempt stands in the way of a waiting task.
type stay int

const (
	leaving  stay = iota // it is being stopped
	yielding             // it can be preempted
	ending               // it will end by itself
	lasting              // it is a service, or out of reach
	stays
)

func (s *Scheduler) newOutlook() *outlook {
	agents := s.sortedAgents()
	view, offers := &outlook{byAgent: make(map[string]*placement.Offer, len(agents))}, make([]placement.Offer, len(agents))
	for i, a := range agents {
		total, used := a.Amount(&a.Total), s.ledger.used(a.ID)
		ours := a.ours.Max(used) // at least what is in use now
		if !s.surveyed {         // a total that comes from offers lacks what has been in use since the start
			total = total.Max(ours)
		}
		ours.GPUs = min(ours.GPUs, total.GPUs-s.outOfUse(a))
		offers[i] = placement.Offer{Agent: &a.Agent, Free: a.Total, Reserved: a.Amount(&a.Total).Minus(ours.Min(total))}
		view.offers, view.byAgent[a.ID] = append(view.offers, &offers[i]), &offers[i]
		view.gpus += total.GPUs
	}
	view.board = placement.NewBoard(view.offers)
	return view
}

func (s *Scheduler) outOfUse(a *agent) int {
	count := 0
	for i := range a.Host.Devices {
		if a.Host.Devices[i].Missing {
			count++
		}
	}
	if len(s.fleet.OutOfUse)+len(s.inquests) > 0 || a.hasUnfitGPU() {
		devices, _ := a.GPUs() // an agent with a problem fits no GPU task anyway
		for _, device := range devices {
			if !device.Missing && s.onlyHealth(a.ID, device.ID) == placement.OutOfUse {
				count++
			}
		}
	}
	return count
}

// onlyHealth is the ledger of a cluster with no task.
func (s *Scheduler) onlyHealth(agentID, gpuID string) placement.Availability {
	if health, _ := s.health(agentID, gpuID); health != msg.Healthy {
		return placement.OutOfUse
	}
	if s.occupant(agentID, gpuID).outsideMesos() {
		return placement.OutOfUse
	}
	return placement.Available
}

// stay judges the attempt for a waiting task of that priority.
func (a *attempt) stay(priority int) stay {
	switch spec := &a.run.Spec; {
	case a.Unconfirmed || a.State == job.TaskUnreachable:
		return lasting
	case a.PreemptedBy != "" || !a.stoppingSince.IsZero() || a.run.Stopping():
		return leaving
	case preemptible(spec, priority):
		return yielding
	case a.run.endless():
		return lasting
	}
	return ending
}

// endless reports whether the run is a service that nothing will end.
func (r *run) endless() bool {
	return r.Service != nil && r.Spec.TimeoutSeconds == 0 && r.Spec.IdleTimeoutSeconds == 0
}

// inTheWay sums what an agent's attempts use, by their stay.
func (s *Scheduler) inTheWay(agentID string, priority int) (sums [stays]placement.Amount) {
	for _, a := range s.ledger.tenants[agentID] {
		stay := a.stay(priority)
		sums[stay] = sums[stay].Plus(a.size)
	}
	return sums
}

// timeLeft guesses that an attempt will run as long again as it has, unless its timeout comes first. A service runs until then.
func (s *Scheduler) timeLeft(a *attempt) time.Duration {
	const atLeast = 10 * time.Minute
	age := s.now.Sub(a.LaunchedAt)
	if r := a.run; r.Service != nil && r.Spec.IdleTimeoutSeconds == 0 && !r.StartedAt.IsZero() {
		return max(job.Seconds(r.Spec.TimeoutSeconds)-s.now.Sub(r.StartedAt), 0)
	}
	if limit := a.run.Spec.TimeLimit(); limit > 0 {
		return max(min(limit-age, age+atLeast), 0)
	}
	return age + atLeast
}

// outlookRequest ranks agents by how soon, or at what loss, they would have room. Those in before were held for it last time.
func (s *Scheduler) outlookRequest(r *run, role *job.Role, ledger placement.Ledger, how reach, before map[string]bool) *placement.Request {
	need, priority := placement.Need(role), r.Spec.Priority
	if role.IsPicky() {
		ledger = s.withOutlasting(ledger, priority, how)
	}
	request := s.request(r, role, ledger)
	request.Usable = func(offer *placement.Offer) bool {
		used := s.inTheWay(offer.Agent.ID, priority)
		if how == byPreempting {
			used[lasting] = used[lasting].Plus(used[ending])
		}
		return offer.Spare().Minus(used[lasting]).Covers(need) && !s.portStaysTaken(offer.Agent.ID, role, priority, how)
	}
	request.Rank = func(offer *placement.Offer) float64 {
		if how == byPreempting {
			return s.loss(s.victims(offer, need, priority))
		}
		// Changing agents wastes what has been held so far.
		const loyalty = 0.8
		if before[offer.Agent.ID] {
			return loyalty*s.delay(offer, need, priority) - 1
		}
		return s.delay(offer, need, priority)
	}
	return request
}

// delay grows with the attempts that must end first, and with the time they have left. An agent that others need more counts as later.
func (s *Scheduler) delay(offer *placement.Offer, need placement.Amount, priority int) float64 {
	used, sum := s.inTheWay(offer.Agent.ID, priority), 0.0
	for _, a := range s.ledger.tenants[offer.Agent.ID] {
		if a.stay(priority) == ending {
			sum += math.Sqrt(s.timeLeft(a).Seconds() + 1)
		}
	}
	free := offer.Spare().Minus(used[lasting]).Minus(used[ending])
	scarcity := max(offer.Agent.Scarcity, 0.5)
	return sum * need.Minus(free).Share(used[ending]) * scarcity * scarcity
}

// readyAt guesses when all that has been taken out of an outlook's offer will be free.
func (s *Scheduler) readyAt(offer *placement.Offer, priority int) time.Time {
	used := s.inTheWay(offer.Agent.ID, priority)
	lack := used[lasting].Plus(used[ending]).Minus(offer.Spare())
	tenants := slices.DeleteFunc(slices.Clone(s.ledger.tenants[offer.Agent.ID]), func(a *attempt) bool { return a.stay(priority) != ending })
	slices.SortFunc(tenants, func(a, b *attempt) int { return cmp.Compare(s.timeLeft(a), s.timeLeft(b)) })

	at, freed := s.now, placement.Amount{}
	for _, a := range tenants {
		if !freed.Covers(lack) {
			at, freed = s.now.Add(s.timeLeft(a)), freed.Plus(a.size)
		}
	}
	return at
}
