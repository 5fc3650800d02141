package scheduler_test

import (
	"fmt"
	"math/rand/v2" //nolint:depguard // it is seeded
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

const grace = 10 * time.Second // that of spec

func (f *farm) standing(id string) scheduler.Standing {
	standing, err := f.Standing(id)
	require.NoError(f.t, err)
	return standing
}

// playUntil lets time pass, by so much at a time, until done. Each task runs until it is killed, and then uses its whole grace period.
func (f *farm) playUntil(step time.Duration, done func() bool) {
	goneAt := map[string]time.Time{}
	for limit := f.now.Add(day); !done(); {
		require.True(f.t, f.now.Before(limit), "a day has passed")
		for _, kill := range only[msg.Kill](f.pass(step)) {
			if goneAt[kill.TaskID].IsZero() {
				goneAt[kill.TaskID] = f.now.Add(grace)
			}
		}
		f.live = slices.DeleteFunc(f.live, func(launch msg.Launch) bool {
			at, killed := goneAt[launch.TaskID]
			if gone := killed && !f.now.Before(at); !gone {
				return false
			}
			f.step(fromAgent(launch, job.TaskKilled))
			return true
		})
		f.cycle()
	}
}

func (f *farm) addSweep(id string, maxParallel int, change func(*job.Spec)) {
	s := spec(id, 1)
	s.Sweep = &job.Sweep{MaxParallel: maxParallel}
	change(&s)
	f.apply(scheduler.Submit{Runs: overDays(s, "mon", "tue", "wed")})
}

func minutes(count time.Duration) func(*job.Spec) { return timeout(count * time.Minute) }

func TestAJobStartsWhenItWasEstimatedTo(t *testing.T) {
	for name, test := range map[string]struct {
		config  sharing.Config
		gpus    map[string]int
		prepare func(*farm)
		want    time.Duration
	}{
		"behind jobs that run and jobs that wait": {gpus: map[string]int{"x": 2}, want: 3*time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(1))
			f.add("/b", 1, 1, minutes(3))
			f.add("/c", 1, 1, minutes(5))
			f.add("/job", 1, 1)
		}},
		"beside a job with no timeout": {gpus: map[string]int{"x": 2}, want: time.Minute + grace, prepare: func(f *farm) {
			f.add("/endless", 1, 1)
			f.add("/a", 1, 1, minutes(1))
			f.add("/job", 1, 1)
		}},
		"behind a job that has run for a while": {gpus: map[string]int{"x": 1}, want: time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(3))
			f.cycle()
			f.pass(2 * time.Minute)
			f.add("/job", 1, 1)
		}},
		"behind instances that share one timeout": {gpus: map[string]int{"x": 1}, want: time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 5, minutes(1))
			f.add("/job", 1, 1)
		}},
		"behind a timeout for each attempt": {gpus: map[string]int{"x": 1}, want: time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, func(s *job.Spec) { s.AttemptTimeoutSeconds = 60 })
			f.add("/job", 1, 1)
		}},
		"with room reserved against later jobs": {gpus: map[string]int{"x": 2}, want: 3*time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(1))
			f.add("/b", 1, 1, minutes(3))
			f.add("/job", 2, 1)
			f.add("/endless", 1, 1)
		}},
		"behind reserved room": {gpus: map[string]int{"x": 2}, want: 3*time.Minute + 2*grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(1))
			f.add("/large", 2, 1, minutes(2))
			f.add("/job", 1, 1)
		}},
		"as a gang": {gpus: map[string]int{"x": 2, "y": 2}, want: 3*time.Minute + grace, prepare: func(f *farm) {
			for i := range time.Duration(4) {
				f.add(fmt.Sprint("/a", int(i)), 1, 1, minutes(i+1))
			}
			f.add("/job", 1, 3, asGang)
		}},
		"on the one agent that its constraint allows": {gpus: map[string]int{"x": 1, "y": 2}, want: 2*time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 2, 1, minutes(2))
			f.add("/job", 1, 1, func(s *job.Spec) {
				s.Roles[0].Constraints = []job.Constraint{{Field: "hostname", Operator: job.Is, Value: "y"}}
			})
		}},
		"on a port that is in use": {gpus: map[string]int{"x": 2}, want: time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(1), onPort)
			f.add("/job", 1, 1, onPort)
		}},
		"at its owner's limit": {config: limited(sharing.Limits{CPUs: new(2.0)}), gpus: map[string]int{"x": 8}, want: 3*time.Minute + 2*grace, prepare: func(f *farm) {
			f.add("/a", 0, 1, minutes(1))
			f.add("/large", 0, 1, minutes(2), cpus(2))
			f.add("/job", 0, 1)
		}},
		"once another user has had their share": {gpus: map[string]int{"x": 1}, want: 7*time.Minute + 3*grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(3), owner("a"))
			f.add("/job", 1, 1, owner("a"))
			for i := range 5 {
				f.add(fmt.Sprint("/b", i), 1, 1, minutes(2), owner("b"))
			}
		}},
		"after its backoff": {gpus: map[string]int{"x": 1}, want: 90 * time.Second, prepare: func(f *farm) {
			f.add("/job", 1, 1, func(s *job.Spec) {
				s.Restart, s.Retries, s.Backoff = job.RestartOnFailure, 1, job.Backoff{Seconds: 90, Factor: 1, MaxSeconds: 90}
			})
			f.cycle()
			f.step(exited(f.live[0], 1))
			f.live = nil
		}},
		"within maxParallel": {gpus: map[string]int{"x": 8}, want: time.Minute + grace, prepare: func(f *farm) { f.addSweep("/job", 1, minutes(1)) }},
		"behind a sweep that leaves it room later": {gpus: map[string]int{"x": 2}, want: 2*time.Minute + grace, prepare: func(f *farm) {
			f.addSweep("/data", 1, minutes(1))
			f.add("/a", 1, 1, minutes(2))
			f.add("/job", 1, 1)
		}},
		"by preempting": {gpus: map[string]int{"x": 1}, want: 6*time.Second + grace, prepare: func(f *farm) {
			f.add("/spot", 1, 1, yields)
			f.cycle()
			f.add("/job", 1, 1, priority(1))
		}},
		"ahead of a deferred job": {gpus: map[string]int{"x": 1}, want: time.Minute + grace, prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(1))
			f.add("/endless", 1, 1)
			f.add("/job", 1, 1)
			f.setDeferred(true, "/endless")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t, test.config, test.gpus)
			test.prepare(f)
			f.cycle()
			quotas, standing := f.Quotas(f.now), f.standing("/job")
			assert.Equal(t, test.want, standing.EstimatedStart.Sub(f.now))
			assert.Empty(t, standing.NoEstimate)
			assert.Equal(t, quotas, f.Quotas(f.now), "an estimate changes nothing")

			f.playUntil(time.Second, func() bool { return len(standing.Run.Waiting) == 0 })
			assert.Equal(t, standing.EstimatedStart, f.now)
		})
	}
}

