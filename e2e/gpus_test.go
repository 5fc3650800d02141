package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

const printGPUVariables = `echo "[$NV_GPU] [$CUDA_VISIBLE_DEVICES]"; `

func TestEachTaskSeesExactlyItsGPUs(t *testing.T) {
	t.Parallel()
	for name, scalar := range map[string]bool{"set": false, "scalar": true} {
		t.Run(name, func(t *testing.T) { on(t, everywhere, agentGPUs{4, scalar}, twoGPUJobsAndACPUJob) })
	}
}

func twoGPUJobsAndACPUJob(t *testing.T, c *cluster) {
	job := func(id string, gpus int) app {
		return c.app(id, printGPUVariables+untilReleased, gpus).withTensorFlow(t)
	}
	apps := []app{job("/a", 2), job("/b", 2), job("/cpu", 0), c.app("/late", "true", 2).with("tfmesos.check", "off")}
	s := c.serve()
	s.submit(apps...)

	a, b, cpu := s.awaitRunning("/a"), s.awaitRunning("/b"), s.awaitRunning("/cpu")
	holders := map[string]string{}
	for _, job := range []client.Job{a, b} {
		task := job.Tasks[0]
		assert.True(t, task.Simulated)
		assert.Equal(t, "tensorflow", task.Report.Source)
		assert.NotEmpty(t, task.Report.Version)
		assert.Equal(t, []string{"/device:GPU:0", "/device:GPU:1"}, gpusSeen(task))
		for _, id := range task.GPUs {
			holders[id] = job.ID
		}
	}
	assert.Len(t, holders, 4, "the two jobs share no GPU")
	assert.Equal(t, holders, s.holders())
	assert.Equal(t, "tensorflow", cpu.Tasks[0].Report.Source)
	assert.Empty(t, gpusSeen(cpu.Tasks[0]))

	late := s.awaitReason("/late", "Waiting for")
	assert.Equal(t, client.Queued, late.State)
	assert.Equal(t, "Waiting for 2 GPUs: all 4 are in use.", late.Reason)
	assert.Contains(t, s.run("why", "/late").expect(0).stdout.String(), "needs gpus 2, cpus 0.51, mem 1056")

	release(t, a.OutputDir)
	late = s.result("/late", client.Succeeded)
	assert.ElementsMatch(t, a.Tasks[0].GPUs, late.Tasks[0].GPUs, "the only ones free")
	assert.Nil(t, late.Tasks[0].Report)

	release(t, b.OutputDir, cpu.OutputDir)
	for _, job := range []client.Job{a, b, cpu} {
		assert.Equal(t, job.Tasks[0].Report, s.result(job.ID, client.Succeeded).Tasks[0].Report)
		ids := strings.Join(job.Tasks[0].GPUs, ",")
		assert.Equal(t, fmt.Sprintf("[%s] [%s]\nwaiting\nreleased\n", ids, ids), s.stdout(job.ID))
	}
	assert.Empty(t, s.holders())
}

// sabotage arranges for a task to reach other GPUs than it was given. In a
// container the stand-in for docker does that; a process has only its agent's files.
func sabotage(t *testing.T, c *cluster, job app, fault string) app {
	if c.kind != onProcesses {
		return job.with("container.docker.parameters", []app{{"key": "label", "value": "fault=" + fault}})
	}
	if fault == "extra-device" {
		return job.with("tfmesos.python", []string{"env", "-u", "CUDA_VISIBLE_DEVICES", "python"})
	}
	nodes, err := filepath.Glob(filepath.Join(c.gpuDir, "dev", "nvidia[0-9]*"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(nodes[0]))
	return job.with("gpus", len(nodes))
}

func TestTheCheckCanFail(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		fault, cause, reason string
		kinds                []string
	}{
		{"missing-device", "no-device-node", "nvidia", everywhere},
		{"extra-device", "extra-gpu", "GPU", everywhere},
		{"hidden-driver", "no-driver", "libcuda", inContainers}, // A process sees its host's driver.
	} {
		t.Run(test.fault, func(t *testing.T) {
			on(t, test.kinds, agentGPUs{count: 3}, func(t *testing.T, c *cluster) {
				job := c.app("/checked", untilReleased, 2).withTensorFlow(t)
				s := c.serve()
				s.onlyAgent() // or discovery would find the fault first
				s.submit(sabotage(t, c, job, test.fault))

				failed := s.result("/checked", client.Failed)
				t.Log(failed.Reason)
				assert.Equal(t, test.cause, failed.Tasks[0].Cause)
				assert.Contains(t, failed.Reason, test.reason)
				assert.Nil(t, failed.Tasks[0].ExitCode)
				assert.NoFileExists(t, filepath.Join(failed.OutputDir, "starts"), "the command must not start")
				assert.Empty(t, s.holders())
			})
		})
	}
}

