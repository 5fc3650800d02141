package scheduler_test

import (
	"fmt"
	"maps"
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
	"github.com/tfmesos/tfmesos/proto/cause"
)

// farm is agents that offer whatever their tasks leave free.
type farm struct {
	*harness
	gpus map[string]int
	live []msg.Launch
}

func newFarm(t *testing.T, sharing sharing.Config, gpus map[string]int) *farm {
	f := &farm{harness: newHarness(t), gpus: gpus}
	f.config.Sharing = sharing
	f.restart()
	return f
}

func (f *farm) restart() {
	f.crash()
	f.step(msg.Subscribed{FrameworkID: "framework"})
	var agents []*placement.Agent
	for _, offer := range f.offers(nil) {
		offer.Agent.Total = offer.Free
		agents = append(agents, offer.Agent)
	}
	f.step(msg.Agents{Agents: agents})
}

func (f *farm) offers(live []msg.Launch) []*placement.Offer {
	var offers []*placement.Offer
	for _, agent := range slices.Sorted(maps.Keys(f.gpus)) {
		offer := setOffer(agent)
		for i := range f.gpus[agent] {
			if !slices.ContainsFunc(live, func(l msg.Launch) bool { return slices.Contains(l.Used.GPUItems, uuid(agent, i)) }) {
				offer.Free.GPUItems = append(offer.Free.GPUItems, uuid(agent, i))
			}
		}
		for _, launch := range live {
			if launch.Agent.ID == agent {
				offer.Free.CPUs, offer.Free.Mem = offer.Free.CPUs-launch.Used.CPUs, offer.Free.Mem-launch.Used.Mem
				if slices.Contains(launch.Used.Ports, placement.PortRange{Begin: 1000, End: 1000}) { // the one that jobs require
					offer.Free.Ports[0].Begin++
				}
			}
		}
		offers = append(offers, offer)
	}
	return offers
}

// cycle offers every agent, and returns what starts as JOB@AGENT.
func (f *farm) cycle() []string {
	started := []string{}
	for _, launch := range f.offer(f.offers(f.live)...) {
		f.live, started = append(f.live, launch), append(started, launch.JobID+"@"+launch.Agent.ID)
		f.step(fromAgent(launch, job.TaskRunning))
	}
	return started
}

// end ends one task of the job.
func (f *farm) end(id string, state job.TaskState) {
	i := slices.IndexFunc(f.live, func(l msg.Launch) bool { return l.JobID == id })
	f.step(fromAgent(f.live[i], state))
	f.live = slices.Delete(f.live, i, i+1)
}

func (f *farm) add(id string, gpus, instances int, change ...func(*job.Spec)) {
	s := spec(id, gpus)
	s.Roles[0].Instances = instances
	for _, apply := range change {
		apply(&s)
	}
	f.submit(s)
}

func (f *farm) count(id string) int {
	return len(slices.DeleteFunc(slices.Clone(f.live), func(l msg.Launch) bool { return l.JobID != id }))
}

func (f *farm) killed(calls []msg.Call) []string {
	var ids []string
	for _, kill := range only[msg.Kill](calls) {
		ids = append(ids, f.records.RunOfTask(kill.TaskID).Spec.ID)
	}
	return ids
}

func owner(name string) func(*job.Spec)  { return func(s *job.Spec) { s.Owner = name } }
func priority(level int) func(*job.Spec) { return func(s *job.Spec) { s.Priority = level } }
func timeout(d time.Duration) func(*job.Spec) {
	return func(s *job.Spec) { s.TimeoutSeconds = int(d.Seconds()) }
}
func yields(s *job.Spec) { s.Preemptible = true }
func asGang(s *job.Spec) {
	s.Gang, s.Roles[0].Ports = true, []job.Port{{Name: job.PeerPort}, {Name: job.TorchPort}}
}

