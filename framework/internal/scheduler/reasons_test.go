package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// reasonOnceOffered lets the job see every agent, and returns why it still waits.
func (f *farm) reasonOnceOffered(id string) string {
	f.pass(3 * time.Second)
	require.Empty(f.t, f.cycle())
	return f.reason(id)
}

func TestAJobThatOnlyWaitsItsTurnIsNotToldThatItCannotRun(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4, "y": 4})
	f.cycle()
	require.NoError(t, f.Apply(f.now, scheduler.DisableGPU{Name: uuid("x", 0)}))
	f.add("/four", 4, 1)
	f.add("/three", 3, 1)
	require.Len(t, f.cycle(), 2)

	f.add("/one", 1, 1)
	assert.Equal(t, "Waiting for 1 GPU: all 7 are in use, with 1 more drained or out of use.", f.reasonOnceOffered("/one"))
	f.kill("/one")
	f.add("/large", 4, 1)
	assert.Equal(t, "Waiting for 4 GPUs: all 7 are in use, with 1 more drained or out of use.", f.reasonOnceOffered("/large"))
}

func TestADrainedHostsGPUsAreNotCountedAsFree(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4, "y": 4})
	require.NoError(t, f.Apply(f.now, scheduler.Drain{Host: "y"}))
	f.add("/four", 4, 1)
	f.cycle()
	f.add("/one", 1, 1)
	assert.Equal(t, "Waiting for 1 GPU: all 4 are in use, with 4 more drained or out of use.", f.reasonOnceOffered("/one"))

	require.NoError(t, f.Apply(f.now, scheduler.Drain{Host: "x"}))
	assert.Equal(t, "Cannot run on any agent now, not even on y: it is drained; see tfmesos undrain.", f.reasonOnceOffered("/one"))
}

func TestBothSidesOfAPreemptionAreToldOfIt(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/low", 1, 1, yields)
	f.cycle()
	f.add("/urgent", 1, 1, priority(1))
	f.pass(10 * time.Second)
	assert.Equal(t, "Waiting for tasks of lower priority to stop and make room.", f.reason("/urgent"))
	assert.Equal(t, "Stopping to make room for /urgent, which has a higher priority.", f.reason("/low"))
}

func TestAnOfferThatComesBeforeATasksEndAddsNoGPUToItsAgent(t *testing.T) {
	h := newHost(t)
	offer := func(gpus int) *placement.Offer {
		o := setOffer("x")
		o.Free.GPUCount = gpus
		return o
	}
	h.submit(spec("/a", 1))
	h.submit(spec("/b", 3))
	h.answer(h.offer(offer(4))[0])
	for _, launch := range h.offer(offer(4)) {
		h.step(fromAgent(launch, job.TaskRunning))
	}
	require.Equal(t, job.Running, h.run("/b").State())

	h.submit(spec("/next", 4))
	require.Empty(t, h.offer(offer(1)), "the GPU of /a, whose end is not yet heard")
	assert.Contains(t, h.reason("/next"), "Waiting for 4 GPUs")
}
