package requirements

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

func key(n int) string { return fmt.Sprintf("%02x%062d", n, 0) }

func newWorkspace(t *testing.T, dir string) workspace {
	w, err := openWorkspace(dir)
	require.NoError(t, err)
	t.Cleanup(w.close)
	return w
}

// cached saves an installation of one file, which takes no room whatever its size.
func cached(t *testing.T, dir string, n int, size int64, age time.Duration) string {
	w := newWorkspace(t, dir)
	require.NoError(t, os.Truncate(fixture.WriteFile(t, w.packages()+"/lib/a.py", ""), size))
	require.NoError(t, w.save(key(n)))
	w.close()
	entry := filepath.Join(w.cache, key(n))
	require.NoError(t, os.Chtimes(entry, time.Time{}, time.Now().Add(-age)))
	return entry
}

func TestADamagedInstallationIsNotUsed(t *testing.T) {
	for name, damage := range map[string]func(entry string) error{
		"a file is gone":    func(entry string) error { return os.Remove(entry + "/packages/lib/a.py") },
		"a file is changed": func(entry string) error { return os.WriteFile(entry+"/packages/lib/a.py", []byte("b"), 0o600) },
		"a file is new":     func(entry string) error { return os.WriteFile(entry+"/packages/b.py", nil, 0o600) },
		"it was cut short":  func(entry string) error { return os.Remove(entry + "/stamp") },
	} {
		dir := t.TempDir()
		entry := cached(t, dir, 1, 5, 0)
		require.True(t, newWorkspace(t, dir).restore(key(1)))
		require.NoError(t, damage(entry))
		w := newWorkspace(t, dir)
		assert.False(t, w.restore(key(1)), name)
		assert.NoDirExists(t, w.packages(), name)
	}
}

func TestTheCacheIsBoundedAndTasksKeepTheirFiles(t *testing.T) {
	dir := t.TempDir()
	old := cached(t, dir, 1, maxBytes/2, 0)
	live, killed := newWorkspace(t, dir), newWorkspace(t, dir)
	require.True(t, live.restore(key(1)))
	require.NoError(t, killed.held.Close())
	for _, path := range []string{old, live.dir, killed.dir} {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	}
	newer, newest := cached(t, dir, 2, maxBytes/2, time.Minute), cached(t, dir, 3, 1, 0)
	live.prune()
	assert.NoDirExists(t, old)
	assert.NoDirExists(t, killed.dir)
	assert.FileExists(t, live.packages()+"/lib/a.py")
	assert.DirExists(t, newer)
	assert.DirExists(t, newest)

	for n := range maxInstallations {
		cached(t, dir, 10+n, 1, 2*time.Minute)
	}
	live.prune()
	left, _ := filepath.Glob(live.cache + "/*/stamp")
	assert.Len(t, left, maxInstallations)
}

func TestATaskWaitsForTheSameInstallationUntilItIsStopped(t *testing.T) {
	dir := t.TempDir()
	held, err := newWorkspace(t, dir).lock(t.Context(), key(1), nil)
	require.NoError(t, err)
	defer held.Close()
	ctx, stop := context.WithCancel(t.Context())
	_, err = newWorkspace(t, dir).lock(ctx, key(1), stop)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAFolderOfAnotherAccountIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a folder away")
	}
	dir := filepath.Join(t.TempDir(), "caches", "ada")
	require.NoError(t, MakeCache(dir))
	require.NoError(t, os.Symlink(t.TempDir(), dir+"/0"))
	require.NoError(t, os.Lchown(dir+"/0", 54321, 54321))
	_, err := openWorkspace(dir)
	require.ErrorContains(t, err, "belongs to another account")
	require.NoError(t, os.Chown(filepath.Dir(dir), 54321, 54321))
	assert.ErrorContains(t, MakeCache(dir), "belongs to another account")
}
