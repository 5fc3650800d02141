package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func TestUsageCountsEachAttemptWithinThePeriod(t *testing.T) {
	h := newHarness(t)
	start := h.now
	at := func(hours float64) time.Time { return start.Add(time.Duration(hours * float64(time.Hour))) }
	owned := spec("/a", 2)
	owned.Owner = "ml"
	first := h.start(owned, setOffer("x", 0, 1))
	h.start(spec("/cpu", 0), setOffer("z"))
	h.now = at(1)
	h.step(fromAgent(first, job.TaskFinished))
	h.now = at(2)
	h.start(owned, setOffer("x", 0, 1))
	h.start(spec("/b", 1), setOffer("y", 0))
	h.crash()

	const hour = 3_600_000
	a, b := scheduler.Account{Owner: "ml", JobID: "/a"}, scheduler.Account{JobID: "/b"}
	all := h.Usage(time.Time{}, at(5))
	assert.Equal(t, map[scheduler.Account]int64{a: 8 * hour, b: 3 * hour}, all.Milliseconds)
	assert.Equal(t, start, all.First)
	assert.Empty(t, all.Clipped)
	assert.Equal(t, map[scheduler.Account]int64{a: 3 * hour, b: hour}, h.Usage(at(0.5), at(3)).Milliseconds)
	assert.Empty(t, h.Usage(at(1), at(2)).Milliseconds)
}

func TestUsageNamesAJobWhoseEarlyAttemptsAreForgotten(t *testing.T) {
	h := newHarness(t)
	s := spec("/a", 1)
	s.Restart, s.Retries = job.RestartAlways, job.Unlimited
	h.submit(s)
	for range 102 {
		launch := h.offer(setOffer("x", 0))[0]
		h.now = h.now.Add(time.Second)
		h.step(fromAgent(launch, job.TaskFinished))
	}
	assert.Equal(t, []string{"/a"}, h.Usage(time.Time{}, h.now).Clipped)
	assert.Empty(t, h.Usage(h.now.Add(-time.Minute), h.now).Clipped)
}
