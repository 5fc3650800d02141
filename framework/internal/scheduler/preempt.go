package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// preemptAfter is how long a task waits before it preempts: long enough for every refused offer to come back.
const preemptAfter = refuseFor + time.Second

// preemptible reports whether a job gives way to one of that priority.
func preemptible(spec *job.Spec, priority int) bool {
	return spec.Preemptible && spec.Priority < priority
}

// mayPreempt reports whether the run has waited long enough, and any attempt would give way to it.
func (s *Scheduler) mayPreempt(r *run) bool {
	for priority := range s.ledger.preemptible {
		if priority < r.Spec.Priority {
			return s.waited(r) >= preemptAfter
		}
	}
	return false
}

// tickPreemption stands in for the offers that a full cluster never makes.
func (s *Scheduler) tickPreemption() {
	if len(s.ledger.preemptible) == 0 {
		return
	}
	for _, l := range s.lines {
		if s.mayPreempt(l.runs[0]) {
			s.offered(nil)
			return
		}
	}
}

// victims returns the attempts that must stop for an outlook's offer to have need
// free: the lowest priority first, then the youngest, and none that could be spared. One member stands for a gang.
func (s *Scheduler) victims(offer *placement.Offer, need placement.Amount, priority int) []*attempt {
	used := s.inTheWay(offer.Agent.ID, priority)
	lack := need.Plus(used[lasting]).Plus(used[ending]).Plus(used[yielding]).Minus(offer.Spare())
	victims := slices.DeleteFunc(slices.Clone(s.ledger.tenants[offer.Agent.ID]), func(a *attempt) bool { return a.stay(priority) != yielding })
	// Each is spared in turn if the others are enough, the dearest first.
	slices.SortStableFunc(victims, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(b.run.Spec.Priority, a.run.Spec.Priority), a.LaunchedAt.Compare(b.LaunchedAt))
	})
	gangs := map[*run]placement.Amount{}
	for _, a := range victims {
		if a.run.Spec.Gang {
			gangs[a.run] = gangs[a.run].Plus(a.size)
		}
	}
	freed := used[yielding]
	return slices.DeleteFunc(victims, func(a *attempt) bool {
		size, undecided := gangs[a.run]
		if delete(gangs, a.run); !a.run.Spec.Gang {
			size = a.size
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
func (s *Scheduler) loss(victims []*attempt) float64 {
	const perPriority, restart = 1e11, time.Minute
	highest, wasted := job.MinPriority-1, 0.0
	for _, a := range victims {
		highest = max(highest, a.run.Spec.Priority)
		wasted += float64(max(a.run.Spec.GPUsAtOnce(), 1)) * (s.now.Sub(a.LaunchedAt) + restart).Seconds()
	}
	return perPriority*float64(highest-job.MinPriority+1) + wasted
}

// preemptFor stops what stands where the outlook has room for the run. Blockers go first, since they may be enough.
func (o *round) preemptFor(r *run, room []reservation) {
	for _, held := range room {
		o.preempt(held.blockers, r)
	}
	for _, held := range room {
		o.preempt(o.victims(o.outlook.byAgent[held.agentID], placement.Amount{}, r.Spec.Priority), r)
	}
}

// preempt stops a gang whole, so that all its members can save their work.
func (o *round) preempt(victims []*attempt, by *run) {
	for _, victim := range victims {
		tasks := []*job.Task{victim.task}
		if victim.run.Spec.Gang {
			tasks = victim.run.Tasks
		}
		for _, task := range tasks {
			if a := o.attempts[task.Last().ID]; !a.State.Ended() && a.PreemptedBy == "" {
				a.PreemptedBy = by.Spec.ID
				o.save(a.run, task)
				o.preempted = append(o.preempted, a)
				if service := a.run.Service; service != nil && service.Inherited > 0 {
					service.Inherited = 0 // or it would take the room back, again and again
					o.saveRun(a.run)
				}
			}
		}
	}
}
