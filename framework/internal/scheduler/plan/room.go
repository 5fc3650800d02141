package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// room is a search for room that this scheduler's own tasks now have. It works on the forecast ifOurTasksEnded.
type room struct {
	p *Planner
	// newRequest is the planner's request, or for a search that stops a service's old instances, one that does not count them.
	newRequest requestFunc
	// stops is set if it stops the attempts that yield, and waits for no other. Otherwise it waits for whatever will end.
	stops  bool
	yields func(*state.Attempt) bool
	// spareFirst puts first the attempts whose loss would hurt most.
	spareFirst func(a, b *state.Attempt) int
	// before has the room that was reserved last time.
	before []reservation
}

// preemptible reports whether a job gives way to the run.
func preemptible(spec *job.Spec, to *state.Run) bool {
	return spec.Preemptible && spec.Priority < to.Spec.Priority
}

// roomFor returns the search of a waiting run, to which jobs of lower priority yield: the lowest first, and then the youngest.
// That is the order on one agent. Between agents, loss decides.
func (p *Planner) roomFor(r *state.Run, preempts bool, before []reservation) room {
	return room{
		p: p, newRequest: p.request, stops: preempts, before: before,
		yields: func(a *state.Attempt) bool { return preemptible(&a.Run.Spec, r) },
		spareFirst: func(a, b *state.Attempt) int {
			return cmp.Or(cmp.Compare(b.Run.Spec.Priority, a.Run.Spec.Priority), a.LaunchedAt.Compare(b.LaunchedAt))
		},
	}
}

// GiveWay finds the agent on which the fewest of a service's old instances must stop for a task of its new run, and returns
// it with a function that stops them, or nil. The first of the old ones are spared first. At least one is
// stopped, since room that only seems free may be reserved for another job, or beyond the owner's limit.
func (p *Planner) GiveWay(r *state.Run, old []*state.Attempt) (on *fleet.Agent, giveWay func(stop func(*state.Attempt))) {
	worth := map[*state.Attempt]int{}
	for i, a := range old {
		worth[a] = len(old) - i
	}
	m := room{
		p: p, newRequest: p.requestAlone, stops: true, yields: func(a *state.Attempt) bool { return worth[a] > 0 },
		spareFirst: func(a, b *state.Attempt) int { return cmp.Compare(worth[b], worth[a]) },
	}
	f, role := p.ifOurTasksEnded(), &r.Spec.Roles[0]
	last := func(offer *placement.Offer) *state.Attempt {
		return slices.MaxFunc(m.yielders(offer), m.spareFirst)
	}
	request := m.request(r, role, f.ledger)
	request.Rank = func(offer *placement.Offer) float64 {
		return float64(max(len(m.victims(offer, placement.Need(role))), 1)*len(old) + worth[last(offer)])
	}
	place, ok := request.Place(slices.DeleteFunc(f.offers, func(offer *placement.Offer) bool { return len(m.yielders(offer)) == 0 }))
	if !ok {
		return nil, nil
	}
	return p.Fleet.Agent(place.Offer.Agent.ID), func(stop func(*state.Attempt)) {
		// Those that a constraint leaves no place for go first, since they may make the room too.
		excess := p.requestAlone(r, role, f.ledger).Excess(place.Offer.Agent, p.agentsOf(old))
		for _, i := range excess {
			stop(old[i])
		}
		if !m.clear(r, map[string][]placement.Placement{role.Name: {place}}, stop) && len(excess) == 0 {
			stop(last(place.Offer))
		}
	}
}

// stay is how long an attempt stands in the way.
type stay int

const (
	leaving  stay = iota // it is being stopped
	yielding             // it can be stopped
	ending               // it will end by itself
	lasting              // it is a service, or out of reach
	stays                // how many kinds there are
)

func (m room) stay(a *state.Attempt) stay {
	switch {
	case a.Unconfirmed || a.State == job.TaskUnreachable:
		return lasting
	case a.StopIntent() != job.NoStop:
		return leaving
	case m.yields(a):
		return yielding
	case a.Run.Permanent():
		return lasting
	}
	return ending
}

// outlasts reports whether the attempt would still be there when the room is needed.
func (m room) outlasts(a *state.Attempt) bool {
	stay := m.stay(a)
	return stay == lasting || stay == ending && m.stops
}

