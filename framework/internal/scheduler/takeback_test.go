package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestAnAttemptThatIsTakenBackIsNoLossOnItsAgent(t *testing.T) {
	h := newHarness(t)
	lostOn := func() map[string]int {
		standing, err := h.Standing("/a")
		require.NoError(t, err)
		return standing.Run.LostOn
	}
	launch := h.start(spec("/a", 1), setOffer("x", 0))
	h.step(fromMaster(launch, job.TaskUnreachable))
	h.pass(unreachableTimeout)
	require.Equal(t, map[string]int{"x": 1}, lostOn())

	h.step(fromMaster(launch, job.TaskRunning))
	require.Equal(t, job.TaskRunning, h.run("/a").Tasks[0].State)
	assert.Empty(t, lostOn())
	h.crash()
	assert.Empty(t, lostOn())
}
