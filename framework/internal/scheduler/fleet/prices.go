package fleet

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// This file keeps up to date what placement needs to know of the whole cluster: the prices of GPUs, and when tasks
// are likely to end. Both take a walk through all agents or attempts, so each waits until enough has changed.

// runTimesOf is how far back run times are learnt from.
const runTimesOf = 14 * 24 * time.Hour

// pricing is what has happened since the prices were set.
type pricing struct {
	// moved counts the GPUs that were taken or came free. At dueAt the prices are out of date.
	moved, dueAt int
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

// updatePrices sets the prices anew if the demand or the free GPUs have changed enough, and reports whether it did.
func (f *Fleet) updatePrices() bool {
	if f.pricing.moved < f.pricing.dueAt && !f.unrated && !f.state.Demand.Shifted() {
		return false
	}
	supply, free, all := make([]placement.Supply, f.Len()), 0, 0
	for i, a := range f.Agents() {
		supply[i].Agent = &a.Agent
		if !a.Drained {
			supply[i].Free = a.ours.Minus(f.state.UsedOn(a.ID))
		}
		free, all = free+max(supply[i].Free.GPUs, 0), all+a.Amount(&a.Total).GPUs
	}
	f.state.Demand.SetPrices(supply)
	f.pricing, f.unrated = pricing{dueAt: max(free/10, all/100, 1)}, false
	return true
}
