package e2e

import (
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

var onlyMesos = []string{onMesos}

func bothSignals(t *testing.T, kinds []string, gpus agentGPUs, test func(*testing.T, *cluster, syscall.Signal)) {
	for name, signal := range map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGKILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			on(t, kinds, gpus, func(t *testing.T, c *cluster) { test(t, c, signal) })
		})
	}
}

// startTwo returns two running jobs on an agent's three GPUs: one to end during an outage, and one after it.
func startTwo(t *testing.T, s *server) (during, after client.Job) {
	s.submit(s.cluster.app("/during", untilReleased, 1), s.cluster.app("/after", untilReleased, 2).withTensorFlow(t))
	during, after = s.awaitRunning("/during"), s.awaitRunning("/after")
	require.Equal(t, []string{"/device:GPU:0", "/device:GPU:1"}, gpusSeen(after.Tasks[0]))
	return during, after
}

func finish(t *testing.T, job client.Job) {
	release(t, job.OutputDir)
	awaitFile(t, job.OutputDir, "done")
}

// assertFinishedOnce checks that an outage left no mark on a job that was running before it.
func assertFinishedOnce(t *testing.T, s *server, before client.Job) {
	t.Helper()
	task := s.result(before.ID, client.Succeeded).Tasks[0]
	assert.Equal(t, before.Tasks[0].ID, task.ID)
	assert.Equal(t, before.Tasks[0].Report, task.Report)
	assert.Equal(t, new(0), task.ExitCode)
	assert.Equal(t, "start\n", read(t, before.OutputDir, "starts"))
	assert.Equal(t, "waiting\nreleased\n", s.stdout(before.ID))
}

// assertRecovered checks both of startTwo's jobs, and that the claims of the second one held.
func assertRecovered(t *testing.T, s *server, during, after client.Job) {
	t.Helper()
	assertFinishedOnce(t, s, during)
	s.submit(s.cluster.app("/new", "true", 1))
	assert.Equal(t, during.Tasks[0].GPUs, s.result("/new", client.Succeeded).Tasks[0].GPUs, "the only one free")
	finish(t, after)
	assertFinishedOnce(t, s, after)
	assert.Empty(t, s.holders())
}

func TestJobsOutliveTheScheduler(t *testing.T) {
	bothSignals(t, onlyMesos, agentGPUs{3, true}, func(t *testing.T, c *cluster, signal syscall.Signal) {
		s := c.serve()
		during, after := startTwo(t, s)
		follower := s.run("logs", "-f", "/after")
		follower.awaitOutput("waiting")

		s.stop(signal)
		s.run("ls").expect(3)
		finish(t, during)
		s.restart()
		assertRecovered(t, s, during, after)
		assert.Equal(t, "waiting\nreleased\n", follower.expect(0).stdout.String(), "a follower reconnects, and repeats nothing")
	})
}

func TestJobsOutliveTheirAgent(t *testing.T) {
	bothSignals(t, onlyMesos, agentGPUs{count: 3}, func(t *testing.T, c *cluster, signal syscall.Signal) {
		s := c.serve()
		during, after := startTwo(t, s)
		c.mesos.agents[0].stop(signal)
		finish(t, during)
		c.mesos.agents[0].restart()
		assertRecovered(t, s, during, after)
	})
}

// An agent notices a new master only when pings stop, so these come fast.
var quickPings = []string{"--agent_ping_timeout=1secs", "--max_agent_ping_timeouts=4"}

func TestJobsOutliveTheMaster(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t, quickPings...)
		c.addSimulatedAgent("localhost", agentGPUs{count: 3})
		s := c.serve()
		during, after := startTwo(t, s)
		c.mesos.master.stop(syscall.SIGKILL)
		s.awaitReason("/after", "not connected to the Mesos master")
		finish(t, during)
		c.mesos.master.restart()
		assertRecovered(t, s, during, after)
	})
}

