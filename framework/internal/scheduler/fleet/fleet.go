// Package fleet owns what is known of agents: their GPUs and the health of those, their images and
// their executor. It learns that from offers, and from the system tasks that it runs on them.
// Only the operator's decisions and quarantines are stored; a restarted scheduler discovers the rest anew.
package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Where the master lists no agents, offers are taken for so long, so often, to learn of them.
const (
	listenFor   = 2 * time.Second
	listenEvery = 5 * time.Minute
)

// Config holds the settings that concern agents.
type Config struct {
	// Server is set for a scheduler that outlasts its jobs. It keeps every GPU agent discovered, and its jobs wait for
	// a faulty GPU to be mended. Otherwise an agent is discovered only when a waiting task needs that.
	Server bool
	// InstallExecutor has the executor verified and kept on an agent before its first task. Otherwise every launch fetches it.
	InstallExecutor bool
	// NoContainers is set for a cluster that runs every task as a plain process.
	NoContainers bool
	// Prepull adds to the standing list of images, without being stored.
	Prepull []string
}

// Fleet is all known agents.
type Fleet struct {
	Config Config
	// Listed is set once the master has listed the agents, with their totals.
	Listed bool

	driver *driver.Driver
	state  *state.State

	agents map[string]*Agent
	// When an agent comes or goes, byHost is nil until it is sorted again, and unrated is set until the prices are worked out again.
	byHost                   []*Agent
	unrated                  bool
	listenUntil, listenAgain time.Time

	pricing  pricing
	learning learning

	system     systemTasks
	routine    *rate.Limiter // of discoveries
	locks      map[state.GPU]*lock
	suspects   []*Suspects
	operations map[string]*Operation
	imageKeys  map[string]string
}

// Agent is a placement.Agent with all else that is known of it. Other packages only read it.
type Agent struct {
	placement.Agent
	// LastFree is what was left of its last offer.
	LastFree placement.Resources
	// Offered is false until its first offer, and from the end of one of our tasks there until its next.
	Offered bool

	seenAt time.Time // in an offer or a list
	// ours is its last offer plus what our tasks were using.
	ours placement.Amount
	// taskEndedAt is when one of our tasks last ended there, and fellAt since when offers have shown less than ours.
	taskEndedAt, fellAt time.Time
	// mostSinceFall is the most that they have shown since then.
	mostSinceFall placement.Amount
	// portsReleasedAt is when a container with a network of its own last ended there.
	portsReleasedAt time.Time

	discovery
	health
	executor installation
	caches   map[string]cache // of requirements, by name

	images    map[string]*image // by key
	allImages bool              // whether one that is not present is known to be absent
}

// New returns a fleet with no agent.
func New(config Config, d *driver.Driver, s *state.State) *Fleet {
	return &Fleet{
		Config: config, driver: d, state: s, agents: map[string]*Agent{}, locks: map[state.GPU]*lock{},
		operations: map[string]*Operation{}, imageKeys: map[string]string{}, routine: rate.NewLimiter(routinePerSecond, routinePerSecond),
		system: systemTasks{liveOn: map[string][]*SystemTask{}, pulls: map[string]int{}, launched: map[string]*SystemTask{}, claims: map[state.GPU]*SystemTask{}},
	}
}

// Agent returns the one with that id, or nil.
func (f *Fleet) Agent(id string) *Agent { return f.agents[id] }

// Agents returns all, by host. The caller must not change the list.
func (f *Fleet) Agents() []*Agent {
	if f.byHost == nil {
		f.byHost = slices.SortedFunc(maps.Values(f.agents), func(a, b *Agent) int {
			return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.ID, b.ID))
		})
	}
	return f.byHost
}

// Len counts the agents.
func (f *Fleet) Len() int { return len(f.agents) }

// Interval returns the least time between two things whose cost grows with the agents. On a small cluster it is 0.
func (f *Fleet) Interval(perAgent time.Duration) time.Duration {
	const small = 200
	return time.Duration(max(len(f.agents)-small, 0)) * perAgent
}

// Remove forgets an agent.
func (f *Fleet) Remove(agentID string) {
	delete(f.agents, agentID)
	f.changed()
}

