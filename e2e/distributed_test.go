package e2e

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// Real Mesos runs every task in Docker, so on the embedded cluster one kind is enough for most tests.
var processesAndMesos = []string{onProcesses, onMesos}

// onTwoAgents is on, with two agents of two simulated GPUs each.
func onTwoAgents(t *testing.T, kinds []string, test func(t *testing.T, c *cluster)) {
	gpus := agentGPUs{count: 2}
	on(t, kinds, gpus, func(t *testing.T, c *cluster) {
		if c.kind == onMesos {
			c.addSimulatedAgent("127.0.0.2", gpus)
		} else {
			c.flags = append(c.flags, "--agents", "2")
		}
		test(t, c)
	})
}

// gangExample returns an example's job, in the suite's image and spread over both agents, and its folder.
// The marker is in the environment of all its processes.
func (c *cluster) gangExample(name, marker string) (app, string) {
	dir, err := filepath.Abs(filepath.Join("../examples", name))
	require.NoError(c.t, err)
	assert.Empty(c.t, c.run("validate", filepath.Join(dir, "job.json")).expect(0).stderr.String(), "no warnings")
	var file struct{ Env, TFMesos app }
	example := app{}
	for _, into := range []any{&file, &example} {
		require.NoError(c.t, json.Unmarshal([]byte(read(c.t, dir, "job.json")), into))
	}
	if file.Env == nil {
		file.Env = app{}
	}
	return example.with("env", file.Env).with("tfmesos", file.TFMesos).with("env.MARKER", marker).
		with("constraints", [][]string{{"hostname", "UNIQUE"}}).
		with("container", c.app("", "", 0)["container"]).withTensorFlow(c.t), dir
}

// processesWithEnv returns the processes, on the host or in a container, that have all these NAME=value.
func processesWithEnv(variables ...string) []int {
	var found []int
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		has := strings.Split(string(data), "\x00")
		if !slices.ContainsFunc(variables, func(v string) bool { return !slices.Contains(has, v) }) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			found = append(found, pid)
		}
	}
	return found
}

func (s *server) assertNothingLeft(marker string) {
	s.t.Helper()
	assert.Empty(s.t, processesWithEnv("MARKER="+marker))
	assert.Empty(s.t, s.holders())
	var list client.GPUList
	s.run("gpus", "--output", "json").expect(0).decode(&list)
	require.Len(s.t, list.Agents, 2)
	for _, agent := range list.Agents {
		assert.Zero(s.t, agent.Tasks, agent.Host)
	}
	if m := s.cluster.mesos; m != nil {
		await(s.t, "Mesos to have no task or container", func() bool {
			state, _ := m.state()
			return len(state.Frameworks[0].Tasks) == 0 && len(m.containers()) == 0
		})
	}
}

func hostsOf(job client.Job) map[string]bool {
	hosts := map[string]bool{}
	for _, task := range job.Tasks {
		hosts[task.Host] = true
	}
	return hosts
}

func workerOf(t testing.TB, job client.Job, index int) client.Task {
	t.Helper()
	i := slices.IndexFunc(job.Tasks, func(task client.Task) bool { return task.Role == "worker" && task.Index == index })
	require.GreaterOrEqual(t, i, 0, "%s has no worker:%d", job.ID, index)
	return job.Tasks[i]
}

// trained returns the metrics of a job that has learnt the examples' line, whose loss starts at 13.
func trained(t testing.TB, job client.Job) map[string]float64 {
	t.Helper()
	var metrics map[string]float64
	require.NoError(t, json.Unmarshal([]byte(read(t, job.OutputDir, "metrics.json")), &metrics))
	require.Contains(t, metrics, "loss")
	assert.Less(t, metrics["loss"], 1e-3)
	assert.Len(t, hostsOf(job), 2)
	return metrics
}

func TestTheMultiWorkerExampleTrains(t *testing.T) {
	onTwoAgents(t, inContainers, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		example, dir := c.gangExample("multi-worker", marker)
		s := c.serve()
		job := s.run("submit", "--wait", "--output", "json", "--upload", dir, c.files(example)[0]).expect(0).jobs()[0]
		assert.EqualValues(t, 2, trained(t, job)["replicas"])
		for _, task := range job.Tasks {
			assert.Equal(t, 1, task.Number)
			assert.Equal(t, "tensorflow", task.Report.Source)
		}
		s.assertNothingLeft(marker)
	})
}

func TestTheParameterServerExampleTrainsAndItsServersAreStopped(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		example, dir := c.gangExample("parameter-server", marker)
		example = example.with("gpus", 1)
		s := c.serve()
		submit := s.run("submit", "--wait", "--output", "json", "--upload", dir, c.files(example)[0]).expect(0)
		job := submit.jobs()[0]
		trained(t, job)
		assert.Regexp(t, `(?m)^\[chief:0\] .* with the weights on /job:ps/`, submit.stderr.String())
		require.Len(t, job.Tasks, 4)
		for _, task := range job.Tasks {
			if task.Role == "ps" {
				assert.Empty(t, task.GPUs)
			} else {
				assert.Equal(t, []string{"/device:GPU:0"}, gpusSeen(task))
			}
			if task.Role == "chief" {
				assert.Equal(t, client.TaskFinished, task.State)
			} else {
				assert.Equal(t, client.TaskKilled, task.State)
				assert.Equal(t, "stopped", task.Cause)
			}
		}
		s.assertNothingLeft(marker)
	})
}

