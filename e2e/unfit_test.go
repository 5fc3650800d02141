package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// strictApp has no retry of any kind to spend, and no check that could find a fault.
func (c *cluster) strictApp(id, cmd string, gpus int) app {
	return c.app(id, cmd, gpus).with("tfmesos.lostRetries", 0).with("tfmesos.check", "off")
}

// conditions returns each GPU's health, or else "occupied" or "".
func (s *server) conditions() (conditions []string) {
	for _, gpu := range s.onlyAgent().GPUs {
		switch {
		case gpu.Health != client.Healthy:
			conditions = append(conditions, string(gpu.Health))
		case gpu.State == client.GPUOccupied:
			conditions = append(conditions, string(gpu.State))
		default:
			conditions = append(conditions, "")
		}
	}
	return conditions
}

func (s *server) awaitConditions(want ...string) {
	s.t.Helper()
	await(s.t, fmt.Sprintf("the GPUs to be %q", want), func() bool { return slices.Equal(s.conditions(), want) },
		func() string { return s.run("gpus").expect(0).stdout.String() })
}

func TestALostCardGetsNoTask(t *testing.T) {
	assertAvoidedUntilWell(t, "lost", "faulty", "Unable to determine the device handle for GPU0")
}

func TestACardThatNeedsAResetGetsNoTask(t *testing.T) {
	assertAvoidedUntilWell(t, "reset", "faulty", `"Reset" as its gpu_recovery_action`)
}

func TestACardThatAStrangerFillsGetsNoTask(t *testing.T) {
	assertAvoidedUntilWell(t, "occupied", "occupied", "/simulated/stranger")
}

// assertAvoidedUntilWell gives the first of two cards a fault, and the second a display to drive.
func assertAvoidedUntilWell(t *testing.T, fault, condition, evidence string) {
	t.Parallel()
	on(t, everywhere, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		t.Parallel()
		s := c.serve()
		s.onlyAgent()
		ids := c.changeGPUs("--fault", "0="+fault, "--fault", "1=display")

		s.submit(c.strictApp("/three", "true", 1).with("instances", 3))
		for _, task := range s.result("/three", client.Succeeded).Tasks {
			assert.Equal(t, ids[1:], task.GPUs)
			for _, earlier := range task.Earlier {
				assert.Zero(t, earlier.StartedAt, "no command ran on it")
			}
		}
		s.awaitConditions(condition, "")
		assert.EqualValues(t, 2048, s.onlyAgent().GPUs[1].MemoryMiB)
		assert.Regexp(t, ids[0]+` \(simulated\) is `+condition+`: .*`+evidence, s.run("gpus").expect(0).stdout.String())
		await(t, "the metric", func() bool {
			_, metrics := s.fetchText("/metrics", "")
			return regexp.MustCompile(`tfmesos_gpu_out_of_use\{gpu="` + ids[0] + `",host="localhost",reason=".+",why="` + condition + `"\} 1`).MatchString(metrics)
		})
		assert.Contains(t, s.run("doctor").expect(1).stdout.String(), evidence)

		s.submit(c.strictApp("/both", "true", 2))
		s.awaitReason("/both", "1 out of use")
		c.changeGPUs("--repair", "0")
		assert.ElementsMatch(t, ids, s.result("/both", client.Succeeded).Tasks[0].GPUs)
		s.doctor(0)
	})
}

func TestAHostsFaultCostsAJobNothing(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		t.Parallel()
		s := c.serve()
		s.onlyAgent()
		for fault, says := range map[string]string{
			"driver-mismatch": "Driver/library version mismatch.*`sudo reboot`",
			"refused":         "nvidia-container-cli: detection error.*`sudo reboot`",
			"stale-cdi":       "libcuda.so.570.86.15.*`sudo nvidia-ctk cdi generate",
		} {
			c.changeGPUs("--fault", fault)
			s.submit(c.strictApp("/"+fault, "true", 1), c.strictApp("/cpu", "true", 0))
			s.result("/cpu", client.Succeeded)
			s.awaitConditions("faulty", "faulty")
			assert.Regexp(t, says, s.run("doctor").expect(1).stdout.String())
			assert.Equal(t, client.Queued, s.awaitReason("/"+fault, "2 out of use").State)

			c.changeGPUs("--repair", "host")
			s.result("/"+fault, client.Succeeded)
			s.awaitConditions("", "")
		}
	})
}

