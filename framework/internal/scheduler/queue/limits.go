package queue

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// limit is what a queue has met of its owner's limits.
type limit struct {
	// by is the limit that stopped the queue in the last cycle, if one did.
	by sharing.Limit
	// reserved is set if what its first run needs of the limits was then reserved.
	reserved bool
	// neverFits is set if, at checkedAt, the empty cluster could not have run its first run.
	neverFits bool
	checkedAt time.Time
}

// LimitedBy returns the limit that stopped the queue in the last cycle, if one did.
func (q *Queue) LimitedBy() sharing.Limit { return q.limit.by }

// ReservesLimits reports whether a part of its owner's limits was reserved for the queue in the last cycle.
func (q *Queue) ReservesLimits() bool { return q.limit.reserved }

// ForgetLimits follows a change after which the last cycle says nothing of who waits for a limit.
func (q *Queues) ForgetLimits() {
	for _, queue := range q.queues {
		queue.limit.by, queue.limit.reserved = sharing.Limit{}, false
	}
}

// AtLimit reports whether a limit stops the cursor's run. What it needs of each of its limits is then reserved, or smaller jobs
// would keep it waiting for ever. Nothing is reserved for a run that could never start, or that waits behind another.
func (q *Queues) AtLimit(c *Cursor, neverFits func(*state.Run) bool) bool {
	const checkEvery = time.Minute // since neverFits looks at every agent
	l, owner, need, now := &c.Queue.limit, c.Run.Account, c.Run.AtOnce(), q.driver.Now
	if l.by, l.reserved = owner.LimitNow(need), false; !l.by.Found() || owner.WaitsBehindAnother(need) {
		return l.by.Found()
	}
	if need = c.Run.NeedOfLimits(); owner.LimitBesideServices(need).Found() {
		return true
	}
	if q.Waited(c.Run) >= checkEvery && now.Sub(l.checkedAt) >= checkEvery {
		l.neverFits, l.checkedAt = neverFits(c.Run), now
	}
	if l.reserved = !l.neverFits; l.reserved {
		owner.ReserveLimits(need)
	}
	return true
}
