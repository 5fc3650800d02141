package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// projectOutput is what ./train.sh prints, before the word that a test edits.
const projectOutput = "upload\n.gitignore\nlib\nlink\ntrain.sh\nkeep.ckpt\nword 1.txt\n"

// project writes code that only its owner can read, beside files that must stay behind.
func project(t *testing.T, c *cluster, word string) string {
	dir := filepath.Join(c.dir, "project")
	for name, text := range map[string]string{
		"train.sh":       "#!/bin/sh\nbasename \"$PWD\"; LC_ALL=C ls -A; ls lib; cat link\n",
		"lib/word 1.txt": word + "\n",
		"lib/keep.ckpt":  "",
		"lib/old.ckpt":   "",
		".gitignore":     "*.ckpt\n!keep.ckpt\n.env\n",
		".env":           "",
		".git/HEAD":      "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	require.NoError(t, os.Chmod(filepath.Join(dir, "train.sh"), 0o700))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "link")))
	require.NoError(t, os.Symlink("lib/word 1.txt", filepath.Join(dir, "link")))
	return dir
}

func (s *server) submitUpload(dir string, apps ...app) {
	s.t.Helper()
	s.run(append([]string{"submit", "--upload", dir}, s.cluster.files(apps...)...)...).expect(0)
}

// storedUpload returns the path of the server's one archive.
func storedUpload(t *testing.T, c *cluster) string {
	stored, err := filepath.Glob(filepath.Join(c.dir, "tfmesos-data", "uploads", "*.tar.gz"))
	require.NoError(t, err)
	require.Len(t, stored, 1)
	return stored[0]
}

func TestAnEditNeedsNoNewImage(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		job := c.app("/train", "./train.sh", 0)
		jobs := []app{job}
		if c.kind != onProcesses {
			jobs = append(jobs,
				job.with("id", "/non-root").with("container.docker.image", nonRootImage),
				job.with("id", "/with-workdir").with("container.docker.image", programImage))
		}
		s := c.serve()
		for _, word := range []string{"first", "again"} {
			s.submitUpload(project(t, c, word), jobs...)
			for _, job := range jobs {
				id := s.result(job["id"].(string), client.Succeeded).ID
				assert.Equal(t, projectOutput+word+"\n", s.stdout(id), id)
			}
		}
	})
}

func TestAnUploadIsPrivateKeepsItsOrderAndCanBeCopiedBack(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		dir, now := project(t, c, "word"), time.Now()
		require.NoError(t, os.Chtimes(filepath.Join(dir, "lib/keep.ckpt"), now, now))
		require.NoError(t, os.Chtimes(filepath.Join(dir, "train.sh"), now, now.Add(time.Millisecond)))
		input := filepath.Join(scratch(t), "input.txt")
		require.NoError(t, os.WriteFile(input, []byte("fetched\n"), 0o644))
		job := c.app("/root", `stat -c %a . train.sh lib/keep.ckpt && [ train.sh -nt lib/keep.ckpt ] && [ -O train.sh ] &&
			cat "$MESOS_SANDBOX/upload/link" ../input.txt && echo saved >model.keras`, 0).with("fetch", []string{input})
		jobs := []app{job}
		if c.kind != onProcesses {
			nonRoot := job.with("container.docker.image", nonRootImage)
			jobs = append(jobs, nonRoot.with("id", "/non-root"),
				nonRoot.with("id", "/read-only").with("container.docker.parameters", []app{{"key": "read-only", "value": "true"}}))
		}
		s := c.serve()
		s.submitUpload(dir, jobs...)
		for _, job := range jobs {
			id := s.result(job["id"].(string), client.Succeeded).ID
			assert.Equal(t, "700\n700\n600\nword\nfetched\n", s.stdout(id), id)
			for _, name := range []string{"model.keras", "upload/model.keras"} {
				assert.Equal(t, "saved\n", s.run("cp", id+":"+name, "-").expect(0).stdout.String(), id)
			}
		}
	})
}

func TestAnAgentFetchesAnUploadOnceAndNoVolumeGetsItsFiles(t *testing.T) {
	on(t, []string{onDocker, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s, data := c.serve(), scratch(t)
		require.NoError(t, os.Chmod(data, 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(data, "dataset"), nil, 0o644))
		s.submit(c.app("/blocker", untilReleased, 1))
		blocker := s.awaitRunning("/blocker")
		volumes := []app{{"hostPath": data, "containerPath": "/mnt/mesos/sandbox/upload/lib", "mode": "RW"}}
		s.submitUpload(project(t, c, "word"), c.app("/first", "ls train.sh lib/*", 0).with("container.volumes", volumes),
			c.app("/second", "ls train.sh lib/*", 1).with("container.volumes", volumes).with("container.docker.image", nonRootImage).with("tfmesos.check", "off"))
		s.result("/first", client.Succeeded)
		require.NoError(t, os.Remove(storedUpload(t, c)))
		release(t, blocker.OutputDir)
		s.result("/second", client.Succeeded)
		assert.Equal(t, "lib/dataset\ntrain.sh\nlib/dataset\ntrain.sh\n", s.stdout("/first")+s.stdout("/second"))
	})
}

