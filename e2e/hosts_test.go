package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// diagnosis is the part of doctor's JSON that the tests read.
type diagnosis struct {
	OK     bool
	Checks []struct{ Check, Result, Detail string }
	Agents []struct {
		Host, Result, Driver, Runtime, Docker, Container string
		FetchedExecutor                                  bool
		Findings                                         []struct{ Check, Result, Detail string }
	}
	GPUs []struct {
		Test, GPU, Result, Cause, Reason string
		Report                           *client.Report
		Health                           client.Health
		Simulated                        bool
	}
}

func (s *server) doctor(code int, args ...string) diagnosis {
	s.t.Helper()
	var d diagnosis
	s.run(append([]string{"doctor", "--output", "json"}, args...)...).expect(code).decode(&d)
	assert.Equal(s.t, code == 0, d.OK)
	return d
}

// onlyAgent returns the cluster's one agent, once its GPUs are known.
func (s *server) onlyAgent() client.Agent {
	s.t.Helper()
	var list client.GPUList
	await(s.t, "the agent's discovery", func() bool {
		list = client.GPUList{}
		s.run("gpus", "--output", "json").expect(0).decode(&list)
		return len(list.Agents) == 1 && list.Agents[0].Discovery != nil
	}, func() string { return fmt.Sprintf("%+v", list) })
	return list.Agents[0]
}

// outOfUse maps each GPU that is not healthy to its health.
func (s *server) outOfUse() map[string]client.Health {
	health := map[string]client.Health{}
	for _, gpu := range s.onlyAgent().GPUs {
		if gpu.Health != client.Healthy {
			health[gpu.ID] = gpu.Health
		}
	}
	return health
}

// changeGPUs runs simulate-gpus on the agent's folder, and returns the UUIDs by index.
func (c *cluster) changeGPUs(flags ...string) []string {
	var made simulatedGPUs
	c.run(append([]string{"simulate-gpus", c.gpuDir, "--output", "json"}, flags...)...).expect(0).decode(&made)
	return made.GPUs
}

// nodeOf reads a GPU's device node from the simulated driver's own files.
func (c *cluster) nodeOf(id string) string {
	files, err := filepath.Glob(filepath.Join(c.gpuDir, "driver", "gpus", "*", "information"))
	require.NoError(c.t, err)
	for _, file := range files {
		if text := read(c.t, file); strings.Contains(text, id) {
			return "nvidia" + regexp.MustCompile(`Device Minor:\s+(\d+)`).FindStringSubmatch(text)[1]
		}
	}
	c.t.Fatalf("the driver has no %s", id)
	return ""
}

// addBareAgent starts an agent that declares a count of GPUs and nothing else.
func (c *cluster) addBareAgent(count int) (ids []string) {
	ids = c.simulate("localhost", count).GPUs
	c.mesos.addAgent("localhost", fmt.Sprintf("cpus:8;mem:8192;gpus:%d", count), "",
		fmt.Sprintf(`--executor_environment_variables={"PATH": "/usr/bin:/bin", "TFMESOS_SIMULATED_GPUS": %q}`, c.gpuDir))
	return ids
}

func TestAnAgentWithOnlyACountRunsJobsOnDisjointGPUs(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		ids := c.addBareAgent(4)
		s := c.serve()
		s.submit(c.app("/a", untilReleased, 2).withTensorFlow(t), c.app("/b", untilReleased, 2).withTensorFlow(t))

		a, b := s.awaitRunning("/a"), s.awaitRunning("/b")
		assert.ElementsMatch(t, ids, slices.Concat(a.Tasks[0].GPUs, b.Tasks[0].GPUs))
		release(t, a.OutputDir, b.OutputDir)
		for _, id := range []string{"/a", "/b"} {
			task := s.result(id, client.Succeeded).Tasks[0]
			assert.True(t, task.Simulated)
			assert.Equal(t, []string{"/device:GPU:0", "/device:GPU:1"}, gpusSeen(task))
		}
	})
}

