package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// site is one agent that does as it is told, a second at a time. A task's cmd says how it behaves.
type site struct {
	*harness
	gpus  int
	tasks map[string]msg.Launch // the live ones
	// stopping holds those that have been sent a kill, and noImage fails every pull.
	stopping map[string]bool
	noImage  bool
	// failure, if set, ends the one instance that is launched after startsWell others.
	failure    *job.Outcome
	startsWell int
	// Its GPU is then lost: it is offered no more, and discovery says so.
	lost string
	// fewest and most are the extremes of the ready and of the live tasks, since watch.
	fewest, most int
}

func newSite(t require.TestingT, gpus int) *site {
	return &site{harness: newHarness(t), gpus: gpus, tasks: map[string]msg.Launch{}, stopping: map[string]bool{}}
}

func serviceSpec(cmd string, instances, gpus int) job.Spec {
	s := spec("/web", gpus)
	s.Restart, s.Retries, s.Backoff = job.RestartAlways, job.Unlimited, job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 300}
	s.Roles[0].Cmd, s.Roles[0].Instances, s.Roles[0].CPUs = cmd, instances, 0.1
	return s
}

func checked(s job.Spec) job.Spec {
	s.Roles[0].HealthChecks = []job.HealthCheck{{Probe: job.ProbeCommand, Command: "true"}}
	return s
}

func (c *site) take(calls []msg.Call) {
	for _, kill := range only[msg.Kill](calls) {
		c.stopping[kill.TaskID] = true
	}
	ready := 0
	for id, launch := range c.tasks {
		if !c.stopping[id] && strings.HasPrefix(launch.Role.Cmd, "v") {
			ready++
		}
	}
	c.fewest, c.most = min(c.fewest, ready), max(c.most, len(c.tasks))
}

func (c *site) watch() { c.fewest, c.most = len(c.tasks), len(c.tasks) }

func (c *site) deploy(s job.Spec) {
	c.submitted++
	record := &job.Run{ID: fmt.Sprint("r", c.submitted), Spec: s, OutputDir: fmt.Sprint("/out/", c.submitted)}
	require.NoError(c.t, c.Apply(c.now, scheduler.Submit{Deployment: fmt.Sprint("d", c.submitted), Runs: []*job.Run{record}}))
	c.take(c.flush().Calls)
}

func (c *site) scale(instances int) {
	require.NoError(c.t, c.Apply(c.now, scheduler.Scale{Deployment: "scale", JobID: "/web", Instances: instances}))
	c.take(c.flush().Calls)
}

func (c *site) endTask(id string, state job.TaskState, outcome job.Outcome) {
	status := fromAgent(c.tasks[id], state)
	status.Outcome = outcome
	delete(c.tasks, id)
	c.take(c.step(status))
}

func (c *site) seconds(count int) {
	for range count {
		for _, id := range c.ids() {
			if c.stopping[id] {
				c.endTask(id, job.TaskKilled, job.Outcome{})
			}
		}
		offer := setOffer("x")
		for i := range c.gpus {
			if id := uuid("x", i); id != c.lost {
				offer.Free.GPUItems = append(offer.Free.GPUItems, id)
			}
		}
		for _, launch := range c.tasks {
			offer.Free.GPUItems = slices.DeleteFunc(offer.Free.GPUItems, func(item string) bool { return slices.Contains(launch.Used.GPUItems, item) })
		}
		calls := c.step(msg.Offers{Offers: []*placement.Offer{offer}})
		c.take(calls)
		for _, accept := range only[msg.Accept](calls) {
			for _, launch := range accept.Launches {
				c.begin(launch)
			}
		}
		c.take(c.pass(time.Second))
	}
}

