package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// runFor runs jobs of so many GPUs one after another, each for the next of the times.
func (f *farm) runFor(gpus int, times ...time.Duration) {
	for _, d := range times {
		id := fmt.Sprint("/past", f.submitted)
		f.add(id, gpus, 1)
		require.Len(f.t, f.cycle(), 1)
		f.pass(d)
		f.end(id, job.TaskFinished)
	}
}

func TestTheSizesOfEndedJobsStillShapePackingAfterARestart(t *testing.T) {
	for gpus, want := range map[int]string{3: "/small@y", 4: "/small@x"} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 3, "y": 4})
		f.runFor(gpus, time.Minute, time.Minute, time.Minute)
		f.restart()
		f.add("/small", 1, 1)
		assert.Equal(t, []string{want}, f.cycle(), "after jobs of %d GPUs", gpus)
	}
}

func TestRoomIsReservedWhereEarlierRunTimesSayThatItComesFirst(t *testing.T) {
	const m, h = time.Minute, time.Hour
	for want, history := range map[string][]time.Duration{
		"x": {4 * h, 4 * h, 4 * h, 4 * h, 4 * h, 4 * h}, // so the old task is nearly done
		"y": {3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 30 * h},
	} {
		for _, restart := range []bool{false, true} {
			f := newFarm(t, sharing.Config{}, map[string]int{"x": 2, "y": 2})
			f.runFor(2, history...)
			f.add("/old", 2, 1)
			require.Equal(t, []string{"/old@x"}, f.cycle())
			f.pass(3 * h)
			f.add("/young", 2, 1)
			require.Equal(t, []string{"/young@y"}, f.cycle())
			if f.pass(m); restart {
				f.restart()
			}
			f.add("/large", 2, 1)
			f.cycle()
			assert.Equal(t, []string{want}, f.reservedOn("/large"), "restart: %v", restart)
		}
	}
}

func TestASmallTaskJoinsAServiceAndLeavesAnotherAgentToDrain(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4, "y": 4})
	f.runFor(4, time.Hour, time.Hour)
	f.add("/three", 3, 1)
	require.Equal(t, []string{"/three@x"}, f.cycle())
	f.submit(serviceSpec("v1", 1, 1))
	require.Equal(t, []string{"/web@x"}, f.cycle(), "an empty agent is kept whole")
	f.add("/other", 2, 1)
	require.Equal(t, []string{"/other@y"}, f.cycle())

	f.end("/three", job.TaskFinished)
	f.add("/two", 2, 1)
	assert.Equal(t, []string{"/two@x"}, f.cycle(), "it would fit y exactly")
}

func TestALargeTaskWaitsOnTwoAgentsIfTheClusterCanSpareThem(t *testing.T) {
	agents := map[string]int{}
	for _, name := range "abcdefghijkl" {
		agents[string(name)] = 4
	}
	f := newFarm(t, sharing.Config{}, agents)
	for name := range len(agents) {
		f.add(fmt.Sprint("/on-", string(rune('a'+name))), 3, 1)
		f.cycle()
	}
	f.add("/large", 4, 1)
	f.add("/small", 1, 20)
	assert.Len(t, f.cycle(), 10)
	require.Equal(t, []string{"a", "b"}, f.reservedOn("/large"))

	f.end("/on-b", job.TaskFinished)
	assert.Equal(t, []string{"/small@a", "/large@b"}, f.cycle())
}

func TestOneCycleDoesNotUseUpTheModelThatWasCheapestAtItsStart(t *testing.T) {
	agents := map[string]int{}
	for _, name := range "abcdefghijklmnopqrst" {
		agents[string(name)] = 4
	}
	f := newFarm(t, sharing.Config{}, agents)
	asking := func(model string) func(*job.Spec) {
		return func(s *job.Spec) { s.Roles[0].GPUModels = []string{model} }
	}
	f.add("/a100", 1, 10, asking("A100"))
	for _, discovery := range f.offer(f.offers(nil)...) {
		found, model := fromAgent(discovery, job.TaskFinished), []string{"A100", "T4"}[discovery.Agent.ID[0]%2]
		found.Discovery = &tfmesospb.Discovery{}
		for i := range 4 {
			found.Discovery.Gpus = append(found.Discovery.Gpus, &tfmesospb.FoundGPU{Uuid: uuid(discovery.Agent.ID, i), Model: model})
		}
		f.step(found)
	}
	require.Len(t, f.cycle(), 10)

	f.add("/sweep", 1, 50)
	f.add("/t4", 1, 4, asking("T4"))
	assert.Len(t, f.cycle(), 54)
}

func TestReservedRoomMovesToABetterAgentWithinAMinute(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4, "y": 4})
	f.add("/two", 2, 2)
	require.Equal(t, []string{"/two@x", "/two@x"}, f.cycle())
	f.add("/one", 1, 4)
	f.cycle()
	f.add("/large", 4, 1)
	f.cycle()
	require.Equal(t, []string{"x"}, f.reservedOn("/large"))

	for range 3 {
		f.end("/one", job.TaskFinished)
	}
	f.pass(time.Minute)
	f.cycle()
	assert.Equal(t, []string{"y"}, f.reservedOn("/large"))
}
