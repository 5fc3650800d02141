package queue

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// limit is what a queue has met of its owner's limits.
type limit struct {
	// by is the account whose limit stopped the queue in the last cycle, if one did.
	by *sharing.Account
	// neverFits is set if, at checkedAt, the empty cluster could not have run its first run.
	neverFits bool
	checkedAt time.Time
}

// LimitedBy returns the account whose limit stopped the queue in the last cycle, or nil.
func (q *Queue) LimitedBy() *sharing.Account { return q.limit.by }

// AtLimit reports whether a limit on GPUs stops the cursor's run. The rest of the limit is then reserved for it, or
// smaller jobs would keep the account at its limit for ever. Nothing is reserved for a run that could never start.
func (q *Queues) AtLimit(c *Cursor, neverFits func(*state.Run) bool) bool {
	const checkEvery = time.Minute // since neverFits looks at every agent
	l, gpus, now := &c.Queue.limit, c.Run.GPUsAtOnce(), q.driver.Now
	by := c.Run.Account.LimitedBy(gpus)
	if l.by = by; by == nil || by.Permanent+gpus > *by.GPUs {
		return by != nil
	}
	if by.Used+by.Reserved < *by.GPUs && q.Waited(c.Run) >= checkEvery && now.Sub(l.checkedAt) >= checkEvery {
		l.neverFits, l.checkedAt = neverFits(c.Run), now
	}
	if !l.neverFits {
		by.Reserved += gpus
	}
	return true
}