func TestPriorityAndThenAgeOrderTheQueue(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	order := []string{"/urgent", "/old", "/young", "/idle"}
	f.add("/idle", 1, 1, priority(-1))
	f.add("/old", 1, 1, func(s *job.Spec) { s.Roles[0].Mem = 200 })
	f.add("/young", 1, 1)
	f.add("/urgent", 1, 1, priority(5))
	for i, id := range order {
		standing, err := f.Standing(id)
		require.NoError(t, err)
		assert.Equal(t, [2]int{i + 1, 4}, [2]int{standing.Position, standing.Waiting}, id)
	}
	for _, id := range order {
		require.Equal(t, []string{id + "@x"}, f.cycle())
		f.end(id, job.TaskFinished)
	}
}

func TestUsersShareGPUsByWeight(t *testing.T) {
	f := newFarm(t, sharing.Config{Users: map[string]sharing.Share{"b": {Weight: 3}}}, map[string]int{"x": 8})
	f.add("/a", 1, 100, owner("a"))
	assert.Len(t, f.cycle(), 8, "no GPU waits for a user who has no job")
	f.add("/b", 1, 100, owner("b"))
	f.restart()
	for range 8 {
		f.end("/a", job.TaskFinished)
		f.cycle()
	}
	assert.Equal(t, [2]int{2, 6}, [2]int{f.count("/a"), f.count("/b")})
}

func TestUsersTakeTurnsAtOneGPU(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/a", 1, 100, owner("a"))
	f.add("/b", 1, 100, owner("b"))
	for _, id := range []string{"/a", "/b", "/a", "/b"} {
		require.Equal(t, []string{id + "@x"}, f.cycle())
		f.end(id, job.TaskFinished)
	}
}

func TestGPULimitsOfUsersAndTeams(t *testing.T) {
	f := newFarm(t, sharing.Config{
		Default: sharing.Share{Limits: sharing.Limits{GPUs: new(3)}},
		Teams:   []sharing.Team{{Name: "vision", Members: []string{"a", "b"}, Limits: sharing.Limits{GPUs: new(4)}}},
	}, map[string]int{"x": 12})
	for _, user := range []string{"a", "b", "c"} {
		f.add("/"+user, 1, 10, owner(user))
	}
	f.add("/cpu", 0, 1, owner("c"))
	f.cycle()
	f.restart()
	assert.Empty(t, f.cycle())
	assert.Equal(t, [4]int{2, 2, 3, 1}, [4]int{f.count("/a"), f.count("/b"), f.count("/c"), f.count("/cpu")})
	assert.Contains(t, f.reason("/a"), "team vision is using 4 of the 4 GPUs allowed, and this job needs 1 more")
	assert.Contains(t, f.reason("/c"), "user c is using 3 of the 3 GPUs")
	f.end("/c", job.TaskFinished)
	assert.Equal(t, []string{"/c@x"}, f.cycle())
}

func TestAnAbandonedAttemptDoesNotCountAgainstItsOwnersLimit(t *testing.T) {
	for _, crash := range []bool{false, true} {
		h := newHarness(t)
		h.config.Sharing.Default.GPUs = new(1)
		restart := func() {
			h.crash()
			h.step(msg.Subscribed{FrameworkID: "framework"})
		}
		restart()
		h.step(fromMaster(h.start(spec("/a", 1), setOffer("x", 0)), job.TaskUnreachable))
		if h.pass(unreachableTimeout); crash {
			restart()
		}
		h.submit(spec("/b", 1))
		assert.Len(t, h.offer(setOffer("y", 0, 1)), 1)
	}
}

func TestALargeJobDoesNotStarveWithinItsOwnersLimit(t *testing.T) {
	f := newFarm(t, sharing.Config{Default: sharing.Share{Limits: sharing.Limits{GPUs: new(2)}}}, map[string]int{"x": 8})
	f.add("/first", 1, 1)
	f.add("/large", 2, 1)
	f.add("/small", 1, 5)
	assert.Equal(t, []string{"/first@x"}, f.cycle())
	assert.Contains(t, f.reason("/small"), "an earlier job waits for the rest")
	f.end("/first", job.TaskFinished)
	assert.Equal(t, []string{"/large@x"}, f.cycle())
}

