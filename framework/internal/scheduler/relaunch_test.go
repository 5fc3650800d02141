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

func TestAFetchThatARestartCutOffCostsNoAttempt(t *testing.T) {
	h := newHarness(t)
	once := spec("/once", 1)
	once.LostRetries = 0
	h.submit(once)
	notFetched := func(launches []msg.Launch) {
		require.Len(t, launches, 1)
		status := fromAgent(launches[0], job.TaskLost)
		status.Outcome.Cause = cause.ExecutorNotFetched
		h.step(status)
	}

	first := h.offer(setOffer("a", 0))
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	notFetched(first)
	require.Nil(t, h.run("/once").Result)
	assert.Empty(t, h.run("/once").Tasks[0].Attempts)

	notFetched(h.offer(setOffer("a", 0)))
	assert.NotNil(t, h.run("/once").Result, "an agent that cannot reach a scheduler which is there does count")
}

func TestAnAgentInMesosMaintenanceGetsNoWorkAndTheJobSaysSo(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/waits", 1))
	leaving := setOffer("a", 0)
	leaving.Agent.Unavailable = "Mesos has it scheduled for maintenance"
	assert.Empty(t, h.offer(leaving))
	assert.Contains(t, h.reason("/waits"), "Mesos has it scheduled for maintenance")
	assert.Len(t, h.offer(setOffer("a", 0)), 1)
}

func TestAPortThatTheLastContainerStillHasCostsNoAttempt(t *testing.T) {
	h, refusals := newHost(t), 0
	h.fails = func(launch msg.Launch) cause.Code {
		if launch.System == "" && refusals > 0 {
			refusals--
			return cause.PortInUse
		}
		return ""
	}
	submit := func(id string) {
		bridged := strict(id, 0)
		bridged.Roles[0].Network = &job.Network{}
		h.submitAndOffer(bridged)
	}
	submit("/first")
	h.finishFirst()
	refusals = 2
	submit("/next")
	for range 2 {
		require.Equal(t, job.Queued, h.run("/next").State())
		h.wait(time.Second)
	}
	assert.Equal(t, job.Running, h.run("/next").State())
	assert.Len(t, h.run("/next").Tasks[0].Attempts, 1)

	h.wait(time.Minute)
	refusals = 1
	submit("/later")
	assert.Equal(t, job.Failed, h.run("/later").State(), "a stranger has that port")
}
