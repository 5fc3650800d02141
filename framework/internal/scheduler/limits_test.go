package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func cpus(count float64) func(*job.Spec) { return func(s *job.Spec) { s.Roles[0].CPUs = count } }
func mem(mib float64) func(*job.Spec)    { return func(s *job.Spec) { s.Roles[0].Mem = mib } }

func limited(limits sharing.Limits) sharing.Config {
	return sharing.Config{Default: sharing.Share{Limits: limits}}
}

// reconfigure has the new config outlast a restart, as the file does.
func (h *harness) reconfigure(config sharing.Config) []msg.Call {
	h.config.Sharing = config
	return h.apply(scheduler.Reconfigure{Sharing: config})
}

func (h *harness) quota(name string) sharing.Quota {
	for _, quota := range h.Quotas(h.now) {
		if quota.Name == name {
			return quota
		}
	}
	return sharing.Quota{}
}

func TestALimitOnCPUsHoldsUntilItIsRaised(t *testing.T) {
	f := newFarm(t, limited(sharing.Limits{CPUs: new(2.0)}), map[string]int{"x": 0})
	for _, id := range []string{"/a", "/b", "/c", "/d"} {
		f.add(id, 0, 1, cpus(1.5), owner("ada"))
	}
	assert.Equal(t, []string{"/a@x"}, f.cycle())
	f.restart()
	assert.Empty(t, f.cycle())
	assert.Equal(t, "Waiting for its share: user ada is using 1.5 of the 2 CPUs allowed, and this job needs 1.5 more.", f.reason("/b"))

	f.setDeferred(true, "/b")
	assert.Len(t, only[msg.Revive](f.reconfigure(limited(sharing.Limits{CPUs: new(3.0)}))), 1)
	assert.Equal(t, []string{"/c@x"}, f.cycle())
	f.setDeferred(false, "/b")
	f.end("/a", job.TaskFinished)
	assert.Equal(t, []string{"/b@x"}, f.cycle(), "it has kept its place before /d")
}

func TestLimitsCountExactlyWhatJobsAskFor(t *testing.T) {
	for name, test := range map[string]struct {
		limits sharing.Limits
		size   func(*job.Spec)
		fit    int
		reason string
	}{
		"no executor's CPUs":   {sharing.Limits{CPUs: new(2.0)}, cpus(1), 2, "using 2 of the 2 CPUs allowed"},
		"no executor's memory": {sharing.Limits{Mem: new(200.0)}, mem(100), 2, "using 200 of the 200 MiB of memory allowed, and this job needs 100 more"},
		"no rounding":          {sharing.Limits{CPUs: new(0.3)}, cpus(0.1), 3, "using 0.3 of the 0.3 CPUs allowed"},
	} {
		f := newFarm(t, limited(test.limits), map[string]int{"x": 0})
		f.add("/a", 0, 200, test.size)
		require.Len(t, f.cycle(), test.fit, name)
		for range 100 {
			f.end("/a", job.TaskFinished)
			require.Len(t, f.cycle(), 1, name)
		}
		assert.Contains(t, f.reason("/a"), test.reason, name)
	}
}

func TestAGangCountsWholeAgainstATeamsLimit(t *testing.T) {
	f := newFarm(t, sharing.Config{Teams: []sharing.Team{{Name: "vision", Members: []string{"a", "b"}, Limits: sharing.Limits{Mem: new(300.0)}}}}, map[string]int{"x": 0})
	f.add("/one", 0, 1, owner("a"))
	f.cycle()
	f.add("/gang", 0, 3, asGang, owner("b"))
	f.add("/other", 0, 1, owner("c"))
	assert.Equal(t, []string{"/other@x"}, f.cycle())
	assert.Contains(t, f.reason("/gang"), "team vision is using 100 of the 300 MiB of memory allowed, and this job needs 300 more")
	f.end("/one", job.TaskFinished)
	assert.Len(t, f.cycle(), 3)
}

