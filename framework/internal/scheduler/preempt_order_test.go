package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Mesos answers a kill that comes before its launch with TASK_GONE, which would free the GPUs of a task that then starts.
func TestATaskPreemptedInTheRoundOfItsLaunchIsKilledAfterIt(t *testing.T) {
	c, urgent := newSite(t, 1), spec("/urgent", 1)
	definition := func(cmd string) job.Spec {
		s := serviceSpec(cmd, 1, 1)
		s.Preemptible, s.Upgrade = true, &job.Upgrade{}
		return s
	}
	old := c.start(definition("v1"), setOffer("x", 0))
	c.deploy(definition("v2"))
	urgent.Priority = 10
	c.submit(urgent)
	c.pass(10 * time.Second)
	c.step(fromAgent(old, job.TaskKilled))

	calls := c.step(msg.Offers{Offers: []*placement.Offer{setOffer("x", 0)}})
	launched := c.launches[len(c.launches)-1]
	require.Equal(t, "/web", launched.JobID, "it takes back its service's GPU")
	accept := slices.IndexFunc(calls, func(call msg.Call) bool { _, is := call.(msg.Accept); return is })
	assert.Empty(t, only[msg.Kill](calls[:accept]))
	assert.Equal(t, []msg.Kill{{TaskRef: ref(launched)}}, only[msg.Kill](calls[accept:]))

	c.step(fromAgent(launched, job.TaskKilled))
	assert.Equal(t, "/urgent", c.offer(setOffer("x", 0))[0].JobID, "and not a second time")
}
