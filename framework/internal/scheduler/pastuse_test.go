package scheduler_test

import (
	"math"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// occupy has user a run eight tasks for so long.
func (f *farm) occupy(d time.Duration, gpus int, change ...func(*job.Spec)) {
	f.add("/before", gpus, 8, append(change, owner("a"))...)
	require.Len(f.t, f.cycle(), 8)
	f.pass(d)
	for range 8 {
		f.end("/before", job.TaskFinished)
	}
}

// compete has users a and b each ask for all eight GPUs, and returns how many each gets.
func (f *farm) compete() [2]int {
	f.add("/a", 1, 1000, owner("a"))
	f.add("/b", 1, 1000, owner("b"))
	f.cycle()
	return [2]int{f.count("/a"), f.count("/b")}
}

func TestWhoHadTheClusterYesterdayYieldsToday(t *testing.T) {
	for name, meanwhile := range map[string]func(*farm){
		"nothing":   func(*farm) {},
		"a restart": (*farm).restart,
		"pruning and a restart": func(f *farm) {
			require.Len(t, f.prune(job.Retention{For: time.Hour}, 100), 1)
			f.restart()
		},
	} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 8})
		f.occupy(12*time.Hour, 1)
		f.pass(12 * time.Hour)
		meanwhile(f)
		require.Equal(t, [2]int{0, 8}, f.compete(), name)

		// Tasks of an hour each. Once b has had about as much, they share.
		var hoursOfA int
		for hour := 1; hour <= 24; hour++ {
			f.pass(time.Hour)
			for len(f.live) > 0 {
				f.end(f.live[0].JobID, job.TaskFinished)
			}
			f.cycle()
			if hoursOfA += f.count("/a"); hour == 9 {
				assert.Zero(t, hoursOfA, name)
			}
		}
		assert.InDelta(t, 4, f.count("/a"), 1, name)
	}
}

func TestALittlePastUseDecidesLittle(t *testing.T) {
	for past, want := range map[time.Duration][2]int{0: {4, 4}, 10 * time.Second: {4, 4}, 29 * time.Minute: {2, 6}} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 8})
		f.occupy(past, 1)
		assert.Equal(t, want, f.compete(), past)
	}
}

func TestUsersWithEqualPastsTakeTurnsWithinACycle(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 8})
	require.Equal(t, [2]int{4, 4}, f.compete())
	f.pass(3 * day)
	for len(f.live) > 0 {
		f.end(f.live[0].JobID, job.TaskFinished)
	}
	started := f.cycle()
	require.Len(t, started, 8)
	for i := 0; i < 8; i += 2 {
		assert.NotEqual(t, started[i], started[i+1], started)
	}
}

func TestCPUsAndMemoryAreChargedToo(t *testing.T) {
	for want, size := range map[float64]func(*job.Spec){1.5: cpus(1.5), 1500.0 * 8 / sharing.MemPerGPU: func(s *job.Spec) { s.Roles[0].CPUs, s.Roles[0].Mem = 0.01, 1500 }} {
		f := newFarm(t, sharing.Config{HalfLife: sharing.NoDecay}, map[string]int{"x": 8})
		f.occupy(100*time.Hour, 0, size)
		assert.InDelta(t, 100*want, f.quota("a").PastGPUHours, 0.01)
		assert.Equal(t, [2]int{0, 8}, f.compete())
	}
}

func TestPastUseHalvesWithEachHalfLife(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 8})
	f.occupy(7*day, 1)
	had := 8 * 7 * 24 * 0.5 / math.Ln2
	assert.InDelta(t, had, f.quota("a").PastGPUHours, 1e-6)
	f.pass(7 * day)
	assert.InDelta(t, had/2, f.quota("a").PastGPUHours, 1e-6)

	f.reconfigure(sharing.Config{HalfLife: time.Hour})
	f.pass(time.Hour)
	f.restart()
	assert.InDelta(t, had/4, f.quota("a").PastGPUHours, 1e-4, "a new half-life counts from the change")
	f.pass(2 * day)
	assert.Empty(t, f.Quotas(f.now))
	f.reconfigure(sharing.Config{})
	assert.Empty(t, f.stored().PastUse.GPUSeconds)
}

func TestACrashLosesNoPastUseAndTheOutageCounts(t *testing.T) {
	f := newFarm(t, sharing.Config{HalfLife: sharing.NoDecay}, map[string]int{"x": 8})
	f.add("/long", 2, 1, owner("a"))
	for range 10 {
		f.add("/short", 1, 1, owner("a"))
		f.cycle()
		f.pass(time.Hour)
		f.end("/short", job.TaskFinished)
	}
	f.now = f.now.Add(5 * time.Hour)
	f.restart()
	assert.InDelta(t, 10+2*15, f.quota("a").PastGPUHours, 0.001)
	assert.Zero(t, f.pastUseWrites, "the attempts tell all")

	require.Len(t, f.prune(job.Retention{For: time.Hour}, 5), 5)
	require.Len(t, f.prune(job.Retention{For: time.Hour}, 4), 4)
	assert.Equal(t, 1, f.pastUseWrites)
	f.now = f.now.Add(time.Hour)
	f.restart()
	assert.InDelta(t, 10+2*16, f.quota("a").PastGPUHours, 0.001)
}

