package placement_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

var anyGPU = job.Role{Instances: 8, GPUs: 1}

func setPrices(demand *placement.Demand, offers []*placement.Offer) {
	var supply []placement.Supply
	for _, o := range offers {
		supply = append(supply, placement.Supply{Agent: o.Agent, Free: o.Spare()})
	}
	demand.SetPrices(supply)
}

// placeAmid returns the agent that a task of the role gets after those roles have been submitted.
func placeAmid(t *testing.T, role job.Role, submitted []job.Role, offers ...*placement.Offer) string {
	demand := &placement.Demand{}
	for i := range submitted {
		demand.Observe(&submitted[i])
	}
	setPrices(demand, offers)
	p, ok := placement.NewRequest(&role, nil, placement.AllAvailable).Place(offers)
	require.True(t, ok)
	return p.Offer.Agent.ID
}

// withFree has tasks use all but so many of the offer's GPUs.
func withFree(gpus int, o *placement.Offer) *placement.Offer {
	o.Free.GPUItems = o.Free.GPUItems[:gpus]
	return o
}

func asking(model string, instances int) job.Role {
	return job.Role{Instances: instances, GPUs: 1, GPUModels: []string{model}}
}

func TestScarceGPUsAreSavedForTheJobsThatNeedThem(t *testing.T) {
	for want, picky := range map[string]job.Role{"a100": asking("T4", 1), "t4": {Instances: 1, GPUs: 1, GPUMemoryMiB: 40_000}} {
		assert.Equal(t, want, placeAmid(t, anyGPU, []job.Role{anyGPU, picky}, rack("a100", 4, "NVIDIA A100", 81920), rack("t4", 4, "Tesla T4", 15360)))
	}
}

func TestAModelIsScarceByWhatIsLeftOfIt(t *testing.T) {
	submitted := []job.Role{asking("A100", 20), asking("T4", 10)}
	for freeT4s, want := range map[int]string{7: "t4", 2: "a100"} {
		assert.Equal(t, want, placeAmid(t, anyGPU, submitted, withFree(7, rack("a100", 8, "A100", 0)), withFree(freeT4s, rack("t4", 8, "T4", 0))))
	}
}

func TestTheLastOfAModelIsKeptThoughNobodyHasAskedForIt(t *testing.T) {
	assert.Equal(t, "a100", placeAmid(t, anyGPU, []job.Role{anyGPU}, withFree(1, rack("t4", 8, "T4", 0)), withFree(7, rack("a100", 8, "A100", 0))))
}

func TestRecentDemandOutweighsOlderAndLargerDemand(t *testing.T) {
	submitted := []job.Role{asking("T4", 50_000)}
	choice := func() string {
		return placeAmid(t, anyGPU, submitted, rack("a100", 4, "A100", 0), rack("t4", 4, "T4", 0))
	}
	assert.Equal(t, "a100", choice())
	for range 100 {
		submitted = append(submitted, asking("A100", 100))
	}
	assert.Equal(t, "t4", choice())
}

func TestRoomIsLeftForTheSizesThatAreAskedFor(t *testing.T) {
	for gpus, want := range map[int]string{3: "four", 4: "three"} {
		submitted := []job.Role{anyGPU, {Instances: 4, GPUs: gpus}}
		assert.Equal(t, want, placeAmid(t, anyGPU, submitted, withFree(3, rack("three", 8, "", 0)), withFree(4, rack("four", 8, "", 0))))
	}
}

func TestACPUTaskStrandsNoGPU(t *testing.T) {
	tight, roomy := rack("tight", 2, "", 0), withFree(4, rack("roomy", 8, "", 0))
	assert.Equal(t, "roomy", placeAmid(t, job.Role{CPUs: 20}, []job.Role{{Instances: 1, GPUs: 1, CPUs: 10}}, tight, roomy))
}

func TestAnAgentThatMayDrainIsLeftToDoSo(t *testing.T) {
	for chance, want := range map[float64]string{0: "tighter", 0.5: "other"} {
		tighter, other := withFree(2, rack("tighter", 8, "", 0)), withFree(5, rack("other", 8, "", 0))
		tighter.Agent.DrainChance = chance
		assert.Equal(t, want, placeAmid(t, anyGPU, []job.Role{anyGPU, {Instances: 1, GPUs: 8}}, other, tighter))
	}
}
