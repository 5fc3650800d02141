package queue

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Cursor is how far a walk has come in one queue.
type Cursor struct {
	Queue *Queue
	Run   *state.Run
	// Passed counts the run's tasks that have been served, and still wait. The visitor adds to it.
	Passed int

	priority int
}

// Progress is what became of a visit.
type Progress int

// The results of a visit.
const (
	Served    Progress = iota // a task or a gang got something, and the run may have more
	NextRun                   // on to the next run of the queue
	QueueDone                 // nothing more can be done for the queue
)

// user is an account with a cursor for each of its queues, in order.
type user struct {
	account *sharing.Account
	cursors []*Cursor
	// served is when the user last got something.
	served int
	// share is the account's FairShare, which only a visit to one of the user's runs changes.
	share float64
}

// userOrder is the order of service: the highest priority; then the user with the least past and present
// use for their weight; then the one served longest ago; then the oldest submission.
func userOrder(a, b *user) int {
	return cmp.Or(cmp.Compare(b.cursors[0].priority, a.cursors[0].priority), cmp.Compare(a.share, b.share),
		cmp.Compare(a.served, b.served), state.BySeq(a.cursors[0].Run, b.cursors[0].Run))
}

func cursorOrder(a, b *Cursor) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), state.BySeq(a.Run, b.Run))
}

// rank puts a run before all others while it only takes back what its service gave up, or an update would cost a service its place.
func (c *Cursor) rank() *Cursor {
	if c.priority = c.Queue.key.priority; c.Passed == 0 && c.Run.Inherits() {
		c.priority = math.MaxInt
	}
	return c
}

// Walk visits the waiting tasks in the order of service, one at a time. What visit launches or reserves counts towards the order of the rest.
func (q *Queues) Walk(visit func(*Cursor) Progress) {
	var users []*user
	byAccount := map[*sharing.Account]*user{}
	for _, queue := range q.queues {
		account := queue.Runs[0].Account
		if byAccount[account] == nil {
			byAccount[account] = &user{account: account, served: account.LastLaunch, share: account.FairShare()}
			users = append(users, byAccount[account])
		}
		u := byAccount[account]
		u.cursors = append(u.cursors, (&Cursor{Queue: queue, Run: queue.Runs[0]}).rank())
	}
	for _, u := range users {
		slices.SortFunc(u.cursors, cursorOrder)
	}
	slices.SortFunc(users, userOrder)

	for clock := q.state.Launches + 1; len(users) > 0; clock++ {
		u := users[0]
		c := u.cursors[0]
		users, u.cursors = users[1:], u.cursors[1:]
		result := visit(c)
		if result == Served {
			u.served = clock
		}
		if result == NextRun || q.entries[c.Run] == nil {
			c.Run, c.Passed = c.Queue.after(c.Run), 0
		}
		if result != QueueDone && c.Run != nil {
			u.cursors = sorted.Insert(u.cursors, c.rank(), cursorOrder)
		}
		if len(u.cursors) > 0 {
			u.share = u.account.FairShare()
			users = sorted.Insert(users, u, userOrder)
		}
	}
	for account := range byAccount {
		account.ClearReserved()
	}
}

// after returns the run that follows one which is or was in the queue, or nil.
func (q *Queue) after(r *state.Run) *state.Run {
	i, found := slices.BinarySearchFunc(q.Runs, r, state.BySeq)
	if found {
		i++
	}
	if i == len(q.Runs) {
		return nil
	}
	return q.Runs[i]
}

// Order returns the first waiting runs, at most so many, in the order that they would have if each started.
func (q *Queues) Order(most int) (runs []*state.Run) {
	q.Walk(func(c *Cursor) Progress {
		switch {
		case len(runs) == most:
			return QueueDone
		case c.Passed > 0 || c.Run.LacksFiles():
			return NextRun
		}
		runs, c.Passed = append(runs, c.Run), 1
		if c.Run.Spec.Gang {
			c.Run.Account.Reserve(c.Run.AtOnce())
		} else {
			c.Run.Account.Reserve(c.Run.AtOnce().Times(len(c.Run.Waiting)))
		}
		return Served
	})
	return runs
}

// Ahead returns the first run of each queue that is served before the queue of that run.
func (q *Queues) Ahead(r *state.Run) (runs []*state.Run) {
	reached := false
	q.Walk(func(c *Cursor) Progress {
		if reached = reached || c.Queue == q.Of(r); !reached {
			runs = append(runs, c.Run)
		}
		return QueueDone
	})
	return runs
}
