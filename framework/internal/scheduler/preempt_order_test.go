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
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Mesos answers a kill that comes before its launch with TASK_GONE, which would free the GPUs of a task that then starts.
func TestATaskPreemptedInTheCycleOfItsLaunchIsKilledAfterIt(t *testing.T) {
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

func TestAnOfferOfPartOfAnAgentLeadsToNoFurtherPreemption(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4})
	f.add("/low", 1, 4, yields)
	f.cycle()
	stale := f.offers(f.live)
	f.add("/urgent", 2, 1, priority(1))
	victims := only[msg.Kill](f.pass(10 * time.Second))
	require.Len(t, victims, 2)

	gone := slices.IndexFunc(f.live, func(launch msg.Launch) bool { return launch.TaskID == victims[0].TaskID })
	f.step(fromAgent(f.live[gone], job.TaskKilled))
	f.now = f.now.Add(time.Second)
	assert.Empty(t, only[msg.Kill](f.step(msg.Offers{Offers: stale})), "the GPU that has come free is in another offer")
}

func TestARediscoveryLeadsToNoPreemptionElsewhere(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1, "y": 1})
	f.add("/low", 1, 2, yields)
	f.cycle()
	f.add("/urgent", 1, 1, priority(1))
	victims := only[msg.Kill](f.pass(10 * time.Second))
	require.Len(t, victims, 1)

	require.NoError(t, f.Apply(f.now, scheduler.Undrain{Host: victims[0].AgentID}), "which rediscovers it")
	assert.Empty(t, only[msg.Kill](f.pass(time.Second)))
}
