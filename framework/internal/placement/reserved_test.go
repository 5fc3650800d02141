package placement_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// partlyReserved has 1.5 of its 4 cpus, its first GPU and port 102 reserved for ml.
func partlyReserved() *placement.Offer {
	o := offer("x", nil, uuid(1), uuid(2))
	o.Free.Split = &placement.Split{
		Roles:      []string{"ml"},
		Reserved:   placement.Resources{CPUs: 1500, Mem: 500_000, GPUItems: []string{uuid(1)}, Ports: []placement.PortRange{{Begin: 102, End: 102}}},
		Unreserved: placement.Resources{CPUs: 2500, Mem: 500_000, GPUItems: []string{uuid(2)}, Ports: []placement.PortRange{{Begin: 100, End: 101}}},
	}
	return o
}

func TestAcceptedResourceRoles(t *testing.T) {
	for _, test := range []struct {
		accepted []string
		tasks    int
		gpu      string
		port     int
	}{
		{nil, 3, uuid(1), 102},
		{[]string{"*", "ml"}, 3, uuid(1), 102},
		{[]string{"ml"}, 1, uuid(1), 102},
		{[]string{"*"}, 2, uuid(2), 101},
		{[]string{"*", "web"}, 2, uuid(2), 101},
		{[]string{"web"}, 0, "", 0},
	} {
		offers := []*placement.Offer{partlyReserved()}
		request, tasks := placement.NewRequest(&job.Role{CPUs: 1, ResourceRoles: test.accepted}, nil, placement.AllAvailable), 0
		for _, ok := request.Place(offers); ok; _, ok = request.Place(offers) {
			tasks++
		}
		assert.Equal(t, test.tasks, tasks, "%q", test.accepted)
		if tasks < 3 {
			assert.Contains(t, request.Explain(offers).Text, "only resources of the acceptedResourceRoles")
		}
		if tasks > 0 {
			p := place(t, job.Role{GPUs: 1, Ports: []job.Port{{}}, ResourceRoles: test.accepted}, nil, partlyReserved())
			assert.Equal(t, []string{test.gpu}, gpu.IDs(p.GPUs))
			assert.Equal(t, []int{test.port}, p.Ports)
			assert.Equal(t, test.gpu == uuid(2), p.Used.KeepsOffReserved)
		}
	}
}

func TestATaskThatAcceptsAnyRoleSpendsTheReservationFirst(t *testing.T) {
	o := partlyReserved()
	place(t, job.Role{CPUs: 1.99}, nil, o)
	assert.Zero(t, o.Free.Split.Reserved.CPUs)
	assert.Equal(t, placement.Milli(2000), o.Free.Split.Unreserved.CPUs)
}
