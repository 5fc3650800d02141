package transfer

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALocalFolderGivesNothingFromOutside(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("run/work", 0o700))
	require.NoError(t, os.WriteFile("private", []byte("private"), 0o600))
	require.NoError(t, os.WriteFile("run/work/model", []byte("model"), 0o600))
	require.NoError(t, syscall.Mkfifo("run/work/pipe", 0o600))
	for name, target := range map[string]string{"run/work/out": "../../private", "run/work/loop": ".", "run/work/best": "model", "run/up": "..", "link": "run"} {
		require.NoError(t, os.Symlink(target, name))
	}
	_, err := OpenFolder("link")
	assert.ErrorIs(t, err, ErrOutside)

	folder, err := OpenFolder("run")
	require.NoError(t, err)
	defer folder.Close()
	var archive bytes.Buffer
	assert.ErrorIs(t, Pack(t.Context(), &archive, folder, "up/private"), ErrOutside)
	require.NoError(t, Pack(t.Context(), &archive, folder, "work"))
	result, err := Unpack(&archive, "got", "work")
	require.NoError(t, err)
	assert.Len(t, result.LeftOut, 3)
	got, err := filepath.Glob("got/*")
	require.NoError(t, err)
	assert.Equal(t, []string{"got/best", "got/model"}, got)
}
