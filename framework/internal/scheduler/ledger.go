package scheduler

import (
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
}

type lockedGPU struct {
	wait  time.Duration
	until time.Time // zero once the wait is over
}

func newLedger() ledger {
	return ledger{claims: map[gpuKey]*attempt{}, checks: map[gpuKey]*Step{}, locked: map[gpuKey]*lockedGPU{}}
}

// Hold implements placement.Ledger.
func (l ledger) Hold(agentID, gpuID string) placement.Hold {
	key := gpuKey{agentID, gpuID}
	if l.claims[key] != nil || l.checks[key] != nil {
		return placement.HeldByTask
	}
	if locked := l.locked[key]; locked != nil && !locked.until.IsZero() {
		return placement.HeldElsewhere
	}
	return placement.NotHeld
}

// holdFunc is a placement.Ledger made of a function.
type holdFunc func(agentID, gpuID string) placement.Hold

func (f holdFunc) Hold(agentID, gpuID string) placement.Hold { return f(agentID, gpuID) }

func (l ledger) count(agentID string) int {
	count := 0
	for key := range l.claims {
		if key.agentID == agentID {
			count++
		}
	}
	return count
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
