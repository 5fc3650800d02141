package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// resting returns a sample of each of a launch's GPUs, which have been idle so long.
func resting(launch msg.Launch, idle ...time.Duration) msg.Sampled {
	event := msg.Sampled{TaskID: launch.TaskID}
	for i, device := range launch.GPUs {
		event.Use = append(event.Use, job.GPUUse{GPU: device.ID, Percent: new(0), Idle: idle[i]})
	}
	return event
}

func TestSamplesCostNoWriteAndGrowStale(t *testing.T) {
	h := newHarness(t)
	launch := h.start(spec("/a", 1), setOffer("x", 0))
	h.Step(h.now, resting(launch, 24*time.Hour))
	effects := h.Flush()
	assert.True(t, effects.Changes.Empty())
	assert.Empty(t, effects.Calls, "no job is killed that did not ask for it")

	h.step(msg.Sampled{TaskID: launch.TaskID, Use: []job.GPUUse{{GPU: "another's"}}})
	h.step(msg.Sampled{TaskID: "unknown"})
	attempt := h.run("/a").Tasks[0].Last()
	assert.Equal(t, []job.GPUUse{{GPU: uuid("x", 0), At: h.now, Percent: new(0), Idle: 24 * time.Hour}}, attempt.RecentUse(h.now))
	assert.Empty(t, attempt.RecentUse(h.now.Add(4*time.Minute)))
}

func TestIdleTimeoutWaitsForEveryGPUOfEveryTask(t *testing.T) {
	h := newHarness(t)
	s := spec("/a", 2)
	s.Roles[0].Instances, s.IdleTimeoutSeconds, s.Restart, s.Retries = 2, 3600, job.RestartAlways, job.Unlimited
	h.submit(s)
	launches := h.offer(setOffer("x", 0, 1, 2, 3))
	require.Len(t, launches, 2)
	for _, launch := range launches {
		h.step(fromAgent(launch, job.TaskRunning))
	}
	kills := func(e msg.Sampled) []msg.Kill { return only[msg.Kill](h.step(e)) }
	assert.Empty(t, kills(resting(launches[0], time.Hour, time.Hour)), "nothing is known of the other task")
	assert.Empty(t, kills(resting(launches[1], time.Hour, time.Minute)))
	h.pass(4 * time.Minute)
	assert.Empty(t, kills(resting(launches[1], time.Hour, time.Hour)), "the first task's samples are stale")
	assert.Len(t, kills(resting(launches[0], time.Hour, time.Hour)), 2)

	for _, launch := range launches {
		h.step(fromAgent(launch, job.TaskKilled))
	}
	assert.Equal(t, job.Killed, h.run("/a").State())
	assert.Equal(t, "its GPUs were idle for its tfmesos.idleTimeout of 1h0m0s", h.reason("/a"))
}
