// Package allocator decides which framework is offered which resources. It has
// no clock and no lock: the master supplies both.
package allocator

import (
	"cmp"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

const (
	defaultRefusal = 5 * time.Second
	maxRefusal     = 365 * 24 * time.Hour

	// An offer must reach one of these, as Mesos's --min_allocatable_resources says.
	minCPUs = 0.01
	minMem  = 32
)

// An Allocation is the part of one agent that is given to one role of one framework.
type Allocation struct {
	Framework, Role, Agent string
	Resources              resource.List // marked as allocated to Role
}

// A Subscription says what a connected framework may be offered.
type Subscription struct {
	Roles    []string
	GPUAware bool
}

type agent struct {
	id      string
	hasGPUs bool // as a scalar, which is the only kind that Mesos knows of
	free    resource.List
}

// A client is one role of a connected framework.
type client struct {
	framework, role      string
	gpuAware, suppressed bool
	filters              []filter
	offers               int // how many it has had
}

type filter struct {
	agent   string
	refused resource.List
	until   time.Time
}

// An Allocator offers all that is free on an agent to the client that has had the fewest offers.
// Mesos weighs frameworks' shares instead, but an embedded cluster serves one scheduler.
type Allocator struct {
	interval time.Duration
	agents   []*agent
	clients  []*client
}

// New returns an allocator whose Allocate will be called at least once per interval.
func New(interval time.Duration) *Allocator {
	return &Allocator{interval: interval}
}

// AddAgent makes an agent's resources available.
func (a *Allocator) AddAgent(id string, total resource.List) {
	a.agents = append(a.agents, &agent{id: id, hasGPUs: total.Scalars()["gpus"] > 0, free: total})
}

// Activate starts offers to a framework that gets none.
func (a *Allocator) Activate(framework string, s Subscription) {
	for _, role := range s.Roles {
		a.clients = append(a.clients, &client{framework: framework, role: role, gpuAware: s.GPUAware})
	}
}

// Deactivate stops offers to a framework and clears its filters. Its allocations stay.
func (a *Allocator) Deactivate(framework string) {
	a.clients = slices.DeleteFunc(a.clients, func(c *client) bool { return c.framework == framework })
}

// Suppress stops offers to a framework.
func (a *Allocator) Suppress(framework string) {
	for _, c := range a.clients {
		c.suppressed = c.suppressed || c.framework == framework
	}
}

// Revive undoes Suppress and clears the framework's filters.
func (a *Allocator) Revive(framework string) {
	for _, c := range a.clients {
		if c.framework == framework {
			c.suppressed, c.filters = false, nil
		}
	}
}

// Wanted reports whether any framework takes offers.
func (a *Allocator) Wanted() bool {
	return slices.ContainsFunc(a.clients, func(c *client) bool { return !c.suppressed })
}

// Recover frees all or part of an earlier allocation.
func (a *Allocator) Recover(freed Allocation) {
	for _, ag := range a.agents {
		if ag.id == freed.Agent {
			ag.free = ag.free.Plus(freed.Resources.Unallocate())
		}
	}
}

// Refuse is Recover for resources that the framework turned down. Until the
// filter expires, it is offered that agent only if more is free there.
func (a *Allocator) Refuse(refused Allocation, filters *mesos.Filters, now time.Time) {
	a.Recover(refused)

	duration := defaultRefusal
	switch seconds := filters.GetRefuseSeconds(); {
	case seconds == 0 || refused.Resources.Empty():
		return
	case seconds > 0:
		duration = time.Duration(min(seconds, maxRefusal.Seconds()) * float64(time.Second))
	}
	for _, c := range a.clients {
		if c.framework == refused.Framework && c.role == refused.Role {
			c.filters = append(c.filters, filter{refused.Agent, refused.Resources.Unallocate(), now.Add(max(duration, a.interval))})
		}
	}
}

// Allocate hands out what is free. It stays allocated until it is recovered.
func (a *Allocator) Allocate(now time.Time) []Allocation {
	for _, c := range a.clients {
		c.filters = slices.DeleteFunc(c.filters, func(f filter) bool { return !now.Before(f.until) })
	}
	var allocations []Allocation
	for _, ag := range a.agents {
		if scalars := ag.free.Scalars(); scalars["cpus"] < minCPUs && scalars["mem"] < minMem {
			continue
		}
		clients := slices.SortedStableFunc(slices.Values(a.clients), func(x, y *client) int { return cmp.Compare(x.offers, y.offers) })
		if i := slices.IndexFunc(clients, ag.suits); i >= 0 {
			c := clients[i]
			c.offers++
			allocations = append(allocations, Allocation{c.framework, c.role, ag.id, ag.free.Allocate(c.role)})
			ag.free = resource.List{}
		}
	}
	return allocations
}

// suits reports whether a client may be offered what is free on the agent.
func (ag *agent) suits(c *client) bool {
	refused := slices.ContainsFunc(c.filters, func(f filter) bool { return f.agent == ag.id && f.refused.Contains(ag.free) })
	return !refused && !c.suppressed && (c.gpuAware || !ag.hasGPUs)
}
