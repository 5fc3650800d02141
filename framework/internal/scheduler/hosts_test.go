package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// host plays agent x, which declares only gpus:4, and answers every launch at once.
type host struct {
	*harness
	found *tfmesospb.Discovery
	// fails returns the cause with which a launch fails, if it does.
	fails   func(msg.Launch) cause.Code
	running []msg.Launch
	system  []msg.SystemKind
}

func newHost(t *testing.T) *host {
	h := &host{harness: newHarness(t), fails: func(msg.Launch) cause.Code { return "" }}
	h.found = &tfmesospb.Discovery{Indexed: true}
	for i := range 4 {
		h.found.Gpus = append(h.found.Gpus, &tfmesospb.FoundGPU{Uuid: uuid("x", i), Path: fmt.Sprint("/dev/nvidia", 3-i)})
	}
	return h
}

// offerAll makes offers until nothing more is launched. One offer may go by while a pull is arranged.
func (h *host) offerAll() {
	for idle := 0; idle < 2; idle++ {
		offer := setOffer("x")
		offer.Free.GPUCount = 4
		for _, launch := range h.running {
			offer.Free.GPUCount -= launch.Role.GPUs
		}
		for _, launch := range h.offer(offer) {
			h.answer(launch)
			idle = -1
		}
	}
}

func (h *host) answer(launch msg.Launch) {
	h.now = h.now.Add(time.Millisecond)
	status := fromAgent(launch, job.TaskFinished)
	if launch.System != "" {
		h.system = append(h.system, launch.System)
	}
	switch code := h.fails(launch); {
	case code != "":
		status.State, status.Outcome = job.TaskFailed, job.Outcome{Cause: code, Reason: "Because of " + string(code) + "."}
	case launch.System == msg.Discover:
		status.Discovery = h.found
	case launch.System == msg.Install:
		status.ExecutorPath = "/kept"
	case launch.System == "":
		status.State, h.running = job.TaskRunning, append(h.running, launch)
	}
	h.step(status)
}

func (h *host) finishFirst() {
	h.step(fromAgent(h.running[0], job.TaskFinished))
	h.running = h.running[1:]
	h.offerAll()
}

func (h *host) submitAndOffer(spec job.Spec) {
	h.submit(spec)
	h.offerAll()
}

func (h *host) health() []msg.Health {
	var health []msg.Health
	for _, device := range h.GPUs()[0].GPUs {
		health = append(health, device.Health)
	}
	return health
}

func (h *host) breakGPU(indexes ...int) {
	h.fails = func(launch msg.Launch) cause.Code {
		if slices.ContainsFunc(indexes, func(index int) bool { return slices.Contains(gpu.IDs(launch.GPUs), uuid("x", index)) }) {
			return "missing-gpu"
		}
		return ""
	}
}

func (h *host) failEveryCheck(code cause.Code) {
	h.fails = func(launch msg.Launch) cause.Code {
		if len(launch.GPUs) > 0 {
			return code
		}
		return ""
	}
}

const ok, quarantined = msg.Healthy, msg.Quarantined

func TestACountIsIdentifiedByDiscoveryOnlyWhenATaskNeedsIt(t *testing.T) {
	h := newHost(t)
	h.submitAndOffer(spec("/cpu", 0))
	assert.Empty(t, h.system)

	h.submitAndOffer(spec("/a", 2))
	h.submitAndOffer(spec("/b", 2))
	assert.Equal(t, []msg.SystemKind{msg.Discover}, h.system)
	assert.Equal(t, []gpu.Device{{ID: uuid("x", 2), Path: "/dev/nvidia1"}, {ID: uuid("x", 3), Path: "/dev/nvidia0"}}, h.running[2].GPUs)
}

func TestAFailedDiscoveryIsTheWaitingJobsReasonAndIsTriedAgain(t *testing.T) {
	h := newHost(t)
	h.fails = func(msg.Launch) cause.Code { return "no-containerizer" }
	h.submitAndOffer(spec("/a", 1))
	assert.Contains(t, h.reason("/a"), "discovery, which could tell, failed: Because of no-containerizer")

	h.breakGPU(9)
	h.pass(time.Minute)
	h.offerAll()
	assert.Len(t, h.running, 1)
}

func TestAServerDiscoversAnAgentAgainWhenItRegistersAnew(t *testing.T) {
	h := newHost(t)
	h.config.Fleet.Server = true
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	for i, registered := range []int64{1, 1, 2} {
		h.found = &tfmesospb.Discovery{Gpus: h.found.Gpus, DriverVersion: fmt.Sprint(i)}
		h.step(msg.Agents{Agents: []*placement.Agent{{ID: "x", Hostname: "x", Registered: registered, Total: placement.Resources{GPUCount: 4}}}})
		h.offerAll()
		assert.Equal(t, []string{"0", "0", "2"}[i], h.GPUs()[0].Driver)
	}
}