func TestNoEstimateRestsOnAJobWithNoTimeout(t *testing.T) {
	const runs = "/endless is running, and has no timeout."
	for name, test := range map[string]struct {
		config  sharing.Config
		prepare func(*farm)
		want    string
	}{
		"it has the room": {want: runs, prepare: func(f *farm) {
			f.add("/cpu", 0, 1)
			f.add("/endless", 1, 1)
			f.add("/a", 1, 1, minutes(1))
			f.add("/job", 2, 1)
		}},
		"it is ahead": {want: "/endless will start first, and has no timeout.", prepare: func(f *farm) {
			f.add("/a", 2, 1, minutes(1))
			f.add("/endless", 2, 1)
			f.add("/job", 1, 1)
		}},
		"it holds up a job that is ahead": {want: runs, prepare: func(f *farm) {
			f.add("/endless", 1, 1)
			f.add("/large", 2, 1, minutes(1))
			f.add("/job", 1, 1)
		}},
		"it has the owner's share": {config: limited(sharing.Limits{CPUs: new(1.0)}), want: runs, prepare: func(f *farm) {
			f.add("/other", 1, 1, owner("b"))
			f.add("/endless", 0, 1)
			f.add("/job", 1, 1)
		}},
		"it is an experiment": {want: "/job is running, and has no timeout.", prepare: func(f *farm) {
			f.add("/other", 1, 1)
			f.addSweep("/job", 1, minutes(0))
		}},
		"the job is too large anyway": {prepare: func(f *farm) {
			f.add("/endless", 1, 1)
			f.add("/job", 3, 1)
		}},
		"the job is beyond its limit anyway": {config: limited(sharing.Limits{GPUs: new(1)}), prepare: func(f *farm) {
			f.add("/endless", 1, 1)
			f.add("/job", 2, 1)
		}},
		"the job is deferred": {prepare: func(f *farm) {
			f.add("/job", 1, 1)
			f.setDeferred(true, "/job")
		}},
		"the job waits for a dependency": {prepare: func(f *farm) {
			f.add("/a", 1, 1, minutes(1))
			f.submit(after("/job", "/a"))
		}},
		"the job will time out first": {prepare: func(f *farm) { f.add("/job", 2, 2, minutes(1)) }},
		"the room is out of reach": {prepare: func(f *farm) {
			f.add("/a", 2, 1, minutes(1))
			f.cycle()
			f.step(fromMaster(f.live[0], job.TaskUnreachable))
			f.add("/job", 1, 1)
		}},
	} {
		f := newFarm(t, test.config, map[string]int{"x": 2})
		test.prepare(f)
		f.cycle()
		standing := f.standing("/job")
		assert.Zero(t, standing.EstimatedStart, name)
		assert.Equal(t, test.want, standing.NoEstimate, name)
	}
}