func (c *site) begin(launch msg.Launch) {
	c.tasks[launch.TaskID] = launch
	switch {
	case launch.System == msg.Pull && c.noImage:
		c.endTask(launch.TaskID, job.TaskFailed, job.Outcome{Cause: "image-not-found", Reason: "no such image"})
	case launch.System == msg.Discover && c.lost != "":
		status := fromAgent(launch, job.TaskFinished)
		status.Discovery = &tfmesospb.Discovery{Indexed: true}
		for i := range c.gpus {
			status.Discovery.Gpus = append(status.Discovery.Gpus, &tfmesospb.FoundGPU{Uuid: uuid("x", i), Path: fmt.Sprint("/dev/nvidia", i)})
			if uuid("x", i) == c.lost {
				status.Discovery.Gpus[i].Fault = "it is lost"
			}
		}
		delete(c.tasks, launch.TaskID)
		c.take(c.step(status))
	case launch.System != "":
		c.endTask(launch.TaskID, job.TaskFinished, job.Outcome{})
	case launch.Role.Cmd == "unstartable":
		c.endTask(launch.TaskID, job.TaskFailed, job.Outcome{Cause: "fetch-failed", Reason: "cannot fetch"})
	case c.failure != nil && c.startsWell == 0:
		c.endTask(launch.TaskID, job.TaskFailed, *c.failure)
		c.failure, c.lost = nil, launch.GPUs[0].ID
	default:
		c.startsWell--
		status := fromAgent(launch, job.TaskRunning)
		if launch.Role.Checked() {
			status.Healthy = new(launch.Role.Cmd != "sick")
		}
		c.take(c.step(status))
		if launch.Role.Cmd == "crash" {
			c.endTask(launch.TaskID, job.TaskFailed, job.Outcome{ExitCode: new(1)})
		}
	}
}

func (c *site) restart() {
	c.crash()
	c.take(c.step(msg.Subscribed{FrameworkID: "framework"}))
}

func (c *site) ids() []string { return slices.Sorted(maps.Keys(c.tasks)) }

func (c *site) commands() map[string]int {
	counts := map[string]int{}
	for _, launch := range c.tasks {
		counts[launch.Role.Cmd]++
	}
	return counts
}

func (c *site) deployment() job.DeploymentState { return c.run("/web").Service.Deployment.State }

func up(t require.TestingT, gpus int, s job.Spec) *site {
	c := newSite(t, gpus)
	c.deploy(s)
	c.seconds(2)
	require.Len(t, c.tasks, s.Roles[0].Instances)
	require.Equal(t, job.Deployed, c.deployment())
	c.watch()
	return c
}

func TestScalingLeavesTheOtherInstancesAlone(t *testing.T) {
	c := up(t, 4, serviceSpec("v1", 2, 1))
	first := c.ids()
	c.scale(4)
	assert.Equal(t, job.Deploying, c.deployment())
	c.restart()
	c.seconds(2)
	assert.Len(t, c.tasks, 4)
	assert.Subset(t, c.ids(), first)

	c.scale(2)
	assert.Equal(t, "Scaling down to 2: stopping 2.", c.reason("/web"))
	c.seconds(1)
	assert.Equal(t, first, c.ids(), "the youngest go")
	assert.Equal(t, job.Deployed, c.deployment())
	assert.Equal(t, cause.ScaledDown, c.run("/web").Tasks[3].Last().Cause)

	c.scale(0)
	c.seconds(1)
	c.restart()
	assert.Empty(t, c.tasks)
	assert.Equal(t, job.Running, c.run("/web").State())
	assert.Equal(t, "Scaled to 0 instances.", c.reason("/web"))

	c.scale(1)
	c.seconds(1)
	assert.Equal(t, []string{"web.r1-0-2"}, c.ids())
	assert.Len(t, c.run("/web").Tasks, 4, "places are used again")

	c.scale(0)
	c.seconds(1)
	c.kill("/web")
	assert.Equal(t, job.Killed, c.run("/web").State())
	assert.ErrorIs(t, c.Apply(c.now, scheduler.Scale{Deployment: "d", JobID: "/web", Instances: 1}), refusal.Conflict)
}

func TestKillSelectionAndLostKills(t *testing.T) {
	s := serviceSpec("v1", 1, 0)
	s.KillOldest = true
	c := up(t, 0, s)
	c.scale(2)
	c.seconds(1)
	require.NoError(t, c.Apply(c.now, scheduler.Scale{Deployment: "d", JobID: "/web", Instances: 1}))
	c.flush() // the kill is stored, and never sent
	c.restart()
	c.seconds(1)
	assert.Equal(t, []string{"web.r1-1-1"}, c.ids())
}

