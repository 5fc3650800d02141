package scheduler_test

import (
	"testing"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestAMemberWhoseImageCannotBePulledStopsItsPeers(t *testing.T) {
	h := newHarness(t)
	h.submit(inImage(gang("/a", 1)))
	unavailable := job.Outcome{Cause: cause.ImageNotPulled, Reason: "The registry answered 503."}
	stopped := 0
	for tries := 0; h.run("/a").State() != job.Failed; tries++ {
		require.Less(t, tries, 10, "it must give up: %s", h.reason("/a"))
		launches := h.offer(setOffer("x", 0))
		if len(launches) == 0 {
			continue
		}
		failure := fromAgent(launches[0], job.TaskFailed)
		failure.Outcome = unavailable
		calls := h.step(failure)
		for _, peer := range launches[1:] {
			assert.Contains(t, calls, msg.Kill{TaskRef: ref(peer)})
			h.step(fromAgent(peer, job.TaskKilled))
			stopped++
		}
	}
	assert.Positive(t, stopped)
	assert.Contains(t, h.reason("/a"), "The registry answered 503")
}

func TestAMemberThatDoesNotStartInTimeMovesItsGang(t *testing.T) {
	h := newHarness(t)
	h.submit(gang("/a", 1))
	launches := h.offer(setOffer("stuck", 0))
	timeout := fromAgent(launches[0], job.TaskLost)
	timeout.Outcome.Cause = cause.LaunchTimeout
	assert.Contains(t, h.step(timeout), msg.Kill{TaskRef: ref(launches[1])})
	h.step(fromAgent(launches[1], job.TaskKilled))

	launches = h.offer(setOffer("stuck", 0), setOffer("sound", 0, 1))
	require.Len(t, launches, 2)
	assert.Equal(t, "sound", launches[0].Agent.ID)
}