func TestAGangResumesFromItsCheckpointAfterAWorkerIsKilled(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		example, dir := c.gangExample("multi-worker", marker)
		// The first attempt would train for ever, so the kill cannot come too late.
		example = example.with("cmd", `[ "$TFMESOS_ATTEMPT" != 1 ] || export STEPS=1000000000; exec python train.py`).
			with("tfmesos.check", "off")
		s := c.serve()
		submit := s.run("submit", "--wait", "--output", "json", "--upload", dir, c.files(example)[0])
		submit.awaitOutput(`\[worker:0\] step 40: .*saved`)
		victims := processesWithEnv("MARKER="+marker, "TFMESOS_TASK_INDEX=1")
		require.Len(t, victims, 1)
		require.NoError(t, syscall.Kill(victims[0], syscall.SIGKILL))

		job := submit.expect(0).jobs()[0]
		assert.GreaterOrEqual(t, trained(t, job)["first_step"], 40.0)
		survivor, victim := workerOf(t, job, 0), workerOf(t, job, 1)
		require.Len(t, survivor.Earlier, 1)
		require.Len(t, victim.Earlier, 1)
		assert.Equal(t, "SIGKILL", victim.Earlier[0].Signal)
		assert.Regexp(t, `^(stopped with|after worker:1 had failed)`, survivor.Earlier[0].Reason)
		for _, old := range job.Tasks {
			for _, next := range job.Tasks {
				assert.False(t, next.LaunchedAt.Before(old.Earlier[0].EndedAt), "the old members go first")
			}
		}
		s.assertNothingLeft(marker)
	})
}

// gang returns a job of workers with one GPU each, which is not checked.
func (c *cluster) gang(id, cmd string, workers int) app {
	return c.app(id, cmd, 1).with("tfmesos", app{
		"check": "off", "success": "all-workers", "roles": app{"worker": app{"instances": workers}},
	})
}

func TestAGangsReasonNamesTheFirstFailure(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		example, dir := c.gangExample("multi-worker", marker)
		example = example.with("cmd", "exec python train.py").with("env.STEPS", "1000000000").
			with("tfmesos.restart", nil).with("tfmesos.retries", nil).with("tfmesos.check", "off")
		s := c.serve()
		submit := s.run("submit", "--wait", "--output", "json", "--upload", dir, c.files(example)[0])
		submit.awaitOutput(`\[worker:0\] step 20: .*saved`)
		victims := processesWithEnv("MARKER="+marker, "TFMESOS_TASK_INDEX=1")
		require.Len(t, victims, 1)
		require.NoError(t, syscall.Kill(victims[0], syscall.SIGKILL))

		job := submit.expect(1).jobs()[0]
		assert.Equal(t, client.Failed, job.State)
		assert.Contains(t, job.Reason, "worker:1")
		assert.Contains(t, job.Reason, "SIGKILL")
		assert.NotContains(t, job.Reason, "worker:0")
		s.assertNothingLeft(marker)
	})
}

func TestTwoGangsThatEachNeedThreeQuartersBothFinish(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		// Each member waits for all three, as a collective does.
		const meet = `touch "$TFMESOS_OUTPUT_DIR/here-$TFMESOS_TASK_INDEX"; ` +
			`for i in 0 1 2; do until [ -e "$TFMESOS_OUTPUT_DIR/here-$i" ]; do sleep 0.05; done; done; ` + untilReleased
		s := c.serve()
		s.submit(c.gang("/endless", "true", 5))
		assert.Contains(t, s.awaitReason("/endless", "The cluster is too small").Reason, "room for only 4")

		jobs := s.submit(c.gang("/first", meet, 3).with("env.MARKER", marker), c.gang("/second", meet, 3).with("env.MARKER", marker))
		s.awaitRunning("/first")
		for _, task := range s.awaitReason("/second", "Its 3 tasks must start together, and there is room for only 1").Tasks {
			assert.Empty(t, task.ID, "no member takes the fourth GPU")
		}
		assert.Len(t, s.holders(), 3)

		release(t, jobs[0].OutputDir, jobs[1].OutputDir)
		for _, job := range jobs {
			assert.Equal(t, "start\nstart\nstart\n", read(t, s.result(job.ID, client.Succeeded).OutputDir, "starts"))
		}
		s.run("kill", "/endless").expect(0)
		s.assertNothingLeft(marker)
	})
}

func TestAnEmbeddedClusterRefusesAGangThatCanNeverFit(t *testing.T) {
	onTwoAgents(t, []string{onProcesses}, func(t *testing.T, c *cluster) {
		said := c.submitAlone(c.gang("/endless", "true", 5)).expect(2).stderr.String()
		assert.Contains(t, said, "/endless")
		assert.Contains(t, said, "there is room for only 4")
	})
}

func TestNoMemberStartsIfOneFailsItsCheck(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		// The worker's TensorFlow is kept from the simulated GPU, and the chief has nothing to check.
		blind := []string{"env", "CUDA_VISIBLE_DEVICES=", "python"}
		gang := c.app("/blind", `touch "$TFMESOS_OUTPUT_DIR/started"`, 1).withTensorFlow(t).with("env.MARKER", marker).
			with("tfmesos.roles", app{"chief": app{"check": "off"}, "worker": app{"python": blind}})
		s := c.serve()
		s.submit(gang)
		job := s.result("/blind", client.Failed)
		assert.Contains(t, job.Reason, "worker:0")
		require.Equal(t, client.TaskFailed, workerOf(t, job, 0).State)
		assert.Empty(t, gpusSeen(workerOf(t, job, 0)))
		assert.NoFileExists(t, filepath.Join(job.OutputDir, "started"))
		for _, task := range job.Tasks {
			for _, attempt := range append(task.Earlier, task.Attempt) {
				assert.NotEmpty(t, attempt.ID)
				assert.Zero(t, attempt.StartedAt, task.Role)
			}
		}
		s.assertNothingLeft(marker)
	})
}
