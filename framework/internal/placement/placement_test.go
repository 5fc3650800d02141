package placement_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

type ledger map[string]placement.Availability

func (l ledger) of(_, gpuID string) placement.Availability { return l[gpuID] }

func uuid(n int) string { return fmt.Sprintf("GPU-00000000-0000-4000-8000-%012d", n) }

// offer offers the whole of an agent with 4 cpus, 1000 MiB and the GPUs.
func offer(host string, attributes map[string]string, gpus ...string) *placement.Offer {
	all := placement.Resources{CPUs: 4000, Mem: 1_000_000, GPUItems: gpus, Ports: []placement.PortRange{{Begin: 100, End: 102}}}
	agent := &placement.Agent{ID: host, Hostname: host, Attributes: attributes, Host: gpu.Describe(attributes, nil), Total: all}
	return &placement.Offer{Agent: agent, Free: all}
}

func scalar(o *placement.Offer, free, total int) *placement.Offer {
	o.Free.GPUCount, o.Agent.Total.GPUCount = free, total
	return o
}

func place(t *testing.T, role job.Role, held ledger, offers ...*placement.Offer) placement.Placement {
	t.Helper()
	p, ok := placement.NewRequest(&role, nil, held.of).Place(offers)
	require.True(t, ok)
	return p
}

func TestTheAgentWithTheFewestFreeGPUsThatFitsIsChosen(t *testing.T) {
	for gpus, want := range []string{"none", "two", "two", "three"} {
		offers := []*placement.Offer{offer("three", nil, uuid(1), uuid(2), uuid(3)), offer("two", nil, uuid(4), uuid(5)), offer("none", nil)}
		assert.Equal(t, want, place(t, job.Role{GPUs: gpus}, nil, offers...).Offer.Agent.Hostname)
	}
}

func TestATaskTakesItsShareAndTheExecutorsFromTheOffer(t *testing.T) {
	o := offer("x", nil, uuid(1), uuid(2), uuid(3))
	role := job.Role{CPUs: 0.1 + 0.2, Mem: 68, GPUs: 1, RequirePorts: true, Ports: []job.Port{{}, {Number: 102}}}
	p := place(t, role, ledger{uuid(1): placement.Allocated}, o)
	assert.Equal(t, []int{101, 102}, p.Ports)
	assert.Equal(t, []string{uuid(2)}, gpu.IDs(p.GPUs))
	assert.Equal(t, placement.Resources{
		CPUs: 3690, Mem: 900_000, GPUItems: []string{uuid(1), uuid(3)}, Ports: []placement.PortRange{{Begin: 100, End: 100}},
	}, o.Free)
}

func TestCardsDeclaredTwiceAreHandedOutOnce(t *testing.T) {
	o := scalar(offer("x", map[string]string{"gpu_ids": uuid(1) + "," + uuid(2)}, uuid(1), uuid(2)), 2, 2)
	assert.Zero(t, place(t, job.Role{GPUs: 2}, nil, o).Used.GPUCount)
	_, ok := placement.NewRequest(&job.Role{GPUs: 1}, nil, placement.AllAvailable).Place([]*placement.Offer{o})
	assert.False(t, ok, "the scalar counts the cards that the set has just given out")
}

func TestConstraints(t *testing.T) {
	for _, test := range []struct {
		constraint job.Constraint
		want       string // the hosts of up to five tasks
	}{
		{job.Constraint{Field: "hostname", Operator: job.Unique}, "abcd"},
		{job.Constraint{Field: "rack", Operator: job.Unique}, "ac"},
		{job.Constraint{Field: "rack", Operator: job.MaxPer, Value: "2"}, "aacc"},
		{job.Constraint{Field: "rack", Operator: job.Cluster}, "aaabb"},
		{job.Constraint{Field: "rack", Operator: job.Cluster, Value: "2.50"}, "ccc"},
		{job.Constraint{Field: "rack", Operator: job.Is, Value: "2.5"}, "ccc"},
		{job.Constraint{Field: "rack", Operator: job.Like, Value: "left"}, ""},
		{job.Constraint{Field: "rack", Operator: job.Like, Value: "x|left.*"}, "aaabb"},
		{job.Constraint{Field: "rack", Operator: job.Unlike, Value: "left.*"}, "cccdd"},
		{job.Constraint{Field: "rack", Operator: job.GroupBy}, "acaca"},
		{job.Constraint{Field: "rack", Operator: job.GroupBy, Value: "3"}, "ac"},
		{job.Constraint{Field: "@zone", Operator: job.Is, Value: "z"}, "ddd"},
	} {
		left := map[string]string{"rack": "left-1"}
		offers := []*placement.Offer{offer("a", left), offer("b", left), offer("c", map[string]string{"rack": "2.5"}), offer("d", nil)}
		offers[3].Agent.Zone = "z"
		request := placement.NewRequest(&job.Role{CPUs: 1, Constraints: []job.Constraint{test.constraint}}, nil, placement.AllAvailable)
		hosts := ""
		for range 5 {
			if p, ok := request.Place(offers); ok {
				hosts += p.Offer.Agent.Hostname
			}
		}
		assert.Equal(t, test.want, hosts, "%v", test.constraint)
	}
}

func TestExplain(t *testing.T) {
	busy := offer("busy", nil, uuid(1), uuid(2))
	busy.Free.GPUItems = nil
	for _, test := range []struct {
		role   job.Role
		offers []*placement.Offer
		want   string
	}{
		{job.Role{CPUs: 1}, nil, "No agent has made an offer yet"},
		{
			job.Role{CPUs: 1, Mem: 1000}, []*placement.Offer{offer("x", nil)},
			"No agent has more than 968 MiB of memory, and this job asks for 1000.",
		},
		{job.Role{GPUs: 1}, []*placement.Offer{offer("x", nil), offer("y", nil)}, "No agent has any GPUs, and this job asks for 1."},
		{
			job.Role{GPUs: 2}, []*placement.Offer{offer("small", nil, uuid(3)), busy},
			"Waiting for 2 GPUs on one suitable agent: 2 of 3 are in use.",
		},
		{job.Role{GPUs: 1}, []*placement.Offer{offer("cpu", nil), scalar(offer("anonymous", nil), 2, 2)}, "gpu_ids"},
		{job.Role{RequirePorts: true, Ports: []job.Port{{Number: 80}}}, []*placement.Offer{offer("x", nil)}, "port 80"},
		{
			job.Role{Constraints: []job.Constraint{{Field: "rack", Operator: job.Is, Value: "1"}}}, []*placement.Offer{offer("x", nil)},
			`No agent meets the constraint ["rack", "IS", "1"].`,
		},
	} {
		assert.Contains(t, placement.NewRequest(&test.role, nil, placement.AllAvailable).Explain(test.offers).Text, test.want)
	}
	assert.Empty(t, placement.NewRequest(&job.Role{}, nil, placement.AllAvailable).Explain([]*placement.Offer{offer("x", nil)}))
}

func TestAJobThatIsExcludedFromItsOnlyLargeAgentIsToldSo(t *testing.T) {
	request := placement.NewRequest(&job.Role{GPUs: 1}, nil, placement.AllAvailable)
	request.Excludes = func(on *placement.Agent) bool { return on.Hostname == "large" }
	why := request.Explain([]*placement.Offer{offer("small", nil), offer("large", nil, uuid(1))})
	assert.Equal(t, "Cannot run on any agent now, not even on large: the job has failed its check on that host.", why.Text)
}