func (f *Fleet) changed() { f.byHost, f.unrated = nil, true }

func (f *Fleet) learn(seen *placement.Agent, atLeast placement.Resources) *Agent {
	a := f.agents[seen.ID]
	if a == nil {
		a = &Agent{images: map[string]*image{}, health: health{releasedAt: map[string]time.Time{}}}
		f.agents[seen.ID] = a
	}
	if f.silent(a) {
		f.driver.AgentAppeared()
	}
	if a.ID == "" || a.Hostname != seen.Hostname {
		f.changed()
	}
	if a.ID == "" || !maps.Equal(a.Attributes, seen.Attributes) {
		a.Attributes, a.Host = seen.Attributes, gpu.Describe(seen.Attributes, a.Found)
	}
	a.ID, a.Hostname, a.URL, a.Region, a.Zone = seen.ID, seen.Hostname, seen.URL, seen.Region, seen.Zone
	a.Total, a.seenAt = a.Total.AtLeast(atLeast), f.driver.Now
	_, drained := f.state.Fleet.Drained[a.Hostname]
	a.Drained, a.Unavailable = drained || seen.Unavailable != "", seen.Unavailable

	if seen.Registered != 0 {
		if a.Registered != 0 && a.Registered != seen.Registered && a.Found != nil {
			f.Rediscover(a) // it may have rebooted
		}
		a.Registered = seen.Registered
	}
	return a
}

// Offered learns what a fresh offer says of its agent, to which it then points, and starts the system tasks that are due there.
func (f *Fleet) Offered(offer *placement.Offer, needs Needs) {
	a := f.learn(offer.Agent, offer.Free)
	offer.Agent = &a.Agent
	if !f.Listed && offer.Free.GPUCount > 0 {
		// With no list of totals, what our own tasks have must be added to what is free.
		a.Total.GPUCount = max(a.Total.GPUCount, min(offer.Free.GPUCount+f.state.UsedOn(a.ID).GPUs, len(a.Host.Devices)))
	}
	f.maintain(a, needs)
}

// Ours returns the part of the agent that no other framework had at its last offer, and at least what our tasks use now.
func (f *Fleet) Ours(a *Agent) placement.Amount {
	ours := a.ours.Max(f.state.UsedOn(a.ID))
	if cards := len(a.Host.Devices); cards > 0 { // a task counts twice if its room is offered before its end is heard
		ours.GPUs = min(ours.GPUs, cards)
	}
	return ours
}

// Whole returns the agent with all that it is known to have. Where the master lists no agents,
// its Total comes from offers, and so lacks what our tasks have had since the scheduler started.
func (f *Fleet) Whole(a *Agent) *placement.Agent {
	if f.Listed {
		return &a.Agent
	}
	ours, whole, split := f.Ours(a), a.Agent, a.LastFree.Split
	seen := placement.Resources{CPUs: ours.CPUs, Mem: ours.Mem, Disk: ours.Disk}
	for _, attempt := range f.state.OpenOn(a.ID) {
		if attempt.Isolated || len(a.Total.GPUItems) == 0 && a.Total.GPUCount > 0 {
			seen.GPUCount = ours.GPUs
		} else {
			seen.GPUItems = append(seen.GPUItems, attempt.GPUs...)
		}
		for _, port := range attempt.Ports {
			seen.Ports = append(seen.Ports, placement.PortRange{Begin: port, End: port})
		}
		if split == nil && !attempt.Role().Accepts(job.Unreserved) {
			split = &placement.Split{}
		}
	}
	whole.Total = a.Total.AtLeast(seen)
	if whole.Total.Ports = slices.Concat(a.Total.Ports, seen.Ports); split != nil { // how much of it is reserved is not known
		whole.Total.Split = &placement.Split{Roles: split.Roles, Reserved: whole.Total, Unreserved: whole.Total}
	}
	return &whole
}

