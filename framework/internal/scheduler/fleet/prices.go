package fleet

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// This file keeps up to date what placement needs to know of the whole cluster: the prices of GPUs, and when tasks
// are likely to end. Both take a walk through all agents or attempts, so each waits until enough has changed.

// runTimesOf is how far back run times are learnt from.
const runTimesOf = 14 * 24 * time.Hour

// pricing is when the prices were set, and what has happened since.
type pricing struct {
	at time.Time
	// free and all count the cluster's GPUs at that time, and moved those that have since been taken or come free.
	free, all, moved int
}

// learning is what the run times say, and when to count them again: at a time, or at a value of State.Launches.
type learning struct {
	survival    *placement.Survival
	dueAt       time.Time
	dueAtLaunch int
}

// Survival says when running tasks are likely to end.
func (f *Fleet) Survival() *placement.Survival {
	l, now := &f.learning, f.driver.Now
	if l.survival == nil || !now.Before(l.dueAt) || f.state.Launches >= l.dueAtLaunch {
		times, walked := f.state.RunTimes(now.Add(-runTimesOf), now)
		*l = learning{times.Survival(), now.Add(time.Hour), f.state.Launches + walked/8 + 1}
	}
	return l.survival
}

// drainChance returns the chance that the agent soon has none of our tasks, or 0 while no run time is known.
func (f *Fleet) drainChance(a *Agent) float64 {
	chance, survival := 1.0, f.Survival()
	if survival.Soon == 0 {
		return 0
	}
	for _, attempt := range f.state.OpenOn(a.ID) {
		chance *= survival.EndsSoon(attempt.Life(f.driver.Now))
	}
	return chance
}

// GPUsTaken follows the launch of so many GPUs, and reports whether the prices have changed.
func (f *Fleet) GPUsTaken(gpus int) bool {
	f.pricing.moved += gpus
	return f.updatePrices()
}

// pricesAreDue reports whether the agents, the demand or the free GPUs have changed enough.
// A large cluster also lets some time pass, unless half of its GPUs have been taken or come free.
func (f *Fleet) pricesAreDue() bool {
	const pricePerAgent = 500 * time.Microsecond
	p := &f.pricing
	changed := f.unrated || p.moved > max(p.free/10, p.all/100) || f.state.Demand.Shifted()
	return changed && (p.moved > p.all/2 || f.driver.Now.Sub(p.at) >= f.Interval(pricePerAgent))
}

// updatePrices sets the prices anew if they are due, and reports whether it did.
func (f *Fleet) updatePrices() bool {
	if !f.pricesAreDue() {
		return false
	}
	supply, p := make([]placement.Supply, f.Len()), pricing{at: f.driver.Now}
	for i, a := range f.Agents() {
		supply[i].Agent = &a.Agent
		if !a.Drained {
			supply[i].Free = a.ours.Minus(f.state.UsedOn(a.ID))
		}
		p.free, p.all = p.free+max(supply[i].Free.GPUs, 0), p.all+a.Amount(&a.Total).GPUs
	}
	f.state.Demand.SetPrices(supply)
	f.pricing, f.unrated = p, false
	return true
}
