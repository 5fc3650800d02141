package store

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func takeBackup(t *testing.T, s *Store) []byte {
	file, err := s.Backup()
	require.NoError(t, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	require.NoError(t, err)
	return data
}

func TestABackupTakenAmidWritesIsOfOneCommit(t *testing.T) {
	s, _, err := Open(t.TempDir())
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.Save(adding(sampleRun(0, 0), sampleRun(1, 0))))
	saved := make(chan error, 1)
	go func() {
		var err error
		for seq := uint64(2); seq < 100 && err == nil; seq += 2 {
			err = s.Save(adding(sampleRun(seq, 0), sampleRun(seq+1, 0)))
		}
		saved <- err
	}()

	for done := false; !done; {
		done = len(saved) > 0
		restored, err := openBytes(t, t.TempDir(), takeBackup(t, s))
		require.NoError(t, err)
		require.Zero(t, len(restored.Runs)%2)
		require.Equal(t, sampleRun(uint64(len(restored.Runs)-1), 0), restored.Runs[len(restored.Runs)-1])
		require.True(t, !done || len(restored.Runs) == 100)
	}
	require.NoError(t, <-saved)
	left, err := os.ReadDir(s.scratchDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOnlyTheFirstStartFromABackupCountsAsARestore(t *testing.T) {
	s, stored, err := Open(t.TempDir())
	require.NoError(t, err)
	defer s.Close()
	assert.Empty(t, stored.History.Restored)

	dir := t.TempDir()
	first, err := openBytes(t, dir, takeBackup(t, s))
	require.NoError(t, err)
	assert.NotEmpty(t, first.History.Restored)
	again, stored, err := Open(dir)
	require.NoError(t, err)
	defer again.Close()
	assert.Equal(t, first.History, stored.History)
	assert.Empty(t, again.Notes)
}

func TestDamageWhileServingFailsTheBackup(t *testing.T) {
	s, _, err := Open(t.TempDir())
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.Save(adding(sampleRun(1, 0))))
	require.NoError(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(runBucket).Delete(runKey(sampleRun(1, 0))) }))
	_, err = s.Backup()
	require.ErrorIs(t, err, errDamaged)
}

func TestPrunedRunsLeaveTheFileAndTheirSpaceIsUsedAgain(t *testing.T) {
	dir, history := t.TempDir(), msg.History{PrunedUntil: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}
	s, _, err := Open(dir)
	require.NoError(t, err)
	var sizes []int64
	for round := range uint64(6) {
		var runs []*job.Run
		for i := range uint64(100) {
			runs = append(runs, sampleRun(round*100+i, 0))
		}
		require.NoError(t, s.Save(adding(runs...)))
		require.NoError(t, s.Save(msg.Changes{Pruned: runs, History: &history}))
		info, err := os.Stat(filepath.Join(dir, FileName))
		require.NoError(t, err)
		sizes = append(sizes, info.Size())
	}
	assert.Equal(t, sizes[1], sizes[5])
	require.NoError(t, s.db.View(func(tx *bolt.Tx) error {
		assert.Zero(t, tx.Bucket(taskBucket).Stats().KeyN)
		return nil
	}))
	require.NoError(t, s.Close())
	assert.Equal(t, msg.Snapshot{History: history}, reopen(t, dir))
}
