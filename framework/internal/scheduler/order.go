package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// turn is how far a walk through the queue has come in one line.
type turn struct {
	line *line
	run  *run
	// passed counts the run's tasks that have had their turn, and still wait.
	passed int
	// first is set while the run inherits its room.
	first bool
	seeker
}

// claimant is a user with the turns of their lines, in order.
type claimant struct {
	*sharing.Account
	turns []*turn
	// served is when the user last got something.
	served int
}

// progress is what became of a turn.
type progress int

const (
	served   progress = iota // a task or a gang got something, and the run may have more
	runDone                  // on to the next run of the line
	lineDone                 // nothing more can be done for the line
)

func (t *turn) priority() int {
	if t.first {
		return math.MaxInt
	}
	return t.line.key.priority
}

func turnOrder(a, b *turn) int {
	return cmp.Or(cmp.Compare(b.priority(), a.priority()), runOrder(a.run, b.run))
}

// claimantOrder is the order of the queue: the highest priority; then the user who has the
// fewest GPUs for their weight; then the one served longest ago; then the oldest submission.
func claimantOrder(a, b *claimant) int {
	return cmp.Or(cmp.Compare(b.turns[0].priority(), a.turns[0].priority()),
		cmp.Compare(a.FairShare(), b.FairShare()), cmp.Compare(a.served, b.served), runOrder(a.turns[0].run, b.turns[0].run))
}

// inOrder gives waiting tasks their turns, one at a time. What serve launches or promises counts towards the order of the rest.
func (s *Scheduler) inOrder(serve func(*turn) progress) {
	var claimants []*claimant
	byAccount := map[*sharing.Account]*claimant{}
	for _, l := range s.lines {
		c := byAccount[l.account]
		if c == nil {
			c = &claimant{Account: l.account, served: l.account.LastLaunch}
			byAccount[l.account], claimants = c, append(claimants, c)
		}
		c.turns = append(c.turns, &turn{line: l, run: l.runs[0], first: s.inherits(l.runs[0])})
	}
	for _, c := range claimants {
		slices.SortFunc(c.turns, turnOrder)
	}
	slices.SortFunc(claimants, claimantOrder)

	for clock := s.launches + 1; len(claimants) > 0; clock++ {
		c := claimants[0]
		t := c.turns[0]
		claimants, c.turns = claimants[1:], c.turns[1:]
		result := serve(t)
		if result == served {
			c.served = clock
		}
		if result == runDone || t.run.line == nil {
			t.run, t.passed = t.line.after(t.run), 0
		}
		if t.first = t.passed == 0 && s.inherits(t.run); result != lineDone && t.run != nil {
			c.turns = insert(c.turns, t, turnOrder)
		}
		if len(c.turns) > 0 {
			claimants = insert(claimants, c, claimantOrder)
		}
	}
	for account := range byAccount {
		account.ClearReserved()
	}
}
