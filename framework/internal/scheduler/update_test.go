package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func TestAnUpdatedPriorityOrdersTheQueue(t *testing.T) {
	for _, restart := range []bool{false, true} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
		for _, id := range []string{"/a", "/b", "/c"} {
			f.add(id, 1, 1)
		}
		before := f.records.Run("r3")
		f.apply(scheduler.Update{JobID: "/c", Priority: new(5)})
		if f.apply(scheduler.Update{JobID: "/a", Priority: new(-5)}); restart {
			f.restart()
		}
		assert.Equal(t, []int{0, 5}, []int{before.Spec.Priority, f.records.Run("r3").Spec.Priority}, "a reader's copy stays as it was")
		for _, id := range []string{"/c", "/b", "/a"} {
			require.Equal(t, []string{id + "@x"}, f.cycle())
			f.end(id, job.TaskFinished)
		}
	}
}

func TestAnUpdatedPriorityDecidesWhoIsPreempted(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/spot", 1, 1, yields, priority(5))
	f.cycle()
	f.add("/waits", 1, 1, priority(1))
	f.apply(scheduler.Update{JobID: "/spot", Priority: new(1)})
	assert.Empty(t, f.killed(f.pass(time.Minute)))
	f.apply(scheduler.Update{JobID: "/spot", Priority: new(0)})
	assert.Equal(t, []string{"/spot"}, f.killed(f.pass(time.Second)))
}

func TestAnUpdatedJobKeepsTheTimeThatItHasWaited(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 0})
	f.add("/first", 0, 1)
	f.cycle()
	f.add("/wide", 0, 1, cpus(15.5))
	f.pass(11 * time.Minute)
	f.apply(scheduler.Update{JobID: "/wide", Priority: new(1)})
	f.add("/late", 0, 1)
	assert.Empty(t, f.cycle())
}

func TestAnUpdatedTimeoutCountsFromTheFirstStart(t *testing.T) {
	for _, test := range []struct{ from, to, endsAfter time.Duration }{
		{0, 2 * time.Hour, 2 * time.Hour}, {90 * time.Minute, 3 * time.Hour, 3 * time.Hour}, {5 * time.Hour, time.Minute, 2 * time.Hour}, {90 * time.Minute, 0, 0},
	} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
		f.add("/a", 1, 1, timeout(test.from))
		f.cycle()
		f.pass(time.Hour)
		f.apply(scheduler.Update{JobID: "/a", TimeoutSeconds: new(int(test.to.Seconds()))})
		var ended time.Duration
		for age := 2 * time.Hour; age < 10*time.Hour && ended == 0; age += time.Hour {
			if len(f.killed(f.pass(time.Hour))) > 0 {
				ended = age
				f.end("/a", job.TaskKilled)
				assert.Equal(t, "it ran past its tfmesos.timeout of "+test.to.String(), f.reason("/a"))
			}
		}
		assert.Equal(t, test.endsAfter, ended, test)
	}
}

func TestAShorterTimeoutLetsASweepBackfill(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4})
	f.add("/first", 1, 1)
	f.cycle()
	f.add("/large", 4, 1)
	f.add("/other", 1, 1, cpus(0.1))
	f.apply(scheduler.Submit{Runs: overDays(spec("/data", 1), "mon", "tue")})
	require.Empty(t, f.cycle())
	f.apply(scheduler.Update{JobID: "/data", TimeoutSeconds: new(60)})
	assert.Equal(t, []string{"/data@x", "/data@x"}, f.cycle())
}

func TestAServiceThatIsGivenATimeoutWillFreeItsShare(t *testing.T) {
	f := newFarm(t, limited(sharing.Limits{GPUs: new(2)}), map[string]int{"x": 4})
	f.submit(serviceSpec("v1", 1, 1))
	f.cycle()
	f.add("/large", 2, 1)
	f.add("/small", 1, 1)
	f.apply(scheduler.Update{JobID: "/web", TimeoutSeconds: new(3600)})
	assert.Empty(t, f.cycle(), "the rest of the limit is kept for /large")
	f.apply(scheduler.Update{JobID: "/web", TimeoutSeconds: new(0)})
	assert.Equal(t, []string{"/small@x"}, f.cycle())
}

