package store

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// openWithARun returns a store in a folder that can be moved.
func openWithARun(t *testing.T) (s *Store, dir string) {
	dir = filepath.Join(t.TempDir(), "data")
	s, _, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	require.NoError(t, s.Save(adding(sampleRun(1, 0))))
	return s, dir
}

func settle(t *testing.T, dir string) {
	require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Minute)))
}

func TestAStoreThatIsTakenAwayRefusesUntilItsFolderIsBack(t *testing.T) {
	for name, bringBack := range map[string]func(dir, moved string) error{
		"moved back":  func(dir, moved string) error { return os.Rename(moved, dir) },
		"copied back": func(dir, moved string) error { return os.CopyFS(dir, os.DirFS(moved)) },
		"made again":  func(dir, _ string) error { return os.Mkdir(dir, 0o700) },
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := openWithARun(t)
			require.NoError(t, os.Rename(dir, dir+".moved"))
			require.ErrorContains(t, s.CheckRoom(), "has been removed or moved")
			require.ErrorContains(t, s.Save(adding(sampleRun(2, 0))), "has been removed or moved")
			assert.NoDirExists(t, dir)

			require.NoError(t, bringBack(dir, dir+".moved"))
			require.NoError(t, os.RemoveAll(dir+".moved"))
			settle(t, dir)
			require.NoError(t, s.CheckRoom())
			require.NoError(t, s.Save(adding(sampleRun(3, 0))))
			_, _, err := Open(dir)
			require.ErrorContains(t, err, "in use by another tfmesos")
			require.NoError(t, s.Close())
			runs := reopen(t, dir).Runs
			require.Len(t, runs, 2)
			assert.Equal(t, []string{"r1", "r3"}, []string{runs[0].ID, runs[1].ID})
		})
	}
}

func TestACopyThatCannotBeOpenedForNowIsTriedAgain(t *testing.T) {
	s, dir := openWithARun(t)
	require.NoError(t, os.Rename(dir, dir+".moved"))
	require.NoError(t, os.CopyFS(dir, os.DirFS(dir+".moved")))
	settle(t, dir)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	err := s.Probe()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.ErrorIs(t, err, syscall.EMFILE)
	require.NoError(t, s.Probe())
}

func TestAnotherFileInTheStoresPlaceIsLeftAlone(t *testing.T) {
	s, dir := openWithARun(t)
	path, other := filepath.Join(dir, FileName), usedFile(t)
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.WriteFile(path, other, 0o600))
	settle(t, dir)
	for range 2 {
		require.ErrorContains(t, s.Probe(), "another file has taken its place")
	}
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(other, after))

	require.NoError(t, os.Remove(path))
	settle(t, dir)
	require.NoError(t, s.Probe())
}

func TestAFileThatCannotGrowTakesSmallChangesAndNoNewWork(t *testing.T) {
	s, _ := openWithARun(t)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	lift := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(s.filled), Max: limit.Max}))
	defer lift()

	require.NoError(t, s.Save(adding(sampleRun(2, int(s.reserve/2)))))
	require.ErrorIs(t, s.CheckRoom(), syscall.EFBIG)
	require.Error(t, s.Save(adding(sampleRun(3, int(2*s.reserve)))))
	require.NoError(t, s.Probe())
	stored, err := s.Load()
	require.NoError(t, err)
	assert.Len(t, stored.Runs, 2)

	lift()
	require.NoError(t, s.CheckRoom())
	require.NoError(t, s.Save(adding(sampleRun(3, int(2*s.reserve)))))
}

func TestATornHeaderLosesOnlyTheCommitThatItWasFor(t *testing.T) {
	s, dir := openWithARun(t)
	path, pageSize := filepath.Join(dir, FileName), os.Getpagesize()
	for seq := uint64(2); seq <= 3; seq++ { // one commit for each header
		before, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, s.Save(adding(sampleRun(seq, 0))))
		torn, err := os.ReadFile(path)
		require.NoError(t, err)
		commit, _ := s.position()
		start := commit%2*pageSize + metaEnd - 20
		copy(torn[start:], before[start:][:20])

		other := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(other, FileName), torn, 0o600))
		recovered, stored, err := Open(other)
		require.NoError(t, err)
		assert.Len(t, stored.Runs, int(seq)-1)
		require.Len(t, recovered.Notes, 1)
		require.NoError(t, recovered.Close())
		recovered, _, err = Open(other)
		require.NoError(t, err)
		assert.Empty(t, recovered.Notes, "the next commit has mended it")
		require.NoError(t, recovered.Close())
	}
}

func TestAClosedStoreLosesNothingWithEitherHeader(t *testing.T) {
	s, dir := openWithARun(t)
	require.NoError(t, s.Close())
	for header := range 2 {
		data, err := os.ReadFile(filepath.Join(dir, FileName))
		require.NoError(t, err)
		clear(data[header*os.Getpagesize():][:os.Getpagesize()])
		stored, err := openBytes(t, t.TempDir(), data)
		require.NoError(t, err)
		assert.Len(t, stored.Runs, 1)
	}
}
