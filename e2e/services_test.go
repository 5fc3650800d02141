package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// service is healthy while its output folder has a file named after its version.
func (c *cluster) service(version string, instances, gpus int) app {
	check := app{
		"protocol": "COMMAND", "command": app{"value": `test -e "$TFMESOS_OUTPUT_DIR/$VERSION"`},
		"delaySeconds": 0, "intervalSeconds": 1, "gracePeriodSeconds": 600,
	}
	return c.app("/serving", `echo "$VERSION $NV_GPU" >> "$TFMESOS_OUTPUT_DIR/starts"; exec sleep 1000`, gpus).
		with("instances", instances).with("env.VERSION", version).with("healthChecks", []app{check}).
		with("tfmesos", app{"restart": "always", "check": "off"})
}

func letPass(t *testing.T, job client.Job, version string) {
	require.NoError(t, os.WriteFile(filepath.Join(job.OutputDir, version), nil, 0o644))
}

func (s *server) replace(a app) {
	s.t.Helper()
	s.run(append([]string{"submit", "--replace"}, s.cluster.files(a)...)...).expect(0)
}

func (s *server) ready(args ...string) client.Job {
	s.t.Helper()
	return s.run(append(args, "--output", "json")...).expect(0).jobs()[0]
}

func runningIDs(job client.Job, outdated bool) (ids []string) {
	for _, task := range job.Tasks {
		if task.State == client.TaskRunning && task.Outdated == outdated {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

func TestAServiceScalesAndIsReplacedOnTheGPUsThatItHolds(t *testing.T) {
	on(t, processesAndMesos, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.submit(c.service("one", 1, 1))[0]
		letPass(t, first, "one")
		letPass(t, first, "two")
		one := runningIDs(s.ready("wait", "--ready", "/serving"), false)
		assert.Contains(t, s.run(append([]string{"submit"}, c.files(c.service("two", 1, 1))...)...).expect(2).stderr.String(), "--replace")

		assert.Subset(t, runningIDs(s.ready("scale", "/serving", "2", "--wait"), false), one)
		assert.Len(t, s.holders(), 2)
		s.run("scale", "/serving", "many").expect(2)

		s.replace(c.service("two", 1, 2))
		after := s.ready("wait", "--ready", "/serving")
		assert.Len(t, after.Tasks, 1)
		starts := strings.Split(strings.TrimSpace(read(t, first.OutputDir, "starts")), "\n")
		assert.Equal(t, []string{"two " + strings.Join(after.Tasks[0].GPUs, ",")}, starts[2:], "it keeps its output folder")

		assert.Equal(t, "Scaled to 0 instances.", s.ready("scale", "/serving", "0", "--wait").Reason)
		assert.Empty(t, s.holders())
		s.run("kill", "/serving").expect(0)
		s.result("/serving", client.Killed)
	})
}

func TestAReplacementWaitsForHealthAndOutlivesTheScheduler(t *testing.T) {
	on(t, processesAndMesos, agentGPUs{count: 3}, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.submit(c.service("one", 2, 1))[0]
		letPass(t, first, "one")
		old := runningIDs(s.ready("wait", "--ready", "/serving"), false)

		s.replace(c.service("two", 2, 1).with("upgradeStrategy", app{"maximumOverCapacity": 0}))
		midway := func(job client.Job) bool { return len(runningIDs(job, false)) == 1 && len(runningIDs(job, true)) == 2 }
		before := s.awaitJob("/serving", "to run a new instance", midway)
		assert.Equal(t, old, runningIDs(before, true))
		assert.Contains(t, s.run("status", "/serving").expect(0).stdout.String(), "0 of 2 new instances are ready, and 2 old remain")

		s.stop(syscall.SIGKILL)
		letPass(t, first, "two")
		s.restart()
		after := s.ready("wait", "--ready", "/serving")
		assert.Len(t, after.Tasks, 2)
		assert.False(t, slices.ContainsFunc(after.Tasks, func(task client.Task) bool { return task.Outdated }))
		assert.Len(t, s.holders(), 2)
		if c.kind == onMesos { // the embedded cluster's tasks end with the scheduler
			assert.Subset(t, runningIDs(after, false), runningIDs(before, false))
			assert.Equal(t, 4, strings.Count(read(t, first.OutputDir, "starts"), "\n"), "no instance started twice")
		}

		assert.NotSubset(t, runningIDs(s.ready("restart", "/serving", "--wait"), false), runningIDs(after, false)[:1])
	})
}

func TestMarathonsPythonClient(t *testing.T) {
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import marathon").Run() != nil {
		t.Skip("needs Debian's python3-marathon")
	}
	on(t, processesAndMesos, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		args := []string{"testdata/marathon_client.py", c.serve().api.URL()}
		if c.kind != onProcesses {
			args = append(args, plainImage)
		}
		t.Log(start(t, exec.Command(python, args...)).expect(0).stdout.String())
	})
}
