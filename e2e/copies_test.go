package e2e

import (
	"fmt"
	"maps"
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

// copying has the cluster's outputs copied from sandboxes, and often. On Mesos that follows from naming no output root.
func (c *cluster) copying() *cluster {
	config := filepath.Join(c.dir, "copying.json")
	text := fmt.Sprintf(`{"artifacts": {"copyEvery": "200ms", "copyOutputs": %t}}`, c.kind != onMesos)
	require.NoError(c.t, os.WriteFile(config, []byte(text), 0o644))
	if i := slices.Index(c.flags, "--output-root"); i >= 0 {
		c.flags = slices.Delete(c.flags, i, i+2)
	}
	c.flags = append(c.flags, "--config", config)
	return c
}

// filesIn returns the contents of each file in a folder, and the target of each link.
func filesIn(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if target, _ := os.Readlink(path); target != "" {
			files[strings.TrimPrefix(path, dir+"/")] = "-> " + target
		} else if err == nil && !info.IsDir() {
			files[strings.TrimPrefix(path, dir+"/")] = read(t, path)
		}
		return err
	}))
	return files
}

func TestOutputsAreCopiedToTheServerAndOnToDependants(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		c.copying()
		const write = `case $TFMESOS_OUTPUT_DIR in "$(cd "$MESOS_SANDBOX" && pwd -P)"/*) ;; *) exit 9;; esac; cd "$TFMESOS_OUTPUT_DIR"; umask 077; ` +
			`mkdir -p a/b empty; echo deep > a/b/c; echo odd > "$(printf 'x\n+%%41 \377')"; : > none; ln -s "$PWD/a/b/c" latest; ln -s /etc/passwd out; mkfifo pipe`
		want := map[string]string{"a/b/c": "deep\n", "x\n+%41 \xff": "odd\n", "none": "", "latest": "-> a/b/c", "out": "-> /etc/passwd"}
		writers := []app{c.app("/plain", write, 1)}
		if c.kind != onProcesses {
			writers = append(writers, c.app("/user", write, 0).with("user", "nobody"), c.app("/image-user", write, 0).with("container.docker.image", nonRootImage))
		}
		s := c.serve()
		s.submit(writers...)
		s.submit(
			c.app("/shards", `cd "$TFMESOS_OUTPUT_DIR"; mkdir s; echo $TFMESOS_TASK_INDEX > s/$TFMESOS_TASK_INDEX`, 0).with("instances", 2),
			c.app("/reader", `IFS=:; set -- $TFMESOS_INPUT_DIRS; cat "$1/latest" "$2/s/0" "$2/s/1"; cd "$MESOS_SANDBOX"; echo kept > here`, 0).
				with("dependencies", []string{"/plain", "/shards"}),
		)
		for _, writer := range writers {
			job := s.result(writer["id"].(string), client.Succeeded)
			assert.Equal(t, want, filesIn(t, job.OutputDir), job.ID)
			assert.DirExists(t, filepath.Join(job.OutputDir, "empty"))
			assert.Equal(t, 1, job.Tasks[0].Number, "an image's USER costs no attempt")
		}
		assert.Equal(t, map[string]string{"s/0": "0\n", "s/1": "1\n"}, filesIn(t, s.result("/shards", client.Succeeded).OutputDir))
		reader := s.result("/reader", client.Succeeded)
		assert.Equal(t, "deep\n0\n1\n", s.stdout("/reader"))
		assert.Equal(t, []string{"kept\n"}, slices.Collect(maps.Values(filesIn(t, reader.OutputDir))), "its inputs are none of its results")
	})
}

