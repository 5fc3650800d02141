package simulation

import (
	"slices"
	"time"
)

// fault is something that goes wrong, to one agent if it concerns any.
type fault struct {
	name   string
	weight int
	inject injector
}

// An injector causes a fault, and reports whether it could.
type injector func(c *chaos, a *agent) bool

var faults = []fault{
	{"the scheduler is killed", 2, when(serverUp, func(c *chaos, _ *agent) {
		c.oracle.checkStored()
		c.server.crash("while idle")
	})},
	{"the scheduler is set to crash in a commit", 6, always(func(c *chaos, _ *agent) { c.server.crashAt = pick(c, beforeWrite, afterWrite, amidCalls) })},
	{"the subscription breaks", 3, when(subscribed, func(c *chaos, _ *agent) { c.server.disconnect() })},
	{"the subscription stalls", 2, when(subscribed, func(c *chaos, _ *agent) {
		c.stall(pick(c, &c.server.stream.calls, &c.server.stream.events), 40*time.Second)
	})},
	{"the master fails over", 3, when(masterUp, func(c *chaos, _ *agent) { c.master.failOver(c.outage()) })},
	{"the framework is torn down", 1, func(c *chaos, _ *agent) bool {
		if !c.master.up || c.chance(0.5) {
			return false
		}
		c.master.tearDown()
		return true
	}},
	{"offers are rescinded", 3, always(func(c *chaos, _ *agent) {
		for range 50 { // an offer is out only for moments
			c.after(c.between(0, time.Second), func() { c.master.rescind(func(*offer) bool { return c.chance(0.7) }) })
		}
	})},
	{"other frameworks get the offers", 1, always(func(c *chaos, a *agent) { a.withheldUntil = c.clock + c.outage() })},
	{"an agent's messages stall", 2, always(func(c *chaos, a *agent) { c.stall(pick(c, &a.uplink, &a.downlink), c.master.pingLimit) })},
	{"an agent repeats its updates", 1, always(func(_ *chaos, a *agent) { a.resendUpdates() })},
	{"an agent is cut off", 5, when(agentUp, func(c *chaos, a *agent) { a.leave(c.outage(), false) })},
	{"an agent restarts", 3, when(agentUp, func(c *chaos, a *agent) { a.leave(c.outage(), true) })},
	{"a machine reboots", 2, when(agentUp, func(c *chaos, a *agent) {
		a.leave(c.outage(), c.chance(0.5))
		a.reboot()
	})},
	{"a machine comes back as a new agent", 1, when(agentUp, func(c *chaos, a *agent) {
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
	{"Docker refuses GPUs", 1, always(func(c *chaos, a *agent) { c.untilCalm(&a.refuses) })},
	{"an installed executor is removed", 1, when(hasExecutor, func(_ *chaos, a *agent) { a.hasExecutor = false })},
}

func serverUp(c *chaos, _ *agent) bool    { return c.server.up }
func subscribed(c *chaos, _ *agent) bool  { return c.server.stream != nil }
func masterUp(c *chaos, _ *agent) bool    { return c.master.up }
func agentUp(_ *chaos, a *agent) bool     { return !a.away }
func hasExecutor(_ *chaos, a *agent) bool { return a.hasExecutor }
func hasGPUs(_ *chaos, a *agent) bool     { return len(a.cards) > 0 }

func when(possible func(*chaos, *agent) bool, harm func(*chaos, *agent)) injector {
	return func(c *chaos, a *agent) bool {
		if !possible(c, a) {
			return false
		}
		harm(c, a)
		return true
	}
}

func always(harm func(*chaos, *agent)) injector {
	return when(func(*chaos, *agent) bool { return true }, harm)
}

func onCard(harm func(*chaos, *card)) injector {
	return when(hasGPUs, func(c *chaos, a *agent) { harm(c, pick(c, a.cards...)) })
}

func (c *chaos) untilCalm(fault *bool) {
	*fault = true
	c.after(c.calmAt-c.clock, func() { *fault = false })
}

func (c *chaos) stall(slow *wire, most time.Duration) {
	slow.busyUntil = max(slow.busyUntil, c.clock+c.between(0, most))
}

// chaos injects the faults.
type chaos struct {
	actor
	// kinds holds this seed's faults, each as often as its weight. followUp is the chance that one follows a launch, a kill or a task's progress.
	kinds    []fault
	followUp float64
	// struck is set from the first fault.
	struck bool
}

// newChaos gives each seed its own few kinds of fault, since all of them together would mask one another.
func newChaos(w *world) *chaos {
	c := &chaos{actor: w.newActor("faults")}
	for share := pick(c, 0.15, 0.3, 0.6); len(c.kinds) == 0; {
		for _, f := range faults {
			if c.chance(share) {
				c.kinds = append(c.kinds, slices.Repeat([]fault{f}, f.weight)...)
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

// mayStrikeSoon may have a fault strike while the news of what has just happened on the agent is under way.
// Faults at random times would seldom meet those few milliseconds.
func (c *chaos) mayStrikeSoon(a *agent) {
	if c.chance(c.followUp) {
		c.after(c.between(0, 50*time.Millisecond), func() { c.strike(a) })
	}
}

func (c *chaos) strike(a *agent) {
	if f := pick(c, c.kinds...); !c.calm() && c.clock >= c.users.undisturbedUntil && f.inject(c, a) {
		c.log("FAULT", "%s (%s)", f.name, a.host)
		c.counts[f.name]++
		c.struck = true
	}
}
