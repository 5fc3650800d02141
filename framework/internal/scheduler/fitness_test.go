package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const faulty = msg.Faulty

func newServerHost(t *testing.T) *host {
	h := newHost(t)
	h.config.Fleet.Server = true
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.offerAll()
	return h
}

// change alters what the next discovery finds.
func (h *host) change(alter func(*tfmesospb.Discovery)) {
	h.found = proto.CloneOf(h.found)
	alter(h.found)
}

func (h *host) wait(d time.Duration) {
	h.pass(d)
	h.offerAll()
}

// strict has no retry of any kind to spend.
func strict(id string, gpus int) job.Spec {
	s := spec(id, gpus)
	s.LostRetries, s.Roles[0].Container = 0, &job.Container{Image: "tf"}
	return s
}

func (h *host) failOnGPU0(code cause.Code) {
	h.fails = func(launch msg.Launch) cause.Code {
		if slices.Contains(gpu.IDs(launch.GPUs), uuid("x", 0)) {
			return code
		}
		return ""
	}
}

func TestACardThatTurnsUnfitCostsNoRetryAndComesBackByItself(t *testing.T) {
	for code, spoil := range map[cause.Code]func(*tfmesospb.Discovery){
		"gpu-faulty":         func(d *tfmesospb.Discovery) { d.Gpus[0].Fault = "it is lost" },
		"gpu-runtime-failed": func(d *tfmesospb.Discovery) { d.Gpus[0].Fault = "it is lost" },
		"gpu-occupied":       func(d *tfmesospb.Discovery) { d.Gpus[0].Occupant = "a stranger" },
		"gpu-out-of-memory":  func(d *tfmesospb.Discovery) { d.Gpus[0].Occupant = "a stranger" },
	} {
		for _, h := range []*host{newServerHost(t), newHost(t)} {
			h.submitAndOffer(spec("/first", 1))
			h.finishFirst()
			well := h.found
			h.change(spoil)
			h.failOnGPU0(code)
			h.submitAndOffer(strict("/a", 3))
			h.submitAndOffer(strict("/b", 1))
			require.Equal(t, job.Running, h.run("/a").State(), code)
			assert.True(t, h.run("/a").Tasks[0].Attempts[0].Uncounted, code)
			first := h.GPUs()[0].GPUs[0]
			assert.Contains(t, []string{"faulty it is lost", "ok a stranger"}, string(first.Health)+" "+first.Reason+first.ForeignProcess)

			h.wait(time.Minute)
			assert.Empty(t, h.run("/b").Tasks[0].Attempts, code)
			h.found = well
			h.breakGPU(9)
			h.wait(10 * time.Second)
			assert.Equal(t, job.Running, h.run("/b").State(), code)
		}
	}
}

func TestAMismatchedDriverTakesItsHostOutAndKeepsItsFigures(t *testing.T) {
	h := newHost(t)
	h.change(func(d *tfmesospb.Discovery) { d.Gpus[1].MemoryMib = 81559 })
	well := h.found
	h.config.Fleet.Server = true
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.offerAll()
	h.change(func(d *tfmesospb.Discovery) {
		d.GpuProblem, d.Indexed = "mismatch", false
		for _, g := range d.Gpus {
			g.Fault, g.MemoryMib = "mismatch", 0
		}
	})
	h.failEveryCheck("gpu-runtime-failed")
	h.submitAndOffer(strict("/a", 1))
	assert.Equal(t, []msg.Health{faulty, faulty, faulty, faulty}, h.health())
	assert.EqualValues(t, 81559, h.GPUs()[0].GPUs[1].MemoryMiB)
	assert.Equal(t, job.Queued, h.run("/a").State())

	h.found = well
	h.breakGPU(9)
	h.wait(5 * time.Second)
	assert.Equal(t, job.Running, h.run("/a").State())
}

