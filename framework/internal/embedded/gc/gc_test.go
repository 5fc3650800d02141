package gc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

const mib = 1 << 20

// forgotten lists the attempts that are no longer on record. An id is TASK-NUMBER.
type forgotten []string

func (forgotten) TaskOf(id string) string { return strings.Split(id, "-")[0] }
func (f forgotten) Has(id string) bool    { return !slices.Contains(f, id) }

// site is a disk on which free is left beside what the collector could remove.
type site struct {
	*Collector
	t    *testing.T
	free int64
}

func newSite(t *testing.T, root string, free int64) *site {
	log, _ := logtest.NewNullLogger()
	s := &site{New(root, log), t, free}
	s.measure = func(string) (disk.Space, error) {
		return disk.Space{Free: max(0, s.free-s.removable), Size: 100 << 30}, nil
	}
	return s
}

func (s *site) dir(id string) string {
	return filepath.Join(s.root, "agent", "frameworks", "f", "executors", id, "runs", "r")
}

func (s *site) end(id string, files, log int) {
	require.NoError(s.t, os.MkdirAll(filepath.Join(s.dir(id), "upload"), 0o755))
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir(id), "upload", "data"), []byte(strings.Repeat("d", files)), 0o644))
	require.NoError(s.t, os.Chmod(filepath.Join(s.dir(id), "upload"), 0o555))
	s.t.Cleanup(func() { _ = os.Chmod(filepath.Join(s.dir(id), "upload"), 0o755) })
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir(id), "stdout"), []byte(strings.Repeat("x", log)+"the end"), 0o644))
	s.Ended(s.dir(id))
}

func (s *site) read(id, name string) string {
	data, err := os.ReadFile(filepath.Join(s.dir(id), name))
	require.NoError(s.t, err)
	return string(data)
}

func (s *site) whole(ids ...string) []string {
	return slices.DeleteFunc(ids, func(id string) bool {
		_, err := os.Stat(filepath.Join(s.dir(id), "upload", "data"))
		return err != nil
	})
}

func TestEarlierAttemptsKeepOnlyTheirLogsAndOnlyWhileOnRecord(t *testing.T) {
	s := newSite(t, t.TempDir(), 50<<30)
	s.end("other-1", mib, 0)
	for number := 1; number <= 6; number++ {
		s.end(fmt.Sprint("loop-", number), mib, 0)
		s.Collect(forgotten{"loop-2"})
	}
	assert.Equal(t, []string{"other-1", "loop-4", "loop-5", "loop-6"}, s.whole("other-1", "loop-1", "loop-3", "loop-4", "loop-5", "loop-6"))
	assert.NoDirExists(t, filepath.Join(s.dir("loop-2"), "..", ".."))
	assert.Equal(t, "the end", s.read("loop-1", "stdout"))
	assert.Contains(t, s.read("loop-1", NoteFile), "since its task has had later attempts:\nupload\n")
}

func TestALowDiskTakesFilesBeforeLogsAndTheOldestFirst(t *testing.T) {
	s := newSite(t, t.TempDir(), 18*mib)
	for _, id := range []string{"a-1", "b-1", "c-1"} {
		s.end(id, mib, mib)
		s.Collect(forgotten{})
	}
	s.end("small-1", 100, 100)
	s.Collect(forgotten{})
	assert.Equal(t, []string{"c-1"}, s.whole("a-1", "b-1", "c-1"))
	assert.Len(t, s.read("a-1", "stdout"), mib+7)

	s.free = 0
	s.Collect(forgotten{})
	assert.Equal(t, []string{"small-1"}, s.whole("c-1", "small-1"))
	assert.Contains(t, s.read("c-1", NoteFile), "disk was nearly full")
	note, rest, _ := strings.Cut(s.read("c-1", "stdout"), "\n")
	assert.Contains(t, note, fmt.Sprintf("dropped the first %d bytes", mib+7-negligible))
	assert.Equal(t, strings.Repeat("x", negligible-7)+"the end", rest)
	assert.Zero(t, s.removable)
}

func TestLinksInASandboxLeadNoChangeElsewhere(t *testing.T) {
	s, outside := newSite(t, t.TempDir(), 0), filepath.Join(t.TempDir(), "precious")
	require.NoError(t, os.WriteFile(outside, make([]byte, mib), 0o644))
	s.end("a-1", mib, mib)
	for _, name := range []string{"stderr", NoteFile} {
		require.NoError(t, os.Symlink(outside, filepath.Join(s.dir("a-1"), name)))
	}
	require.NoError(t, os.Symlink(filepath.Dir(outside), filepath.Join(s.dir("a-1"), "folder")))
	s.Collect(forgotten{})
	assert.Contains(t, s.read("a-1", NoteFile), "folder")
	info, err := os.Stat(outside)
	require.NoError(t, err)
	assert.EqualValues(t, mib, info.Size())
}

func TestTheSandboxesOfAnEarlierClusterAreTakenUp(t *testing.T) {
	earlier := newSite(t, t.TempDir(), 50<<30)
	earlier.end("a-1", mib, 0)
	earlier.end("b-1", mib, 0)
	s := newSite(t, earlier.root, 50<<30)
	s.Remove(forgotten{}, func(id string, _ time.Time) bool { return id == "a-1" })
	assert.NoDirExists(t, s.dir("a-1"))
	assert.Equal(t, []string{"b-1"}, s.whole("b-1"))
}