func TestDiscoveryFollowsADriverChange(t *testing.T) {
	on(t, inContainers, agentGPUs{4, false}, func(t *testing.T, c *cluster) {
		s := c.serve()
		check := func(round, driver string, ids []string) {
			var jobs []app
			for i := range ids {
				jobs = append(jobs, c.app(fmt.Sprintf("/%s%d", round, i), "ls /dev | grep 'nvidia[0-9]'; "+untilReleased, 1))
			}
			submitted := s.submit(jobs...)
			for _, job := range submitted {
				s.awaitRunning(job.ID)
			}
			for _, job := range submitted {
				release(t, job.OutputDir)
				given := s.result(job.ID, client.Succeeded).Tasks[0].GPUs[0]
				assert.Equal(t, c.nodeOf(given)+"\nwaiting\nreleased\n", s.stdout(job.ID))
			}

			agent := s.onlyAgent()
			assert.Equal(t, driver, agent.Driver)
			assert.Len(t, agent.Links, 6)
			assert.Contains(t, agent.Links, client.Link{A: ids[0], B: ids[1], Kind: "NV2"})
			require.Len(t, agent.GPUs, len(ids))
			for _, gpu := range agent.GPUs {
				assert.Equal(t, filepath.Join(c.gpuDir, "dev", c.nodeOf(gpu.ID)), gpu.Path)
				assert.NotEqual(t, fmt.Sprint("nvidia", slices.Index(ids, gpu.ID)), filepath.Base(gpu.Path))
				assert.EqualValues(t, 2048, gpu.MemoryMiB)
				assert.Equal(t, client.Healthy, gpu.Health)
			}
		}
		s.onlyAgent()
		check("before", "1.0-simulated", c.changeGPUs())
		check("after", "570.86-simulated", c.changeGPUs("--reload-driver", "570.86"))
		assert.Contains(t, s.run("gpus").expect(0).stdout.String(), "570.86-simulated")
	})
}

// runJobsOnEveryGPU has four jobs want a GPU at once. It returns the one that each ended on, and how many attempts came before.
func runJobsOnEveryGPU(t *testing.T, c *cluster, s *server) (used []string, earlier int) {
	var jobs []app
	for i := range 4 {
		jobs = append(jobs, c.app(fmt.Sprint("/job", i), "true", 1).withTensorFlow(t))
	}
	for _, job := range s.submit(jobs...) {
		task := s.result(job.ID, client.Succeeded).Tasks[0]
		assert.Equal(t, []string{"/device:GPU:0"}, gpusSeen(task))
		used, earlier = append(used, task.GPUs...), earlier+len(task.Earlier)
	}
	return used, earlier
}

func TestAGPUThatLeavesTheDriverCostsOnlyItself(t *testing.T) {
	on(t, everywhere, agentGPUs{3, true}, func(t *testing.T, c *cluster) {
		s := c.serve()
		gone := s.onlyAgent().GPUs[0]
		require.NoError(t, os.Remove(gone.Path))
		require.NoError(t, os.RemoveAll(filepath.Join(c.gpuDir, "driver", "gpus", gone.BusID)))

		s.submit(c.app("/rest", "true", 2))
		assert.NotContains(t, s.result("/rest", client.Succeeded).Tasks[0].GPUs, gone.ID)
		assert.Regexp(t, gone.ID+` \(simulated\) is missing: .*agent-config`, s.run("doctor").expect(1).stdout.String())
	})
}

func TestDoctorNamesABrokenGPUAndJobsAvoidIt(t *testing.T) {
	t.Parallel()
	on(t, everywhere, agentGPUs{4, false}, func(t *testing.T, c *cluster) {
		job := c.files(c.app("/probe", "exit 1", 2).withTensorFlow(t))[0]
		s := c.serve()
		s.onlyAgent()
		broken := c.changeGPUs("--break", "0")[0]

		args := []string{"--job", job}
		if c.kind != onProcesses {
			args = append(args, "--image", nonRootImage)
		}
		d := s.doctor(1, args...)
		require.Len(t, d.GPUs, 4)
		for _, gpu := range d.GPUs {
			assert.True(t, gpu.Simulated)
			if gpu.GPU == broken {
				assert.Equal(t, "failed", gpu.Result)
				assert.Contains(t, gpu.Reason, "tfmesos gpus enable "+broken)
			} else {
				assert.Equal(t, "ok", gpu.Result, gpu.Reason)
			}
		}
		assert.Equal(t, map[string]client.Health{broken: client.Quarantined}, s.outOfUse())

		used, earlier := runJobsOnEveryGPU(t, c, s)
		assert.NotContains(t, used, broken)
		assert.Zero(t, earlier, "no job so much as tried it")

		assert.Contains(t, s.run("doctor").expect(1).stdout.String(), broken+" (simulated) is quarantined")
		c.changeGPUs("--repair", "0")
		s.run("gpus", "enable", broken).expect(0)
		s.doctor(0)
	})
}