// used sums what an agent's attempts have, by their stay.
func (m room) used(offer *placement.Offer) (sums [stays]placement.Amount) {
	for _, a := range m.p.State.OpenOn(offer.Agent.ID) {
		stay := m.stay(a)
		sums[stay] = sums[stay].Plus(a.Size)
	}
	return sums
}

// yielders returns the agent's attempts that can be stopped.
func (m room) yielders(offer *placement.Offer) []*state.Attempt {
	return slices.DeleteFunc(slices.Clone(m.p.State.OpenOn(offer.Agent.ID)), func(a *state.Attempt) bool { return m.stay(a) != yielding })
}

// request ranks agents by how soon, or at what loss, they would have room.
func (m room) request(r *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
	// Amounts are counted as if any attempt's share were as good as another's. That is
	// not so for a model on an agent that has several, nor for a port that a role requires.
	need, request := placement.Need(role), m.newRequest(r, role, func(agentID, gpuID string) placement.Availability {
		if a := m.p.State.Claimant(agentID, gpuID); a != nil && role.IsPicky() && m.outlasts(a) && mixed(&m.p.Fleet.Agent(agentID).Host) {
			return placement.Allocated
		}
		return ledger(agentID, gpuID)
	})
	request.Usable = func(offer *placement.Offer) bool {
		spare := offer.Spare()
		for _, a := range m.p.State.OpenOn(offer.Agent.ID) {
			if m.outlasts(a) {
				if spare = spare.Minus(a.Size); hasPortOf(a, role) {
					return false
				}
			}
		}
		return spare.Covers(need) && !m.portIsElsewhere(role, offer.Agent.ID)
	}
	request.Rank = func(offer *placement.Offer) float64 {
		if m.stops {
			return m.loss(m.victims(offer, need))
		}
		const discount = 0.8 // changing agents wastes what has been reserved so far
		if slices.ContainsFunc(m.before, func(old reservation) bool { return old.agentID == offer.Agent.ID }) {
			return discount*m.delay(offer, need) - 1
		}
		return m.delay(offer, need)
	}
	return request
}

// portIsElsewhere reports whether, at the agent's last offer, another framework had a port that the role requires.
func (m room) portIsElsewhere(role *job.Role, agentID string) bool {
	on := m.p.Fleet.Agent(agentID)
	return role.RequirePorts && on.Offered && slices.ContainsFunc(role.Ports, func(port job.Port) bool {
		return port.Number != 0 && !slices.ContainsFunc(on.LastFree.Ports, func(free placement.PortRange) bool { return free.Contains(port.Number) }) &&
			!slices.ContainsFunc(m.p.State.OpenOn(agentID), func(a *state.Attempt) bool { return slices.Contains(a.Ports, port.Number) })
	})
}

func hasPortOf(a *state.Attempt, role *job.Role) bool {
	return role.RequirePorts && slices.ContainsFunc(role.Ports, func(port job.Port) bool { return slices.Contains(a.Ports, port.Number) })
}

// mixed reports whether the host's known GPUs are of several kinds.
func mixed(host *gpu.Host) bool {
	first := slices.IndexFunc(host.Devices, func(d gpu.Device) bool { return d.Model != "" })
	return slices.ContainsFunc(host.Devices, func(d gpu.Device) bool {
		return d.Model != "" && (d.Model != host.Devices[first].Model || d.MemoryMiB != host.Devices[first].MemoryMiB)
	})
}

// clear stops the attempts that stand in the way of places, by role, which have been taken out of the forecast. It reports whether there were any.
func (m room) clear(r *state.Run, places map[string][]placement.Placement, stop func(*state.Attempt)) (stopped bool) {
	stopEach := func(find func(*job.Role, placement.Placement) []*state.Attempt) {
		for _, name := range slices.Sorted(maps.Keys(places)) {
			for _, place := range places[name] {
				for _, a := range find(r.Spec.Role(name), place) {
					stop(a)
					stopped = true
				}
			}
		}
	}
	stopEach(m.blockers) // they must go in any case, and may be enough
	stopEach(func(_ *job.Role, place placement.Placement) []*state.Attempt {
		return m.victims(place.Offer, placement.Amount{})
	})
	return stopped
}

// blockers returns the attempts that must give way for this very place, whatever else is free.
func (m room) blockers(role *job.Role, place placement.Placement) []*state.Attempt {
	byModel := role.IsPicky() && mixed(&place.Offer.Agent.Host)
	return slices.DeleteFunc(m.yielders(place.Offer), func(a *state.Attempt) bool {
		hasGPU := byModel && slices.ContainsFunc(place.GPUs, func(device gpu.Device) bool { return slices.Contains(a.GPUs, device.ID) })
		return !hasGPU && !hasPortOf(a, role)
	})
}