func TestALargeJobDoesNotStarveWithinALimitOnCPUsOrMemory(t *testing.T) {
	for _, limits := range []sharing.Limits{{CPUs: new(2.0)}, {Mem: new(200.0)}} {
		f := newFarm(t, limited(limits), map[string]int{"x": 0})
		f.add("/first", 0, 1)
		f.add("/large", 0, 1, cpus(2), mem(200))
		f.add("/small", 0, 5)
		assert.Equal(t, []string{"/first@x"}, f.cycle())
		assert.Contains(t, f.reason("/small"), "an earlier job waits for the rest")
		f.end("/first", job.TaskFinished)
		assert.Equal(t, []string{"/large@x"}, f.cycle())
	}
}

func TestAJobThatSeveralLimitsStopDoesNotStarve(t *testing.T) {
	team := func(limits sharing.Limits) []sharing.Team {
		return []sharing.Team{{Name: "vision", Members: []string{"a", "b"}, Limits: limits}}
	}
	gpus, cpuLimit, both := sharing.Limits{GPUs: new(2)}, sharing.Limits{CPUs: new(4.0)}, sharing.Limits{GPUs: new(2), CPUs: new(4.2)}
	for name, config := range map[string]sharing.Config{
		"a user's and a team's": {Users: map[string]sharing.Share{"a": {Limits: cpuLimit}}, Teams: team(gpus)},
		"two of one team":       {Teams: team(both)},
		"those of two teams":    {Teams: append(team(gpus), sharing.Team{Name: "speech", Members: []string{"a"}, Limits: cpuLimit})},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t, config, map[string]int{"x": 8})
			// The small jobs end at different times, so the limits never come free together by chance.
			for i := range 20 {
				if i == 2 {
					require.Len(t, f.cycle(), 4)
				}
				f.add(fmt.Sprint("/cpu", i), 0, 1, cpus(2), owner("a"), minutes(3))
				f.add(fmt.Sprint("/gpu", i), 1, 1, cpus(0.1), owner("b"), minutes(2))
			}
			f.add("/large", 2, 1, cpus(4), owner("a"), priority(10))
			want, standing := f.now.Add(3*time.Minute+grace), f.standing("/large")
			assert.Equal(t, want, standing.EstimatedStart)
			f.playUntil(grace, func() bool { return f.count("/large") == 1 })
			assert.Equal(t, want, f.now)
		})
	}
}

func TestOnlyTheFirstJobAtTheLimitOnGPUsKeepsCPUs(t *testing.T) {
	f := newFarm(t, limited(sharing.Limits{GPUs: new(1), CPUs: new(4.0)}), map[string]int{"x": 4})
	for i := range 4 {
		f.add(fmt.Sprint("/gpu", i), 1, 1, mem(float64(100+i)))
	}
	f.add("/cpu", 0, 5)
	assert.Equal(t, []string{"/gpu0@x", "/cpu@x", "/cpu@x"}, f.cycle())
	f.end("/gpu0", job.TaskFinished)
	assert.Equal(t, []string{"/gpu1@x"}, f.cycle())
}

func TestAUserAtTheirOwnLimitLeavesTheTeamsRestToOthers(t *testing.T) {
	config := limited(sharing.Limits{GPUs: new(2)})
	config.Teams = []sharing.Team{{Name: "vision", Members: []string{"a", "b"}, Limits: sharing.Limits{GPUs: new(4)}}}
	f := newFarm(t, config, map[string]int{"x": 8})
	f.add("/a", 1, 5, owner("a"), priority(1))
	f.add("/b", 1, 5, owner("b"))
	assert.Equal(t, []string{"/a@x", "/a@x", "/b@x", "/b@x"}, f.cycle())
}

func TestAJobThatALoweredLimitCanNeverAllowSaysSoAndHoldsUpNobody(t *testing.T) {
	team := func(limits sharing.Limits) sharing.Config {
		config := limited(sharing.Limits{GPUs: new(4)}) // which it waits for too
		config.Teams = []sharing.Team{{Name: "vision", Members: []string{"a"}, Limits: limits}}
		return config
	}
	for want, config := range map[string]sharing.Config{
		"it needs 4 GPUs at once, and user a is allowed 3.":                limited(sharing.Limits{GPUs: new(3)}),
		"it needs 4 CPUs at once, and team vision is allowed 2.5.":         team(sharing.Limits{CPUs: new(2.5)}),
		"it needs 900 MiB of memory at once, and team vision is allowed 2": team(sharing.Limits{Mem: new(200.0)}),
	} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 4})
		f.add("/first", 1, 1, owner("a"))
		f.add("/large", 4, 1, cpus(4), mem(900), owner("a"))
		f.add("/small", 1, 1, owner("a"))
		require.Equal(t, []string{"/first@x"}, f.cycle())
		f.reconfigure(config)
		assert.Contains(t, f.reason("/large"), "It cannot start unless its limit is raised: "+want)
		assert.Empty(t, f.reservedOn("/large"))
		assert.Equal(t, []string{"/small@x"}, f.cycle(), want)
	}
}

