package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func TestRequestsForPullsCannotPileUp(t *testing.T) {
	h := newHarness(t)
	h.list(setOffer("x"))
	pull := func(id int, image string) error {
		return h.Apply(h.now, scheduler.Pull{Operation: fmt.Sprint(id), Images: []string{image}})
	}
	for i := range 1000 {
		require.NoError(t, pull(i, "same"))
	}
	require.ErrorIs(t, pull(1000, "same"), refusal.QueueFull)
	h.offer(setOffer("x"))
	h.step(fromAgent(h.launches[0], job.TaskFinished))
	h.pass(time.Second)

	for i := range 100 {
		require.NoError(t, pull(1000+i, fmt.Sprint("image", i)), "those that are done give way")
	}
	_, err := h.Operation("0")
	assert.ErrorIs(t, err, refusal.NotFound)
	assert.ErrorContains(t, pull(1100, "another"), "has 100 pulls and checks under way")
}