// BeginCycle notes how much of their agents the offers of a cycle leave to this scheduler, and brings up to date what packing goes by.
func (f *Fleet) BeginCycle(offers []*placement.Offer) {
	for agentID, parts := range placement.ByAgent(offers) {
		a, free := f.agents[agentID], placement.Amount{}
		for _, offer := range parts {
			free = free.Plus(offer.Spare())
		}
		a.noteOurs(f.driver.Now, free.Plus(f.state.UsedOn(agentID)))
		a.DrainChance = f.drainChance(a)
		f.pricing.moved += max(free.GPUs-a.GPUCount(a.LastFree), a.GPUCount(a.LastFree)-free.GPUs)
	}
	f.updatePrices()
}

// noteOurs does not let the amount shrink just after one of our tasks has ended. Mesos then offers the agent in parts, and
// a kept offer lacks what has come free. If that were taken for another framework's use, more tasks would be preempted.
func (a *Agent) noteOurs(now time.Time, ours placement.Amount) {
	const offeredInParts = 2 * driver.RefuseFor
	if !ours.Covers(a.ours) && now.Sub(a.taskEndedAt) < offeredInParts {
		a.fellAt, a.mostSinceFall = cmp.Or(a.fellAt, now), a.mostSinceFall.Max(ours)
		if now.Sub(a.fellAt) < offeredInParts {
			a.ours = a.ours.Max(ours)
			return
		}
		ours = a.mostSinceFall // the fall has lasted, but this offer too may be only a part
	}
	a.ours, a.fellAt, a.mostSinceFall = ours, time.Time{}, placement.Amount{}
}

// EndCycle notes what is left of the offers.
func (f *Fleet) EndCycle(offers []*placement.Offer) {
	for _, offer := range offers {
		a := f.agents[offer.Agent.ID]
		a.LastFree, a.Offered = offer.Free, true
	}
}

// List takes the master's list of agents, or its refusal to give one.
func (f *Fleet) List(event msg.Agents) {
	if now := f.driver.Now; !event.Refused {
		active := make(map[string]*Agent, len(event.Agents))
		for _, seen := range event.Agents {
			active[seen.ID] = f.learn(seen, placement.Resources{})
			active[seen.ID].Total = seen.Total
		}
		f.agents, f.Listed = active, true
		f.changed()
		f.TickAgents()
	} else if !now.Before(f.listenAgain) {
		f.listenUntil, f.listenAgain = now.Add(listenFor), now.Add(listenEvery)
		f.driver.WantOffers()
		f.forgetSilentAgents()
	}
}

// Free returns what was left of the agent's last offer, or nothing if it is silent. It is stale if the next offer may show more.
func (f *Fleet) Free(a *Agent) (free placement.Resources, stale bool) {
	if f.silent(a) {
		return placement.Resources{}, true
	}
	return a.LastFree, !a.Offered
}

// silent reports whether the agent has been neither offered nor listed since the subscription began. It may be full, or gone.
func (f *Fleet) silent(a *Agent) bool { return a.seenAt.Before(f.driver.SubscribedAt) }

// forgetSilentAgents stands in for the list of agents. The news that one was removed is lost
// if it comes between two subscriptions, so one that has not been offered since may be gone.
func (f *Fleet) forgetSilentAgents() {
	for id, a := range f.agents {
		// An agent that our tasks fill makes no offers either. An abandoned attempt is no such sign of life.
		inUse := slices.ContainsFunc(f.state.OpenOn(id), func(a *state.Attempt) bool { return !a.Unconfirmed })
		if f.silent(a) && f.driver.Now.Sub(f.driver.SubscribedAt) >= listenEvery && !inUse {
			f.Remove(id)
		}
	}
}

// KnowsAgents reports whether the scheduler has had its chance to learn which agents there are.
func (f *Fleet) KnowsAgents() bool {
	return f.Listed || !f.listenUntil.IsZero() && !f.driver.Now.Before(f.listenUntil)
}

// WantsOffers reports whether a system task waits for an offer, or agents are to be learnt from offers.
func (f *Fleet) WantsOffers() bool {
	return f.driver.Now.Before(f.listenUntil) || f.system.waiting > 0
}

// TickAgents starts the system tasks that are due.
func (f *Fleet) TickAgents() {
	for _, a := range f.Agents() {
		f.maintain(a, Needs{})
		f.recheck(a)
	}
}