func TestReconfigureRecountsTeamsAndStopsNothing(t *testing.T) {
	vision := func(members ...string) sharing.Config {
		return sharing.Config{Teams: []sharing.Team{{Name: "vision", Members: members, Limits: sharing.Limits{GPUs: new(2)}}}}
	}
	f := newFarm(t, vision("b"), map[string]int{"x": 8})
	f.add("/a", 1, 3, owner("a"))
	f.add("/b", 1, 3, owner("b"))
	require.Len(t, f.cycle(), 5)

	assert.Empty(t, f.killed(append(f.reconfigure(vision("a", "b")), f.pass(time.Minute)...)))
	assert.Equal(t, sharing.Use{GPUs: 5, CPUs: 5, Mem: 500}, f.quota("vision").Use)
	f.end("/b", job.TaskFinished)
	assert.Empty(t, f.cycle())
	assert.Contains(t, f.reason("/b"), "team vision is using 4 of the 2 GPUs")

	f.reconfigure(sharing.Config{})
	assert.NotContains(t, f.reason("/b"), "its share")
	assert.Equal(t, []string{"/b@x"}, f.cycle())
}

func TestAServiceAtItsLimitOnCPUsIsReplacedAndKeepsItsPlace(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 1, 0))
	c.reconfigure(limited(sharing.Limits{CPUs: new(0.1)}))
	earlier := spec("/earlier", 0)
	earlier.Roles[0].CPUs = 0.1
	c.submit(earlier)
	c.deploy(serviceSpec("v2", 1, 0))
	c.restart()
	c.seconds(15)
	assert.Equal(t, map[string]int{"v2": 1}, c.commands())
}

func sized(s job.Spec, change ...func(*job.Spec)) job.Spec {
	for _, apply := range change {
		apply(&s)
	}
	return s
}

func TestALargerInstanceGetsTheRoomThatOldOnesGiveUp(t *testing.T) {
	for name, test := range map[string]struct {
		gpus              int
		limits            sharing.Limits
		old, earlier, new job.Spec
	}{
		"a limit on CPUs": {
			0, sharing.Limits{CPUs: new(0.2)}, serviceSpec("v1", 1, 0), sized(spec("/earlier", 0), cpus(0.2)), sized(serviceSpec("v2", 1, 0), cpus(0.2)),
		},
		"a limit that two old ones fill": {
			0, sharing.Limits{CPUs: new(0.2)}, serviceSpec("v1", 2, 0), sized(spec("/earlier", 0), cpus(0.1)), sized(serviceSpec("v2", 2, 0), cpus(0.2)),
		},
		"a limit on GPUs":    {8, sharing.Limits{GPUs: new(2)}, serviceSpec("v1", 1, 1), spec("/earlier", 2), serviceSpec("v2", 1, 2)},
		"the cluster's GPUs": {2, sharing.Limits{}, serviceSpec("v1", 1, 1), spec("/earlier", 2), serviceSpec("v2", 1, 2)},
	} {
		c := up(t, test.gpus, test.old)
		c.reconfigure(limited(test.limits))
		c.submit(test.earlier)
		c.deploy(test.new)
		for range 3 {
			c.seconds(6)
			c.restart()
		}
		assert.Equal(t, map[string]int{"v2": 1}, c.commands(), name)
	}
}

