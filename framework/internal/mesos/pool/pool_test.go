package pool

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

func scalar(name, role string, value float64) mesos.Resource {
	return mesos.Resource{Name: name, Role: &role, Type: mesos.SCALAR.Enum(), Scalar: &mesos.Value_Scalar{Value: value}}
}

func set(name, role string, items ...string) mesos.Resource {
	return mesos.Resource{Name: name, Role: &role, Type: mesos.SET.Enum(), Set: &mesos.Value_Set{Item: items}}
}

func ports(role string, begin, end uint64) mesos.Resource {
	ranges := &mesos.Value_Ranges{Range: []mesos.Value_Range{{Begin: begin, End: end}}}
	return mesos.Resource{Name: "ports", Role: &role, Type: mesos.RANGES.Enum(), Ranges: ranges}
}

func TestTasksAreCarvedFromReservedResourcesFirst(t *testing.T) {
	dynamic := func(r mesos.Resource) mesos.Resource {
		r.Reservation = &mesos.Resource_ReservationInfo{Principal: new("ops")}
		return r
	}
	revocable, volume := scalar("cpus", "*", 50), scalar("disk", "ml", 50)
	revocable.Revocable, volume.Disk = &mesos.Resource_RevocableInfo{}, &mesos.Resource_DiskInfo{}
	p := New([]mesos.Resource{
		scalar("cpus", "*", 1), dynamic(scalar("cpus", "ml", 0.3)), revocable, volume,
		set("cards", "*", "a", "b"), set("gpus", "ml", "c"), set("other", "*", "z"), ports("*", 10, 19), ports("ml", 80, 80),
	}, "cards")
	assert.Equal(t, placement.Resources{
		CPUs: 1300, GPUItems: []string{"c", "a", "b"}, Ports: []placement.PortRange{{Begin: 80, End: 80}, {Begin: 10, End: 19}},
		Split: &placement.Split{
			Roles:      []string{"ml"},
			Reserved:   placement.Resources{CPUs: 300, GPUItems: []string{"c"}, Ports: []placement.PortRange{{Begin: 80, End: 80}}},
			Unreserved: placement.Resources{CPUs: 1000, GPUItems: []string{"a", "b"}, Ports: []placement.PortRange{{Begin: 10, End: 19}}},
		},
	}, p.Sum())

	assert.Equal(t, []mesos.Resource{scalar("cpus", "*", 0.2)}, p.Take(placement.Resources{CPUs: 200, KeepsOffReserved: true}))
	assert.Equal(t, []mesos.Resource{dynamic(scalar("cpus", "ml", 0.1))}, p.Take(placement.Resources{CPUs: 100}))
	assert.Equal(t,
		[]mesos.Resource{
			dynamic(scalar("cpus", "ml", 0.2)), set("gpus", "ml", "c"), ports("ml", 80, 80),
			scalar("cpus", "*", 0.8), set("cards", "*", "b"), ports("*", 19, 19),
		},
		p.Take(placement.Resources{
			CPUs: 1000, GPUItems: []string{"b", "c"}, Ports: []placement.PortRange{{Begin: 19, End: 19}, {Begin: 80, End: 80}},
		}))
}