func TestRoomIsReservedForALargeJobAndOthersRunAroundIt(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4, "y": 4})
	f.add("/three", 3, 1)
	require.Equal(t, []string{"/three@x"}, f.cycle())
	f.add("/two", 2, 1)
	f.add("/other", 1, 1)
	require.Equal(t, []string{"/other@x", "/two@y"}, f.cycle())

	f.add("/large", 4, 1)
	f.add("/small", 1, 10)
	f.add("/cpu", 0, 1)
	started := f.cycle()
	assert.Len(t, started, 1, "only the CPU task: %v", started)
	assert.Equal(t, []string{"y"}, f.reservedOn("/large"))
	assert.Contains(t, f.reason("/small"), "Waiting behind /large")
	standing, err := f.Standing("/small")
	require.NoError(t, err)
	assert.Equal(t, []string{"gpus 1 x", "a job that is ahead 1 y"}, rejections(standing))

	f.end("/other", job.TaskFinished)
	f.restart()
	assert.Equal(t, []string{"/small@x"}, f.cycle())
	f.end("/two", job.TaskFinished)
	assert.Equal(t, []string{"/large@y"}, f.cycle())
}

func rejections(standing scheduler.Standing) (list []string) {
	for _, r := range standing.Roles[0].Rejections {
		list = append(list, fmt.Sprint(r.Reason, " ", r.Agents, " ", r.Host))
	}
	return list
}

func TestReservedRoomStillGoesBackToMesos(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4})
	f.add("/first", 1, 1)
	f.add("/large", 4, 1)
	f.cycle()
	accepts := only[msg.Accept](f.step(msg.Offers{Offers: f.offers(f.live)}))
	require.Len(t, accepts, 1)
	assert.Empty(t, accepts[0].Launches)
	assert.Positive(t, accepts[0].Refuse)
}

func TestNoRoomIsReservedWhereItWouldNeverComeFree(t *testing.T) {
	for name, prepare := range map[string]func(*farm){
		"too large": func(f *farm) { f.add("/large", 5, 1) },
		"a service": func(f *farm) { f.submit(serviceSpec("v1", 1, 1)); f.add("/large", 4, 1) },
		"another framework": func(f *farm) {
			f.live = append(f.live, msg.Launch{Used: placement.Resources{GPUItems: []string{uuid("x", 3)}}})
			f.add("/large", 4, 1)
		},
		"a disabled GPU": func(f *farm) {
			require.NoError(t, f.Apply(f.now, scheduler.DisableGPU{Name: uuid("x", 3)}))
			f.add("/large", 4, 1)
		},
	} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 4})
		prepare(f)
		f.add("/small", 1, 1)
		assert.Contains(t, f.cycle(), "/small@x", name)
	}
}

func TestJobsThatDelayNobodyBackfillReservedRoom(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 8})
	f.add("/first", 1, 1)
	f.cycle()
	f.pass(time.Hour)
	f.add("/large", 8, 1)
	f.add("/unbounded", 1, 1)
	f.add("/long", 1, 1, timeout(2*time.Hour))
	f.add("/short", 1, 1, timeout(30*time.Minute))
	f.add("/equal", 1, 1, yields)
	f.add("/spot", 1, 1, yields, priority(-1))
	assert.Equal(t, []string{"/short@x", "/spot@x"}, f.cycle())

	f.end("/first", job.TaskFinished)
	assert.Empty(t, f.killed(f.pass(20*time.Minute)), "it would gain nothing yet")
	f.add("/late", 1, 1, timeout(30*time.Minute))
	assert.Empty(t, f.cycle(), "it would outlast /short")
	f.end("/short", job.TaskFinished)
	assert.Equal(t, []string{"/spot"}, f.killed(f.pass(time.Second)))
	f.end("/spot", job.TaskKilled)
	assert.Equal(t, []string{"/large@x"}, f.cycle())
}

func TestRoomIsReservedForAGang(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 2, "y": 2})
	f.add("/first", 1, 4)
	f.cycle()
	f.add("/gang", 1, 4, asGang)
	f.add("/small", 1, 10)
	for range 3 {
		f.end("/first", job.TaskFinished)
		assert.Empty(t, f.cycle())
	}
	f.end("/first", job.TaskFinished)
	assert.Equal(t, []string{"/gang@x", "/gang@x", "/gang@y", "/gang@y"}, f.cycle())
}