func TestATaskThatIsCutOffWhileItSavesResumesFromTheCheckpointBefore(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		c.copying()
		// The test's folder is the task's too, since it has no container.
		const script = `cd "$TFMESOS_OUTPUT_DIR"; if [ $TFMESOS_ATTEMPT = 2 ]; then cat ckpt/* progress.log; exit; fi
			mkdir ckpt; echo weights 1 > ckpt/data; echo index 1 > ckpt/index; until [ -e "$SIGNALS/go" ]; do sleep 0.05; done
			echo index 2 > ckpt/index; echo last words > progress.log; exec 3> ckpt/data; printf weigh >&3; echo $PPID > "$SIGNALS/executor"; sleep 1000`
		s := c.serve()
		s.submit(c.app("/train", script, 0).with("container", nil).with("env.SIGNALS", c.dir))
		dir := s.awaitRunning("/train").OutputDir
		awaitFile(t, dir, "ckpt", "index")
		release(t, c.dir)
		awaitFile(t, dir, "progress.log")
		assert.Equal(t, map[string]string{"ckpt/data": "weights 1\n", "ckpt/index": "index 1\n", "progress.log": "last words\n"}, filesIn(t, dir))

		executor, err := strconv.Atoi(strings.TrimSpace(read(t, c.dir, "executor")))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(executor, syscall.SIGKILL))
		job := s.result("/train", client.Succeeded)
		assert.Equal(t, "weights 1\nindex 1\nlast words\n", s.stdout("/train"))
		assert.Equal(t, map[string]string{"ckpt/data": "weigh", "ckpt/index": "index 2\n"}, filesIn(t, filepath.Join(dir, "tfmesos-set-aside", "worker-0.1")))
		assert.Contains(t, fmt.Sprint(job.Tasks[0]), "was cut off")
	})
}

func TestARunningTaskSaysWhileItsOutputsCannotBeCopied(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	c.flags = append(c.flags, "--config", c.config("config.json", app{"artifacts": app{"copyOutputs": true, "copyEvery": "100ms", "maxBytesPerUser": "1MiB"}}))
	s := c.serve()
	const script = `cd "$TFMESOS_OUTPUT_DIR"; head -c 2000000 /dev/zero > big; until [ -e "$SIGNALS/go" ]; do sleep 0.05; done; rm big; sleep 1000`
	s.submit(c.unchecked("/train", script).with("env.SIGNALS", c.dir))
	warned := s.awaitJob("/train", "a warning", func(job client.Job) bool { return len(job.Tasks[0].Warnings) > 0 })
	assert.Regexp(t, "^Its latest outputs are not yet on the server: .*maxBytesPerUser", warned.Tasks[0].Warnings[0])
	release(t, c.dir)
	s.awaitJob("/train", "no warning", func(job client.Job) bool { return len(job.Tasks[0].Warnings) == 0 && !job.State.Ended() })
}

func TestARunWhoseOutputsVanishBeforeTheCopyFails(t *testing.T) {
	on(t, []string{onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.copying().serve()
		const wait = `until [ -e "$SIGNALS/go" ]; do sleep 0.05; done; `
		s.submit(c.app("/train", wait+`echo model > "$TFMESOS_OUTPUT_DIR/model"`, 0).with("container", nil).with("env.SIGNALS", c.dir),
			c.app("/no-outputs", wait, 0).with("container", nil).with("env.SIGNALS", c.dir))
		ids := []string{s.awaitRunning("/train").Tasks[0].ID, s.awaitRunning("/no-outputs").Tasks[0].ID}
		s.stop(syscall.SIGKILL)
		release(t, c.dir)
		for _, id := range ids {
			c.mesos.agents[0].awaitOutput(`Executor '` + id + `' of framework \S+ exited`)
			sandboxes, _ := filepath.Glob(filepath.Join(c.mesos.dir, "*/slaves/*/frameworks/*/executors", id))
			require.Len(t, sandboxes, 1)
			require.NoError(t, os.RemoveAll(sandboxes[0]))
		}

		s.restart()
		s.result("/no-outputs", client.Succeeded)
		job := s.result("/train", client.Failed)
		assert.Equal(t, "its outputs could not all be copied from localhost: the agent no longer has them", job.Reason)
		assert.EqualValues(t, "results-lost", job.Tasks[0].Cause)
	})
}