func TestAnUpdateOfASweepIsStoredForItsUnfinishedExperimentsAlone(t *testing.T) {
	days := []string{"mon", "tue", "wed"} // the first stores the spec of all
	for _, finished := range days {
		c, sweep := newSite(t, 3), spec("/data", 1)
		sweep.TimeoutSeconds = 100
		c.submitRuns(overDays(sweep, days...)...)
		c.endRun("data-"+finished, job.TaskFinished)
		c.apply(scheduler.Update{JobID: "/data", Priority: new(7)})
		require.NoError(t, c.Apply(c.now, scheduler.Update{JobID: "/data", TimeoutSeconds: new(0)}))
		assert.Len(t, c.flush().Changes.Runs, 2, "an ended run in a commit would be announced again")
		c.restart()
		for i, run := range c.Job("/data").Runs {
			want := job.Settings{Priority: 7}
			if days[i] == finished {
				want = job.Settings{TimeoutSeconds: 100}
			}
			assert.Equal(t, want, run.Spec.Settings(), "%s, after %s has finished", days[i], finished)
		}
	}
}

func TestABadUpdateChangesNothing(t *testing.T) {
	h := newHarness(t)
	h.runToItsEnd("/ended")
	h.submit(spec("/a", 1))
	for want, update := range map[string]scheduler.Update{
		`there is no job "/none"`:                           {JobID: "/none", Priority: new(1)},
		"job /ended has ended (succeeded)":                  {JobID: "/ended", Priority: new(1)},
		"the priority is 1001; give one from -1000 to 1000": {JobID: "/a", Priority: new(1001), TimeoutSeconds: new(1)},
		"the timeout is -1 seconds":                         {JobID: "/a", Priority: new(1), TimeoutSeconds: new(-1)},
	} {
		require.ErrorContains(t, h.Apply(h.now, update), want)
		assert.True(t, h.flush().Changes.Empty(), want)
	}
}

func TestKillingOneExperimentLeavesTheRest(t *testing.T) {
	c, sweep := newSite(t, 0), spec("/data", 0)
	sweep.Sweep = &job.Sweep{MaxParallel: 1}
	c.submitRuns(append(overDays(sweep, "mon", "tue", "wed"), overDays(pairedTraining(), "mon", "tue", "wed")...)...)
	require.ErrorIs(t, c.Apply(c.now, scheduler.KillRuns{RunIDs: []string{"data-mon", "none"}}), refusal.NotFound)
	assert.True(t, c.flush().Changes.Empty())

	c.take(c.apply(scheduler.KillRuns{RunIDs: []string{"data-mon", "data-tue"}}))
	c.restart()
	c.seconds(2)
	c.endRun("data-wed", job.TaskFinished)
	c.apply(scheduler.KillRuns{RunIDs: []string{"data-wed"}})
	states := func(id string) (all []job.State) {
		for _, run := range c.Job(id).Runs {
			all = append(all, run.State())
		}
		return all
	}
	assert.Equal(t, []job.State{job.Killed, job.Killed, job.Succeeded}, states("/data"))
	assert.Equal(t, []job.State{job.Failed, job.Failed, job.Running}, states("/train"))
	assert.Equal(t, []string{"data-mon", "data-tue", "data-wed"}, c.lists[0].Runs)

	retried := overDays(sweep, "mon")[0]
	retried.ID, retried.SpecOf = "again", "again"
	c.submitRuns(retried)
	assert.Equal(t, job.Running, states("/data")[0])
}

func TestAServiceHasNoExperimentToKill(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 1, 0))
	assert.ErrorContains(t, c.Apply(c.now, scheduler.KillRuns{RunIDs: []string{"r1"}}), "run tfmesos kill /web")
}

func TestASweepThatIsKilledWhileItsListCannotBeWrittenIsListedForItsReaders(t *testing.T) {
	for _, kill := range []scheduler.Command{scheduler.Kill{JobIDs: []string{"/data"}}, scheduler.KillRuns{RunIDs: []string{"data-mon"}}} {
		c := newSite(t, 0)
		c.holdLists = true
		c.submitRuns(overDays(spec("/data", 0), "mon")...)
		c.endRun("data-mon", job.TaskFinished)
		c.apply(scheduler.Listed{List: c.lists[0], Problem: "the disk is full"})
		c.apply(kill)
		require.Equal(t, job.Succeeded, c.Job("/data").State())

		c.submit(after("/train", "/data"))
		c.seconds(2)
		assert.Empty(t, c.tasks)
		c.apply(scheduler.Listed{List: c.lists[len(c.lists)-1]})
		c.seconds(1)
		assert.Len(t, c.tasks, 1)
	}
}
