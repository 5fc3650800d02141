package results

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

func write(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		fixture.WriteFile(t, filepath.Join(dir, name), text)
	}
}

// contents describes each file, link and empty folder under dir.
func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	walk(dir, func(path string, _ fs.FileInfo) bool {
		rel, _ := filepath.Rel(dir, path)
		delete(found, filepath.Dir(rel))
		if target, err := os.Readlink(path); err == nil {
			found[rel] = "-> " + target
		} else if text, err := os.ReadFile(path); err == nil {
			found[rel] = string(text)
		} else {
			found[rel] = "/"
		}
		return true
	}, func(_ string, err error) { require.NoError(t, err) })
	return found
}

// elsewhere returns a folder that no hard link from t.TempDir can reach.
func elsewhere(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "results-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestKeepTakesTheSandboxTooAndLinksFollowTheirFiles(t *testing.T) {
	for name, folders := range map[string][2]string{"an upload": {"s/upload", "s"}, "a WORKDIR": {"src", "s"}, "the root": {".", "mnt/s"}} {
		top, dest := t.TempDir(), filepath.Join(t.TempDir(), "work/w-0")
		dir, sandbox := filepath.Join(top, folders[0]), filepath.Join(top, folders[1])
		write(t, dir, map[string]string{"fit.py": "old"})
		write(t, sandbox, map[string]string{"fetched": "old"})
		work := Watch(dir, sandbox, dir+"/volume")
		write(t, dir, map[string]string{"runs/5": "best", "volume/data": "outlasts"})
		write(t, sandbox, map[string]string{"out/model": "m", "stdout": "log"})
		for link, target := range map[string]string{"runs/best": dir + "/runs/5", "model": sandbox + "/out/model", "data": dir + "/volume/data"} {
			require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
		}
		_, err := work.Keep(t.Context(), dest, func() {})
		require.NoError(t, err)
		assert.Equal(t, map[string]string{
			"runs/5": "best", "tfmesos-sandbox/out/model": "m",
			"runs/best": "-> 5", "model": "-> tfmesos-sandbox/out/model", "data": "-> " + dir + "/volume/data",
		}, contents(t, dest), name)
	}
}

func TestKeepTakesWhatIsNewByLinkOrCopy(t *testing.T) {
	for name, out := range map[string]string{"link": t.TempDir(), "copy": elsewhere(t)} {
		dir := t.TempDir()
		write(t, dir, map[string]string{"old": "old", "renamed": "moved"})
		work := Watch(dir, dir, filepath.Join(dir, "skipped"))
		write(t, dir, map[string]string{
			"model/weights": "w", "stdout": "log", "stderr.1": "log", "stdout.txt": "own", "model/stdout": "own", "skipped/a": "a",
		})
		require.NoError(t, errors.Join(
			os.Rename(filepath.Join(dir, "renamed"), filepath.Join(dir, "best")), os.Mkdir(filepath.Join(dir, "model/assets"), 0o755),
			os.Symlink("/etc", filepath.Join(dir, "link")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
		))
		kept, err := work.Keep(t.Context(), filepath.Join(out, "work/w"), func() {})
		require.NoError(t, err, name)
		assert.Equal(t, Kept{Files: 5}, kept, name)
		assert.Equal(t, map[string]string{
			"w/model/weights": "w", "w/model/stdout": "own", "w/model/assets": "/", "w/stdout.txt": "own", "w/best": "moved", "w/link": "-> /etc",
		}, contents(t, filepath.Join(out, "work")), name)
	}
}

func TestAFileThatAnotherSandboxLinksToHasNotChanged(t *testing.T) {
	sandbox, others, dest := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "work/w")
	write(t, sandbox, map[string]string{"executor": "old", "edited": "old"})
	for _, name := range []string{"executor", "edited"} {
		require.NoError(t, os.Link(filepath.Join(sandbox, name), filepath.Join(others, name)))
	}
	work := Watch(sandbox, sandbox)
	require.NoError(t, os.Link(filepath.Join(sandbox, "executor"), filepath.Join(others, "next")))
	write(t, sandbox, map[string]string{"edited": "newer"})
	_, err := work.Keep(t.Context(), dest, func() {})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"edited": "newer"}, contents(t, dest))
}