func TestALaunchMadeOnOldKnowledgeIsMadeAgain(t *testing.T) {
	h := newHost(t)
	h.submitAndOffer(spec("/before", 1))
	h.finishFirst()
	h.found = &tfmesospb.Discovery{Gpus: slices.Clone(h.found.Gpus)}
	h.found.Gpus[0] = &tfmesospb.FoundGPU{Uuid: uuid("x", 0), Path: "/dev/nvidia7"}
	h.fails = func(launch msg.Launch) cause.Code {
		if len(launch.GPUs) > 0 && launch.GPUs[0].Path == "/dev/nvidia3" {
			return "wrong-gpu"
		}
		return ""
	}

	h.submitAndOffer(spec("/after", 4))
	assert.Equal(t, job.Running, h.run("/after").State())
	assert.True(t, h.run("/after").Tasks[0].Attempts[0].Uncounted)
	assert.Equal(t, []msg.Health{ok, ok, ok, ok}, h.health())
}

func TestADiscoveryThatALaterOneSupersededStillCounts(t *testing.T) {
	h := newHost(t)
	h.submitAndOffer(spec("/a", 1))
	_, err := h.examine(nil)
	require.NoError(t, err)
	first := h.offer(setOffer("x"))[0]
	require.NoError(t, h.Apply(h.now, scheduler.Undrain{Host: "x"}))

	h.found = &tfmesospb.Discovery{Gpus: h.found.Gpus, DriverVersion: "new"}
	h.answer(first)
	assert.Equal(t, "new", h.GPUs()[0].Driver)
}

func TestABrokenGPUIsQuarantinedAndItsTaskRunsElsewhere(t *testing.T) {
	for gpus := 1; gpus <= 3; gpus++ {
		h, strict := newHost(t), spec("/a", gpus)
		strict.LostRetries = 0
		h.breakGPU(0)
		h.submitAndOffer(strict)
		assert.Equal(t, job.Running, h.run("/a").State(), gpus)

		h.crash()
		h.step(msg.Subscribed{FrameworkID: "framework"})
		h.submitAndOffer(spec("/b", 4-gpus))
		assert.Equal(t, []msg.Health{quarantined, ok, ok, ok}, h.health())
		assert.Contains(t, h.reason("/b"), "with 1 more drained or out of use")

		h.breakGPU(9)
		require.NoError(t, h.Apply(h.now, scheduler.EnableGPU{Name: uuid("x", 0)}))
		h.offerAll()
		assert.Equal(t, job.Running, h.run("/b").State())
	}
}

func TestASuspectWaitsForANeighbourToComeFree(t *testing.T) {
	h, five := newHost(t), spec("/a", 1)
	five.Roles[0].Instances = 5
	h.breakGPU(3)
	h.submitAndOffer(five)
	assert.Equal(t, []msg.Health{ok, ok, ok, msg.Suspect}, h.health())
	assert.Contains(t, h.reason("/a"), "Finding out whether a GPU of x or the job is at fault")

	for len(h.running) > 0 {
		h.finishFirst()
	}
	assert.Equal(t, job.Succeeded, h.run("/a").State())
	assert.Equal(t, []msg.Health{ok, ok, ok, quarantined}, h.health())
}

func TestTwoBrokenGPUsAreNotTakenForABadImage(t *testing.T) {
	for gpus := 1; gpus <= 2; gpus++ {
		h := newHost(t)
		h.breakGPU(2, 3)
		h.submitAndOffer(spec("/other", 2))
		h.submitAndOffer(spec("/a", gpus))
		h.finishFirst()
		assert.Equal(t, job.Running, h.run("/a").State())
		assert.Equal(t, []msg.Health{ok, ok, quarantined, quarantined}, h.health())
	}
}

func TestADiagnosisEndsWhenNoNeighbourIsLeft(t *testing.T) {
	h := newHost(t)
	h.breakGPU(3)
	h.submitAndOffer(spec("/other", 3))
	h.submitAndOffer(spec("/a", 1))
	for index := range 3 {
		require.NoError(t, h.Apply(h.now, scheduler.DisableGPU{Name: uuid("x", index)}))
	}
	h.pass(time.Second)
	assert.Equal(t, job.Failed, h.run("/a").State())
}

func TestABadImageFailsItsJobAndQuarantinesNothing(t *testing.T) {
	for _, code := range []cause.Code{"missing-gpu", "no-driver", "missing-library"} {
		for gpus := 1; gpus <= 4; gpus++ {
			h := newHost(t)
			h.failEveryCheck(code)
			h.submitAndOffer(spec("/a", gpus))
			h.pass(time.Second)
			assert.Equal(t, job.Failed, h.run("/a").State())
			assert.Equal(t, "Because of "+string(code), h.reason("/a"))
			assert.Equal(t, []msg.Health{ok, ok, ok, ok}, h.health())
		}
	}
}

func TestATaskWithNowhereLeftToRunFails(t *testing.T) {
	h := newHost(t)
	h.breakGPU(1)
	h.submitAndOffer(spec("/a", 4))
	assert.Equal(t, job.Failed, h.run("/a").State())
	assert.Contains(t, h.reason("/a"), "Because of missing-gpu. No agent is left")
}

