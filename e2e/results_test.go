package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// kept returns the contents of what a job's tasks left in their working folders, by path.
func kept(t *testing.T, job client.Job) map[string]string {
	t.Helper()
	files, dir := map[string]string{}, filepath.Join(job.OutputDir, "tfmesos-work")
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error { // there may be no such folder
		if err == nil && !entry.IsDir() {
			files[path] = read(t, dir, path)
		}
		return err
	})
	return files
}

func TestWhatAnUploadMakesIsKeptWithNoServer(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		code := filepath.Join(c.dir, "code")
		require.NoError(t, os.Mkdir(code, 0o755))
		for _, name := range []string{"fit.py", "notes"} {
			require.NoError(t, os.WriteFile(filepath.Join(code, name), []byte("old\n"), 0o644))
		}
		file := c.files(c.app("/fit", "echo m >model.keras; echo new >>notes; exit 3", 0).with("tfmesos.check", "off"))[0]
		job := c.run(append([]string{"submit", "--output", "json", "--upload", code, file}, c.flags...)...).expect(1).jobs()[0]
		assert.Equal(t, map[string]string{"worker-0/model.keras": "m\n", "worker-0/notes": "old\nnew\n"}, kept(t, job))
	})
}

func TestInstancesAndMembersKeepTheirOwnResults(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		job := func(id, cmd string) app { return c.app(id, cmd, 0).with("tfmesos.check", "off") }
		s := c.serve()
		s.submit(
			job("/shards", `i=$TFMESOS_TASK_INDEX; echo $i >model; cd "$TFMESOS_OUTPUT_DIR"; echo $i >shard-$i; echo "{\"i\": $i}" >metrics.json`).with("instances", 2),
			job("/merge", `cat "$TFMESOS_INPUT_DIR"/shard-*`).with("dependencies", []string{"/shards"}),
			job("/gang", `echo "$TFMESOS_TASK_INDEX ${no_proxy:+direct}" >model`).with("env.http_proxy", "http://127.0.0.1:1").
				with("tfmesos.roles", app{"worker": app{"instances": 2}}),
		)
		shards := s.result("/shards", client.Succeeded)
		assert.Equal(t, map[string]string{"worker-0/model": "0\n", "worker-1/model": "1\n"}, kept(t, shards))
		for i := range 2 {
			assert.JSONEq(t, fmt.Sprintf(`{"i": %d}`, i), read(t, shards.OutputDir, fmt.Sprint("instance-", i), "metrics.json"))
		}
		s.result("/merge", client.Succeeded)
		assert.Equal(t, "0\n1\n", s.stdout("/merge"))
		assert.Equal(t, map[string]string{"worker-0/model": "0 direct\n", "worker-1/model": "1 direct\n"}, kept(t, s.result("/gang", client.Succeeded)))

		require.NoError(t, os.RemoveAll(shards.OutputDir))
		s.submit(job("/late", "true").with("dependencies", []string{"/shards"}))
		late := s.result("/late", client.Failed)
		assert.Equal(t, "missing-path", late.Tasks[0].Cause)
		assert.Contains(t, late.Reason, shards.OutputDir)
	})
}

func TestAContainersResultsAndSurroundings(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 3}, func(t *testing.T, c *cluster) {
		job := func(id, cmd string) app { return c.app(id, cmd, 0).with("tfmesos.check", "off") }
		data, absent := filepath.Join(c.dir, "data"), filepath.Join(c.dir, "absent")
		require.NoError(t, os.Mkdir(data, 0o755))
		volume := func(host, path, mode string) []app {
			return []app{{"hostPath": host, "containerPath": path, "mode": mode}}
		}
		s := c.serve()
		s.submit(
			job("/root", "mkdir runs; echo m >runs/model; echo t >/tmp/scratch; echo v >/data/v").with("container.volumes", volume(data, "/data", "RW")),
			job("/workdir", "echo m >model").with("container.docker.image", programImage),
			job("/in-volume", "echo w >w").with("container.volumes", volume(data, "/data", "RW")).
				with("container.docker.parameters", []app{{"key": "workdir", "value": "/data"}}),
			job("/stranger", `mkdir ~/.keras && echo $USER`).with("user", "4321:4321"),
			job("/absent", "true").with("container.volumes", volume(absent, "/data", "RO")),
			job("/memory", "tail /dev/zero | cat").with("mem", 32),
			job("/numbers", "echo $CUDA_VISIBLE_DEVICES").with("gpus", 2).with("tfmesos.visibleDevices", "numbers"),
			// The server is root, so the test gives the folder to another account, as a server that is not root would have made it.
			job("/handed", `cd "$TFMESOS_OUTPUT_DIR"; until [ -e go ]; do sleep 0.05; done; mkdir -m 700 best; mv "$(mktemp)" best/model`),
		)
		assert.Equal(t, map[string]string{"worker-0/runs/model": "m\n"}, kept(t, s.result("/root", client.Succeeded)))
		assert.Equal(t, map[string]string{"worker-0/model": "m\n"}, kept(t, s.result("/workdir", client.Succeeded)))
		assert.Empty(t, kept(t, s.result("/in-volume", client.Succeeded)))
		assert.Empty(t, kept(t, s.result("/stranger", client.Succeeded)))
		assert.Equal(t, "4321\n", s.stdout("/stranger"))
		assert.Contains(t, s.result("/absent", client.Failed).Reason, absent)
		assert.NoDirExists(t, absent)
		s.result("/memory", client.Succeeded)
		assert.Contains(t, s.run("status", "/memory").expect(0).stdout.String(), "for lack of memory")
		s.result("/numbers", client.Succeeded)
		assert.Equal(t, "0,1\n", s.stdout("/numbers"))

		out, owner := s.awaitRunning("/handed").OutputDir, os.Getuid()
		if owner == 0 {
			owner = 4322
			require.NoError(t, os.Chown(out, owner, -1))
		}
		release(t, out)
		s.result("/handed", client.Succeeded)
		for _, name := range []string{"best", "best/model"} {
			info, err := os.Stat(filepath.Join(out, name))
			require.NoError(t, err)
			assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid, name)
		}
	})
}