func TestNoJobTakesTheRoomWhileOldInstancesAreStopping(t *testing.T) {
	for gpus, limits := range map[int]sharing.Limits{5: {}, 8: {GPUs: new(5)}} {
		f := newFarm(t, limited(limits), map[string]int{"x": gpus})
		f.submit(serviceSpec("v1", 4, 1))
		require.Len(t, f.cycle(), 4)
		f.apply(scheduler.Submit{Deployment: "d", Runs: []*job.Run{{ID: "new", Spec: serviceSpec("v2", 4, 3)}}})
		f.cycle()
		kills := only[msg.Kill](f.pass(5 * time.Second))
		require.Len(t, kills, 2)
		f.add("/urgent", 1, 3, priority(10))
		for _, kill := range kills {
			assert.Empty(t, f.cycle())
			i := slices.IndexFunc(f.live, func(l msg.Launch) bool { return l.TaskID == kill.TaskID })
			f.step(fromAgent(f.live[i], job.TaskKilled))
			f.live = slices.Delete(f.live, i, i+1)
		}
		assert.Equal(t, []string{"/web@x"}, f.cycle())
	}
}

func TestALargerInstanceTakesNothingThatIsReservedForAJobAhead(t *testing.T) {
	for gpus, limits := range map[int]sharing.Limits{4: {}, 8: {GPUs: new(4)}} {
		c := up(t, gpus, serviceSpec("v1", 1, 1))
		c.reconfigure(limited(limits))
		c.submit(sized(spec("/running", 2), cpus(0.1)))
		c.seconds(1)
		c.submit(sized(spec("/ahead", 3), func(s *job.Spec) { s.Roles[0].Cmd = "ahead" }))
		c.deploy(serviceSpec("v2", 1, 2))
		c.seconds(20)
		assert.Equal(t, map[string]int{"v1": 1, "true": 1}, c.commands())
		c.take(c.kill("/running"))
		c.seconds(20)
		assert.Equal(t, map[string]int{"v1": 1, "ahead": 1}, c.commands())
		c.take(c.kill("/ahead"))
		c.seconds(20)
		assert.Equal(t, map[string]int{"v2": 1}, c.commands())
	}
}

func TestLaterJobsDoNotKeepALargerInstanceFromItsLimit(t *testing.T) {
	c := up(t, 8, serviceSpec("v1", 1, 2))
	c.reconfigure(limited(sharing.Limits{GPUs: new(3)}))
	c.submit(spec("/running", 1))
	c.seconds(1)
	c.deploy(serviceSpec("v2", 1, 3))
	c.submit(spec("/later", 1))
	c.seconds(20)
	assert.Equal(t, map[string]int{"v1": 1, "true": 1}, c.commands(), "it would not fit beside /running")
	c.take(c.kill("/running"))
	c.seconds(20)
	assert.Equal(t, map[string]int{"v2": 1}, c.commands())
}

func TestNoOldInstanceGivesWayAboveALoweredLimit(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 3, 0))
	c.reconfigure(limited(sharing.Limits{CPUs: new(0.1)}))
	c.deploy(serviceSpec("v2", 3, 0))
	c.seconds(30)
	assert.Equal(t, map[string]int{"v1": 3}, c.commands())
	assert.Contains(t, c.reason("/web"), "is using 0.3 of the 0.1 CPUs allowed")
	c.reconfigure(limited(sharing.Limits{CPUs: new(0.3)}))
	c.seconds(60)
	assert.Equal(t, map[string]int{"v2": 3}, c.commands())
}

func TestAServiceGoesBackIfOldInstancesHaveStoppedAndNoNewOneStarts(t *testing.T) {
	for _, upgrade := range []job.Upgrade{job.DefaultUpgrade, {}} {
		c := up(t, 2, serviceSpec("v1", 1, 1))
		next := serviceSpec("v2", 1, 2)
		next.Upgrade, next.RolloutTimeoutSeconds = &upgrade, 30
		c.deploy(next)
		for i := 0; i < 10 && len(c.stopping) == 0; i++ {
			c.seconds(1)
		}
		c.reconfigure(limited(sharing.Limits{GPUs: new(1)}))
		c.seconds(10)
		require.Empty(t, c.commands())
		c.restart()
		c.seconds(40)
		assert.Equal(t, map[string]int{"v1": 1}, c.commands())
		assert.Contains(t, c.reason("/web"), "failed to replace it")
	}
}