func TestOurOwnTaskIsNoOccupant(t *testing.T) {
	h := newServerHost(t)
	h.submitAndOffer(spec("/a", 1))
	h.change(func(d *tfmesospb.Discovery) {
		d.Gpus[0].Occupant = "python"
		d.Gpus[1].Occupant, d.Gpus[1].OccupiedByTask = "another framework's python", true
	})
	h.wait(10 * time.Minute)
	h.finishFirst()
	h.submitAndOffer(spec("/b", 3))
	assert.Equal(t, []string{uuid("x", 0), uuid("x", 2), uuid("x", 3)}, gpu.IDs(h.running[0].GPUs))
	assert.Empty(t, h.GPUs()[0].GPUs[1].ForeignProcess, "it is not outside Mesos")
}

func TestAHostWhoseDockerRefusesGPUsIsSetAsideUntilAnEmptyContainerStarts(t *testing.T) {
	h := newServerHost(t)
	h.failEveryCheck("gpu-runtime-failed")
	h.submitAndOffer(strict("/a", 1))
	assert.Equal(t, []msg.Health{faulty, faulty, faulty, faulty}, h.health())
	h.wait(time.Hour)
	assert.Equal(t, job.Queued, h.run("/a").State())
	h.submitAndOffer(spec("/cpu", 0))
	assert.Equal(t, job.Running, h.run("/cpu").State())

	h.breakGPU(9)
	h.wait(2 * time.Minute)
	assert.Equal(t, []msg.Health{ok, ok, ok, ok}, h.health())
	assert.Equal(t, job.Running, h.run("/a").State())
}

func TestOneBadImageTakesNoCardOutOfUse(t *testing.T) {
	for _, code := range []cause.Code{"gpu-runtime-failed", "no-gpu-runtime", "no-driver", "gpu-unsupported", "gpu-operation-failed", "gpu-out-of-memory", "missing-library"} {
		h := newServerHost(t)
		h.fails = func(launch msg.Launch) cause.Code {
			if launch.Role.Image() == "tf" {
				return code
			}
			return ""
		}
		h.submitAndOffer(strict("/a", 1))
		h.wait(time.Second)
		assert.Equal(t, job.Failed, h.run("/a").State(), code)
		assert.LessOrEqual(t, len(h.run("/a").Tasks[0].Attempts), 3, code)
		assert.Equal(t, []msg.Health{ok, ok, ok, ok}, h.health(), code)
	}
}

func TestATasksOwnNvidiaSmiCannotOverruleTheHosts(t *testing.T) {
	h := newServerHost(t)
	h.fails = func(launch msg.Launch) cause.Code {
		if launch.Role.Image() == "tf" && !launch.SkipHealth {
			return "gpu-faulty"
		}
		return ""
	}
	h.submitAndOffer(strict("/a", 1))
	assert.Equal(t, job.Running, h.run("/a").State())
	assert.Equal(t, []msg.Health{ok, ok, ok, ok}, h.health())
}

// cluster answers every launch on agents of two GPUs each.
type cluster struct {
	*host
	agents []string
}

func (c cluster) offerAll() {
	for idle := 0; idle < 2; idle++ {
		for _, name := range c.agents {
			for _, launch := range c.offer(setOffer(name, 0, 1)) {
				c.found = &tfmesospb.Discovery{}
				c.answer(launch)
				idle = -1
			}
		}
	}
}

func newCluster(t *testing.T, code cause.Code, bad []string, agents ...string) cluster {
	c := cluster{newHost(t), agents}
	c.offerAll()
	c.fails = func(launch msg.Launch) cause.Code {
		if len(launch.GPUs) > 0 && slices.Contains(bad, launch.Agent.ID) {
			return code
		}
		return ""
	}
	c.submit(strict("/a", 1))
	c.offerAll()
	return c
}

func (c cluster) outOfUse() (hosts []string) {
	for _, agent := range c.GPUs() {
		if slices.ContainsFunc(agent.GPUs, func(g fleet.GPU) bool { return g.Health != ok }) {
			hosts = append(hosts, agent.Host)
		}
	}
	return hosts
}