func TestJobsAloneFindABrokenGPU(t *testing.T) {
	t.Parallel()
	on(t, everywhere, agentGPUs{4, false}, func(t *testing.T, c *cluster) {
		needTensorFlow(t)
		s := c.serve()
		first := s.onlyAgent().GPUs[0].ID
		c.changeGPUs("--break", fmt.Sprint(slices.Index(c.changeGPUs(), first)))

		used, earlier := runJobsOnEveryGPU(t, c, s)
		assert.NotContains(t, used, first)
		assert.Equal(t, 1, earlier)
		await(t, "the verdict", func() bool { return s.outOfUse()[first] != client.Suspect })
		assert.Equal(t, map[string]client.Health{first: client.Quarantined}, s.outOfUse())
	})
}

func TestABadImageQuarantinesNothing(t *testing.T) {
	t.Parallel()
	on(t, everywhere, agentGPUs{2, false}, func(t *testing.T, c *cluster) {
		// This TensorFlow finds no GPU, just as a good one does on a broken card.
		python, _ := needTensorFlow(t)
		blind := c.app("/blind", "true", 1).withTensorFlow(t).with("tfmesos.python", []string{"env", "CUDA_VISIBLE_DEVICES=", python})
		s := c.serve()
		s.onlyAgent()

		d := s.doctor(1, "--job", c.files(blind)[0])
		require.Len(t, d.GPUs, 2)
		for _, gpu := range d.GPUs {
			assert.Equal(t, "missing-gpu", gpu.Cause, gpu.Reason)
			assert.Equal(t, client.Healthy, gpu.Health)
		}
		s.submit(blind)
		assert.Equal(t, "missing-gpu", s.result("/blind", client.Failed).Tasks[0].Cause)
		await(t, "every GPU to be cleared", func() bool { return len(s.outOfUse()) == 0 })
	})
}

func TestDoctorAloneChecksAnImage(t *testing.T) {
	on(t, inContainers, agentGPUs{2, false}, func(t *testing.T, c *cluster) {
		text := c.run(append([]string{"doctor", "--image", plainImage}, c.flags...)...).expect(0).stdout.String()
		assert.Len(t, regexp.MustCompile(`GPU-\S+ \(simulated\) +warning +ok .*device nodes only`).FindAllString(text, -1), 2)

		text = c.run(append([]string{"doctor", "--image", plainImage, "--python", "/no/python"}, c.flags...)...).expect(1).stdout.String()
		assert.Contains(t, text, "/no/python")
		assert.Contains(t, text, "2 checks failed")
	})
}

func TestDoctorSaysThatAnAgentCannotFetchTheExecutor(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		assert.Contains(t, c.run(append([]string{"doctor"}, c.flags...)...).expect(1).stdout.String(), "no active agent")

		// The agent is given a proxy that forbids everything.
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
		defer proxy.Close()
		c.mesos.addAgent("localhost", "cpus:1;mem:1024", "")
		agent := c.mesos.agents[0]
		agent.stop(syscall.SIGTERM)
		cmd := agent.command()
		cmd.Env = append(cmd.Env, "http_proxy="+proxy.URL)
		start(t, cmd).awaitOutput("egistered with master")

		var d diagnosis
		c.run(append([]string{"doctor", "--output", "json"}, c.flags...)...).expect(1).decode(&d)
		require.Len(t, d.Agents, 1)
		assert.False(t, d.Agents[0].FetchedExecutor)
		assert.Contains(t, d.Agents[0].Findings[0].Detail, "--advertise")
	})
}
