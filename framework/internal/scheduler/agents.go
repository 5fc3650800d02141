package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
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

	found     *tfmesospb.Discovery
	foundAt   time.Time
	discovery *Step     // the one under way
	dueAt     time.Time // for the next; zero before the first has ended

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
	if known.ID == "" || !maps.Equal(known.Attributes, seen.Attributes) {
		known.Attributes, known.Host = seen.Attributes, gpu.Describe(seen.Attributes, known.found)
	}
	known.ID, known.Hostname, known.URL, known.Region, known.Zone = seen.ID, seen.Hostname, seen.URL, seen.Region, seen.Zone
	known.Total = known.Total.AtLeast(atLeast)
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

func (s *Scheduler) listed(event Agents) {
	if event.Refused {
		if !s.now.Before(s.listenAgain) {
			s.listenUntil, s.listenAgain, s.wantOffers = s.now.Add(listenFor), s.now.Add(listenEvery), true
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
	s.tickAgents()
}

// Surveyed reports whether the scheduler has had its chance to learn which agents there are.
func (s *Scheduler) Surveyed() bool {
	return s.surveyed || !s.listenUntil.IsZero() && !s.now.Before(s.listenUntil)
}

func (s *Scheduler) tickAgents() {
	if s.config.DiscoverAll || len(s.config.Prepull)+len(s.fleet.Images) > 0 {
		for _, a := range s.sortedAgents() {
			s.tend(a, false)
		}
	}
}

func (s *Scheduler) gpusWanted() bool {
	return slices.ContainsFunc(s.queue, func(r *run) bool {
		return slices.ContainsFunc(r.Spec.Roles, func(role job.Role) bool { return role.GPUs > 0 })
	})
}

// tend starts the discovery and the pulls that an agent is due.
func (s *Scheduler) tend(a *agent, gpusWanted bool) {
	hasGPUs := a.Total.GPUCount > 0 || len(a.Total.GPUItems) > 0
	if hasGPUs && a.discovery == nil && !s.now.Before(a.dueAt) {
		switch blind := a.found == nil && a.needsDiscovery(); {
		case blind && (gpusWanted || s.config.DiscoverAll):
			s.discover(a)
			a.Discovering = a.dueAt.IsZero() // after a failure, its own word has to do
		case s.config.DiscoverAll:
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
	step := s.addStep(a, &Step{Kind: DiscoverStep, role: &hostRole})
	a.discovery = step
	step.then(func() {
		// Even one that was superseded is newer than what was known, and what waits for it goes by it.
		if step.found != nil && !step.launchedAt.Before(a.foundAt) {
			a.found, a.foundAt = step.found, step.launchedAt
			a.Host = gpu.Describe(a.Attributes, a.found)
			a.listImages(a.found.GetDocker(), step.launchedAt)
		}
		if a.discovery != step {
			return
		}
		a.discovery, a.Discovering, a.Undiscovered, a.dueAt = nil, false, step.Outcome.Reason, s.now.Add(rediscoverAfter)
		if step.found != nil {
			a.dueAt = s.now.Add(rediscoverEvery)
		}
	})
	return step
}