func TestNoOldInstanceGivesWayToADefinitionBeyondTheLimit(t *testing.T) {
	c := up(t, 2, serviceSpec("v1", 1, 1))
	c.deploy(serviceSpec("v2", 1, 2))
	c.reconfigure(limited(sharing.Limits{GPUs: new(1)}))
	c.seconds(15)
	assert.Equal(t, map[string]int{"v1": 1}, c.commands())
	c.reconfigure(sharing.Config{})
	c.seconds(15)
	assert.Equal(t, map[string]int{"v2": 1}, c.commands())
}

func TestQuotas(t *testing.T) {
	config := sharing.Config{
		Default: sharing.Share{Limits: sharing.Limits{CPUs: new(8.0)}},
		Users:   map[string]sharing.Share{"idle": {Weight: 2}},
		Teams:   []sharing.Team{{Name: "vision", Members: []string{"runs", "member"}, Limits: sharing.Limits{GPUs: new(4)}}},
	}
	config.HalfLife = sharing.NoDecay
	f := newFarm(t, config, map[string]int{"x": 3})
	f.add("/runs", 1, 2, owner("runs"), cpus(0.5))
	f.add("/ran", 1, 1, owner("ran"))
	f.add("/waits", 8, 1, owner("waits"))
	f.add("/gone", 8, 1, owner("gone"))
	f.cycle()
	f.kill("/gone")
	f.pass(time.Hour)
	f.end("/ran", job.TaskFinished)

	use, teams := sharing.Use{GPUs: 2, CPUs: 1, Mem: 200}, []string{"vision"}
	want := []sharing.Quota{
		{Name: "idle", Weight: 2},
		{Name: "member", Weight: 1, Teams: teams, Limits: config.Default.Limits},
		{Name: "ran", Weight: 1, Limits: config.Default.Limits, PastGPUHours: 1},
		{Name: "runs", Weight: 1, Teams: teams, Limits: config.Default.Limits, Use: use, PastGPUHours: 4},
		{Name: "waits", Weight: 1, Limits: config.Default.Limits},
		{Name: "vision", Team: true, Members: []string{"runs", "member"}, Limits: config.Teams[0].Limits, Use: use, PastGPUHours: 4},
	}
	got := f.Quotas(f.now.Add(time.Hour))
	require.Equal(t, want, got)
	assert.Equal(t, want[1], config.QuotaOf("member"))

	*got[1].Limits.CPUs, got[5].Members[0] = 1, "changed"
	assert.Equal(t, []any{8.0, "runs"}, []any{*config.Default.CPUs, config.Teams[0].Members[0]}, "they are copies")
}

func TestNoJobTakesTheCPUsWhileOldInstancesAreStopping(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	all := f.offers(nil)[0].Free.CPUs.Float()
	v1, v2 := serviceSpec("v1", 2, 0), serviceSpec("v2", 2, 0)
	v1.Roles[0].CPUs, v2.Roles[0].CPUs = 0.45*all, 0.9*all
	f.submit(v1)
	require.Len(t, f.cycle(), 2)
	f.apply(scheduler.Submit{Deployment: "d", Runs: []*job.Run{{ID: "new", Spec: v2}}})
	f.cycle()
	kills := only[msg.Kill](f.pass(5 * time.Second))
	require.Len(t, kills, 2)
	f.add("/small", 0, 1, cpus(0.3*all))
	for _, kill := range kills {
		assert.Empty(t, f.cycle())
		i := slices.IndexFunc(f.live, func(l msg.Launch) bool { return l.TaskID == kill.TaskID })
		f.step(fromAgent(f.live[i], job.TaskKilled))
		f.live = slices.Delete(f.live, i, i+1)
	}
	assert.Equal(t, []string{"/web@x"}, f.cycle())
}

func TestAReservationKeepsItsPartOfALimitOnALargeCluster(t *testing.T) {
	agents := map[string]int{"large": 4}
	for i := range 300 {
		agents[fmt.Sprint("small", i)] = 1
	}
	f := newFarm(t, sharing.Config{Users: map[string]sharing.Share{"a": {Limits: sharing.Limits{GPUs: new(4)}}}}, agents)
	f.add("/in-the-way", 2, 1, owner("b"))
	require.Equal(t, []string{"/in-the-way@large"}, f.cycle())
	f.add("/large", 4, 1, owner("a"))
	f.add("/small", 1, 1, owner("a"))
	for range 2 { // the second cycle comes too soon to reserve anew
		assert.Empty(t, f.cycle())
	}
}
