package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// These tests are about tasks stopped, and GPUs kept idle, for nothing.

func onPort(s *job.Spec) {
	s.Roles[0].RequirePorts, s.Roles[0].Ports = true, []job.Port{{Number: 1000}}
}

func TestNothingIsStoppedForAJobWhosePortIsTaken(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 2})
	web := serviceSpec("v1", 1, 0)
	onPort(&web)
	f.submit(web)
	f.add("/spot", 1, 1, yields)
	f.cycle()
	f.add("/urgent", 2, 1, priority(1), onPort)
	assert.Empty(t, f.killed(f.pass(time.Minute)))
	f.add("/small", 1, 1)
	assert.Equal(t, []string{"/small@x"}, f.cycle(), "nor is room reserved")
}

func TestNothingIsStoppedForAJobWhosePortAnotherFrameworkHas(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/spot", 1, 1, yields)
	f.cycle()
	f.add("/urgent", 1, 1, priority(1), onPort)
	offers := f.offers(f.live)
	offers[0].Free.Ports[0].Begin++
	f.offer(offers...)
	assert.Empty(t, f.killed(f.pass(time.Minute)))
}

func TestTheVictimIsTheTaskThatHasThePort(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 2})
	f.add("/old", 1, 1, yields, onPort)
	f.cycle()
	f.pass(time.Hour)
	f.add("/young", 1, 1, yields)
	f.cycle()
	f.add("/urgent", 1, 1, priority(1), onPort)
	assert.Equal(t, []string{"/old"}, f.killed(f.pass(time.Minute)))
}

func TestTheVictimIsOnTheModelThatIsNeeded(t *testing.T) {
	a100 := func(s *job.Spec) { s.Roles[0].GPUModels = []string{"A100"} }
	for preemptible, want := range map[bool][]string{false: nil, true: {"/on-a100"}} {
		f := newFarm(t, sharing.Config{}, map[string]int{"x": 2})
		f.add("/on-a100", 1, 1, a100, func(s *job.Spec) { s.Preemptible = preemptible })
		found := fromAgent(f.offer(f.offers(nil)...)[0], job.TaskFinished)
		found.Discovery = &tfmesospb.Discovery{Gpus: []*tfmesospb.FoundGPU{{Uuid: uuid("x", 0), Model: "A100"}, {Uuid: uuid("x", 1), Model: "T4"}}}
		f.step(found)
		require.Equal(t, []string{"/on-a100@x"}, f.cycle())
		f.pass(time.Minute)
		f.add("/on-t4", 1, 1, yields)
		require.Equal(t, []string{"/on-t4@x"}, f.cycle())
		f.add("/urgent", 1, 1, a100, priority(1))
		assert.Equal(t, want, f.killed(f.pass(time.Minute)))
	}
}

func TestAVictimIsSparedIfTheGangThatGoesIsEnough(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 3})
	f.add("/gang", 1, 2, asGang, yields)
	f.cycle()
	f.pass(time.Second)
	f.add("/single", 1, 1, yields)
	f.cycle()
	f.add("/urgent", 2, 1, priority(1))
	assert.Equal(t, []string{"/gang", "/gang"}, f.killed(f.pass(time.Minute)))
}

func TestTheLastVictimDoesNotGetItsRoomBackDuringAPull(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/spot", 1, 1, yields)
	f.cycle()
	f.add("/urgent", 1, 1, priority(1), func(s *job.Spec) { s.Roles[0].Container = &job.Container{Image: "tf", ForcePull: true} })
	require.Equal(t, []string{"/spot"}, f.killed(f.pass(time.Minute)))
	f.end("/spot", job.TaskKilled)
	launches := f.offer(f.offers(nil)...)
	require.Len(t, launches, 1)
	require.Equal(t, msg.Pull, launches[0].System)
	assert.Empty(t, f.cycle())
	f.step(fromAgent(launches[0], job.TaskFinished))
	assert.Equal(t, []string{"/urgent@x"}, f.cycle())
}

