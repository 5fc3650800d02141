package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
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

	hours := func(a, b float64) []client.GPUHours {
		return []client.GPUHours{{Owner: "ml", Job: "/a", Hours: a}, {Job: "/b", Hours: b}}
	}
	all := h.records.Usage(time.Time{}, at(5))
	assert.Equal(t, hours(8, 3), all.Jobs)
	assert.Equal(t, start, all.From)
	assert.Empty(t, all.Gaps)
	assert.Equal(t, hours(3, 1), h.records.Usage(at(0.5), at(3)).Jobs)
	assert.Empty(t, h.records.Usage(at(1), at(2)).Jobs)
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
	assert.Contains(t, h.records.Usage(time.Time{}, h.now).Gaps[0], "job /a has restarted so often")
	assert.Empty(t, h.records.Usage(h.now.Add(-time.Minute), h.now).Gaps)
}
