package placement_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func TestMIGSlices(t *testing.T) {
	const card = "NVIDIA H100 80GB HBM3"
	found := []*tfmesospb.FoundGPU{
		{Uuid: "MIG-small", Model: card + " MIG 1g.5gb", MemoryMib: 4864},
		{Uuid: "MIG-part", Model: card + " MIG 1c.3g.40gb", MemoryMib: 40448},
		{Uuid: "MIG-large", Model: card + " MIG 3g.40gb", MemoryMib: 40448},
		{Uuid: "GPU-whole", Model: card, MemoryMib: 81559},
	}
	for name, c := range map[string]struct {
		driver string
		role   job.Role
		want   string
	}{
		"a slice that is large enough": {"550.1", job.Role{GPUs: 1, GPUMemoryMiB: 4768}, "MIG-small"},
		"a card's size means the card": {"550.1", job.Role{GPUs: 1, GPUModels: []string{"H100 80GB"}}, "GPU-whole"},
		"a model alone takes a slice":  {"550.1", job.Role{GPUs: 1, GPUModels: []string{"H100"}}, "MIG-small"},
		"a profile":                    {"550.1", job.Role{GPUs: 1, GPUModels: []string{"1g.5gb"}}, "MIG-small"},
		"two under an older driver":    {"565.57.01", job.Role{GPUs: 2}, "only one before driver 570"},
		"two under a newer one":        {"570.86.15", job.Role{GPUs: 2}, "MIG-small MIG-large"},
		"no slice beside a card":       {"570.86.15", job.Role{GPUs: 3}, "no whole card beside one"},
	} {
		o := offer("x", nil, "MIG-small", "MIG-part", "MIG-large", "GPU-whole")
		o.Agent.Host = gpu.Describe(nil, &tfmesospb.Discovery{Gpus: found, DriverVersion: c.driver})
		request := placement.NewRequest(&c.role, nil, placement.AllAvailable)
		if why := request.Explain([]*placement.Offer{o}).Text; why != "" {
			assert.Contains(t, why, c.want, name)
			continue
		}
		p, _ := request.Place([]*placement.Offer{o})
		assert.Equal(t, c.want, strings.Join(gpu.IDs(p.GPUs), " "), name)
		assert.Equal(t, gpu.IDs(p.GPUs), p.Used.GPUItems, name)
	}
}