func TestAJobThatFailsOnOneHostMovesToAnother(t *testing.T) {
	for code, setAside := range map[cause.Code][]string{"driver-too-old": nil, "gpu-unsupported": nil, "no-driver": {"x"}, "driver-unusable": {"x"}} {
		c := cluster{newHost(t), []string{"x", "y"}}
		c.offerAll()
		c.fails = func(launch msg.Launch) cause.Code {
			if len(launch.GPUs) > 0 && launch.Agent.ID == "x" {
				return code
			}
			return ""
		}
		c.submit(strict("/a", 1))
		cluster{c.host, []string{"x"}}.offerAll() // y is busy meanwhile
		assert.Contains(t, c.reason("/a"), "Attempt 1 ended failed", code)
		c.offerAll()
		require.Len(t, c.running, 1, code)
		assert.Equal(t, "y", c.running[0].Agent.ID)
		assert.Equal(t, setAside, c.outOfUse(), code)

		c.breakGPU(9)
		c.pass(time.Minute)
		c.offerAll()
		assert.Empty(t, c.outOfUse(), code)
	}
}

func TestAJobThatFailsEverywhereTriesOnlyThreeHosts(t *testing.T) {
	all := []string{"a", "b", "c", "d", "e", "f"}
	for _, code := range []cause.Code{"no-driver", "missing-gpu"} {
		c := newCluster(t, code, all, all...)
		c.pass(time.Second)
		require.Equal(t, job.Failed, c.run("/a").State(), code)
		tried := map[string]bool{}
		for _, attempt := range c.run("/a").Tasks[0].Attempts {
			tried[attempt.Host] = true
		}
		assert.Len(t, tried, 3, code)
		assert.Empty(t, c.outOfUse(), code)
	}
}

func TestAFailedJobEndsOnlyOnceItsChecksAreGone(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		h := newServerHost(t)
		h.submit(spec("/a", 1))
		offer := setOffer("x")
		offer.Free.GPUCount = 4
		h.failEveryCheck("missing-gpu")
		var check msg.Launch
		for check.System == "" {
			for _, launch := range h.offer(new(*offer)) {
				switch {
				case launch.System == msg.Check:
					check = launch
				case launch.System != "" || len(h.run("/a").Tasks[0].Attempts) == 1:
					h.answer(launch)
				default:
					h.running = append(h.running, launch)
				}
			}
		}
		h.failEveryCheck("missing-library")
		require.Len(t, h.running, 1)
		h.answer(h.running[0])
		assert.Nil(t, h.run("/a").Result)
		assert.NotZero(t, slices.IndexFunc(h.GPUs()[0].GPUs, func(g fleet.GPU) bool { return g.Availability != 0 })+1, "the check keeps its GPU")

		if crashes {
			h.crash()
			h.step(msg.Subscribed{FrameworkID: "framework"})
		} else {
			h.step(fromAgent(check, job.TaskKilled))
		}
		assert.Equal(t, job.Failed, h.run("/a").State())
	}
}

func TestWhatIsKnownOfUseOutlivesTheTask(t *testing.T) {
	used, unused := &job.GPUUsage{Used: []string{uuid("x", 0)}}, &job.GPUUsage{Warnings: []string{"not used"}}
	for name, c := range map[string]struct {
		sampled, final *job.GPUUsage
		want           []string
	}{
		"the last status has the last word": {unused, used, used.Used},
		"none was used":                     {nil, unused, []string{}},
		"a use stands":                      {used, nil, used.Used},
		"no use so far proves nothing":      {unused, nil, nil},
		"the samples cannot tell":           {nil, &job.GPUUsage{Unknown: true}, nil},
	} {
		h := newHarness(t)
		launch := h.start(spec("/a", 1), setOffer("x", 0))
		h.step(msg.Sampled{TaskID: launch.TaskID, Use: []job.GPUUse{{GPU: uuid("x", 0)}}, Usage: c.sampled})
		end := fromAgent(launch, job.TaskFinished)
		end.Usage = c.final
		h.step(end)
		h.crash()
		assert.Equal(t, c.want, h.run("/a").Tasks[0].Last().GPUsUsed(), name)
	}
}

func TestAMesosTaskThatTookItsGPUUnaskedOccupiesIt(t *testing.T) {
	h := newHost(t)
	h.change(func(d *tfmesospb.Discovery) {
		d.Gpus[0].Occupant, d.Gpus[0].OccupiedByTask = "an app with --gpus all", true
	})
	h.failOnGPU0("gpu-occupied")
	h.submit(strict("/a", 1))
	for range 5 {
		for _, launch := range h.offer(setOffer("x", 0, 1, 2, 3)) {
			assert.False(t, launch.SkipHealth)
			h.answer(launch)
		}
	}
	require.Len(t, h.running, 1)
	assert.True(t, h.run("/a").Tasks[0].Attempts[0].Uncounted)
	assert.Equal(t, placement.OtherFramework, h.GPUs()[0].GPUs[0].Availability)
}

