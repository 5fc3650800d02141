package scheduler

import (
	"container/list"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A GPU found locked by another scheduler's task is left alone for a while.
// Only a launch can tell whether it is free again, so the wait grows each time.
const (
	minLockedWait = 2 * time.Second
	maxLockedWait = 30 * time.Second
)

type gpuKey struct{ agentID, gpuID string }

// ledger knows which GPUs are taken. Its claims are an index of the open
// attempts, so the two cannot disagree after a restart.
type ledger struct {
	claims map[gpuKey]*attempt
	checks map[gpuKey]*Step
	locked map[gpuKey]*lockedGPU

	// order lists the open attempts, the oldest first, and tenants does so by agent id.
	order   *list.List
	tenants map[string][]*attempt
	// preemptible counts those that are, by priority.
	preemptible map[int]int
}

type lockedGPU struct {
	wait  time.Duration
	until time.Time // zero once the wait is over
}

func newLedger() ledger {
	return ledger{
		claims: map[gpuKey]*attempt{}, checks: map[gpuKey]*Step{}, locked: map[gpuKey]*lockedGPU{},
		order: list.New(), tenants: map[string][]*attempt{}, preemptible: map[int]int{},
	}
}

// Hold implements placement.Ledger.
func (l ledger) Hold(agentID, gpuID string) placement.Availability {
	key := gpuKey{agentID, gpuID}
	if l.claims[key] != nil || l.checks[key] != nil {
		return placement.Allocated
	}
	if locked := l.locked[key]; locked != nil && !locked.until.IsZero() {
		return placement.OtherFramework
	}
	return placement.Available
}

// used returns what the open attempts have of an agent.
func (l ledger) used(agentID string) (sum placement.Amount) {
	for _, a := range l.tenants[agentID] {
		sum = sum.Plus(a.size)
	}
	return sum
}

// enter counts an attempt that is open, and leave takes it out again.
func (l ledger) enter(a *attempt) {
	l.tenants[a.AgentID], a.entry = append(l.tenants[a.AgentID], a), l.order.PushBack(a)
	if a.run.Spec.Preemptible {
		l.preemptible[a.run.Spec.Priority]++
	}
	l.claim(a)
}

func (l ledger) leave(a *attempt) {
	l.order.Remove(a.entry)
	if l.tenants[a.AgentID] = slices.DeleteFunc(l.tenants[a.AgentID], func(other *attempt) bool { return other == a }); len(l.tenants[a.AgentID]) == 0 {
		delete(l.tenants, a.AgentID)
	}
	if spec := &a.run.Spec; spec.Preemptible {
		if l.preemptible[spec.Priority]--; l.preemptible[spec.Priority] == 0 {
			delete(l.preemptible, spec.Priority)
		}
	}
	l.release(a)
}

func (l ledger) claim(a *attempt) {
	for _, id := range a.GPUs {
		l.claims[gpuKey{a.AgentID, id}] = a
	}
}

func (l ledger) release(a *attempt) {
	for _, id := range a.GPUs {
		if key := (gpuKey{a.AgentID, id}); l.claims[key] == a {
			delete(l.claims, key)
		}
	}
}

// foundLocked starts or lengthens the wait for each of the GPUs.
func (l ledger) foundLocked(now time.Time, agentID string, gpuIDs []string) {
	for _, id := range gpuIDs {
		wait := minLockedWait
		if last := l.locked[gpuKey{agentID, id}]; last != nil {
			wait = min(2*last.wait, maxLockedWait)
		}
		l.locked[gpuKey{agentID, id}] = &lockedGPU{wait: wait, until: now.Add(wait)}
	}
}

// foundFree forgets that an attempt's GPUs were ever locked.
func (l ledger) foundFree(a *attempt) {
	for _, id := range a.GPUs {
		delete(l.locked, gpuKey{a.AgentID, id})
	}
}

// expire ends the waits that are over, and reports whether there were any.
func (l ledger) expire(now time.Time) bool {
	expired := false
	for _, locked := range l.locked {
		if !locked.until.IsZero() && !now.Before(locked.until) {
			locked.until, expired = time.Time{}, true
		}
	}
	return expired
}
