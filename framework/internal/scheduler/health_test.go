package scheduler_test

import (
	"testing"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestAVerdictIsStoredAndOutlivesStatusesWithoutOne(t *testing.T) {
	h := newHarness(t)
	launch := h.start(spec("/web", 0), setOffer("a"))
	last := func() *job.Attempt { return h.run("/web").Tasks[0].Last() }
	assert.Nil(t, last().Healthy)

	status := fromAgent(launch, job.TaskRunning)
	status.Healthy, status.HealthReason, status.ContainerIP = new(false), "no answer", "172.17.0.2"
	h.step(status)
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.step(fromMaster(launch, job.TaskRunning))
	assert.Equal(t, new(false), last().Healthy)
	assert.Equal(t, "no answer", last().HealthReason)
	assert.Equal(t, "172.17.0.2", last().ContainerIP)

	status.Healthy, status.HealthReason = new(true), ""
	h.step(status)
	assert.Equal(t, new(true), last().Healthy)
	assert.Empty(t, last().HealthReason)
}

func TestAnUnhealthyTaskIsReplacedEvenIfItsJobNeverRestarts(t *testing.T) {
	h := newHarness(t)
	web := spec("/web", 0)
	web.LostRetries, web.Backoff = 1, job.Backoff{Seconds: 10, Factor: 1, MaxSeconds: 10}
	unhealthy := func(launch msg.Launch) {
		status := fromAgent(launch, job.TaskFailed)
		status.Outcome = job.Outcome{Cause: cause.Unhealthy, Reason: "The check failed.", ExitCode: new(0)}
		h.step(status)
	}
	unhealthy(h.start(web, setOffer("a")))
	assert.Empty(t, h.offer(setOffer("a")), "the backoff holds")
	h.pass(10 * time.Second)
	launches := h.offer(setOffer("a"))
	require.Len(t, launches, 1)

	unhealthy(launches[0])
	assert.Equal(t, job.Failed, h.run("/web").State())
	assert.Equal(t, "The check failed (attempt 2)", h.reason("/web"))
}