func TestReportRunsDespiteAMismatch(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(sabotage(t, c, c.app("/lenient", "echo ran", 2).with("tfmesos.check", "report"), "missing-device"))

		report := s.result("/lenient", client.Succeeded).Tasks[0].Report
		assert.Equal(t, "ran\n", s.stdout("/lenient"))
		assert.Contains(t, s.run("status", "/lenient").expect(0).stdout.String(), "note: "+report.Note)
		assert.Contains(t, report.Note, "device node")
	})
}

func TestTooLittleMemoryToImportTensorFlow(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		job := c.submitAlone(c.app("/small", "true", 1).withTensorFlow(t).with("mem", 32)).expect(1).jobs()[0]
		assert.Equal(t, "check-out-of-memory", job.Tasks[0].Cause, job.Reason)
		assert.Contains(t, job.Reason, "mem")
	})
}

// Each scheduler's ledger starts empty, so both choose the same GPUs at first.
func TestTwoSchedulersNeverShareAGPU(t *testing.T) {
	on(t, everywhere, agentGPUs{4, true}, func(t *testing.T, c *cluster) {
		job := c.app("/train", `echo "given $NV_GPU, output $TFMESOS_OUTPUT_DIR"; `+untilReleased, 2)
		var submits []*process
		if c.kind == onMesos {
			submits = []*process{c.submitAlone(job.with("id", "/first")), c.submitAlone(job.with("id", "/second"))}
		} else {
			// Two embedded clusters on the same GPUs, as in two terminals on one workstation.
			first := c.serve()
			require.NoError(t, os.Mkdir(filepath.Join(c.dir, "other"), 0o755))
			require.NoError(t, os.Symlink(filepath.Dir(c.gpuDir), filepath.Join(c.dir, "other", "simulated")))
			for i, s := range []*server{first, c.serve("--data", "other")} {
				submits = append(submits, s.run("submit", "--wait", "--output", "json", c.files(job.with("id", fmt.Sprint("/train-", i)))[0]))
			}
		}

		given := map[string]bool{}
		var outputs []string
		for _, submit := range submits {
			match := submit.awaitOutput(`given (\S+),(\S+), output (\S+)\n`)
			given[match[1]], given[match[2]], outputs = true, true, append(outputs, match[3])
		}
		assert.Len(t, given, 4, "both are running, on different GPUs")

		release(t, outputs...)
		for _, submit := range submits {
			assert.Equal(t, 1, submit.expect(0).jobs()[0].Tasks[0].Number, "finding a GPU locked costs no attempt")
		}
	})
}

func TestRealGPUs(t *testing.T) {
	listed, err := exec.Command("nvidia-smi", "-L").Output()
	if err != nil || !strings.Contains(string(listed), "GPU 0") {
		t.Skip("no real GPU: nvidia-smi lists none")
	}
	c := &cluster{t: t, kind: onProcesses, dir: scratch(t), flags: []string{"--containerizer", "process"}}
	jobs := c.submitAlone(c.app("/gpu", "true", 1).withTensorFlow(t), c.app("/cpu", "true", 0).withTensorFlow(t)).expect(0).jobs()

	gpu := jobs[0].Tasks[0]
	assert.False(t, gpu.Simulated)
	assert.Contains(t, string(listed), gpu.GPUs[0])
	assert.Equal(t, []string{"/device:GPU:0"}, gpusSeen(gpu))
	assert.Empty(t, gpusSeen(jobs[1].Tasks[0]))
}

func TestAGPUIsNamedByItsIndexOrTheStartOfItsUUID(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 3}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/held", untilReleased, 3).with("tfmesos.check", "off"))
		s.awaitRunning("/held")
		disabled := func(args ...string) (ids []string) {
			var list client.GPUList
			s.run(append([]string{"gpus", "--output", "json"}, args...)...).expect(0).decode(&list)
			for _, g := range list.Agents[0].GPUs {
				if g.Health == client.Disabled {
					ids = append(ids, g.ID)
				}
			}
			return ids
		}
		listing := start(t, exec.Command(c.gpuDir+"/driver/bin/nvidia-smi", "-L"))
		second := listing.awaitOutput(`GPU 1: .*UUID: (GPU-[\w-]+)\)`)[1]
		short := s.run("top", "--once").awaitOutput(second[:len("GPU-12345678")] + "…")[0]

		assert.Equal(t, []string{second}, disabled("disable", "localhost/1"))
		assert.Empty(t, disabled("enable", short))
		assert.Equal(t, []string{second}, disabled("disable", strings.ToLower(strings.TrimSuffix(short, "…"))))
		assert.Empty(t, disabled("enable", second))
		for _, name := range []string{"localhost/3", "elsewhere/0", "GPU-", "1"} {
			refused := s.run("gpus", "disable", name)
			assert.NotZero(t, refused.wait())
			assert.Contains(t, refused.stderr.String(), "there is no GPU")
		}
		release := s.run("gpus", "release", "localhost/1")
		assert.NotZero(t, release.wait())
		assert.Contains(t, release.stderr.String(), second+" is in use by a live task of job /held")
	})
}
