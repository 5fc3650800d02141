package folder_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/folder"
)

func newCopy(t *testing.T) folder.Copy {
	c := folder.Copy{From: t.TempDir(), To: t.TempDir(), Except: "own", Stop: func() error { return nil }}
	require.NoError(t, errors.Join(
		os.MkdirAll(c.From+"/deep/own", 0o750), os.WriteFile(c.From+"/deep/own/\xff", []byte("weights"), 0o740), os.WriteFile(c.From+"/own", []byte("old"), 0o600),
		os.WriteFile(c.To+"/own", []byte("new"), 0o600), os.WriteFile(c.To+"/half", nil, 0o600),
	))
	return c
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestACopyIsWholeAndLeadsNowhereIntoTheOriginal(t *testing.T) {
	c, then := newCopy(t), time.Date(2020, 1, 2, 3, 4, 5, 6, time.Local)
	large := strings.Repeat("0123456", 5<<20)
	require.NoError(t, errors.Join(
		os.WriteFile(c.From+"/large", []byte(large), 0o600), os.Link(c.From+"/large", c.From+"/twice"), syscall.Mkfifo(c.From+"/pipe", 0o600),
		os.Symlink(c.From+"/deep", c.From+"/latest"), os.Symlink(c.From+"2", c.From+"/outside"), os.Symlink("large", c.From+"/near"),
		os.WriteFile(c.From+"/checkpoint", []byte(`model_checkpoint_path: "`+c.From+`/m-1"`), 0o600),
		os.Chmod(c.From+"/deep/own/\xff", 0o740|fs.ModeSetuid), os.Chtimes(c.From+"/deep/own/\xff", then, then), os.Chtimes(c.From+"/deep", then, then),
	))
	require.NoError(t, c.Run())

	assert.True(t, read(t, c.To+"/large") == large && read(t, c.To+"/twice") == large)
	assert.Equal(t, "new", read(t, c.To+"/own"))
	assert.Equal(t, `model_checkpoint_path: "`+c.To+`/m-1"`, read(t, c.To+"/checkpoint"))
	assert.NoFileExists(t, c.To+"/half")
	assert.NoFileExists(t, c.To+"/pipe")
	for name, want := range map[string]string{"latest": c.To + "/deep", "outside": c.From + "2", "near": "large"} {
		target, _ := os.Readlink(c.To + "/" + name)
		assert.Equal(t, want, target)
	}
	for name, mode := range map[string]fs.FileMode{"deep": fs.ModeDir | 0o750, "deep/own/\xff": 0o740} {
		info, err := os.Stat(c.To + "/" + name)
		require.NoError(t, err)
		assert.Equal(t, []any{mode, then}, []any{info.Mode(), info.ModTime()})
	}
	require.NoError(t, os.WriteFile(c.To+"/latest/own/\xff", nil, 0o600))
	assert.Equal(t, "weights", read(t, c.From+"/deep/own/\xff"))
}

func TestACopyThatStopsAnywhereLeavesNothing(t *testing.T) {
	for steps, stopped := 0, errors.New("stopped"); ; steps++ {
		c, left := newCopy(t), steps
		c.Stop = func() error {
			if left--; left < 0 {
				return stopped
			}
			return nil
		}
		err := c.Run()
		if err == nil {
			require.Greater(t, steps, 3)
			return
		}
		require.ErrorIs(t, err, stopped)
		entries, _ := os.ReadDir(c.To)
		require.Len(t, entries, 1, "only what it leaves alone")
	}
}

func TestACopyPassesToTheNewFoldersOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	c := newCopy(t)
	require.NoError(t, errors.Join(os.Chown(c.From, 1000, 1000), os.Chown(c.From+"/deep", 1000, 1000), os.Chown(c.From+"/deep/own", 1001, 1001), os.Chown(c.To, 2000, 2000)))
	require.NoError(t, c.Run())
	for name, uid := range map[string]uint32{"deep": 2000, "deep/own": 1001} {
		info, err := os.Stat(c.To + "/" + name)
		require.NoError(t, err)
		assert.Equal(t, uid, info.Sys().(*syscall.Stat_t).Uid, name)
	}
}
