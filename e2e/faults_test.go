package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// farSide makes a network namespace at the end of a cable. It returns the sites at both ends, and what plugs the cable in or out.
func farSide(t *testing.T) (near, far site, plug func(state string)) {
	needPrograms(t, "ip", "nsenter")
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
	pid := start(t, holder).cmd.Process.Pid
	// 198.18.0.0/15 is set aside for tests.
	network, link := fmt.Sprintf("198.18.%d.", pid%256), fmt.Sprint("e2e", pid)
	near, far = site{ip: network + "1"}, site{ip: network + "2", enter: []string{"nsenter", "--net", "--target", fmt.Sprint(pid)}}
	farIP := func(args ...string) { mustRun(t, far.enter[0], append(append(far.enter[1:4:4], "ip"), args...)...) }

	mustRun(t, "ip", "link", "add", link, "type", "veth", "peer", "name", "far", "netns", fmt.Sprint(pid))
	t.Cleanup(func() { mustRun(t, "ip", "link", "delete", link) })
	mustRun(t, "ip", "address", "add", near.ip+"/30", "dev", link)
	mustRun(t, "ip", "link", "set", link, "up")
	farIP("address", "add", far.ip+"/30", "dev", "far")
	farIP("link", "set", "lo", "up")
	plug = func(state string) { farIP("link", "set", "far", state) }
	plug("up")
	return near, far, plug
}

func TestAnAgentIsCutOffAndComesBack(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		m := newMesos(t)
		near, far, plug := farSide(t)
		m.next = near
		c := m.cluster(m.startMaster(quickPings...).address)
		m.next = far
		c.addSimulatedAgent("far", agentGPUs{count: 3})

		// Without a container, a task is on its agent's side of the cable.
		s := c.serve("--unreachable-timeout", "0s")
		pinned := func(id string) app { return c.appOn("far", id, untilReleased, 1).with("container", nil) }
		s.submit(pinned("/stays"), pinned("/ends"), c.app("/moves", untilReleased, 1).with("container", nil))
		stays, ends, moves := s.awaitRunning("/stays"), s.awaitRunning("/ends"), s.awaitRunning("/moves")
		m.next = near
		c.addSimulatedAgent("near", agentGPUs{count: 1})

		plug("down")
		finish(t, ends)
		replaced := s.awaitJob("/moves", "to run again", func(job client.Job) bool {
			return job.Tasks[0].Number == 2 && job.Tasks[0].State == client.TaskRunning
		})
		assert.Equal(t, "near", replaced.Tasks[0].Host)
		assert.Len(t, s.holders(), 4, "the three that are cut off keep their GPUs")
		isOld := func() bool {
			return len(processesWithEnv("TFMESOS_ATTEMPT=1", "TFMESOS_OUTPUT_DIR="+moves.OutputDir)) > 0
		}
		require.True(t, isOld())

		plug("up")
		await(t, "the replaced attempt to be killed", func() bool { return !isOld() && len(s.holders()) == 2 })
		s.awaitRunning("/stays")
		finish(t, stays)
		for _, job := range []client.Job{stays, ends} {
			assert.Equal(t, job.Tasks[0].ID, s.result(job.ID, client.Succeeded).Tasks[0].ID, "nothing had replaced it")
			assert.Equal(t, "start\n", read(t, job.OutputDir, "starts"))
		}
		finish(t, moves)
		assert.Equal(t, "unreachable", s.result("/moves", client.Succeeded).Tasks[0].Earlier[0].Cause)
	})
}

// smallDisk mounts one at dir. It returns what fills it, which returns what empties it again.
func smallDisk(t *testing.T, dir, size string) (fill func() (empty func())) {
	require.NoError(t, os.MkdirAll(dir, 0o755))
	mustRun(t, "mount", "-t", "tmpfs", "-o", "size="+size+",mode=755", "tmpfs", dir)
	t.Cleanup(func() { mustRun(t, "umount", "--lazy", dir) })
	return func() func() {
		ballast, err := os.Create(filepath.Join(dir, "ballast"))
		require.NoError(t, err)
		defer ballast.Close()
		for block := make([]byte, 4096); err == nil; {
			_, err = ballast.Write(block)
		}
		require.ErrorIs(t, err, syscall.ENOSPC)
		return func() { require.NoError(t, os.Remove(ballast.Name())) }
	}
}