func TestAnotherUserReadsAFetchedArchive(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		if c.kind == onProcesses && os.Getuid() != 0 {
			t.Skip("only root can run a task as another user")
		}
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "private/", Mode: 0o700}))
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "private/data", Mode: 0o600}))
		require.NoError(t, w.Close())
		path := filepath.Join(c.dir, "data.tar")
		require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o644))
		job := c.app("/nobody", "cat $MESOS_SANDBOX/private/data; echo $? $USER; touch ~/.own", 0).with("tfmesos.check", "off").with("user", "nobody").with("uris", []string{path})
		s := c.serve()
		s.result(s.submit(job)[0].ID, client.Succeeded)
		assert.Equal(t, "0 nobody\n", s.stdout("/nobody"))
	})
}

func TestAContainerIsStoppedWithItsOwnSignal(t *testing.T) {
	on(t, inContainers, agentGPUs{}, func(t *testing.T, c *cluster) {
		image, base := imageName("stop-signal"), strings.ReplaceAll(imageName("base"), ":", "-")
		mustRun(t, "docker", "create", "--network=host", "--name", base, "--stop-signal=SIGQUIT", plainImage, "true")
		mustRun(t, "docker", "commit", base, image)
		mustRun(t, "docker", "rm", base)
		t.Cleanup(func() { mustRun(t, "docker", "rmi", "--force", image) })
		job := func(id string) app {
			const cmd = `for s in QUIT USR1 TERM; do trap "echo $s; exit" $s; done; touch "$TFMESOS_OUTPUT_DIR/ready"; while :; do sleep 0.1; done`
			return c.app(id, cmd, 0).with("tfmesos.check", "off").with("container.docker.image", image)
		}
		s := c.serve()
		for i, job := range s.submit(job("/image"), job("/own").with("container.docker.parameters", []app{{"key": "stop-signal", "value": "SIGUSR1"}})) {
			awaitFile(t, job.OutputDir, "ready")
			s.run("kill", job.ID).expect(0)
			assert.Equal(t, []string{"QUIT\n", "USR1\n"}[i], s.stdout(job.ID))
		}
	})
}

func TestKerasSavesItsCheckpointWhenItIsStopped(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		code := filepath.Join(c.dir, "code")
		require.NoError(t, os.Mkdir(code, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(code, "save_on_stop.py"), []byte(read(t, "testdata/save_on_stop.py")), 0o644))
		piped := func(id string) app {
			return c.app(id, "python save_on_stop.py 2>&1 | tee log", 0).withTensorFlow(t).with("tfmesos.check", "off").with("taskKillGracePeriodSeconds", 110)
		}
		s := c.serve()
		jobs := s.run(append([]string{"submit", "--output", "json", "--upload", code}, c.files(
			piped("/killed").with("cmd", nil).with("args", []string{"python", "save_on_stop.py"}),
			piped("/timed-out").with("tfmesos.timeout", "4s"),
			piped("/preempted").with("tfmesos.preemptible", true).with("cpus", 4),
		)...)...).expect(0).jobs()

		awaitFile(t, jobs[0].OutputDir, "training")
		s.run("kill", "/killed").expect(0)
		assert.Contains(t, s.result("/timed-out", client.Failed).Reason, "timeout")
		awaitFile(t, jobs[2].OutputDir, "training")
		s.submit(c.app("/urgent", "true", 0).with("cpus", 6).with("tfmesos", app{"check": "off", "priority": 1}))
		assert.Equal(t, "preempted", s.result("/preempted", client.Succeeded).Tasks[0].Earlier[0].Cause)

		for _, job := range jobs {
			assert.FileExists(t, filepath.Join(job.OutputDir, "checkpoint.keras"), job.ID)
		}
		assert.FileExists(t, filepath.Join(jobs[0].OutputDir, "tfmesos-work/worker-0/beside.keras"))
		assert.Regexp(t, `(?s)asked to stop\n.*saved\n`, kept(t, jobs[1])["worker-0/log"])
		assert.Regexp(t, `(?s)asked to stop\n.*saved\n`, kept(t, jobs[2])["worker-0.1/log"])
		assert.Empty(t, processesWith("python\x00save_on_stop.py"))
	})
}