func TestReplacementKeepsWithinItsStrategy(t *testing.T) {
	for upgrade, want := range map[job.Upgrade][2]int{
		{MinimumHealthCapacity: 1, MaximumOverCapacity: 1}:   {4, 8},
		{MinimumHealthCapacity: 1}:                           {4, 5},
		{MinimumHealthCapacity: 1, MaximumOverCapacity: 0.5}: {4, 6},
		{MinimumHealthCapacity: 0.5}:                         {2, 4},
		{}:                                                   {0, 4},
	} {
		for _, crashes := range []bool{false, true} {
			c := up(t, 8, serviceSpec("v1", 4, 1))
			next := serviceSpec("v2", 4, 1)
			next.Upgrade = &upgrade
			c.deploy(next)
			for range 20 {
				if c.seconds(1); crashes {
					c.restart()
				}
			}
			assert.Equal(t, map[string]int{"v2": 4}, c.commands(), upgrade)
			assert.Equal(t, want, [2]int{c.fewest, c.most}, upgrade)
			assert.Equal(t, job.Deployed, c.deployment())
			assert.Equal(t, "/out/1", c.run("/web").OutputDir)
			assert.Equal(t, "replaced by run r2", c.stored().Runs[0].Result.Reason)
		}
	}
}

func TestABadDefinitionStopsNoOldInstance(t *testing.T) {
	for _, bad := range []job.Spec{
		checked(serviceSpec("sick", 2, 1)), serviceSpec("crash", 2, 1), serviceSpec("unstartable", 2, 1), serviceSpec("too-large", 2, 5),
	} {
		c := up(t, 4, serviceSpec("v1", 2, 1))
		first := c.ids()
		c.deploy(bad)
		c.seconds(60)
		assert.Subset(t, c.ids(), first, bad.Roles[0].Cmd)
		assert.Contains(t, c.reason("/web"), "Replacing: 0 of 2 new instances are ready, and 2 old remain")

		c.deploy(checked(serviceSpec("v3", 2, 1)))
		c.seconds(5)
		assert.Equal(t, map[string]int{"v3": 2}, c.commands())
		assert.Equal(t, 2, c.fewest)
	}
}

func TestOldInstancesGiveWayWhenTheyHoldEveryGPU(t *testing.T) {
	c := up(t, 4, serviceSpec("v1", 4, 1))
	c.deploy(serviceSpec("v2", 4, 1))
	c.seconds(60)
	assert.Equal(t, map[string]int{"v2": 4}, c.commands())
	assert.Equal(t, 3, c.fewest, "one at a time")

	c.deploy(serviceSpec("v3", 2, 2))
	c.seconds(60)
	assert.Equal(t, map[string]int{"v3": 2}, c.commands())

	c.deploy(serviceSpec("v4", 1, 4))
	c.seconds(60)
	assert.Equal(t, map[string]int{"v4": 1}, c.commands())
}

func TestAnUpdateCostsAServiceNoGPUAndWinsItNone(t *testing.T) {
	for _, upgrade := range []job.Upgrade{job.DefaultUpgrade, {}} {
		c := up(t, 2, serviceSpec("v1", 2, 1))
		earlier := spec("/batch", 1)
		earlier.Priority, earlier.Owner, earlier.Roles[0].Instances = 10, "other", 3
		c.submit(earlier)
		next := serviceSpec("v2", 3, 1)
		next.Upgrade = &upgrade
		c.deploy(next)
		for range 6 {
			c.seconds(10)
			c.restart()
		}
		assert.Equal(t, map[string]int{"v2": 2}, c.commands())
		c.gpus++
		c.seconds(1)
		assert.Equal(t, map[string]int{"v2": 2, "true": 1}, c.commands())
	}
}