func TestWithNoServerNoJobWaitsForAFaultyGPU(t *testing.T) {
	h := newHost(t)
	retried := strict("/lost", 4)
	retried.LostRetries = 3
	h.submitAndOffer(retried)
	whole := setOffer("x")
	whole.Free.GPUCount = 4
	h.list(whole)
	h.submit(strict("/next", 4))
	h.submit(strict("/too-large", 5))
	h.change(func(d *tfmesospb.Discovery) { d.Gpus[0].Fault = "it is lost" })
	lost := fromAgent(h.running[0], job.TaskLost)
	lost.Outcome, h.running = job.Outcome{Cause: cause.GPUFaulty, ExitCode: new(1)}, nil
	h.failOnGPU0(cause.GPUFaulty)
	h.step(lost)
	h.offerAll()
	h.wait(time.Second)
	for _, id := range []string{"/lost", "/next"} {
		assert.Equal(t, job.Failed, h.run(id).State(), id)
		assert.Contains(t, h.run(id).Result.Reason, "it is lost")
	}
	assert.Equal(t, job.Queued, h.run("/too-large").State(), "a larger agent may join")
}

func TestOneImageKeepsAHostAsideOnlyForAWhile(t *testing.T) {
	for later, minutes := range map[cause.Code]int{"no-driver": 12, "gpu-unsupported": 1} {
		c, code := cluster{newHost(t), []string{"x", "y"}}, cause.NoDriver
		c.offerAll()
		c.fails = func(launch msg.Launch) cause.Code {
			if len(launch.GPUs) > 0 && launch.Agent.ID == "x" {
				return code
			}
			return ""
		}
		c.submit(strict("/a", 1))
		cluster{c.host, []string{"x"}}.offerAll()
		c.offerAll()
		code = later
		for range minutes / 2 {
			c.pass(time.Minute)
			c.offerAll()
		}
		require.Equal(t, []string{"x"}, c.outOfUse(), later)
		for range minutes - minutes/2 {
			c.pass(time.Minute)
			c.offerAll()
		}
		assert.Empty(t, c.outOfUse(), later)
	}
}

func TestABadImageFailsOnAnIsolatingAgentThatMissesACard(t *testing.T) {
	h := newHost(t)
	h.found.GpuIsolator, h.found.Gpus = true, h.found.Gpus[:3]
	h.fails = func(launch msg.Launch) cause.Code {
		if launch.Role.GPUs > 0 {
			return "no-driver"
		}
		return ""
	}
	h.submit(strict("/a", 1))
	for range 10 {
		offer := scalarOffer("x", 3)
		offer.Agent.Attributes["gpu_runtime"] = "mesos"
		for _, launch := range h.offer(offer) {
			h.answer(launch)
		}
	}
	assert.Equal(t, job.Failed, h.run("/a").State())
}

func TestAnExaminationSeesARepairAtOnce(t *testing.T) {
	h := newServerHost(t)
	h.failEveryCheck("gpu-runtime-failed")
	h.submitAndOffer(strict("/a", 1))
	require.Equal(t, []msg.Health{faulty, faulty, faulty, faulty}, h.health())
	h.breakGPU(9)
	_, err := h.examine(nil)
	require.NoError(t, err)
	h.offerAll()
	assert.Equal(t, []msg.Health{ok, ok, ok, ok}, h.health())
}

