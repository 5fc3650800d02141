package scheduler_test

import (
	"testing"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func inImage(spec job.Spec) job.Spec {
	spec.LostRetries, spec.Roles[0].Container = 0, &job.Container{Image: "docker.io/library/tf"}
	return spec
}

func TestAnImageKnownToBeAbsentIsPulledFirst(t *testing.T) {
	h := newHost(t)
	h.found.Docker = &tfmesospb.Docker{Version: "20.10", Images: []string{"other:1"}}
	h.submitAndOffer(inImage(spec("/a", 1)))
	h.submitAndOffer(inImage(spec("/b", 1)))
	assert.Equal(t, []msg.SystemKind{msg.Discover, msg.Pull}, h.system)
	assert.Len(t, h.running, 2)
}

func TestALaunchThatItsPullOutlastsCostsNothing(t *testing.T) {
	h := newHarness(t)
	h.submit(inImage(spec("/a", 0)))
	timeout := fromAgent(h.offer(setOffer("x"))[0], job.TaskLost)
	timeout.Outcome.Cause = cause.LaunchTimeout
	h.step(timeout)

	h.offer(setOffer("x"))
	pull := h.offer(setOffer("x"))[0]
	assert.Equal(t, "tf:latest", pull.Image)
	progress := fromAgent(pull, job.TaskRunning)
	progress.Progress = &tfmesospb.PullProgress{DoneBytes: 45, TotalBytes: 100}
	h.step(progress)
	h.pass(time.Hour)
	assert.Empty(t, h.offer(setOffer("x")))
	assert.Equal(t, "Pulling the image docker.io/library/tf on x (40%).", h.reason("/a"))

	h.step(fromAgent(pull, job.TaskFinished))
	assert.Equal(t, "1", h.offer(setOffer("x"))[0].Env["TFMESOS_ATTEMPT"])
}

func TestAJobFailsOnlyIfBothWaysToPullDo(t *testing.T) {
	for _, test := range []struct{ step, launch, reason string }{
		{"login-required", "", ""}, // the agent has a login of its own
		{"wrong-password", "image-not-pulled", "Because of wrong-password"},
		{"no-docker", "image-not-pulled", "Because of image-not-pulled"},
		{"", "image-not-pulled", "Because of image-not-pulled"},
	} {
		for _, docker := range []*tfmesospb.Docker{nil, {Version: "20.10"}} {
			h := newHost(t)
			h.found.Docker = docker
			h.fails = func(launch msg.Launch) cause.Code {
				return map[msg.SystemKind]cause.Code{msg.Pull: cause.Code(test.step), "": cause.Code(test.launch)}[launch.System]
			}
			h.submitAndOffer(inImage(spec("/a", 1)))
			assert.Equal(t, test.reason, h.reason("/a"), "%v", test)
			assert.Len(t, h.run("/a").Tasks[0].Attempts, 1)
		}
	}
}

func TestAForcedPullIsMadeOnceForEachRun(t *testing.T) {
	h, forced := newHost(t), inImage(spec("/a", 0))
	forced.Roles[0].Container.ForcePull, forced.Roles[0].Instances = true, 2
	h.submitAndOffer(forced)
	h.pass(time.Second)
	forced.ID = "/b"
	h.submitAndOffer(forced)
	assert.Equal(t, []msg.SystemKind{msg.Pull, msg.Pull}, h.system)
	require.Len(t, h.running, 4)
	assert.False(t, h.running[0].ForcePull, "the agent may have no login")
}

func TestARunDoesNotGoByTheForcedPullOfTheOneAhead(t *testing.T) {
	h, forced := newHost(t), inImage(spec("/a", 0))
	forced.Roles[0].Container.ForcePull = true
	h.submit(forced)
	require.Empty(t, h.offer(setOffer("x")))
	h.answer(h.offer(setOffer("x"))[0])
	h.pass(time.Second)
	forced.ID = "/b"
	h.submit(forced)
	launches := h.offer(setOffer("x"))
	require.Len(t, launches, 1)
	assert.Equal(t, "/a", launches[0].JobID)
}

func TestPlacementPrefersAnAgentThatHasTheImage(t *testing.T) {
	h := newHarness(t)
	h.step(fromAgent(h.start(inImage(spec("/a", 1)), setOffer("y", 0, 1, 2)), job.TaskFinished))
	h.submit(inImage(spec("/b", 1)))
	assert.Equal(t, "y", h.offer(setOffer("x", 0), setOffer("y", 0, 1, 2))[0].Agent.ID)
}

func TestTheStandingListCoversMatchingAgentsThatJoinLater(t *testing.T) {
	h := newHarness(t)
	op, err := h.pull([]string{"tf"}, []job.Constraint{{Field: "hostname", Operator: job.Like, Value: "gpu.*"}}, true)
	require.NoError(t, err)
	assert.True(t, op.Done())
	h.flush()
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})

	joined := msg.Agents{Agents: []*placement.Agent{setOffer("gpu-1").Agent, setOffer("cpu-1").Agent}}
	assert.Contains(t, h.step(joined), msg.Revive{})
	pulls := h.offer(setOffer("gpu-1"), setOffer("cpu-1"))
	require.Len(t, pulls, 1)
	assert.Equal(t, "gpu-1", pulls[0].Agent.ID)
	h.step(fromAgent(pulls[0], job.TaskFinished))
	assert.Empty(t, h.step(joined))

	require.NoError(t, h.Apply(h.now, scheduler.ForgetImage{Name: "tf:latest"}))
	assert.Empty(t, h.StandingImages())
}

func TestAStepThatGetsNoOfferIsSkipped(t *testing.T) {
	h := newHarness(t)
	h.step(msg.Agents{Agents: []*placement.Agent{setOffer("x").Agent}})
	op, err := h.pull([]string{"tf"}, nil, false)
	require.NoError(t, err)
	assert.Contains(t, h.flush().Calls, msg.Revive{})
	assert.Contains(t, h.pass(time.Minute), msg.Suppress{})
	assert.Equal(t, fleet.Skipped, op.Tasks[0].State)
}
