package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestADamagedStoreIsRefusedAndABackupTakesItsPlace(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/done", "echo done", 0))
		done := s.result("/done", client.Succeeded)
		s.submit(c.app("/first", untilReleased, 1))
		first := s.awaitRunning("/first")
		second := s.submit(c.app("/second", untilReleased, 1))[0]

		var backup struct{ File string }
		s.run("backup", ".", "--output", "json").expect(0).decode(&backup)
		info, err := os.Stat(filepath.Join(c.dir, backup.File))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
		assert.Contains(t, s.run("backup", backup.File).expect(2).stderr.String(), "exists")
		assert.Contains(t, s.run("backup", "nowhere/b.db").expect(2).stderr.String(), "cannot write nowhere/b.db")

		// The backup knows nothing of these.
		release(t, first.OutputDir)
		unknown := s.awaitRunning("/second").Tasks[0]
		s.submit(c.app("/later", "true", 0))
		s.stop(syscall.SIGKILL)
		s.run("backup", "b.db").expect(3)
		assert.NoFileExists(t, filepath.Join(c.dir, "b.db"))

		store := filepath.Join(c.dir, "tfmesos-data", "tfmesos.db")
		require.NoError(t, os.Truncate(store, 10_000))
		damaged := read(t, store)
		assert.Contains(t, c.run(s.args...).expect(2).stderr.String(), "tfmesos.db: it is damaged: it is cut short")
		assert.Equal(t, damaged, read(t, store))

		require.NoError(t, os.WriteFile(store, []byte(read(t, c.dir, backup.File)), 0o600))
		s.restart()
		s.awaitOutput("starting from a backup of")
		assert.Equal(t, done, s.result("/done", client.Succeeded))
		s.run("status", "/later").expect(2)
		assert.NotEqual(t, unknown.ID, s.awaitRunning("/second").Tasks[0].ID)
		release(t, second.OutputDir)
		s.result("/second", client.Succeeded)
		s.result("/first", client.Succeeded)
		assert.Empty(t, processesOf(unknown.ID))
	})
}

func TestFinishedJobsArePruned(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 1})
	s := c.serve()
	s.submit(c.app("/old", "true", 1), c.app("/data", "true", 0))
	old, data := s.result("/old", client.Succeeded), s.result("/data", client.Succeeded)
	s.submit(c.app("/train", untilReleased, 0).with("dependencies", []string{"/data"}))
	train := s.awaitRunning("/train")
	sandboxes := func(job client.Job) []string {
		found, _ := filepath.Glob(filepath.Join(c.dir, "tfmesos-data/cluster/slaves/*/frameworks/*/executors", job.Tasks[0].ID))
		return found
	}
	require.Len(t, sandboxes(old), 1)
	s.stop(syscall.SIGTERM)

	assert.Contains(t, c.run("serve", "--keep-for", "30").expect(2).stderr.String(), "give a time with its unit")
	s.process = c.run(append(s.args, "--keep-for", "1ms")...)
	s.awaitOutput("pruned 1 finished run")
	s.stop(syscall.SIGTERM)

	s.restart()
	s.run("status", "/old").expect(2)
	assert.Empty(t, sandboxes(old))
	assert.DirExists(t, old.OutputDir)
	assert.Equal(t, data, s.result("/data", client.Succeeded))
	assert.Len(t, sandboxes(data), 1)
	var usage client.Usage
	s.run("usage", "--since", "7d", "--output", "json").expect(0).decode(&usage)
	assert.WithinDuration(t, old.EndedAt, usage.From, 0, "usage covers only what is still on record")
	release(t, train.OutputDir)
	s.result("/train", client.Succeeded)
}
