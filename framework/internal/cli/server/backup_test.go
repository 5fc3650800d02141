package server

import (
	"crypto/sha256"
	"encoding/base64"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestABackupLeavesAFileThatAppearsDuringItsDownload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup.db")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, os.WriteFile(path, []byte("another's"), 0o600))
		sum := sha256.Sum256(nil)
		w.Header().Set(client.DigestHeader, "sha-256=:"+base64.StdEncoding.EncodeToString(sum[:])+":")
	}))
	defer server.Close()
	c, err := client.New(server.URL)
	require.NoError(t, err)

	_, err = saveBackup(t.Context(), c, path)
	require.ErrorIs(t, err, fs.ErrExist)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "another's", string(kept))
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
