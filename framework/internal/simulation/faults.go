package simulation

import (
	"slices"
	"time"
)

// fault is something that goes wrong, to one agent if it concerns any. Inject reports whether it could.
type fault struct {
	name   string
	weight int
	inject func(c *chaos, a *agent) bool
}

var faults = []fault{
	{"the scheduler is killed", 2, func(c *chaos, _ *agent) bool {
		if !c.server.up {
			return false
		}
		c.oracle.checkStored()
		c.server.crash("while idle")
		return true
	}},
	{"the scheduler is set to crash in a commit", 6, func(c *chaos, _ *agent) bool {
		c.server.crashAt = pick(c, beforeWrite, afterWrite, amidCalls)
		return true
	}},
	{"the subscription breaks", 3, func(c *chaos, _ *agent) bool {
		connected := c.server.stream != nil
		c.server.disconnect()
		return connected
	}},
	{"the subscription stalls", 2, func(c *chaos, _ *agent) bool {
		if s := c.server.stream; s != nil {
			c.stall(pick(c, &s.calls, &s.events), 40*time.Second)
		}
		return c.server.stream != nil
	}},
	{"the master fails over", 3, func(c *chaos, _ *agent) bool {
		if !c.master.up {
			return false
		}
		c.master.failOver(c.outage())
		return true
	}},
	{"the framework is torn down", 1, func(c *chaos, _ *agent) bool {
		if !c.master.up || c.chance(0.5) {
			return false
		}
		c.master.tearDown()
		return true
	}},
	{"offers are rescinded", 3, func(c *chaos, _ *agent) bool {
		for range 50 { // an offer is out only for moments
			c.after(c.between(0, time.Second), func() { c.master.rescind(func(*offer) bool { return c.chance(0.7) }) })
		}
		return true
	}},
	{"other frameworks get the offers", 1, func(c *chaos, a *agent) bool {
		a.lentUntil = c.clock + c.outage()
		return true
	}},
	{"an agent's messages stall", 2, func(c *chaos, a *agent) bool {
		c.stall(pick(c, &a.uplink, &a.downlink), c.master.pingLimit)
		return true
	}},
	{"an agent repeats its updates", 1, func(_ *chaos, a *agent) bool {
		a.resendUpdates()
		return true
	}},
	{"an agent is cut off", 5, away(func(c *chaos, a *agent) { a.leave(c.outage(), false) })},
	{"an agent restarts", 3, away(func(c *chaos, a *agent) { a.leave(c.outage(), true) })},
	{"a machine reboots", 2, away(func(c *chaos, a *agent) {
		a.leave(c.outage(), c.chance(0.5))
		a.reboot()
	})},
	{"a machine comes back as a new agent", 1, away(func(c *chaos, a *agent) {
		a.leave(c.outage(), c.chance(0.5))
		for _, t := range slices.Clone(a.tasks) {
			t.shutDown()
		}
		a.id = c.newID("agent-")
	})},
	{"an executor is killed", 2, func(c *chaos, a *agent) bool {
		if len(a.tasks) == 0 {
			return false
		}
		t := pick(c, a.tasks...)
		t.later(0, t.destroy)
		return t.alive()
	}},
	{"another scheduler locks a GPU", 1, onCard(func(c *chaos, gpu *card) { gpu.lockedUntil = c.clock + c.outage() })},
	{"a GPU breaks", 1, onCard(func(c *chaos, gpu *card) { c.untilCalm(&gpu.broken) })},
	{"a GPU falls off the bus", 1, onCard(func(c *chaos, gpu *card) { c.untilCalm(&gpu.lost) })},
	{"a stranger fills a GPU", 1, onCard(func(c *chaos, gpu *card) { c.untilCalm(&gpu.occupied) })},
	{"Docker refuses GPUs", 1, func(c *chaos, a *agent) bool {
		c.untilCalm(&a.refuses)
		return true
	}},
	{"an installed executor is removed", 1, func(_ *chaos, a *agent) bool {
		had := a.hasExecutor
		a.hasExecutor = false
		return had
	}},
}

func (c *chaos) untilCalm(fault *bool) {
	*fault = true
	c.after(c.calmAt-c.clock, func() { *fault = false })
}

func away(leave func(*chaos, *agent)) func(*chaos, *agent) bool {
	return func(c *chaos, a *agent) bool {
		if a.away {
			return false
		}
		leave(c, a)
		return true
	}
}

func onCard(harm func(*chaos, *card)) func(*chaos, *agent) bool {
	return func(c *chaos, a *agent) bool {
		if len(a.cards) > 0 {
			harm(c, pick(c, a.cards...))
		}
		return len(a.cards) > 0
	}
}

func (c *chaos) stall(slow *wire, most time.Duration) {
	slow.busyUntil = max(slow.busyUntil, c.clock+c.between(0, most))
}

// chaos injects the faults.
type chaos struct {
	actor
	// menu holds this seed's kinds of fault. followUp is the chance that one follows a launch, a kill or a task's progress.
	menu     []fault
	followUp float64
	// struck is set from the first fault.
	struck bool
}

// newChaos gives each seed its own few kinds of fault, since all of them together would mask one another.
func newChaos(w *world) *chaos {
	c := &chaos{actor: w.newActor("faults")}
	for share := pick(c, 0.15, 0.3, 0.6); len(c.menu) == 0; {
		for _, f := range faults {
			if c.chance(share) {
				c.menu = append(c.menu, slices.Repeat([]fault{f}, f.weight)...)
			}
		}
	}
	c.followUp = pick(c, 0, 0.03, 0.1, 0.25)
	for range 2 + c.intN(20) {
		c.after(c.between(time.Second, c.calmAt), func() { c.strike(pick(c, c.agents...)) })
	}
	c.after(c.calmAt, func() {
		c.log("FAULT", "no more faults from here")
		c.server.crashAt = ""
	})
	return c
}

// tempt may have a fault strike while the news of what has just happened on the agent is under way.
// Faults at random times would seldom meet those few milliseconds.
func (c *chaos) tempt(a *agent) {
	if c.chance(c.followUp) {
		c.after(c.between(0, 50*time.Millisecond), func() { c.strike(a) })
	}
}

func (c *chaos) strike(a *agent) {
	if f := pick(c, c.menu...); !c.calm() && c.clock >= c.users.undisturbedUntil && f.inject(c, a) {
		c.log("FAULT", "%s (%s)", f.name, a.host)
		c.counts[f.name]++
		c.struck = true
	}
}
