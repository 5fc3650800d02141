package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// submitBlocked queues jobs behind one that holds the only GPU, and returns their ids.
func (s *server) submitBlocked(count int) (ids []string) {
	s.submit(s.cluster.unchecked("/blocker", "exec sleep 1000").with("gpus", 1))
	s.awaitRunning("/blocker")
	var apps []app
	for i := range count {
		ids = append(ids, fmt.Sprint("/queued-", i))
		apps = append(apps, s.cluster.unchecked(ids[i], "exec sleep 1000").with("gpus", 1))
	}
	s.submit(app{"id": "/", "apps": apps})
	return ids
}

func TestWaitTimesOutOrOutlastsARestartOnOneStream(t *testing.T) {
	s := newCluster(t, onProcesses, agentGPUs{count: 1}).serve()
	ids := s.submitBlocked(100)
	late := s.run("wait", ids[1], "--timeout", "1s", "--output", "json").expect(124)
	assert.Equal(t, client.Queued, late.jobs()[0].State)
	assert.Contains(t, late.stderr.String(), "timed out after 1s")

	var streams atomic.Int64
	wait := s.behind(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Path == "/v1/events" {
			streams.Add(1)
		}
		pass.ServeHTTP(w, r)
	})(append([]string{"wait", "--timeout", "1h", "--output", "json"}, ids...)...)
	wait.awaitOutput("/queued-99 queued: Waiting for")
	assert.EqualValues(t, 1, streams.Load())
	s.stop(syscall.SIGKILL)
	wait.awaitOutput("trying again")
	s.restart()
	s.run(append([]string{"kill"}, ids...)...).expect(0)
	for _, job := range wait.expect(1).jobs() {
		assert.Equal(t, client.Killed, job.State)
	}
}

func TestKillOnExitLeavesNoJobBehind(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	file := c.files(c.unchecked("/ci", untilReleased))[0]
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		submit := s.run("submit", "--wait", "--kill-on-exit", file)
		submit.awaitOutput("(?m)^waiting$")
		require.NoError(t, submit.cmd.Process.Signal(signal))
		assert.Contains(t, submit.expect(1).stdout.String(), "/ci killed")
	}
	assert.Contains(t, s.run("submit", "--kill-on-exit", file).expect(2).stderr.String(), "needs --wait")

	s.submit(c.unchecked("/taken", untilReleased))
	s.run("submit", "--wait", "--kill-on-exit", file, c.files(c.unchecked("/taken", "true"))[0]).expect(2)
	s.result("/ci", client.Killed)
}

func TestOneExperimentsLogsAreFollowedWithTheirTimes(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		s, before := c.serve(), time.Now()
		s.submit(c.unchecked("/sweep", untilReleased).with("tfmesos.sweep", app{"N": []int{0, 1}}))
		logs := s.run("logs", "/sweep", "--experiment", "1", "-f", "--timestamps")
		logs.awaitOutput("Z waiting\n")
		between := time.Now()
		release(t, s.awaitRunning("/sweep").Experiments[1].OutputDir)

		followed := logs.expect(0).stdout.String() // while the other experiment runs on
		words := strings.Fields(followed)
		require.Len(t, words, 4, followed)
		for i, within := range [][2]time.Time{{before, between}, {between, time.Now()}} {
			at, err := time.Parse(time.RFC3339, words[2*i])
			require.NoError(t, err)
			assert.WithinRange(t, at, within[0], within[1])
		}
		s.run("kill", "/sweep").expect(0)
		assert.Equal(t, followed, s.run("logs", "/sweep", "--experiment", "1", "-t").expect(0).stdout.String())
		assert.Equal(t, "waiting\nreleased\n", s.run("logs", "/sweep", "--experiment", "1").expect(0).stdout.String())
	})
}

func TestAContainerThatMayNotWriteToItsSandboxHasTimesToo(t *testing.T) {
	on(t, inContainers, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.unchecked("/user", "echo hi").with("user", "1234:1234"), c.unchecked("/image", "echo hi").with("container.docker.image", nonRootImage))
		for _, id := range []string{"/user", "/image"} {
			s.result(id, client.Succeeded)
			assert.Regexp(t, `^\S+Z hi\n$`, s.run("logs", id, "--timestamps").expect(0).stdout.String())
		}
	})
}

// reportCost reports the share of a core that each process takes for a while, and the server's descriptors.
func reportCost(b *testing.B, s *server, command *process) {
	const period = 20 * time.Second
	cpu := func(p *process) (seconds float64, descriptors int) {
		proc, err := procfs.NewProc(p.cmd.Process.Pid)
		require.NoError(b, err)
		stat, err := proc.Stat()
		require.NoError(b, err)
		descriptors, err = proc.FileDescriptorsLen()
		require.NoError(b, err)
		return stat.CPUTime(), descriptors
	}
	for b.Loop() {
		server, _ := cpu(s.process)
		own, _ := cpu(command)
		time.Sleep(period)
		serverAfter, descriptors := cpu(s.process)
		ownAfter, _ := cpu(command)
		b.ReportMetric(100*(serverAfter-server)/period.Seconds(), "%cpu-server")
		b.ReportMetric(100*(ownAfter-own)/period.Seconds(), "%cpu-command")
		b.ReportMetric(float64(descriptors), "descriptors")
	}
}

func BenchmarkWaitingForAThousandJobs(b *testing.B) {
	s := newCluster(b, onProcesses, agentGPUs{count: 1}).serve()
	wait := s.run(append([]string{"wait"}, s.submitBlocked(1000)...)...)
	wait.awaitOutput("/queued-999 queued: Waiting for")
	reportCost(b, s, wait)
}

// The experiment writes ten lines a second, and the others are queued.
func BenchmarkFollowingOneExperiment(b *testing.B) {
	for _, size := range []int{10, 10_000} {
		b.Run(fmt.Sprint("of-", size), func(b *testing.B) {
			c := newCluster(b, onProcesses, agentGPUs{count: 1})
			s := c.serve()
			s.run("submit", "--array", fmt.Sprint(size), c.files(c.unchecked("/sweep", "while echo line; do sleep 0.1; done").with("gpus", 1))[0]).expect(0)
			logs := s.run("logs", "/sweep", "--experiment", "0", "-f")
			logs.awaitOutput(`(line\n){50}`)
			reportCost(b, s, logs)
		})
	}
}