func TestGivingWayCostsOnePlaceAtMost(t *testing.T) {
	for _, bad := range []job.Spec{checked(serviceSpec("sick", 3, 1)), serviceSpec("crash", 3, 1)} {
		c := up(t, 3, serviceSpec("v1", 3, 1))
		c.deploy(bad)
		for range 10 {
			c.seconds(20)
			c.restart()
		}
		assert.Equal(t, 2, c.commands()["v1"])
	}

	c := up(t, 1, serviceSpec("v1", 1, 1))
	typo := serviceSpec("v2", 1, 1)
	typo.Roles[0].Container, c.noImage = &job.Container{Image: "typo"}, true
	c.deploy(typo)
	c.seconds(60)
	assert.Equal(t, map[string]int{"v1": 1}, c.commands(), "none gives way to an image that does not exist")
	assert.Contains(t, c.reason("/web"), "no such image")
}

func TestOnlyAServiceIsReplaced(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 1, 0))
	assert.ErrorContains(t, c.trySubmit(serviceSpec("v2", 1, 0)), "submit --replace")
	assert.ErrorIs(t, c.Apply(c.now, scheduler.Submit{Deployment: "d", Runs: []*job.Run{{ID: "n", Spec: spec("/web", 0)}}}), refusal.Conflict)
	c.submit(spec("/batch", 0))
	other := serviceSpec("v1", 1, 0)
	other.ID = "/batch"
	assert.ErrorIs(t, c.Apply(c.now, scheduler.Submit{Deployment: "d", Runs: []*job.Run{{ID: "n", Spec: other}}}), refusal.Conflict)
	assert.ErrorContains(t, c.Apply(c.now, scheduler.Scale{Deployment: "d", JobID: "/batch", Instances: 2}), "no service")

	c.restart()
	c.deploy(serviceSpec("v1", 3, 0))
	assert.Equal(t, "r1", c.run("/web").ID, "the same definition is only scaled")
	assert.Len(t, c.run("/web").Tasks, 3)
}

func TestKillingAServiceInMidReplacementStopsBothDefinitions(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 2, 0))
	c.deploy(checked(serviceSpec("sick", 2, 0)))
	c.seconds(2)
	c.take(c.kill("/web"))
	for _, id := range slices.Backward(c.ids()) {
		require.Nil(t, c.run("/web").Result)
		require.True(t, c.stopping[id])
		c.endTask(id, job.TaskKilled, job.Outcome{})
	}
	assert.Equal(t, job.Killed, c.run("/web").State())
	assert.Equal(t, job.Canceled, c.deployment())
}

func TestKillTasks(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 3, 0))
	require.ErrorIs(t, c.Apply(c.now, scheduler.KillTasks{TaskIDs: []string{"web.r1-0-1", "nothing"}}), refusal.NotFound)
	require.NoError(t, c.Apply(c.now, scheduler.KillTasks{TaskIDs: []string{"web.r1-1-1"}}))
	require.NoError(t, c.Apply(c.now, scheduler.KillTasks{Deployment: "d", TaskIDs: []string{"web.r1-0-1", "web.r1-0-1"}}))
	c.seconds(2 * 5)
	assert.Equal(t, []string{"web.r1-1-2", "web.r1-2-1"}, c.ids())
}

func TestAServiceStaysUpForWeeksInBoundedSpace(t *testing.T) {
	c := up(t, 2, serviceSpec("v1", 1, 1))
	c.step(fromMaster(c.tasks[c.ids()[0]], job.TaskUnreachable))
	clear(c.tasks)
	c.pass(unreachableTimeout) // its first attempt stays open
	c.gpus = 0
	for i := range 300 {
		c.take(c.pass(2 * time.Second))
		launches := c.offer(setOffer("y", 0))
		require.Len(t, launches, 1, "after a long run it restarts within its first backoff")
		c.begin(launches[0])
		c.now = c.now.Add(time.Hour)
		c.endTask(launches[0].TaskID, []job.TaskState{job.TaskLost, job.TaskFailed, job.TaskFinished}[i%3], job.Outcome{ExitCode: new(i % 3 % 2)})
	}
	attempts := c.stored().Runs[0].Tasks[0].Attempts
	assert.Len(t, attempts, 100)
	assert.True(t, attempts[0].Unconfirmed)

	for i := range 60 {
		c.scale(2 + i%2)
	}
	assert.Len(t, c.run("/web").Service.Versions, 50)
}

