// Package allocator decides which framework is offered which resources. It has
// no clock and no lock: the master supplies both.
package allocator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

const (
	defaultRefusal = 5 * time.Second
	maxRefusal     = 365 * 24 * time.Hour
)

// defaultMinimums is Mesos's --min_allocatable_resources. An offer must reach one of them.
var defaultMinimums = []mesos.OfferFilters_ResourceQuantities{
	{Quantities: map[string]mesos.Value_Scalar{"cpus": {Value: 0.01}}},
	{Quantities: map[string]mesos.Value_Scalar{"mem": {Value: 32}}},
}

// An Allocation is part of one agent, held by one role of one framework.
type Allocation struct {
	Framework, Role, Agent string
	Resources              resource.List // marked as allocated to Role
}

// A Subscription says what a connected framework may be offered.
type Subscription struct {
	Roles, Suppressed []string
	GPUAware          bool
	OfferFilters      map[string]mesos.OfferFilters
}

type agent struct {
	id          string
	total, free resource.List
}

// A client is one role of one framework.
type client struct {
	framework, role string
	subscription    *Subscription // nil while it is to get no offers at all
	suppressed      bool
	filters         []filter
	allocated       map[string]resource.List // by agent
	turns           int                      // offers so far; breaks ties, so that equals take turns
}

type filter struct {
	agent   string
	refused resource.List
	until   time.Time
}

// An Allocator shares agents among frameworks by dominant resource fairness.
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
	a.agents = append(a.agents, &agent{id: id, total: total, free: total})
}

// Activate starts offers to a framework, on terms that replace any earlier ones.
func (a *Allocator) Activate(framework string, s Subscription) {
	a.Deactivate(framework)
	for _, role := range s.Roles {
		c := a.client(framework, role)
		if c == nil {
			c = &client{framework: framework, role: role, allocated: map[string]resource.List{}}
			a.clients = append(a.clients, c)
		}
		c.subscription, c.suppressed = &s, slices.Contains(s.Suppressed, role)
	}
}

// Deactivate stops offers to a framework and clears its filters. It keeps what it holds.
func (a *Allocator) Deactivate(framework string) {
	for _, c := range a.clientsOf(framework, nil) {
		c.subscription, c.filters = nil, nil
	}
}

// Remove forgets a framework and frees all that it holds.
func (a *Allocator) Remove(framework string) {
	for _, c := range a.clientsOf(framework, nil) {
		for _, ag := range a.agents {
			ag.free = ag.free.Plus(c.allocated[ag.id].Unallocate())
		}
	}
	a.clients = slices.DeleteFunc(a.clients, func(c *client) bool { return c.framework == framework })
}

// Suppress stops offers to the given roles of a framework; no roles means all.
func (a *Allocator) Suppress(framework string, roles []string) {
	for _, c := range a.clientsOf(framework, roles) {
		c.suppressed = true
	}
}

// Revive undoes Suppress and clears the roles' filters.
func (a *Allocator) Revive(framework string, roles []string) {
	for _, c := range a.clientsOf(framework, roles) {
		c.suppressed, c.filters = false, nil
	}
}

// Recover frees all or part of an earlier allocation.
func (a *Allocator) Recover(freed Allocation) {
	c := a.client(freed.Framework, freed.Role)
	c.allocated[freed.Agent] = c.allocated[freed.Agent].Minus(freed.Resources)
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
	c := a.client(refused.Framework, refused.Role)
	c.filters = append(c.filters, filter{refused.Agent, refused.Resources.Unallocate(), now.Add(max(duration, a.interval))})
}

// Allocate hands out what is free. It stays allocated until it is recovered.
func (a *Allocator) Allocate(now time.Time) []Allocation {
	for _, c := range a.clients {
		c.filters = slices.DeleteFunc(c.filters, func(f filter) bool { return !now.Before(f.until) })
	}
	var allocations []Allocation
	for _, ag := range a.agents {
		for _, c := range a.neediestFirst() {
			available := ag.free.AllocatableTo(c.role)
			if !c.wants(ag, available) {
				continue
			}
			allocated := available.Allocate(c.role)
			ag.free = ag.free.Minus(available)
			c.allocated[ag.id] = c.allocated[ag.id].Plus(allocated)
			c.turns++
			allocations = append(allocations, Allocation{c.framework, c.role, ag.id, allocated})
		}
	}
	return allocations
}

func (c *client) wants(ag *agent, available resource.List) bool {
	if c.subscription == nil || c.suppressed || available.Empty() {
		return false
	}
	if !c.subscription.GPUAware && ag.total.Scalars()["gpus"] > 0 {
		return false
	}
	return c.largeEnough(available) && !slices.ContainsFunc(c.filters, func(f filter) bool {
		return f.agent == ag.id && f.refused.Contains(available)
	})
}

func (c *client) largeEnough(available resource.List) bool {
	minimums := defaultMinimums
	if own := c.subscription.OfferFilters[c.role].MinAllocatableResources; own != nil {
		minimums = own.Quantities
	}
	scalars := available.Scalars()
	return len(minimums) == 0 || slices.ContainsFunc(minimums, func(m mesos.OfferFilters_ResourceQuantities) bool {
		for name, least := range m.Quantities {
			if scalars[name] < least.Value {
				return false
			}
		}
		return true
	})
}

// neediestFirst orders clients by their role's dominant share, then by their own.
func (a *Allocator) neediestFirst() []*client {
	var total resource.List
	for _, ag := range a.agents {
		total = total.Plus(ag.total)
	}
	totals := total.Scalars()
	share := func(allocated resource.List) (dominant float64) {
		for name, amount := range allocated.Scalars() {
			dominant = max(dominant, amount/totals[name])
		}
		return dominant
	}

	byRole, byClient := map[string]resource.List{}, map[*client]resource.List{}
	for _, c := range a.clients {
		for allocated := range maps.Values(c.allocated) {
			byRole[c.role] = byRole[c.role].Plus(allocated)
			byClient[c] = byClient[c].Plus(allocated)
		}
	}
	return slices.SortedStableFunc(slices.Values(a.clients), func(x, y *client) int {
		return cmp.Or(
			cmp.Compare(share(byRole[x.role]), share(byRole[y.role])),
			cmp.Compare(share(byClient[x]), share(byClient[y])),
			cmp.Compare(x.turns, y.turns),
		)
	})
}

func (a *Allocator) client(framework, role string) *client {
	if found := a.clientsOf(framework, []string{role}); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (a *Allocator) clientsOf(framework string, roles []string) []*client {
	var found []*client
	for _, c := range a.clients {
		if c.framework == framework && (len(roles) == 0 || slices.Contains(roles, c.role)) {
			found = append(found, c)
		}
	}
	return found
}