func TestAChangedUploadIsNotRun(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/blocker", untilReleased, 1))
		blocker := s.awaitRunning("/blocker")
		s.submitUpload(project(t, c, "word"), c.app("/train", "./train.sh", 1).with("tfmesos.lostRetries", 0))
		stored := storedUpload(t, c)
		changed := []byte(read(t, stored))
		changed[4]++ // gzip's own time, so that the archive is still a sound one
		require.NoError(t, os.WriteFile(stored, changed, 0o600))
		release(t, blocker.OutputDir)

		task := s.result("/train", client.Failed).Tasks[0]
		assert.Equal(t, "upload-not-fetched", task.Cause, task.Reason)
		assert.Contains(t, task.Reason, "wrong SHA-256")
		assert.Empty(t, s.stdout("/train"))
	})
}

func TestUploadedNamesNeedNotBeASCII(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		dir, name := project(t, c, "word"), "données/"+strings.Repeat("数", 80)
		require.NoError(t, os.Mkdir(filepath.Join(dir, "données"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("found\n"), 0o600))
		require.NoError(t, os.Symlink(name, filepath.Join(dir, "données.txt")))
		s := c.serve()
		s.submitUpload(dir, c.app("/names", "cat données.txt "+name, 0))
		s.result("/names", client.Succeeded)
		assert.Equal(t, "found\nfound\n", s.stdout("/names"))

		if c.kind != onProcesses {
			s.submitUpload(dir, c.app("/non-root", "cat données.txt", 0).with("container.docker.image", nonRootImage))
			s.result("/non-root", client.Succeeded)
			assert.Equal(t, "found\n", s.stdout("/non-root"))
		}
	})
}

func TestAnUploadUnderMesosContainerizer(t *testing.T) {
	onIsolator(t, declaredIsolator, nil, func(t *testing.T, h *isolatorHost) {
		s := h.serve()
		s.submitUpload(project(t, s.cluster, "word"), h.app("/root", "./train.sh", 1), h.app("/user", "./train.sh", 0).with("user", "nobody"))
		for _, id := range []string{"/root", "/user"} {
			s.result(id, client.Succeeded)
			assert.Equal(t, projectOutput+"word\n", s.stdout(id), id)
		}
	})
}

func TestAnUploadWithoutAServer(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		dir, temp := project(t, c.copying(), "word"), scratch(t)
		file := filepath.Join(c.dir, c.files(c.app("/train", "./train.sh", 0))[0])
		for range 2 { // the first leaves its output in the folder
			submit := tfmesos(t, dir, []string{"TMPDIR=" + temp}, slices.Concat([]string{"submit", "--upload", ".", file}, c.flags)...).expect(0)
			assert.Contains(t, submit.stdout.String(), projectOutput+"word\n")
			assert.Contains(t, submit.stderr.String(), "uploading .: 5 files")
			assert.Contains(t, submit.stderr.String(), "left out by .gitignore: lib/old.ckpt\n")
			assert.Contains(t, submit.stderr.String(), "left out as credentials: .env;")
			assert.DirExists(t, filepath.Join(dir, "tfmesos-output"))
		}
		left, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestAnUploadOutlivesTheServer(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		needDocker(t)
		s := c.serve()
		dir := project(t, c, "word")
		s.submitUpload(dir, c.app("/train", "./train.sh", 0))
		require.NoError(t, os.RemoveAll(dir))
		s.stop(syscall.SIGKILL)
		s.restart()
		c.addSimulatedAgent("localhost", agentGPUs{count: 1})
		s.result("/train", client.Succeeded)
		assert.Equal(t, projectOutput+"word\n", s.stdout("/train"))
	})
}

func TestAnUploadThatCannotBeFetchedIsRetried(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/blocker", untilReleased, 1))
		blocker := s.awaitRunning("/blocker")
		s.submitUpload(project(t, c, "word"), c.app("/train", "./train.sh", 1).with("tfmesos.lostRetries", 1))
		stored := storedUpload(t, c)
		require.NoError(t, os.Remove(stored))
		release(t, blocker.OutputDir)

		task := s.result("/train", client.Failed).Tasks[0]
		assert.Equal(t, "upload-not-fetched", task.Cause, task.Reason)
		assert.Equal(t, 2, task.Number)
		assert.Contains(t, task.Reason, "--advertise")
	})
}

func TestTooLargeAnUploadStartsNothing(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 1})
	dir := project(t, c, "word")
	require.NoError(t, os.Truncate(filepath.Join(dir, "lib", "keep.ckpt"), 5<<30))
	refused := c.run("submit", "--upload", dir, c.files(c.app("/train", "true", 0))[0]).expect(2)
	said := strings.TrimSpace(refused.stderr.String())
	assert.Regexp(t, `^tfmesos: --upload .*at most 100 MiB.*"lib/keep.ckpt" \(5GiB\).*\.tfmesosignore.*$`, said)
}
