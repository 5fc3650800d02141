package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// vanish removes agent x between two subscriptions to a master that lists no agents, and
// gives up the tasks that it had. It reports whether the scheduler has stopped asking for offers a while later.
func (h *host) vanish() (idle bool) {
	const after = 7 * time.Minute
	h.step(msg.Disconnected{Why: "failover"})
	h.pass(time.Second)
	calls := h.step(msg.Subscribed{FrameworkID: "framework"})
	for _, launch := range h.running {
		calls = append(calls, h.step(fromMaster(launch, job.TaskUnreachable))...)
		calls = append(calls, h.kill(launch.JobID)...)
	}
	for range after / time.Minute {
		calls = append(calls, h.step(msg.Agents{Refused: true})...)
		calls = append(calls, h.pass(time.Minute)...)
	}
	for _, call := range calls {
		switch call.(type) {
		case msg.Suppress:
			idle = true
		case msg.Revive:
			idle = false
		}
	}
	return idle
}

func TestACheckStopsWaitingForANeighbourOnAnAgentThatVanished(t *testing.T) {
	h := newHost(t)
	h.submitAndOffer(spec("/others", 3))
	h.breakGPU(0, 1, 2, 3)
	h.submitAndOffer(spec("/a", 1))
	require.Contains(t, h.health(), msg.Suspect)

	h.fails = func(msg.Launch) cause.Code { return "" }
	h.step(fromAgent(h.offer(setOffer("y", 0))[0], job.TaskFinished))
	require.Equal(t, job.Succeeded, h.run("/a").State())
	assert.True(t, h.vanish())
}

func TestAServerStopsDiscoveringAnAgentThatVanished(t *testing.T) {
	h := newServerHost(t)
	h.submitAndOffer(spec("/a", 1))
	h.vanish()
	assert.Empty(t, only[msg.Revive](h.pass(time.Hour)))
}

// examineWithAbsentImage leaves a check of each free GPU waiting for an image that no pull is fetching yet.
func examineWithAbsentImage(t *testing.T, gpusInUse int) (*host, *fleet.Operation) {
	h := newHost(t)
	h.found.Docker = &tfmesospb.Docker{Version: "27"}
	h.submitAndOffer(spec("/a", gpusInUse))
	role := strict("/check", 1).Roles[0]
	op, err := h.examine(&role)
	require.NoError(t, err)
	for len(op.Tasks) == 0 || op.Tasks[len(op.Tasks)-1].Test != diagnosis.TestJob {
		offer := setOffer("x")
		offer.Free.GPUCount = 4 - gpusInUse
		for _, launch := range h.offer(offer) {
			h.answer(launch)
		}
	}
	require.False(t, op.Done())
	return h, op
}

func TestACheckStopsWaitingForItsImageOnAnAgentThatVanished(t *testing.T) {
	h, _ := examineWithAbsentImage(t, 3)
	assert.True(t, h.vanish())
}

func TestAnExaminationEndsThoughItsAgentVanished(t *testing.T) {
	h, op := examineWithAbsentImage(t, 2)
	h.vanish()
	assert.True(t, op.Done())
}

func TestACheckStopsWaitingForItsImageOnAnAgentThatMakesNoOffer(t *testing.T) {
	h, op := examineWithAbsentImage(t, 2)
	h.pass(2 * time.Minute)
	assert.True(t, op.Done())
}

// loseRoom begins a replacement with one GPU to spare. So many new instances start well, and
// the next ends so. Its GPU is then lost, so that only an old instance can make room.
func loseRoom(t *testing.T, instances, good int, outcome job.Outcome) *site {
	c := up(t, instances+1, serviceSpec("v1", instances, 1))
	c.startsWell, c.failure = good, &outcome
	c.deploy(serviceSpec("v2", instances, 1))
	for c.failure != nil {
		c.seconds(1)
	}
	c.seconds(300)
	return c
}

var (
	failedCheck = job.Outcome{Cause: "missing-gpu", Reason: "TensorFlow left a GPU out"}
	crashed     = job.Outcome{Cause: "exit-code", ExitCode: new(1)}
)

func TestAnOldInstanceGivesWayToTheOnlyNewOneAfterAFailedCheck(t *testing.T) {
	assert.Equal(t, map[string]int{"v2": 1}, loseRoom(t, 1, 0, failedCheck).commands())
}

func TestAReplacementGoesOnAfterOneOfItsInstancesFailedACheck(t *testing.T) {
	assert.Equal(t, map[string]int{"v2": 4}, loseRoom(t, 4, 2, failedCheck).commands())
}

func TestAReplacementEndsThoughItsLastInstanceFailedACheck(t *testing.T) {
	assert.Equal(t, job.Deployed, loseRoom(t, 3, 2, failedCheck).deployment())
}

func TestAReplacementGoesOnAfterACrashIfOtherNewInstancesAreReady(t *testing.T) {
	assert.Equal(t, map[string]int{"v2": 3}, loseRoom(t, 3, 2, crashed).commands())
}

func TestNoOldInstanceGivesWayToADefinitionThatHasOnlyCrashed(t *testing.T) {
	assert.Equal(t, map[string]int{"v1": 2}, loseRoom(t, 2, 0, crashed).commands())
}

func TestAJobIsNotGivenUpWhileAnAgentHasYetToBeDiscovered(t *testing.T) {
	h := newHost(t)
	h.submit(spec("/a", 5))
	offer := setOffer("x")
	offer.Free.GPUCount = 4
	discovery := h.offer(offer)
	assert.Empty(t, h.WhyNever(new(spec("/b", 1))))

	h.answer(discovery[0])
	assert.Empty(t, h.WhyNever(new(spec("/b", 1))))
	assert.Equal(t, "No agent has more than 4 GPUs, and this job asks for 5.", h.WhyNever(new(spec("/b", 5))))
}
