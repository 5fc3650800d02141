package placement_test

import (
	"math"
	"math/rand/v2" //nolint:depguard // it is seeded
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

func aged(age time.Duration) placement.Life {
	return placement.Life{Age: age, Left: placement.NoTimeout}
}

func survivalOf(runTime func(*rand.Rand) float64) *placement.Survival {
	rng, times := rand.New(rand.NewPCG(1, 0)), placement.RunTimes{}
	for range 5000 {
		times.Ended(time.Duration(runTime(rng) * float64(time.Second)))
	}
	return times.Survival()
}

func TestWhetherAnOldTaskEndsFirstIsLearnt(t *testing.T) {
	young, old := []placement.Life{aged(time.Minute)}, []placement.Life{aged(3 * time.Hour)}
	longTail := survivalOf(func(rng *rand.Rand) float64 { return 600 * math.Exp(2*rng.NormFloat64()) })
	assert.Less(t, 4*longTail.TimeUntilAllEnd(young), longTail.TimeUntilAllEnd(old))
	assert.Greater(t, longTail.EndsSoon(young[0]), longTail.EndsSoon(old[0]))

	fourHours := survivalOf(func(rng *rand.Rand) float64 { return 4*3600 + 600*rng.Float64() })
	assert.Greater(t, fourHours.TimeUntilAllEnd(young), 2*fourHours.TimeUntilAllEnd(old))
}

func TestTheTimeUntilAllEndIsCloseToThatOfDrawnTasks(t *testing.T) {
	runTime := func(rng *rand.Rand) float64 { return 1000 * math.Exp(1.5*rng.NormFloat64()) }
	survival, rng := survivalOf(runTime), rand.New(rand.NewPCG(2, 0))
	for _, count := range []int{1, 8} {
		const draws = 2000
		tasks, logs := make([]placement.Life, count), 0.0
		for i := range tasks {
			tasks[i] = aged(0)
		}
		for range draws {
			last := 0.0
			for range count {
				last = max(last, runTime(rng))
			}
			logs += math.Log(last)
		}
		assert.InEpsilon(t, math.Exp(logs/draws), survival.TimeUntilAllEnd(tasks), 0.15, "%d tasks", count)
	}
}

func TestTasksThatStillRunCountAsLong(t *testing.T) {
	var times placement.RunTimes
	for range 100 {
		times.Ended(time.Minute)
	}
	assert.Greater(t, times.Survival().EndsSoon(aged(0)), 0.95)
	for range 300 {
		times.Running(time.Hour)
	}
	assert.InDelta(t, 0.25, times.Survival().EndsSoon(aged(0)), 0.02)
}

func TestATimeoutBoundsWhatIsExpected(t *testing.T) {
	survival := survivalOf(func(*rand.Rand) float64 { return 36_000 })
	timed := placement.Life{Age: time.Minute, Left: time.Minute}
	assert.Less(t, survival.TimeUntilAllEnd([]placement.Life{timed}), 90.0)
	assert.Equal(t, 1.0, survival.EndsSoon(timed))

	service := placement.Life{Left: 20 * 24 * time.Hour, Service: true}
	assert.Greater(t, survival.TimeUntilAllEnd([]placement.Life{service}), 10*24*3600.0)
	assert.Zero(t, survival.EndsSoon(service))
}

func TestNothingEndsSoonUntilATaskHasEnded(t *testing.T) {
	var times placement.RunTimes
	times.Running(time.Hour)
	assert.Zero(t, times.Survival().EndsSoon(aged(time.Minute)))
}
