package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func (h *harness) setDeferred(deferred bool, ids ...string) []msg.Call {
	return h.apply(scheduler.Defer{JobIDs: ids, Deferred: deferred})
}

func TestADeferredJobWaitsAndKeepsItsPlace(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/first", 1, 1)
	assert.Len(t, only[msg.Suppress](f.setDeferred(true, "/first")), 1)
	f.add("/second", 1, 2)
	f.restart()
	assert.Equal(t, []string{"/second@x"}, f.cycle())
	assert.Equal(t, job.Queued, f.run("/first").State())
	assert.Equal(t, "It is deferred; run tfmesos undefer /first to let it start.", f.reason("/first"))

	assert.Len(t, only[msg.Revive](f.setDeferred(false, "/first")), 1)
	f.end("/second", job.TaskFinished)
	assert.Equal(t, []string{"/first@x"}, f.cycle())
}

func TestADeferredJobReservesAndPreemptsNothing(t *testing.T) {
	for name, config := range map[string]sharing.Config{"room": {}, "a limit": limited(sharing.Limits{GPUs: new(4)})} {
		f := newFarm(t, config, map[string]int{"x": 4})
		f.add("/spot", 1, 1, yields)
		f.cycle()
		f.add("/large", 4, 1, priority(1))
		f.add("/small", 1, 1)
		require.Empty(t, f.cycle(), name)

		f.setDeferred(true, "/large")
		assert.Equal(t, scheduler.NextOffer, f.reason("/small"), name)
		assert.Empty(t, f.killed(f.pass(time.Minute)), name)
		assert.Equal(t, []string{"/small@x"}, f.cycle(), name)
	}
}

func TestDeferTakesAllJobsOrNone(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 2})
	f.add("/ended", 1, 1)
	f.add("/runs", 1, 1)
	f.cycle()
	f.end("/ended", job.TaskFinished)
	f.add("/waits", 2, 1)
	for id, want := range map[string]string{
		"/ended": "job /ended has ended (succeeded), so there is nothing to defer", "/runs": "job /runs has no task that waits", "/none": `there is no job "/none"`,
	} {
		require.ErrorContains(t, f.Apply(f.now, scheduler.Defer{JobIDs: []string{"/waits", id}, Deferred: true}), want)
		assert.True(t, f.flush().Changes.Empty(), id)
	}
	require.NoError(t, f.Apply(f.now, scheduler.Defer{JobIDs: []string{"/ended", "/runs", "/waits"}}))
	assert.True(t, f.flush().Changes.Empty())

	f.setDeferred(true, "/waits", "/waits")
	require.ErrorIs(t, f.Apply(f.now, scheduler.Defer{JobIDs: []string{"/waits", "/none"}}), refusal.NotFound)
	assert.True(t, f.run("/waits").Deferred)
	f.kill("/waits")
	assert.Equal(t, []any{job.Killed, false}, []any{f.run("/waits").State(), f.run("/waits").Deferred})
}

func TestADeferredSweepLetsItsRunningExperimentsGoOn(t *testing.T) {
	c := newSite(t, 2)
	runs := overDays(spec("/data", 1), "mon", "tue", "wed", "thu")
	c.submitRuns(runs[:3]...)
	c.setDeferred(true, "/data")
	c.restart()
	c.endRun("data-mon", job.TaskFailed)
	c.endRun("data-tue", job.TaskLost)
	assert.Empty(t, c.tasks, "a task that is to run again waits too")

	retried := overDays(spec("/data", 1), "mon")[0]
	retried.ID, retried.SpecOf, runs[3].SpecOf = "again", "again", "data-thu"
	c.submitRuns(retried)
	c.submitRuns(runs[3])
	assert.Empty(t, c.tasks, "and so do experiments that are retried or added")

	c.gpus = 4
	c.setDeferred(false, "/data")
	c.seconds(1)
	assert.Len(t, c.tasks, 4)
}

func TestTheTimeoutOfADeferredJobGoesOnCounting(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/started", 1, 2, timeout(time.Hour))
	f.add("/queued", 1, 1, timeout(time.Hour))
	f.cycle()
	f.setDeferred(true, "/started", "/queued")
	f.end("/started", job.TaskFinished)
	f.pass(time.Hour)
	assert.Equal(t, []job.State{job.Failed, job.Queued}, []job.State{f.run("/started").State(), f.run("/queued").State()})
}

func TestADeferredJobStaysSoWhenItsDependencySucceeds(t *testing.T) {
	for _, instances := range []int{0, 1} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
		f.add("/data", 1, 1)
		f.add("/train", 1, instances, func(s *job.Spec) { s.Dependencies = []string{"/data"} })
		f.cycle()
		f.setDeferred(true, "/train")
		f.end("/data", job.TaskFinished)
		assert.Empty(t, f.cycle())
		assert.Contains(t, f.reason("/train"), "It is deferred")
		f.setDeferred(false, "/train")
		assert.Len(t, f.cycle(), instances)
		assert.NotEqual(t, job.Queued, f.run("/train").State())
	}
}

func TestDeferringAServicePausesItsReplacement(t *testing.T) {
	c := up(t, 2, serviceSpec("v1", 2, 1))
	c.deploy(serviceSpec("v2", 2, 1))
	c.setDeferred(true, "/web")
	next := serviceSpec("v3", 2, 1)
	next.Upgrade = &job.Upgrade{} // which would stop every old instance at once
	c.deploy(next)
	c.restart()
	c.seconds(20)
	assert.Equal(t, map[string]int{"v1": 2}, c.commands())
	assert.Contains(t, c.reason("/web"), "run tfmesos undefer /web")

	c.setDeferred(false, "/web")
	c.seconds(10)
	assert.Equal(t, map[string]int{"v3": 2}, c.commands())
}

func TestAnOldInstanceRestartsWhileItsReplacementIsDeferred(t *testing.T) {
	for name, prepare := range map[string]func(*site){
		"deferred after the new definition": func(c *site) {
			c.deploy(serviceSpec("v2", 2, 1))
			c.setDeferred(true, "/web")
		},
		"deferred before it": func(c *site) {
			c.scale(3)
			c.setDeferred(true, "/web")
			c.deploy(serviceSpec("v2", 2, 1))
		},
		"deferred between two": func(c *site) {
			c.deploy(serviceSpec("v2", 2, 1))
			c.setDeferred(true, "/web")
			c.deploy(serviceSpec("v3", 2, 1))
		},
	} {
		c := up(t, 8, serviceSpec("v1", 2, 1))
		prepare(c)
		for range 2 {
			c.endTask(c.ids()[0], job.TaskFailed, job.Outcome{ExitCode: new(1)})
			c.seconds(10)
			assert.Equal(t, map[string]int{"v1": 2}, c.commands(), name)
			assert.Contains(t, c.reason("/web"), "2 old remain. It is deferred", name)
			c.restart()
		}
	}
}

func TestARolloutDoesNotTimeOutWhileItIsDeferred(t *testing.T) {
	s := serviceSpec("v1", 2, 1)
	s.RolloutTimeoutSeconds = 10
	c := newSite(t, 1)
	c.deploy(s)
	c.seconds(8)
	c.setDeferred(true, "/web")
	c.seconds(20)
	c.setDeferred(false, "/web")
	c.seconds(8)
	assert.False(t, c.run("/web").Service.TimedOut)
	c.seconds(3)
	assert.True(t, c.run("/web").Service.TimedOut)
}
