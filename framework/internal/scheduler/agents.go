package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	// A discovery is repeated this often, to notice a new driver or image; a failed one sooner.
	rediscoverEvery = 10 * time.Minute
	rediscoverAfter = time.Minute

	// Where the master lists no agents, offers are taken for so long, so often.
	listenFor   = 2 * time.Second
	listenEvery = 5 * time.Minute
)

// agent is a placement.Agent with all else that is known of it. None of it is
// stored: a restarted scheduler discovers its agents anew.
type agent struct {
	placement.Agent
	// lastFree is what was left of its last offer.
	lastFree placement.Resources
	// ours is what was offered then, with what this scheduler's tasks had: all that no other framework had.
	ours placement.Amount

	seenAt time.Time // in an offer or a list
	// portsReleasedAt is when a container with a network of its own last ended there.
	portsReleasedAt time.Time

	found     *tfmesospb.Discovery
	foundAt   time.Time
	discovery *Step     // the one under way
	dueAt     time.Time // for the next; zero before the first has ended

	executor installation
	fitness

	images    map[string]*image // by imageKey
	allImages bool              // whether one that is not present is known to be absent
}

// learn updates what is known of an agent.
func (s *Scheduler) learn(seen *placement.Agent, atLeast placement.Resources) *agent {
	known := s.agents[seen.ID]
	if known == nil {
		known = &agent{images: map[string]*image{}}
		s.agents[seen.ID] = known
	}
	if known.ID == "" || known.Hostname != seen.Hostname {
		s.agentsChanged()
	}
	if known.ID == "" || !maps.Equal(known.Attributes, seen.Attributes) {
		known.Attributes, known.Host = seen.Attributes, gpu.Describe(seen.Attributes, known.found)
	}
	known.ID, known.Hostname, known.URL, known.Region, known.Zone = seen.ID, seen.Hostname, seen.URL, seen.Region, seen.Zone
	known.Total, known.seenAt = known.Total.AtLeast(atLeast), s.now
	_, drained := s.fleet.Drained[known.Hostname]
	known.Drained, known.Unavailable = drained || seen.Unavailable != "", seen.Unavailable

	if seen.Registered != 0 {
		if known.Registered != 0 && known.Registered != seen.Registered && known.found != nil {
			s.rediscover(known) // it may have rebooted
		}
		known.Registered = seen.Registered
	}
	return known
}

func (s *Scheduler) listed(event msg.Agents) {
	if event.Refused {
		if !s.now.Before(s.listenAgain) {
			s.listenUntil, s.listenAgain, s.wantOffers = s.now.Add(listenFor), s.now.Add(listenEvery), true
			s.forgetSilentAgents()
		}
		return
	}
	active := make(map[string]*agent, len(event.Agents))
	for _, seen := range event.Agents {
		known := s.learn(seen, seen.Total)
		known.Total = seen.Total
		active[seen.ID] = known
	}
	s.agents, s.surveyed = active, true
	s.agentsChanged()
	s.tickAgents()
}

// forgetSilentAgents stands in for the list of agents. The news that one was removed is lost
// if it comes between two subscriptions, so one that has not been offered since may be gone.
func (s *Scheduler) forgetSilentAgents() {
	for id, a := range s.agents {
		// An agent that our tasks fill makes no offers either. An abandoned attempt is no such sign of life.
		inUse := slices.ContainsFunc(s.ledger.tenants[id], func(a *attempt) bool { return !a.Unconfirmed })
		if a.seenAt.Before(s.subscribedAt) && s.now.Sub(s.subscribedAt) >= listenEvery && !inUse {
			delete(s.agents, id)
			s.agentsChanged()
		}
	}
}

// knowsAgents reports whether the scheduler has had its chance to learn which agents there are.
func (s *Scheduler) knowsAgents() bool {
	return s.surveyed || !s.listenUntil.IsZero() && !s.now.Before(s.listenUntil)
}

func (s *Scheduler) tickAgents() {
	for _, a := range s.sortedAgents() {
		s.tend(a, gpuWants{})
		s.recheck(a)
	}
}

