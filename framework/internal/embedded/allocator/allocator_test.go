package allocator

import (
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

var (
	epoch  = time.Unix(0, 0)
	anyone = Subscription{Roles: []string{"*"}}
)

func parse(t *testing.T, text string) resource.List {
	t.Helper()
	list, err := resource.Parse(text)
	require.NoError(t, err)
	return list
}

func withAgent(t *testing.T, resources string, s Subscription) *Allocator {
	t.Helper()
	a := New(time.Second)
	a.AddAgent("agent", parse(t, resources))
	a.Activate("first", s)
	return a
}

func only(t *testing.T, allocations []Allocation) Allocation {
	t.Helper()
	require.Len(t, allocations, 1)
	return allocations[0]
}

func TestFilterDuration(t *testing.T) {
	for seconds, want := range map[*float64]time.Duration{
		nil: 5 * time.Second, new(-1.0): 5 * time.Second, new(30.0): 30 * time.Second,
		new(0.001): time.Second, new(1e30): 365 * 24 * time.Hour,
	} {
		a := withAgent(t, "cpus:1", anyone)
		a.Refuse(only(t, a.Allocate(epoch)), &mesos.Filters{RefuseSeconds: seconds}, epoch)
		assert.Empty(t, a.Allocate(epoch.Add(want-1)), want)
		assert.Len(t, a.Allocate(epoch.Add(want)), 1, want)
	}
}

func TestFilterHidesOnlySubsets(t *testing.T) {
	a := withAgent(t, "cpus:2;ids:{a,b}", anyone)
	all := only(t, a.Allocate(epoch))
	used, rest := all, all
	used.Resources = parse(t, "ids:{a}").Allocate("*")
	rest.Resources = all.Resources.Minus(used.Resources)

	a.Refuse(rest, nil, epoch)
	assert.Empty(t, a.Allocate(epoch))
	a.Recover(used)
	assert.True(t, only(t, a.Allocate(epoch)).Resources.Contains(all.Resources))
}

func TestMinimumAllocatable(t *testing.T) {
	for text, want := range map[string]int{"cpus:0.01": 1, "mem:32": 1, "cpus:0.009;mem:31;ids:{a}": 0} {
		assert.Len(t, withAgent(t, text, anyone).Allocate(epoch), want, text)
	}
}

func TestFairness(t *testing.T) {
	a := withAgent(t, "cpus:4", anyone)
	a.Activate("second", anyone)
	for _, want := range []string{"first", "second", "first", "second"} {
		allocation := only(t, a.Allocate(epoch))
		assert.Equal(t, want, allocation.Framework, "equals take turns")
		a.Recover(allocation)
	}
}