func TestAServiceThatNeverStartedFailsUnlessItIsMarathons(t *testing.T) {
	c, s := newSite(t, 0), serviceSpec("unstartable", 2, 0)
	c.deploy(s)
	c.seconds(2)
	assert.Equal(t, job.Failed, c.run("/web").State())
	assert.Contains(t, c.reason("/web"), "cannot fetch")

	s.Definition = []byte(`{}`)
	c.deploy(s)
	c.seconds(20)
	assert.Nil(t, c.run("/web").Result)
	assert.Len(t, c.run("/web").Tasks[0].Attempts, 5, "after 1, 2, 4 and 8 seconds")
}

func TestADependantStartsOnceItsServiceIsUp(t *testing.T) {
	c := newSite(t, 0)
	c.deploy(checked(serviceSpec("sick", 1, 0)))
	client := spec("/client", 0)
	client.Dependencies = []string{"/web"}
	c.submit(client)
	c.seconds(5)
	assert.Equal(t, "Waiting for /web to be ready.", c.reason("/client"))
	c.deploy(checked(serviceSpec("v2", 1, 0)))
	c.seconds(5)
	assert.Equal(t, map[string]int{"v2": 1, "true": 1}, c.commands())
}

func TestAServiceReachesItsLastDefinitionAfterAnything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := up(t, 4, serviceSpec("v1", 2, 1))
		define := func(t *rapid.T, cmd string) job.Spec {
			s, fraction := serviceSpec(cmd, rapid.IntRange(0, 4).Draw(t, "instances"), 1), rapid.SampledFrom([]float64{0, 0.5, 1})
			s.Upgrade = &job.Upgrade{MinimumHealthCapacity: fraction.Draw(t, "least"), MaximumOverCapacity: fraction.Draw(t, "over")}
			if cmd == "sick" {
				return checked(s)
			}
			return s
		}
		t.Repeat(map[string]func(*rapid.T){
			"replace": func(t *rapid.T) {
				c.deploy(define(t, rapid.SampledFrom([]string{"v1", "v2", "sick", "crash", "unstartable"}).Draw(t, "cmd")))
			},
			"scale": func(t *rapid.T) { c.scale(rapid.IntRange(0, 5).Draw(t, "instances")) },
			"wait":  func(t *rapid.T) { c.seconds(rapid.IntRange(1, 8).Draw(t, "seconds")) },
			"crash": func(*rapid.T) { c.restart() },
			"lose": func(t *rapid.T) {
				if len(c.tasks) > 0 {
					c.endTask(rapid.SampledFrom(c.ids()).Draw(t, "task"), job.TaskLost, job.Outcome{})
				}
			},
			"": func(t *rapid.T) {
				stored := c.stored().Runs
				live, last := c.run("/web"), stored[len(stored)-1]
				require.Equal(t, string(c.encode([]any{live, live.Tasks})), string(c.encode([]any{last, last.Tasks})), "every change is stored")
				require.Nil(t, live.Result)
			},
		})
		last := define(t, "v9")
		c.deploy(last)
		c.seconds(60)
		require.Equal(t, job.Deployed, c.deployment(), c.reason("/web"))
		require.Len(t, c.tasks, last.Roles[0].Instances)
		require.Equal(t, last.Roles[0].Instances, c.commands()["v9"])
		stored := c.stored().Runs
		for _, run := range stored[:len(stored)-1] {
			require.NotNil(t, run.Result)
		}
	})
}

func TestAServiceKilledInMidReplacementAndDeployedAgainCanEnd(t *testing.T) {
	c := newSite(t, 0)
	first := c.start(serviceSpec("v1", 1, 0), setOffer("x"))
	c.deploy(serviceSpec("v2", 1, 0))
	c.kill("/web")
	c.deploy(serviceSpec("v3", 1, 0))
	c.kill("/web")
	c.step(fromAgent(first, job.TaskKilled))
	for _, run := range c.stored().Runs {
		assert.Equal(t, job.Killed, run.State(), run.ID)
	}
}