func TestAnUnreachableTaskIsReplacedAndKeepsItsGPU(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t, quickPings...)
		c.addSimulatedAgent("first", agentGPUs{1, true})
		s := c.serve("--unreachable-timeout", "0s")
		s.submit(c.app("/moved", untilReleased, 1))
		old := s.awaitRunning("/moved").Tasks[0]
		c.addSimulatedAgent("second", agentGPUs{1, true})

		frozen := c.mesos.agents[0].cmd.Process
		require.NoError(t, frozen.Signal(syscall.SIGSTOP))
		thaw := func() { _ = frozen.Signal(syscall.SIGCONT) } // harmless the second time
		defer thaw()
		job := s.awaitJob("/moved", "to run again", func(job client.Job) bool {
			return job.Tasks[0].Number == 2 && job.Tasks[0].State == client.TaskRunning
		})
		assert.Equal(t, "second", job.Tasks[0].Host)
		assert.Contains(t, s.holders(), old.GPUs[0])

		thaw()
		await(t, "the old attempt to be killed", func() bool { return len(s.holders()) == 1 && len(c.mesos.containers()) == 1 })
		release(t, job.OutputDir)
		assert.Equal(t, "unreachable", s.result("/moved", client.Succeeded).Tasks[0].Earlier[0].Cause)
	})
}

// killExecutor kills the parent of the command that holds the marker.
func killExecutor(t *testing.T, marker string) {
	commands := processesWith(marker)
	for _, pid := range commands {
		status, _ := os.ReadFile("/proc/" + pid + "/status") // a fork of the command may have ended
		parent := regexp.MustCompile(`PPid:\s+(\d+)`).FindStringSubmatch(string(status))
		if parent == nil || slices.Contains(commands, parent[1]) {
			continue
		}
		require.Regexp(t, "^(tfmesos-exec|docker-init)", read(t, "/proc", parent[1], "comm"))
		executor, err := strconv.Atoi(parent[1])
		require.NoError(t, err)
		if err = syscall.Kill(executor, syscall.SIGKILL); errors.Is(err, syscall.EPERM) {
			t.Skip("only root can kill a container's first process")
		}
		require.NoError(t, err)
		return
	}
	t.Fatal("found no executor")
}

func TestALostTaskRunsAgainUpToLostRetries(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		s := c.serve()
		s.submit(c.app("/lost", ": "+marker+`; echo "attempt $TFMESOS_ATTEMPT"; touch "$TFMESOS_OUTPUT_DIR/$TFMESOS_ATTEMPT"; `+untilReleased, 1).
			with("tfmesos.lostRetries", 1))
		job := s.awaitRunning("/lost")
		for _, attempt := range []string{"1", "2"} {
			awaitFile(t, job.OutputDir, attempt)
			killExecutor(t, marker)
		}

		job = s.result("/lost", client.Failed)
		assert.Equal(t, client.TaskLost, job.Tasks[0].State)
		assert.Contains(t, job.Reason, "attempt 2, and tfmesos.lostRetries is 1")
		assert.Empty(t, processesWith(marker), "no command outlives its executor")
		assert.Contains(t, s.run("logs", "/lost", "--attempt", "1").expect(0).stdout.String(), "attempt 1\n")
		assert.Contains(t, s.stdout("/lost"), "attempt 2\n")
	})
}

func TestTheEmbeddedClusterRunsInterruptedTasksAgain(t *testing.T) {
	bothSignals(t, []string{onProcesses, onDocker}, agentGPUs{count: 1}, func(t *testing.T, c *cluster, signal syscall.Signal) {
		marker := rand.Text()
		s := c.serve()
		s.submit(c.app("/done", "echo done", 0))
		done := s.result("/done", client.Succeeded)
		s.submit(c.app("/cut", ": "+marker+"; "+untilReleased, 1))
		cut := s.awaitRunning("/cut")
		awaitFile(t, cut.OutputDir, "starts")

		s.stop(signal)
		await(t, "the task to end with its cluster", func() bool { return len(processesWith(marker)) == 0 })
		release(t, cut.OutputDir)
		s.restart()
		assert.Equal(t, 2, s.result("/cut", client.Succeeded).Tasks[0].Number)
		assert.Equal(t, done, s.result("/done", client.Succeeded))
		assert.Equal(t, "done\n", s.stdout("/done"))
	})
}