// gpuWants says what waiting tasks need to know of GPUs.
type gpuWants struct{ ids, models bool }

func (s *Scheduler) gpusWanted() (wants gpuWants) {
	for _, l := range s.lines {
		for i := range l.runs[0].Spec.Roles {
			role := &l.runs[0].Spec.Roles[i]
			wants.ids, wants.models = wants.ids || role.GPUs > 0, wants.models || role.IsPicky()
		}
	}
	return wants
}

func (s *Scheduler) agentsChanged() { s.byHost, s.unrated = nil, true }

// sortedAgents returns a list that the caller may change.
func (s *Scheduler) sortedAgents() []*agent {
	if s.byHost == nil {
		s.byHost = slices.SortedFunc(maps.Values(s.agents), func(a, b *agent) int {
			return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.ID, b.ID))
		})
	}
	return slices.Clone(s.byHost)
}

func (s *Scheduler) rateAgents() {
	agents := make([]*placement.Agent, 0, len(s.agents))
	for _, a := range s.sortedAgents() {
		agents = append(agents, &a.Agent)
	}
	s.demand.Rate(agents)
	s.unrated = false
}

// tend starts the installation, the discovery and the pulls that an agent is due.
func (s *Scheduler) tend(a *agent, wanted gpuWants) {
	if s.config.DiscoverAll && a.executor.triedAt.IsZero() {
		s.install(a)
	}
	hasGPUs := a.Total.GPUCount > 0 || len(a.Total.GPUItems) > 0
	if hasGPUs && a.discovery == nil && !s.now.Before(a.dueAt) {
		switch {
		case a.found == nil && (wanted.models && !a.knowsModels() || (wanted.ids || s.config.DiscoverAll) && a.needsDiscovery()):
			s.discover(a)
			a.Discovering = a.dueAt.IsZero() // after a failure, its own word has to do
		case s.config.DiscoverAll || !a.unfitSince.IsZero():
			s.discover(a)
		}
	}
	s.pullStanding(a)
}

// needsDiscovery reports whether the agent's own word is not enough for a GPU
// task. A count with no gpu_runtime may belong to Mesos's isolator.
func (a *agent) needsDiscovery() bool {
	_, err := a.GPUs()
	return err != nil || a.Total.GPUCount > 0 && a.Attributes[gpu.AttributeRuntime] == ""
}

func (a *agent) knowsModels() bool { return len(a.Host.Devices) > 0 && a.Host.Devices[0].Model != "" }

// rediscover gives the agent no GPU task until it has been looked at from now on.
func (s *Scheduler) rediscover(a *agent) *Step {
	if a.discovery != nil && !a.discovery.waiting() {
		a.discovery = nil // it may have looked too early
	}
	a.Discovering = true
	return s.discover(a)
}

func (s *Scheduler) discover(a *agent) *Step {
	if a.discovery != nil {
		return a.discovery
	}
	step := s.addStep(a, &Step{Kind: msg.Discover, role: &hostRole})
	a.discovery = step
	step.then(func() {
		// Even one that was superseded is newer than what was known, and what waits for it goes by it.
		if step.found != nil && !step.launchedAt.Before(a.foundAt) {
			gpu.KeepFigures(step.found, a.found)
			a.found, a.foundAt = step.found, step.launchedAt
			a.Host, s.unrated = gpu.Describe(a.Attributes, a.found), true
			s.noteFitness(a)
			a.listImages(a.found.GetDocker(), step.launchedAt)
		}
		if a.discovery != step {
			return
		}
		a.discovery, a.Discovering, a.Undiscovered, a.dueAt = nil, false, step.Outcome.Reason, s.now.Add(rediscoverAfter)
		if step.found != nil && a.unfitSince.IsZero() {
			a.dueAt = s.now.Add(rediscoverEvery)
		} else if step.found != nil {
			a.dueAt = s.nextLook(a.unfitSince)
		}
	})
	return step
}
