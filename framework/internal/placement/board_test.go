package placement_test

import (
	"fmt"
	"math/rand/v2" //nolint:depguard // it is seeded
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// rack offers a whole agent with 12 cpus for each GPU.
func rack(host string, gpus int, model string, memoryMiB int64) *placement.Offer {
	o := offer(host, nil)
	o.Free.CPUs, o.Free.Mem = placement.Milli(gpus)*12_000, 1e9
	for i := range gpus {
		id := fmt.Sprintf("GPU-%s-%d", host, i)
		o.Free.GPUItems = append(o.Free.GPUItems, id)
		o.Agent.Host.Devices = append(o.Agent.Host.Devices, gpu.Device{ID: id, Model: model, MemoryMiB: memoryMiB})
	}
	o.Agent.Total = o.Free
	return o
}

func TestABoardPlacesAsASearchOfAllOffersWould(t *testing.T) {
	for seed := range uint64(10) {
		rng, demand := rand.New(rand.NewPCG(seed, 0)), &placement.Demand{}
		var listed, searched []*placement.Offer
		for i := range 60 {
			gpus, model := 1<<rng.IntN(4), []string{"T4", "A100"}[rng.IntN(2)]
			listed, searched = append(listed, rack(fmt.Sprint(i), gpus, model, 1)), append(searched, rack(fmt.Sprint(i), gpus, model, 1))
		}
		var requests [][2]*placement.Request
		for range 6 {
			role := &job.Role{Instances: 1, GPUs: rng.IntN(3), CPUs: float64(1 + rng.IntN(20)), GPUModels: []string{"T4"}[:rng.IntN(2)]}
			role.Constraints = []job.Constraint{{Field: "hostname", Operator: job.MaxPer, Value: "2"}}[:rng.IntN(2)]
			demand.Observe(role)
			pair := [2]*placement.Request{placement.NewRequest(role, nil, placement.AllAvailable), placement.NewRequest(role, nil, placement.AllAvailable)}
			requests = append(requests, pair)
		}

		board, placed := placement.NewBoard(listed), 0
		for i := range 400 {
			if i%25 == 0 {
				setPrices(demand, listed)
				setPrices(demand, searched)
				board.Repriced()
			}
			pair := requests[rng.IntN(len(requests))]
			got, ok := board.Place(pair[0])
			want, fits := pair[1].Place(searched)
			if require.Equal(t, fits, ok, "seed %d", seed); ok {
				require.Equal(t, want.Offer.Agent.ID, got.Offer.Agent.ID, "seed %d", seed)
				placed++
			}
		}
		assert.Greater(t, placed, 60)
	}
}

func TestModelsAreNamedByWholeWords(t *testing.T) {
	for asked, fits := range map[string]bool{"A100": true, "a100 80gb": true, "A100-SXM4": true, "NVIDIA A100-SXM4-80GB": true, "A10": false, "A100 40GB": false} {
		offers := []*placement.Offer{rack("x", 1, "NVIDIA A100-SXM4-80GB", 81920)}
		why := placement.NewRequest(&job.Role{GPUs: 1, GPUModels: []string{asked}}, nil, placement.AllAvailable).Explain(offers).Text
		if assert.Equal(t, fits, why == "", asked); !fits {
			assert.Contains(t, why, "the job asks for the model "+asked+", and its GPUs are NVIDIA A100-SXM4-80GB with 81920 MiB")
		}
	}
}

func TestAMixedAgentGivesOnlyTheGPUsThatWillDo(t *testing.T) {
	mixed := rack("x", 3, "Tesla T4", 15360)
	mixed.Agent.Host.Devices[1].MemoryMiB = 32768
	role := job.Role{GPUs: 1, GPUMemoryMiB: 20_000}
	assert.Equal(t, []string{"GPU-x-1"}, place(t, role, nil, mixed).Used.GPUItems)
	assert.Contains(t, placement.NewRequest(&role, nil, placement.AllAvailable).Explain([]*placement.Offer{mixed}).Text, "rules out 2 of its free GPUs")

	mixed = rack("x", 2, "Tesla T4", 15360)
	mixed.Agent.Host.Devices[0].MemoryMiB, mixed.Agent.Host.Runtime = 32768, gpu.RuntimeMesos
	assert.NotEmpty(t, placement.NewRequest(&role, nil, placement.AllAvailable).Obstacle(scalar(mixed, 2, 2)), "Mesos's isolator might choose the other")
}

func TestTheBestLinkedGPUsAreTakenAndTheBestPairsLeft(t *testing.T) {
	for _, size := range []int{8, 24} { // every set is tried, and they are too many for that
		o := rack("x", size, "", 0)
		for a := range size {
			for b := a + 1; b < size; b++ {
				kind := map[bool]string{true: "NV2", false: "SYS"}[b-a == size/2]
				o.Agent.Host.Links = append(o.Agent.Host.Links, gpu.Link{A: o.Free.GPUItems[a], B: o.Free.GPUItems[b], Kind: kind})
			}
		}
		take := func(count int) []string {
			p := place(t, job.Role{GPUs: count}, nil, o)
			assert.Equal(t, p.Used.GPUItems, gpu.IDs(p.GPUs))
			return p.Used.GPUItems
		}
		assert.Equal(t, []string{"GPU-x-0"}, take(1))
		assert.Equal(t, []string{"GPU-x-1", fmt.Sprint("GPU-x-", 1+size/2)}, take(2))
		assert.Equal(t, []string{fmt.Sprint("GPU-x-", size/2)}, take(1), "the one whose partner is gone")
	}
}
