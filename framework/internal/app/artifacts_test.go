package app

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUploadsFollowTheArtifactsFolder(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "uploads")
	start := func(artifacts string) error {
		if err := checkUploads(link, filepath.Join(dir, artifacts)); err != nil {
			return err
		}
		return moveUploads(link, filepath.Join(dir, artifacts))
	}
	require.NoError(t, start("first"), "a new data folder")
	require.NoError(t, os.WriteFile(filepath.Join(link, "key"), nil, 0o600))
	require.NoError(t, start("second"))
	assert.FileExists(t, filepath.Join(dir, "second/uploads/key"))

	require.NoError(t, os.Rename(filepath.Join(dir, "second"), filepath.Join(dir, "third")))
	require.ErrorContains(t, start("second"), "mount its disk")
	require.NoError(t, start("third"), "the operator has moved it")
	assert.FileExists(t, filepath.Join(link, "key"))
}
