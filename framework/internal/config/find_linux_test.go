package config

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestASystemFileThatCannotBeReadIsNamed(t *testing.T) {
	defer func(usual string) { systemFile = usual }(systemFile)
	systemFile = filepath.Join(t.TempDir(), "config.json")
	require.NoError(t, os.WriteFile(systemFile, []byte(`{"name": "system"}`), 0))
	t.Setenv(Env, "")
	t.Setenv("XDG_CONFIG_HOME", "/no/such/folder")

	// Root reads any file, unless its thread takes another uid for files.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Setfsuid(65534))
	file, err := Load("")
	require.NoError(t, unix.Setfsuid(os.Geteuid()))
	require.NoError(t, err)
	assert.Equal(t, File{Unread: systemFile}, file)
}