func TestAnOverdueTaskHasRoomReservedWhateverItsSize(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 0})
	f.add("/first", 0, 1)
	f.cycle()
	f.add("/wide", 0, 1, func(s *job.Spec) { s.Roles[0].CPUs = 15.5 })
	f.add("/early", 0, 1)
	assert.Equal(t, []string{"/early@x"}, f.cycle())
	f.pass(11 * time.Minute)
	f.add("/late", 0, 1)
	assert.Empty(t, f.cycle())
}

func TestAGangGoesOnAsFewAgentsAsItCan(t *testing.T) {
	for members, want := range map[int][]string{2: {"w"}, 3: {"x"}, 5: {"z"}, 9: {"w", "z"}, 12: {"y", "z"}, 13: {"w", "y", "z"}} {
		f := newFarm(t, sharing.Config{}, map[string]int{"w": 2, "x": 3, "y": 4, "z": 8})
		f.add("/gang", 1, members-1, asGang, func(s *job.Spec) {
			chief := s.Roles[0]
			chief.Name, chief.Instances = job.ChiefRole, 1
			s.Roles = append([]job.Role{chief}, s.Roles...)
		})
		started := f.cycle()
		require.Len(t, started, members)
		for i := range want {
			want[i] = "/gang@" + want[i]
		}
		assert.Equal(t, want, slices.Compact(started), members)
	}
}

func TestPreemption(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 4})
	f.add("/firm", 1, 1, priority(-9))
	f.add("/old", 1, 1, yields)
	f.cycle()
	f.pass(time.Hour)
	f.add("/young", 1, 1, yields, func(s *job.Spec) { s.LostRetries = 0 })
	f.add("/lowest", 1, 1, yields, priority(-1))
	f.cycle()

	f.add("/hopeless", 4, 1, priority(1))
	assert.Empty(t, f.killed(f.pass(time.Minute)), "/firm has not opted in, so nothing is stopped for nothing")
	f.kill("/hopeless")

	f.add("/urgent", 2, 1, priority(1))
	assert.Empty(t, f.killed(f.pass(time.Second)), "an offer may yet come")
	assert.ElementsMatch(t, []string{"/lowest", "/young"}, f.killed(f.pass(10*time.Second)))
	assert.Empty(t, f.killed(f.pass(time.Second)), "those two are enough")

	f.restart() // it remembers why they stop
	f.end("/young", job.TaskKilled)
	assert.Empty(t, f.cycle(), "a victim does not get the room back")
	f.end("/lowest", job.TaskKilled)
	assert.Equal(t, []string{"/urgent@x"}, f.cycle())
	last := f.run("/young").Tasks[0].Last()
	assert.Equal(t, cause.Preempted, last.Cause)
	assert.Equal(t, "the task gave way to /urgent, which has a higher priority", last.Reason)

	f.end("/urgent", job.TaskFinished)
	assert.Equal(t, []string{"/young@x", "/lowest@x"}, f.cycle(), "it costs no retry")
}

func TestAGangIsPreemptedWholeAndRunsAgain(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1, "y": 1})
	f.add("/gang", 1, 2, asGang, yields)
	f.cycle()
	f.add("/urgent", 1, 1, priority(1))
	assert.Equal(t, []string{"/gang", "/gang"}, f.killed(f.pass(time.Minute)))
	f.end("/gang", job.TaskFailed) // its peer went first
	f.end("/gang", job.TaskKilled)
	require.Len(t, f.cycle(), 1)
	f.end("/urgent", job.TaskFinished)
	assert.Equal(t, []string{"/gang@x", "/gang@y"}, f.cycle())
}

func TestALargeClusterSpacesItsRevivals(t *testing.T) {
	h := newHarness(t)
	agents := make([]*placement.Agent, 4200)
	for i := range agents {
		agents[i] = &placement.Agent{ID: fmt.Sprint(i)}
	}
	h.step(msg.Agents{Agents: agents})
	assert.Len(t, only[msg.Revive](h.submit(spec("/a", 1))), 1)
	assert.Empty(t, only[msg.Revive](h.submit(spec("/b", 1))))
	assert.Empty(t, only[msg.Revive](h.pass(time.Second)))
	assert.Len(t, only[msg.Revive](h.pass(time.Second)), 1)
}