func TestACopyKeepsHolesAndIsWholeOrAbsent(t *testing.T) {
	dir, out := t.TempDir(), elsewhere(t)
	work := Watch(dir, dir)
	file, err := os.Create(filepath.Join(dir, "sparse"))
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("middle"), 1<<30)
	require.NoError(t, errors.Join(err, file.Truncate(1<<31), file.Close()))

	_, err = work.Keep(t.Context(), filepath.Join(out, "work/a"), func() {})
	require.NoError(t, err)
	copied, err := os.Open(filepath.Join(out, "work/a/sparse"))
	require.NoError(t, err)
	defer copied.Close()
	info, _ := copied.Stat()
	middle := make([]byte, 6)
	_, err = copied.ReadAt(middle, 1<<30)
	require.NoError(t, err)
	assert.Equal(t, "middle", string(middle))
	assert.EqualValues(t, 1<<31, info.Size())
	assert.Less(t, stat(info).Blocks, int64(1<<14))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	_, err = work.Keep(ctx, filepath.Join(out, "work/b"), func() {
		if calls++; calls == 2 { // after the file's first chunk
			cancel()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	left, _ := filepath.Glob(filepath.Join(out, "work/b*"))
	assert.Empty(t, left)
}

func TestEarlierAttemptsMoveAsideAndAreBounded(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "work/w")
	attempt := func(files map[string]string) Kept {
		dir := t.TempDir()
		work := Watch(dir, dir)
		write(t, dir, files)
		kept, err := work.Keep(t.Context(), dest, func() {})
		require.NoError(t, err)
		return kept
	}
	for i := range Earlier + 1 {
		assert.Empty(t, attempt(map[string]string{"model": strconv.Itoa(i)}).Dropped)
	}
	assert.Equal(t, Kept{Dropped: dest + ".9"}, attempt(nil))
	assert.Equal(t, Kept{}, attempt(nil))
	found := contents(t, filepath.Dir(dest))
	assert.Len(t, found, Earlier)
	assert.Subset(t, found, map[string]string{"w.1/model": "9", "w.9/model": "1"})
}

func TestOnlyMountsThatOutlastTheTaskAreVolumes(t *testing.T) {
	mount := func(root, point, kind string) *procfs.MountInfo {
		return &procfs.MountInfo{MajorMinorVer: kind, Root: root, MountPoint: point, FSType: kind}
	}
	mounts := []*procfs.MountInfo{
		mount("/", "/", "overlay"), mount("/runs/1", "/sandbox", "ext4"), mount("/runs/1/scratch", "/scratch", "ext4"), mount("/", "/run", "tmpfs"),
		mount("/docker/volumes/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef/_data", "/workspace", "ext4"),
		mount("/runs/10", "/sandbox/data", "ext4"), mount("/home", "/my home", "nfs"),
	}
	for dir, want := range map[string]bool{"/": false, "/sandbox/upload": false, "/scratch": false, "/workspace": false, "/sandbox/data/a": true, "/my home": true} {
		inVolume, volumes := findVolumes(mounts, dir, "/sandbox")
		assert.Equal(t, want, inVolume, dir)
		assert.Equal(t, []string{"/sandbox/data", "/my home"}, volumes)
	}
}

func TestMergeReplacesOnlyAnEarlierRunsFiles(t *testing.T) {
	out := t.TempDir()
	write(t, out, map[string]string{"model": "earlier run"})
	submitted := Watch(out, out).since
	merge := func(name string, files map[string]string) Merged {
		write(t, filepath.Join(out, name), files)
		merged, err := Merge(t.Context(), filepath.Join(out, name), "metrics.json", submitted, func() {})
		require.NoError(t, err)
		return merged
	}
	assert.Zero(t, merge("a", map[string]string{"model": "a", "shards/a": "a"}))
	assert.Equal(t, Merged{Conflicts: 1, Example: "model"}, merge("b", map[string]string{"model": "b", "shards/b": "b"}))
	assert.Equal(t, map[string]string{"model": "a", "shards/a": "a", "shards/b": "b", "b/model": "b", "b/shards/b": "b"}, contents(t, out))
}

func TestMergeLeavesNoLinkDangling(t *testing.T) {
	own := filepath.Join(t.TempDir(), "a")
	write(t, own, map[string]string{"step-7": "weights"})
	require.NoError(t, os.Symlink(filepath.Join(own, "step-7"), filepath.Join(own, "latest")))
	_, err := Merge(t.Context(), own, "metrics.json", time.Time{}, func() {})
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(own, "../latest"))
	require.NoError(t, err)
	assert.Equal(t, "weights", string(text))
}
