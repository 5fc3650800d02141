package simulation

import (
	"hash/crc32"
	"math/rand/v2"
	"time"
)

// An actor is a part of the world with a random stream of its own, so that what one draws does not shift the draws of another.
type actor struct {
	*world
	rand *rand.Rand
}

func (w *world) newActor(name string) actor {
	return actor{w, rand.New(rand.NewPCG(w.seed, uint64(crc32.ChecksumIEEE([]byte(name)))))}
}

func (a actor) intN(n int) int { return a.rand.IntN(n) }

func (a actor) chance(p float64) bool { return a.rand.Float64() < p }

func (a actor) between(least, most time.Duration) time.Duration {
	return least + time.Duration(a.rand.Int64N(int64(most-least)+1))
}

func pick[T any](by interface{ intN(int) int }, choices ...T) T {
	return choices[by.intN(len(choices))]
}

// outage returns a length that may or may not outlast each timeout.
func (a actor) outage() time.Duration {
	return a.between(0, pick(a, time.Second, 10*time.Second, 30*time.Second, 90*time.Second))
}

func (a actor) every(period time.Duration, fire func()) {
	var again func()
	again = func() {
		a.after(period, again)
		fire()
	}
	a.after(a.between(0, period), again)
}

// A wire delivers in order, as one TCP connection does. Messages overtake only those on other wires.
type wire struct{ busyUntil time.Duration }

func (a actor) transmit(on *wire, deliver func()) {
	latency := a.between(time.Millisecond, 20*time.Millisecond)
	if !a.calm() && a.chance(0.02) {
		latency = a.between(0, 3*time.Second)
	}
	on.busyUntil = max(on.busyUntil, a.clock+latency)
	a.after(on.busyUntil-a.clock, deliver)
}
