package e2e

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

var onEmbedded = []string{onProcesses, onDocker}

// startStubborn runs a job that ignores SIGTERM, and has a daemon with a session of its own and an empty environment below it.
func startStubborn(t *testing.T, s *server) (job client.Job, marker string) {
	marker = rand.Text()
	daemon := `setsid sh -c 'env -i /bin/sh -c "while :; do sleep 1; done # ` + marker + `" & touch "$TFMESOS_OUTPUT_DIR/daemon"; wait' & `
	s.submit(s.cluster.app("/stubborn", "trap '' TERM; "+daemon+untilReleased, 1).with("taskKillGracePeriodSeconds", 1))
	job = s.awaitRunning("/stubborn")
	awaitFile(t, job.OutputDir, "daemon")
	awaitFile(t, job.OutputDir, "starts")
	return job, marker
}

// containersOf lists the containers of a task, running or not.
func containersOf(t *testing.T, c *cluster, taskID string) []string {
	if c.kind != onDocker {
		return nil
	}
	all, err := exec.Command("docker", "ps", "--all", "--quiet").Output()
	require.NoError(t, err)
	var found []string
	for _, id := range strings.Fields(string(all)) {
		if details, _ := exec.Command("docker", "inspect", id).Output(); bytes.Contains(details, []byte(taskID)) { // it may have gone
			found = append(found, id)
		}
	}
	return found
}

// processesOf lists those that have the task's id in their environment: its executor, and what that started.
func processesOf(taskID string) []int {
	var found []int
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if env, _ := os.ReadFile(file); bytes.Contains(env, []byte("MESOS_EXECUTOR_ID="+taskID+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			found = append(found, pid)
		}
	}
	return found
}

func assertRunsAgain(t *testing.T, s *server, job client.Job) {
	release(t, job.OutputDir)
	task := s.result(job.ID, client.Succeeded).Tasks[0]
	assert.Equal(t, 2, task.Number)
	assert.Equal(t, client.TaskLost, task.Earlier[0].State)
	assert.Equal(t, "start\nstart\n", read(t, job.OutputDir, "starts"))
}

func TestAKilledServerLeavesNothingBehind(t *testing.T) {
	on(t, onEmbedded, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		job, marker := startStubborn(t, s)
		id := job.Tasks[0].ID
		require.NotEmpty(t, processesWith(marker))
		require.Equal(t, c.kind == onDocker, len(containersOf(t, c, id)) == 1)

		s.stop(syscall.SIGKILL)
		await(t, "the task's processes and container to go, with no server there", func() bool {
			return len(processesWith(marker))+len(processesWith(id))+len(processesOf(id))+len(containersOf(t, c, id)) == 0
		})
		s.restart()
		assertRunsAgain(t, s, job)
	})
}

func TestTheNextStartEndsWhatAFrozenExecutorCouldNot(t *testing.T) {
	on(t, onEmbedded, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		job, marker := startStubborn(t, s)
		id := job.Tasks[0].ID
		if c.kind == onDocker {
			require.NoError(t, exec.Command("docker", "kill", "--signal", "STOP", containersOf(t, c, id)[0]).Run())
		} else {
			for _, pid := range processesOf(id) {
				_ = syscall.Kill(pid, syscall.SIGSTOP) // a sleep may have ended
			}
		}

		s.stop(syscall.SIGKILL)
		require.NotEmpty(t, processesWith(marker))
		before := processesWith(marker)
		s.restart()
		for _, pid := range before {
			assert.NotContains(t, processesWith(marker), pid)
		}
		assert.Empty(t, processesOf(id))
		assert.Empty(t, containersOf(t, c, id))
		assertRunsAgain(t, s, job)
	})
}