func TestAnEstimateAllowsForJobsThatWillJoinTheQueue(t *testing.T) {
	dependsOn := func(id string) func(*job.Spec) { return func(s *job.Spec) { s.Dependencies = []string{id} } }
	retries := func(count int) func(*job.Spec) {
		return func(s *job.Spec) { s.AttemptTimeoutSeconds, s.Restart, s.Retries = 60, job.RestartOnFailure, count }
	}
	const goesFirst = "/b waits for /a, and may then start first."
	for name, test := range map[string]struct {
		before, after func(*farm)
		want          time.Duration
		whyNot        string
	}{
		"an earlier dependant": {whyNot: goesFirst, before: func(f *farm) {
			f.add("/a", 1, 1, minutes(1))
			f.add("/b", 1, 1, minutes(10), dependsOn("/a"))
		}},
		"a later dependant of another user": {
			whyNot: goesFirst,
			before: func(f *farm) { f.add("/a", 1, 1, minutes(1)) },
			after:  func(f *farm) { f.add("/b", 1, 1, dependsOn("/a"), owner("b")) },
		},
		"the end of a chain": {whyNot: "/c waits for /b, and may then start first.", before: func(f *farm) {
			f.add("/gpu", 1, 1, minutes(5))
			f.add("/a", 0, 1, minutes(1))
			f.add("/b", 0, 1, minutes(1), dependsOn("/a"), priority(-1))
			f.add("/c", 1, 1, dependsOn("/b"))
		}},
		"dependants that are behind, deferred or released too late": {
			want: time.Minute + grace,
			before: func(f *farm) {
				f.add("/a", 1, 1, minutes(1))
				f.add("/slow", 0, 1, minutes(2))
				f.add("/low", 1, 1, dependsOn("/a"), priority(-1))
				f.add("/deferred", 1, 1, dependsOn("/a"))
				f.setDeferred(true, "/deferred")
				f.add("/late", 1, 1, dependsOn("/slow"))
				f.add("/later", 1, 1, dependsOn("/late"))
			},
			after: func(f *farm) {
				f.add("/behind", 1, 1, dependsOn("/a"))
				f.add("/own", 1, 1, dependsOn("/job"), priority(1))
			},
		},
		"retries of a job that runs and of one that waits": {want: 5*time.Minute + 2*grace, before: func(f *farm) {
			f.add("/a", 1, 1, retries(2))
			f.add("/b", 1, 1, retries(1))
		}},
		"the retries that are left": {want: 2*time.Minute + grace, before: func(f *farm) {
			f.add("/a", 1, 1, retries(2))
			f.cycle()
			f.step(exited(f.live[0], 1))
			f.live = nil
		}},
		"retries within a timeout": {want: 2*time.Minute + grace, before: func(f *farm) { f.add("/a", 1, 1, retries(9), minutes(2)) }},
		"retries that are behind":  {want: time.Minute + grace, before: func(f *farm) { f.add("/a", 1, 1, retries(9), priority(-1)) }},
		"retries without end":      {whyNot: "/a is running, and has no timeout.", before: func(f *farm) { f.add("/a", 1, 1, retries(job.Unlimited)) }},
	} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
		test.before(f)
		f.cycle()
		if f.add("/job", 1, 1); test.after != nil {
			test.after(f)
		}
		standing := f.standing("/job")
		if assert.Equal(t, test.whyNot, standing.NoEstimate, name); test.whyNot == "" {
			assert.Equal(t, test.want, standing.EstimatedStart.Sub(f.now), name)
		} else {
			assert.Zero(t, standing.EstimatedStart, name)
		}
	}
}