func TestTheAttemptsThatATaskNoLongerKeepsStayCharged(t *testing.T) {
	f := newFarm(t, sharing.Config{HalfLife: sharing.NoDecay}, map[string]int{"x": 1})
	f.add("/a", 1, 1, owner("a"), func(s *job.Spec) { s.Restart, s.Retries = job.RestartAlways, job.Unlimited })
	for range 250 {
		require.Len(t, f.cycle(), 1)
		f.pass(time.Hour)
		f.end("/a", job.TaskFinished)
	}
	f.restart()
	assert.InDelta(t, 250, f.quota("a").PastGPUHours, 0.001)
	assert.Equal(t, 2, f.pastUseWrites)
}

func TestAnAttemptIsNotChargedWhileItIsGivenUp(t *testing.T) {
	f := newFarm(t, sharing.Config{HalfLife: sharing.NoDecay}, map[string]int{"x": 1})
	f.add("/a", 1, 1, owner("a"))
	f.cycle()
	f.step(fromMaster(f.live[0], job.TaskUnreachable))
	f.pass(time.Hour)
	f.pass(day)
	f.step(fromAgent(f.live[0], job.TaskRunning))
	f.pass(time.Hour)
	f.restart()
	assert.InDelta(t, 2, f.quota("a").PastGPUHours, 0.001)
}

// setBack returns what time.Now would give if the wall clock were set back at that time: its monotonic reading stays.
func setBack(t *testing.T, now time.Time, by time.Duration) time.Time {
	type layout struct {
		_         uint64
		monotonic time.Duration
	}
	then := now.Add(-by)
	(*layout)(unsafe.Pointer(&then)).monotonic += by //nolint:gosec // package time has no other way to make one
	require.Equal(t, []time.Duration{0, by}, []time.Duration{now.Sub(then), now.Round(0).Sub(then)})
	return then
}

func TestPastUseIsCountedOnAfterTheClockIsSetBack(t *testing.T) {
	for _, pruned := range []bool{false, true} {
		f := newFarm(t, sharing.Config{HalfLife: sharing.NoDecay}, map[string]int{"x": 8})
		f.now = time.Now().Add(time.Until(f.now) + time.Second) //nolint:forbidigo // for its monotonic reading
		f.occupy(time.Hour, 1)
		if f.pass(day); pruned {
			require.Len(t, f.prune(job.Retention{For: time.Hour}, 100), 1)
		}
		f.now = setBack(t, f.now, 365*day)
		f.occupy(time.Hour, 1)
		f.restart()
		assert.InDelta(t, 16, f.quota("a").PastGPUHours, 0.001)

		f.add("/long", 1, 1, owner("a"))
		f.cycle()
		f.pass(time.Hour)
		f.restart()
		assert.InDelta(t, 17, f.quota("a").PastGPUHours, 0.001, "a task that still runs counts too")
	}
}

func TestAStartWithTheClockBehindCountsNothingTwice(t *testing.T) {
	for _, stored := range []bool{false, true} {
		f := newFarm(t, sharing.Config{HalfLife: sharing.NoDecay}, map[string]int{"x": 9})
		f.add("/long", 1, 1, owner("a"))
		f.cycle()
		if f.occupy(10*time.Hour, 1); stored {
			f.reconfigure(f.config.Sharing)
		}
		for round := range 4 {
			f.now = f.now.Add(-12 * time.Hour)
			f.restart()
			assert.InDelta(t, 90, f.quota("a").PastGPUHours, 0.001)
			if f.now = f.now.Add(12 * time.Hour); round%2 == 0 { // or else it is set right while the server is down
				f.pass(0)
			}
			f.restart()
			assert.InDelta(t, 90, f.quota("a").PastGPUHours, 0.001)
		}
		writes := f.pastUseWrites
		f.pass(time.Hour)
		f.restart()
		assert.InDelta(t, 91, f.quota("a").PastGPUHours, 0.001)
		assert.Equal(t, writes, f.pastUseWrites, "the attempts tell all again")
	}
}

func TestACommandWithNoTimeErasesNoPastUse(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 8})
	f.occupy(time.Hour, 1)
	f.reconfigure(f.config.Sharing)
	had := f.quota("a").PastGPUHours
	f.crash()
	require.NoError(t, f.Apply(time.Time{}, scheduler.FleetSettings{}))
	f.flush()
	f.restart()
	assert.InDelta(t, had, f.quota("a").PastGPUHours, 0.001)
}