func TestAFullDiskUnderTheStore(t *testing.T) {
	on(t, onlyMesos, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		fill := smallDisk(t, filepath.Join(c.dir, "tfmesos-data"), "4m")
		s := c.serve("--output-root", "output")
		s.submit(c.app("/running", untilReleased, 1))
		running := s.awaitRunning("/running")

		empty := fill()
		large := c.app("/refused", `touch "$TFMESOS_OUTPUT_DIR/ran"`, 0).with("env.PADDING", strings.Repeat("x", 100_000))
		s.refusesToStore(large, "is full")

		finish(t, running)
		empty()
		s.awaitReadiness(http.StatusOK)
		assertFinishedOnce(t, s, running)
		assert.Len(t, s.run("ls", "--output", "json").expect(0).jobs(), 1)
		ran, _ := filepath.Glob(filepath.Join(c.dir, "output", "refused*", "*", "ran"))
		assert.Empty(t, ran)
	})
}

func TestAFullDiskUnderTheSandboxes(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		var fill func() func()
		c.mesos.next.prepare = func(workDir string) { fill = smallDisk(t, filepath.Join(workDir, "slaves"), "64m") }
		c.addSimulatedAgent("full", agentGPUs{count: 3})
		s := c.serve()
		s.submit(c.app("/talks", untilReleased+`; seq 100000; seq 100000 >&2`, 1),
			c.app("/writes", untilReleased+`; seq 100000 | cat > "$MESOS_SANDBOX/file"`, 1))
		talks, writes := s.awaitRunning("/talks"), s.awaitRunning("/writes")
		// Until the agent has found the container, it takes an end of docker run, which cannot write the log, for the task's.
		c.mesos.agents[0].awaitOutput(`(?s)(Checkpointing pid.*){2}`)

		empty := fill()
		release(t, talks.OutputDir, writes.OutputDir)
		assert.Equal(t, 1, s.result("/talks", client.Succeeded).Tasks[0].Number, "only its log is cut short")
		assert.Contains(t, s.result("/writes", client.Failed).Tasks[0].Message, "No space left on device")

		s.submit(c.app("/new", "true", 1))
		s.awaitReason("/new", "free some space on the agent")
		empty()
		s.result("/new", client.Succeeded)
	})
}

// olderRelease returns the folder of other programs to upgrade from: those in $TFMESOS_TEST_OLD_BIN, or else these with another executor.
func olderRelease(t *testing.T) string {
	dir := scratch(t)
	mustRun(t, "cp", filepath.Join(binDir, "tfmesos"), dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tfmesos-executor"), []byte(read(t, binDir, "tfmesos-executor")+"older"), 0o755))
	return cmp.Or(os.Getenv("TFMESOS_TEST_OLD_BIN"), dir)
}

func TestAnUpgradeDisturbsNoJob(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		gpus := c.simulate("localhost", 5)
		c.mesos.addAgent("localhost", "cpus:8;mem:8192;"+gpus.Resources, gpus.Attributes, "--fetcher_cache_size=1B")
		// This holds a launch of the old release back until the new one runs.
		asked, upgraded := make(chan struct{}), make(chan struct{})
		ask, upgrade := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(upgraded) })
		files := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { ask(); <-upgraded }))
		defer files.Close()
		defer upgrade()

		s := &server{cluster: c, args: append([]string{"serve", "--listen", "127.0.0.1:" + freePort(t)}, c.flags...)}
		old := exec.Command(filepath.Join(olderRelease(t), "tfmesos"), s.args...)
		old.Dir = c.dir
		s.process = start(t, old)
		var err error
		s.api, err = client.New(s.awaitOutput(`listening on (http://[\d.:]+)`)[1])
		require.NoError(t, err)
		during, after := startTwo(t, s)
		s.submit(c.app("/killed", untilReleased, 1), c.app("/fetching", "echo once", 1).with("uris", []string{files.URL + "/data"}).with("tfmesos.lostRetries", 0))
		s.awaitRunning("/killed")
		<-asked

		s.stop(syscall.SIGTERM)
		finish(t, during)
		s.restart()
		upgrade()
		fetching := s.result("/fetching", client.Succeeded).Tasks[0]
		assert.Equal(t, 1, fetching.Number)
		assert.Empty(t, fetching.Earlier)
		s.run("kill", "/killed").expect(0)
		s.result("/killed", client.Killed)
		finish(t, after)
		assertFinishedOnce(t, s, during)
		assertFinishedOnce(t, s, after)
	})
}