func TestAnEstimateGivesUpOnAVeryLongQueue(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	for i := range 1000 {
		f.add(fmt.Sprint("/", i), 1, 1, minutes(time.Duration(1+i))) // each has a queue of its own
	}
	f.cycle()
	assert.NotZero(t, f.standing("/10").EstimatedStart)
	last := f.standing("/999")
	assert.Equal(t, []any{time.Time{}, ""}, []any{last.EstimatedStart, last.NoEstimate})
}

// The model chooses agents more simply than the planner does, so only tasks of one size are sure to be exact.
func TestEstimatesOfRandomQueues(t *testing.T) {
	for name, test := range map[string]struct {
		sizes []int
		// exact is the least share of the estimates that must be, and meanError the most that they may be off, as a share of the waits.
		exact, meanError float64
	}{"one size": {[]int{1}, 1, 0}, "mixed sizes": {[]int{1, 1, 1, 2, 4}, 0.3, 0.3}} {
		var estimates, exact int
		var waits, errors time.Duration
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFarm(t, sharing.Config{Users: map[string]sharing.Share{"0": {Weight: 2}, "1": {Limits: sharing.Limits{GPUs: new(4)}}}}, map[string]int{"x": 4, "y": 4})
			var ids []string
			for i := range 25 {
				ids = append(ids, fmt.Sprint("/", i))
				f.add(ids[i], test.sizes[random.IntN(len(test.sizes))], 1, owner(fmt.Sprint(random.IntN(3))), minutes(time.Duration(1+random.IntN(20))))
			}
			f.cycle()
			start, estimated := f.now, map[string]time.Time{}
			for _, id := range ids {
				if standing := f.standing(id); standing.Position > 0 {
					require.NotZero(t, standing.EstimatedStart, "seed %d, %s", seed, id)
					estimated[id] = standing.EstimatedStart
				}
			}
			f.playUntil(grace, func() bool { return len(f.QueueHead(1)) == 0 })
			for id, at := range estimated {
				started := f.run(id).StartedAt
				if estimates++; started.Equal(at) {
					exact++
				}
				waits, errors = waits+started.Sub(start), errors+started.Sub(at).Abs()
			}
		}
		t.Logf("%s: %d of %d estimates are exact, and the errors are %.1f%% of the waits", name, exact, estimates, 100*errors.Seconds()/waits.Seconds())
		assert.GreaterOrEqual(t, float64(exact)/float64(estimates), test.exact, name)
		assert.LessOrEqual(t, errors.Seconds()/waits.Seconds(), test.meanError, name)
	}
}

func TestJustTheJobsThatWillStartHaveAnEstimate(t *testing.T) {
	var with, without int
	for seed := range uint64(20) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFarm(t, sharing.Config{}, map[string]int{"x": 2, "y": 1})
		standings := make([]scheduler.Standing, 15)
		for i := range standings {
			f.add(fmt.Sprint("/", i), 1, 1, owner(fmt.Sprint(random.IntN(3))), minutes(time.Duration(random.IntN(4)))) // 0 is no timeout
		}
		f.cycle()
		for i := range standings {
			standings[i] = f.standing(fmt.Sprint("/", i))
		}
		end := f.now.Add(time.Hour)
		f.playUntil(grace, func() bool { return f.now.After(end) })
		for _, standing := range standings {
			if standing.Position == 0 {
				continue
			}
			assert.Equal(t, standing.Run.StartedAt, standing.EstimatedStart, "seed %d, %s", seed, standing.Run.Spec.ID)
			if assert.Equal(t, standing.EstimatedStart.IsZero(), standing.NoEstimate != ""); standing.NoEstimate == "" {
				with++
			} else {
				without++
			}
		}
	}
	assert.Positive(t, min(with, without))
}