func TestAnExaminationChecksEachFreeGPU(t *testing.T) {
	h := newHost(t)
	h.submitAndOffer(spec("/a", 1))
	h.breakGPU(2)
	op, err := h.examine(&spec("/doctor", 0).Roles[0])
	require.NoError(t, err)
	h.offerAll()

	require.True(t, op.Done())
	var results []string
	for _, step := range op.Tasks {
		results = append(results, fmt.Sprint(step.Kind, " ", step.State, " ", step.Outcome.Reason))
	}
	assert.Equal(t, []string{
		"discover succeeded ", "check skipped in use by job /a", "check succeeded ", "check failed Because of missing-gpu.", "check succeeded ",
	}, results)
	assert.Equal(t, []msg.Health{ok, ok, quarantined, ok}, h.health())
}

func TestAnIsolatingAgentGivesOutOnlyItsCount(t *testing.T) {
	h, docker := newHost(t), inImage(spec("/docker", 1))
	docker.Roles[0].Container.Parameters = []job.Parameter{{Key: "ipc", Value: "host"}}
	h.found.GpuIsolator = true
	h.submitAndOffer(docker)
	h.submitAndOffer(inImage(spec("/a", 2)))
	assert.Contains(t, h.reason("/docker"), "the job has Docker parameters")

	launch := h.running[0]
	assert.True(t, launch.Isolated)
	assert.Empty(t, launch.GPUs)
	assert.Equal(t, 2, launch.Used.GPUCount)
	reported := fromAgent(launch, job.TaskStarting)
	reported.IsolatedGPUs = []string{uuid("x", 3), uuid("x", 1)}
	h.step(reported)
	assert.Equal(t, reported.IsolatedGPUs, h.run("/a").Tasks[0].Last().GPUs)
	assert.ErrorIs(t, h.Apply(h.now, scheduler.DisableGPU{Name: uuid("x", 0)}), refusal.Conflict)
}

func TestADrainCostsNoRetryAndOutlastsACrash(t *testing.T) {
	h, strict := newHarness(t), spec("/a", 1)
	strict.LostRetries = 0
	a := h.start(strict, setOffer("x", 0))
	require.ErrorIs(t, h.Apply(h.now, scheduler.Drain{Host: "typo", Evict: true}), refusal.NotFound)
	require.NoError(t, h.Apply(h.now, scheduler.Drain{Host: "x"}))
	assert.Empty(t, only[msg.Kill](h.pass(time.Second)))
	require.NoError(t, h.Apply(h.now, scheduler.Drain{Host: "x", Evict: true}))
	assert.Contains(t, h.flush().Calls, msg.Kill{TaskRef: ref(a)})

	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.step(fromAgent(a, job.TaskKilled))
	assert.Empty(t, h.offer(setOffer("x", 0)))
	assert.Contains(t, h.reason("/a"), "it is drained")

	require.NoError(t, h.Apply(h.now, scheduler.Undrain{Host: "x"}))
	discovery := h.offer(setOffer("x", 0))
	require.Len(t, discovery, 1)
	assert.Equal(t, msg.Discover, discovery[0].System)
	h.step(fromAgent(discovery[0], job.TaskFinished))
	assert.Equal(t, "2", h.offer(setOffer("x", 0))[0].Env["TFMESOS_ATTEMPT"])
}

func TestAnIndexIsDisabledOnOneHostOnly(t *testing.T) {
	h := newHarness(t)
	indexed := func(agent string) *placement.Offer {
		offer := setOffer(agent)
		offer.Free.GPUItems = []string{"0"}
		return offer
	}
	h.offer(indexed("x"), indexed("y"))
	require.ErrorIs(t, h.Apply(h.now, scheduler.DisableGPU{Name: "0"}), refusal.NotFound)
	require.NoError(t, h.Apply(h.now, scheduler.DisableGPU{Name: "x/0", Reason: "fan"}))
	h.submit(spec("/a", 1))
	assert.Equal(t, "y", h.offer(indexed("x"), indexed("y"))[0].Agent.ID)
}

func TestALargeClusterIsDiscoveredLittleByLittleUnlessJobsNeedIt(t *testing.T) {
	for name, test := range map[string]struct {
		offer func(agent string) *placement.Offer
		want  []int
	}{
		"agents name their GPUs": {func(agent string) *placement.Offer { return setOffer(agent, 0) }, []int{200, 200, 100}},
		"agents only count them": {func(agent string) *placement.Offer {
			offer := setOffer(agent)
			offer.Free.GPUCount = 1
			return offer
		}, []int{500, 0, 0}},
	} {
		h := newHarness(t)
		h.config.Fleet.Server = true
		h.crash()
		h.step(msg.Subscribed{FrameworkID: "framework"})
		var discoveries []int
		for range 3 {
			var offers []*placement.Offer
			for i := range 500 {
				offers = append(offers, test.offer(fmt.Sprint(i)))
			}
			discoveries, h.now = append(discoveries, len(h.offer(offers...))), h.now.Add(time.Second)
		}
		assert.Equal(t, test.want, discoveries, name)
	}
}