func TestAGangThatWasNotAtFaultWaitsForAnAgentThatIsAway(t *testing.T) {
	h := newServerHost(t)
	gang := strict("/a", 4)
	gang.Gang, gang.Roles[0].Instances = true, 2
	h.submit(gang)
	here, away := setOffer("x", 0, 1, 2, 3), setOffer("y", 0, 1, 2, 3)
	h.fails = func(launch msg.Launch) cause.Code {
		if launch.System == "" && launch.Agent.ID == "x" {
			h.change(func(d *tfmesospb.Discovery) { d.Gpus[0].Occupant = "a stranger" })
			h.list(here)
			return "gpu-occupied"
		}
		return ""
	}
	h.list(here, away)
	for range 10 {
		offers := []*placement.Offer{new(*here)}
		if len(h.run("/a").Tasks[0].Attempts) == 0 {
			offers = append(offers, new(*away))
		}
		for _, launch := range h.offer(offers...) {
			h.answer(launch)
		}
	}
	assert.True(t, slices.ContainsFunc(h.run("/a").Tasks, func(task *job.Task) bool { return task.Last().Uncounted }))
	assert.Nil(t, h.run("/a").Ending)
}

func TestWithNoServerAJobWaitsForAGPUThatOnlyItsCheckFindsOccupied(t *testing.T) {
	h := newHost(t)
	h.failOnGPU0("gpu-occupied")
	role := spec("/check", 1).Roles[0]
	h.offerAll()
	_, err := h.examine(&role)
	require.NoError(t, err)
	h.offerAll()
	require.Equal(t, faulty, h.health()[0])

	h.step(msg.Agents{Refused: true})
	h.submitAndOffer(spec("/a", 4))
	h.wait(3 * time.Second)
	require.Equal(t, job.Queued, h.run("/a").State())
	h.fails = func(msg.Launch) cause.Code { return "" }
	h.wait(time.Minute)
	assert.Equal(t, job.Running, h.run("/a").State())
}

func TestACheckThatFindsNoExecutorSaysNothingOfTheJob(t *testing.T) {
	h := newServerHost(t)
	h.fails = func(launch msg.Launch) cause.Code {
		if launch.System == msg.Check {
			return cause.ExecutorChanged
		} else if launch.System == "" && len(h.run("/a").Tasks[0].Attempts) == 1 {
			return cause.GPURuntimeFailed
		}
		return ""
	}
	h.config.Fleet.InstallExecutor = true
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.submitAndOffer(strict("/a", 1))
	assert.Equal(t, job.Running, h.run("/a").State())
}

func TestAFaultyGPUThatTheFirstOfferDidNotCoverComesBack(t *testing.T) {
	h := newHost(t)
	well := h.found
	h.change(func(d *tfmesospb.Discovery) { d.Gpus[3].Fault = "it is lost" })
	h.submit(spec("/a", 4))
	part := setOffer("x")
	part.Free.GPUCount = 1
	h.answer(h.offer(part)[0])
	h.offerAll()
	require.Equal(t, job.Queued, h.run("/a").State())

	h.found = well
	h.wait(11 * time.Minute)
	assert.Equal(t, job.Running, h.run("/a").State())
}

func TestADiscoveryThatDiesSaysNothingOfTheJob(t *testing.T) {
	h := newServerHost(t)
	h.fails = func(launch msg.Launch) cause.Code {
		if launch.System == msg.Discover {
			return cause.ExecutorDied
		} else if launch.System == "" && len(h.run("/a").Tasks[0].Attempts) == 1 {
			return cause.NoDriver
		}
		return ""
	}
	h.submitAndOffer(strict("/a", 1))
	assert.Equal(t, job.Running, h.run("/a").State())
}

func TestGPUsThatATaskFindsOccupiedDoNotUseUpItsHosts(t *testing.T) {
	c := cluster{newHost(t), []string{"a", "b", "c", "d"}}
	c.offerAll()
	causes := map[string]cause.Code{"a": cause.GPUOccupied, "b": cause.NoDriver, "c": cause.NoDriver}
	c.fails = func(launch msg.Launch) cause.Code {
		if len(launch.GPUs) > 0 && launch.System == "" && !launch.SkipHealth {
			return causes[launch.Agent.ID]
		}
		return ""
	}
	c.submit(strict("/a", 1))
	c.answer(c.offer(setOffer("a", 0, 1))[0])
	require.NoError(t, c.Apply(c.now, scheduler.Drain{Host: "a"}))
	for _, name := range c.agents {
		cluster{c.host, []string{name}}.offerAll()
	}
	assert.Equal(t, job.Running, c.run("/a").State())
}