func TestATaskMovesToAnotherHost(t *testing.T) {
	onTwoAgents(t, inContainers, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.result(s.submit(c.strictApp("/first", "true", 1))[0].ID, client.Succeeded).Tasks[0]
		list, err := s.api.GPUs(t.Context())
		require.NoError(t, err)
		bad := list.Agents[slices.IndexFunc(list.Agents, func(a client.Agent) bool { return a.Host == first.Host })]
		c.gpuDir, _, _ = strings.Cut(bad.GPUs[0].Path, "/dev/")
		c.changeGPUs("--fault", "refused")

		s.submit(c.strictApp("/many", "true", 1).with("instances", 4))
		refused := 0
		for _, task := range s.result("/many", client.Succeeded).Tasks {
			assert.NotEqual(t, bad.Host, task.Host)
			for _, earlier := range task.Earlier {
				assert.Equal(t, "gpu-runtime-failed", earlier.Cause, earlier.Reason)
				refused++
			}
		}
		assert.Positive(t, refused)
	})
}

func TestWithNoServerATaskAvoidsALostCard(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newCluster(t, onMesos, agentGPUs{count: 2})
		ids := c.changeGPUs("--fault", "0=lost")
		assert.Equal(t, ids[1:], c.submitAlone(c.strictApp("/a", "true", 1)).expect(0).jobs()[0].Tasks[0].GPUs)
		assert.Contains(t, c.submitAlone(c.strictApp("/b", "true", 2)).expect(1).jobs()[0].Reason, "the driver has lost the card")
	})
}

func TestACardThatIsLostUnderItsTaskCountsAsALoss(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/a", untilReleased+`; [ $(wc -l < "$TFMESOS_OUTPUT_DIR/starts") = 2 ]`, 1).with("tfmesos.check", "off"))
		job := s.awaitRunning("/a")
		c.changeGPUs("--fault", fmt.Sprint(slices.Index(c.changeGPUs(), job.Tasks[0].GPUs[0]), "=lost"))
		release(t, job.OutputDir)

		task := s.result("/a", client.Succeeded).Tasks[0]
		require.Len(t, task.Earlier, 1)
		assert.Equal(t, []any{client.TaskLost, "gpu-faulty"}, []any{task.Earlier[0].State, task.Earlier[0].Cause})
		assert.NotEqual(t, job.Tasks[0].GPUs, task.GPUs)
	})
}

func TestACardWithNoKernelsFailsTheCheck(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		job := c.app("/a", "true", 1).withTensorFlow(t)
		s := c.serve()
		s.onlyAgent()
		c.changeGPUs("--fault", "0=no-kernels")
		s.submit(job)
		task := s.result("/a", client.Failed).Tasks[0]
		assert.Equal(t, "gpu-unsupported", task.Cause, task.Reason)
		assert.Equal(t, []string{""}, s.conditions(), "another image may have them")
	})
}

func TestMIGSlicesAreGivenAsCUDACanUseThem(t *testing.T) {
	t.Run(onProcesses, func(t *testing.T) {
		c := newCluster(t, onProcesses, agentGPUs{count: 3})
		c.run("simulate-gpus", c.gpuDir, "--count", "3", "--mig", "0=1g.5gb+3g.20gb", "--mig", "1=").expect(0)
		ids := c.changeGPUs()
		sized := c.app("/sized", "true", 1).with("tfmesos.gpuMemory", "10GB").withTensorFlow(t)
		s := c.serve()
		s.awaitConditions("", "", "faulty", "")

		s.submit(sized, c.strictApp("/two", "true", 2))
		task := s.result("/sized", client.Succeeded).Tasks[0]
		assert.Equal(t, ids[1:2], task.GPUs)
		assert.Equal(t, []string{"/device:GPU:0"}, gpusSeen(task))
		assert.Empty(t, s.awaitReason("/two", "1 out of use").Tasks[0].Earlier)
	})
}