func TestTheWaitForADependencyIsNoWaitForAnOffer(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 1})
	f.add("/spot", 1, 1, yields)
	f.add("/prepare", 0, 1)
	f.add("/urgent", 1, 1, priority(1), func(s *job.Spec) { s.Dependencies = []string{"/prepare"} })
	f.cycle()
	f.pass(time.Hour)
	f.end("/prepare", job.TaskFinished)
	assert.Empty(t, f.killed(f.pass(time.Second)), "offers were suppressed until now")
	assert.Equal(t, []string{"/spot"}, f.killed(f.pass(10*time.Second)))
}

func TestPreemptionAfterARestartWhereTheMasterListsNoAgents(t *testing.T) {
	f := &farm{harness: newHarness(t), gpus: map[string]int{"x": 0}}
	cpus := func(count float64) func(*job.Spec) { return func(s *job.Spec) { s.Roles[0].CPUs = count } }
	f.add("/spot", 0, 3, yields, cpus(3))
	f.cycle()
	f.crash()
	f.step(msg.Subscribed{FrameworkID: "framework"})
	f.add("/urgent", 0, 2, priority(1), cpus(3))
	assert.Len(t, f.cycle(), 2)
	f.add("/next", 0, 1, priority(1), cpus(3))
	assert.Equal(t, []string{"/spot"}, f.killed(f.pass(time.Minute)))
}

func TestJobsThatCannotRunDoNotKeepOthersFromReservedRoom(t *testing.T) {
	f := newFarm(t, sharing.Config{}, map[string]int{"x": 2})
	f.add("/first", 1, 1)
	f.cycle()
	for i := range 40 {
		f.add(fmt.Sprint("/too-large-", i), 3+i, 1)
	}
	f.add("/large", 2, 1)
	f.add("/small", 1, 1)
	assert.Empty(t, f.cycle())
	assert.Equal(t, []string{"x"}, f.reservedOn("/large"))
}

func TestAJobThatCannotRunReservesNoneOfItsOwnersLimit(t *testing.T) {
	for name, test := range map[string]struct {
		first job.Spec
		gpus  map[string]int
	}{
		"beside a service": {serviceSpec("v1", 1, 1), map[string]int{"x": 8}},
		"too large":        {spec("/first", 1), map[string]int{"x": 3, "y": 3}},
	} {
		f := newFarm(t, sharing.Config{Default: sharing.Share{Limits: sharing.Limits{GPUs: new(4)}}}, test.gpus)
		f.submit(test.first)
		f.cycle()
		f.add("/large", 4, 1)
		f.add("/small", 1, 1)
		f.pass(time.Minute)
		assert.Equal(t, []string{"/small@x"}, f.cycle(), name)
	}
}

func TestAJobWithReservedRoomIsNotSaidToWaitForALimit(t *testing.T) {
	f := newFarm(t, sharing.Config{Default: sharing.Share{Limits: sharing.Limits{GPUs: new(2)}}}, map[string]int{"x": 2})
	f.add("/other", 1, 1, owner("b"))
	f.cycle()
	f.add("/first", 2, 1)
	f.add("/second", 2, 1)
	f.cycle()
	assert.Equal(t, []string{"x"}, f.reservedOn("/first"))
	assert.Contains(t, f.reason("/second"), "an earlier job waits for the rest")
}

func TestAServiceIsExpectedToRunUntilItsTimeout(t *testing.T) {
	f := newFarm(t, sharing.Config{Default: sharing.Share{Limits: sharing.Limits{TimeoutSeconds: 48 * 3600}}}, map[string]int{"x": 2})
	f.submit(serviceSpec("v1", 1, 1))
	f.cycle()
	f.add("/large", 2, 1)
	f.add("/day", 1, 1, timeout(24*time.Hour))
	assert.Equal(t, []string{"/day@x"}, f.cycle())
}
