package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func loss(value float64) []job.Metric { return []job.Metric{{Name: "loss", Number: &value}} }

func TestChangingMetricsAreShownAtOnceAndStoredNowAndThen(t *testing.T) {
	h := newHarness(t)
	launch := h.start(spec("/a", 0), setOffer("x"))
	log := func(value float64) (stored bool) {
		h.now = h.now.Add(time.Second)
		h.Step(h.now, msg.Sampled{TaskID: launch.TaskID, Logged: loss(value)})
		assert.Equal(t, loss(value), h.run("/a").Tasks[0].Last().Logged)
		return !h.flush().Changes.Empty()
	}
	writes := 0
	for i := range 60 {
		if log(float64(i)) {
			writes++
		}
	}
	assert.Equal(t, 4, writes)
	assert.True(t, log(59), "a repeat says that they have stopped changing")
	assert.False(t, log(59))
	h.crash()
	assert.Equal(t, loss(59), h.run("/a").Tasks[0].Last().Logged)
}

func TestAnAttemptKeepsItsLastMetricsHoweverItEnds(t *testing.T) {
	for state, final := range map[job.TaskState][]job.Metric{job.TaskLost: nil, job.TaskFinished: loss(3)} {
		h := newHarness(t)
		launch := h.start(spec("/a", 0), setOffer("x"))
		h.step(msg.Sampled{TaskID: launch.TaskID, Logged: loss(1)})
		h.step(msg.Sampled{TaskID: launch.TaskID, Logged: loss(2)})
		end := fromAgent(launch, state)
		end.Logged = final
		h.step(end)
		h.step(msg.Sampled{TaskID: launch.TaskID, Logged: loss(9)}) // a message that was overtaken
		if final == nil {
			final = loss(2)
		}
		assert.Equal(t, final, h.run("/a").Tasks[0].Last().Logged)
		h.crash()
		assert.Equal(t, final, h.run("/a").Tasks[0].Last().Logged)
	}
}
