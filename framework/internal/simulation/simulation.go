// Package simulation runs the real control, scheduler, commit step and store records
// against a simulated clock, master, agents, executors and users, under faults.
//
// Everything happens on one goroutine and follows from one seed, so a failure
// replays exactly. Faults and work arrive for a while and then stop. The
// invariants are checked after every step, and all work must then end.
package simulation

import (
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sort"
	"time"
)

const (
	// calmLimit is how long the work may go without progress once the faults have stopped.
	calmLimit = time.Hour
	// One seed in largeEvery has hundreds of agents, where the scheduler begins to space its costlier work.
	largeEvery = 500
	// One in compareEvery has the store read back after every commit. The others have that only before a crash, and at their end.
	compareEvery = 1000
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Violation is an invariant that did not hold.
type Violation struct {
	Invariant Invariant
	At        time.Duration
	Detail    string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("at %.3f s, not true that %s: %s", v.At.Seconds(), v.Invariant, v.Detail)
}

// Counts says how often each kind of thing happened, which shows what the seeds have covered.
type Counts map[string]int

type world struct {
	seed  uint64
	clock time.Duration
	// timers is sorted with the next to fire last, so that the many short waits are cheap to insert.
	timers []timer
	trace  io.Writer
	counts Counts
	ids    map[string]int // how many were made, by prefix
	// calmAt is when the faults stop.
	calmAt time.Duration

	server *server
	master *master
	agents []*agent
	users  *users
	chaos  *chaos
	oracle *oracle
}

// Run plays one seed, and returns nil if every invariant held. The trace may be nil.
func Run(seed uint64, trace io.Writer) (counts Counts, violation *Violation) {
	w := &world{seed: seed, trace: trace, counts: Counts{}, ids: map[string]int{}}
	defer func() {
		counts = w.counts
		switch caught := recover().(type) {
		case nil:
			return
		case *Violation:
			violation = caught
		default:
			violation = &Violation{NoPanic, w.clock, fmt.Sprintf("%v\n%s", caught, debug.Stack())}
		}
		w.log("VIOLATION", "%v", violation)
	}()

	layout := w.newActor("layout")
	w.calmAt = layout.between(time.Minute, 3*time.Minute)
	w.oracle, w.master = newOracle(w), newMaster(w)
	agents := 1 + layout.intN(4)
	if seed%largeEvery == 0 {
		agents = 210 + layout.intN(90)
	}
	for i := range agents {
		w.agents = append(w.agents, newAgent(w, i))
	}
	w.server, w.users, w.chaos = newServer(w), newUsers(w), newChaos(w)

	for until := w.calmAt; ; until += 5 * time.Second {
		w.runUntil(until)
		left := w.oracle.unfinished()
		w.require(left == "" || until < max(w.calmAt, w.oracle.progressAt, w.oracle.excludedUntil)+calmLimit, WorkEnds, "%s", left)
		if left == "" {
			w.oracle.checkStored()
			w.oracle.checkPastUse()
			return
		}
	}
}

func (w *world) now() time.Time { return epoch.Add(w.clock) }

// calm reports whether the faults have stopped.
func (w *world) calm() bool { return w.clock >= w.calmAt }

type timer struct {
	at   time.Duration
	fire func()
}

// after sets a timer. Those of one instant fire in the order in which they were set.
func (w *world) after(wait time.Duration, fire func()) {
	at := w.clock + wait
	i := sort.Search(len(w.timers), func(i int) bool { return w.timers[i].at <= at })
	w.timers = slices.Insert(w.timers, i, timer{at, fire})
}

func (w *world) runUntil(end time.Duration) {
	for last := len(w.timers) - 1; w.timers[last].at <= end; last = len(w.timers) - 1 {
		next := w.timers[last]
		w.timers, w.clock = w.timers[:last], next.at
		next.fire()
	}
}

func (w *world) newID(prefix string) string {
	w.ids[prefix]++
	return fmt.Sprint(prefix, w.ids[prefix])
}

func (w *world) log(who, format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f  %-9s  %s\n", w.clock.Seconds(), who, fmt.Sprintf(format, args...))
	}
}

// fail ends the run.
func (w *world) fail(invariant Invariant, format string, args ...any) {
	panic(&Violation{invariant, w.clock, fmt.Sprintf(format, args...)})
}

func (w *world) require(holds bool, invariant Invariant, format string, args ...any) {
	if !holds {
		w.fail(invariant, format, args...)
	}
}

// find returns the first item that matches, or nil.
func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}
