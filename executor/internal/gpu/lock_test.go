package gpu

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

func lock(t *testing.T, dir string, ids ...string) (Locks, []string) {
	t.Helper()
	var gpus []*pb.GPU
	for _, id := range ids {
		gpus = append(gpus, &pb.GPU{Id: id, LockPath: filepath.Join(dir, id)})
	}
	locks, busy, err := Lock(gpus)
	require.NoError(t, err)
	t.Cleanup(locks.Release)
	return locks, busy
}

func TestLockTakesAllOrNone(t *testing.T) {
	dir := t.TempDir()
	rival, _ := lock(t, dir, "b", "d")

	locks, busy := lock(t, dir, "d", "c", "b", "a")
	assert.Empty(t, locks)
	assert.Equal(t, []string{"b", "d"}, busy)

	rival.Release()
	locks, busy = lock(t, dir, "d", "c", "b", "a")
	assert.Len(t, locks, 4)
	assert.Empty(t, busy)
}

func TestLockFoldersSuitOtherUsers(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := filepath.Join(t.TempDir(), "locks")
	lock(t, dir, "a")
	for path, want := range map[string]fs.FileMode{dir: 0o777 | fs.ModeSticky, filepath.Join(dir, "a"): 0o755} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want|fs.ModeDir, info.Mode())
	}
}

func TestLockFailsWhereNoFolderCanBe(t *testing.T) {
	_, _, err := Lock([]*pb.GPU{{Id: "a", LockPath: filepath.Join(os.DevNull, "a")}})
	assert.ErrorIs(t, err, syscall.ENOTDIR)
}