// victims returns the attempts that must stop for the offer to have need free, and none that could be spared. One member stands for a gang.
func (m room) victims(offer *placement.Offer, need placement.Amount) []*state.Attempt {
	used, victims := m.used(offer), m.yielders(offer)
	lack := need.Plus(used[lasting]).Plus(used[ending]).Plus(used[yielding]).Minus(offer.Spare())
	slices.SortStableFunc(victims, m.spareFirst)
	gangs := map[*state.Run]placement.Amount{}
	for _, a := range victims {
		if a.Run.Spec.Gang {
			gangs[a.Run] = gangs[a.Run].Plus(a.Size)
		}
	}
	// Each is spared in turn if the others are enough.
	freed := used[yielding]
	return slices.DeleteFunc(victims, func(a *state.Attempt) bool {
		size, undecided := gangs[a.Run]
		if delete(gangs, a.Run); !a.Run.Spec.Gang {
			size = a.Size
		} else if !undecided {
			return true
		}
		spared := freed.Minus(size).Covers(lack)
		if spared {
			freed = freed.Minus(size)
		}
		return spared
	})
}

// loss ranks sets of victims by their highest priority, and then by the GPU-seconds that stopping them may waste.
func (m room) loss(victims []*state.Attempt) float64 {
	const perPriority, restart = 1e11, time.Minute
	highest, wasted := job.MinPriority-1, 0.0
	for _, a := range victims {
		highest = max(highest, a.Run.Spec.Priority)
		wasted += float64(max(a.Run.Spec.GPUsAtOnce(), 1)) * (m.p.Driver.Now.Sub(a.LaunchedAt) + restart).Seconds()
	}
	return perPriority*float64(highest-job.MinPriority+1) + wasted
}

// mustEnd appends to tasks those that must end by themselves for the offer to have need free. It takes those that are
// expected to end first, and also counts their GPUs.
func (m room) mustEnd(tasks []placement.Life, offer *placement.Offer, need placement.Amount) (_ []placement.Life, gpus int) {
	type candidate struct {
		life placement.Life
		size *placement.Amount
	}
	candidates, free := make([]candidate, 0, usualTasks), offer.Spare()
	for _, a := range slices.Backward(m.p.State.OpenOn(offer.Agent.ID)) { // the youngest first, which leaves little to sort
		switch m.stay(a) {
		case ending:
			candidates, free = append(candidates, candidate{a.Life(m.p.Driver.Now), &a.Size}), free.Minus(a.Size)
		case lasting:
			free = free.Minus(a.Size)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(timeLeft(a.life), timeLeft(b.life)) })
	for _, c := range candidates {
		if lack := need.Minus(free).Max(placement.Amount{}); lack.Min(*c.size) != (placement.Amount{}) {
			tasks, free, gpus = append(tasks, c.life), free.Plus(*c.size), gpus+c.size.GPUs
		}
	}
	return tasks, gpus
}

// usualTasks is as many as most agents have. Lists of that length stay on the stack.
const usualTasks = 16

// delay returns the seconds that the offer is likely to take to have need free, going by the run times of earlier tasks.
// A second more for each GPU that must come free decides between equals.
func (m room) delay(offer *placement.Offer, need placement.Amount) float64 {
	tasks, gpus := m.mustEnd(make([]placement.Life, 0, usualTasks), offer, need)
	return m.p.Fleet.Survival().TimeUntilAllEnd(tasks) + float64(gpus)
}

// readyAt guesses when all that has been taken out of the offer will be free.
func (m room) readyAt(offer *placement.Offer) time.Time {
	var wait time.Duration
	tasks, _ := m.mustEnd(nil, offer, placement.Amount{})
	for _, task := range tasks {
		wait = max(wait, timeLeft(task))
	}
	return m.p.Driver.Now.Add(wait)
}

// timeLeft guesses that a task will run as long again as it has, unless its timeout comes first. A service runs until then.
// Backfill goes by this and not by earlier run times, so that a user can tell which timeout is short enough.
func timeLeft(task placement.Life) time.Duration {
	const atLeast = 10 * time.Minute
	if task.Service && task.Left != placement.NoTimeout {
		return task.Left
	}
	return min(task.Left, task.Age+atLeast)
}
