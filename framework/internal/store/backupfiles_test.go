package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/results"
)

var dataFiles = map[string]string{
	"tokens.json": "the tokens", results.FileName: "the results", "uploads/key": "the key", "uploads/a.from-ada": "",
	"uploads/a.tar.gz": strings.Repeat("0123456", pieceSize/5), "uploads/b.tar.gz": strings.Repeat("b", pieceSize),
}

func backupWithFiles(t *testing.T) []byte {
	dir := t.TempDir()
	s, _, err := Open(dir)
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.Save(adding(sampleRun(1, 0))))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "uploads"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "uploads", "incoming-1"), nil, 0o600))
	for name, text := range dataFiles {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return takeBackup(t, s)
}

func TestARestoredBackupHasItsTokensAndUploads(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), backupWithFiles(t), 0o644))
	s, stored, err := Open(dir)
	require.NoError(t, err)
	assert.Len(t, stored.Runs, 1)
	for name, text := range dataFiles {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.True(t, text == string(data), name)
	}
	assert.NoFileExists(t, filepath.Join(dir, "uploads", "incoming-1"))
	for _, name := range []string{FileName, "tokens.json", "uploads", "uploads/key"} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, name)
	}

	require.NoError(t, s.Close())
	require.NoError(t, os.Remove(filepath.Join(dir, "tokens.json")))
	assert.Len(t, reopen(t, dir).Runs, 1)
	assert.NoFileExists(t, filepath.Join(dir, "tokens.json"), "only the first start unpacks")
}

func TestARestoreBringsBackNoRevokedTokenAndNoDamagedUpload(t *testing.T) {
	dir, backup := t.TempDir(), backupWithFiles(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens.json"), []byte("newer"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), bytes.ReplaceAll(backup, []byte("0123456"), []byte("0123457")), 0o600))
	s, _, err := Open(dir)
	require.NoError(t, err)
	defer s.Close()
	tokens, err := os.ReadFile(filepath.Join(dir, "tokens.json"))
	require.NoError(t, err)
	assert.Equal(t, "newer", string(tokens))
	assert.NoFileExists(t, filepath.Join(dir, "uploads", "a.tar.gz"))
	assert.Contains(t, s.Notes, "the backup's uploads/a.tar.gz is damaged, and is left out")

	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), bytes.ReplaceAll(backup, []byte("the tokens"), []byte("the tokenz")), 0o600))
	_, _, err = Open(dir)
	require.ErrorContains(t, err, "its copy of tokens.json does not match its checksum")
}

func TestABackupWithoutFilesRestores(t *testing.T) {
	dir := t.TempDir()
	frozen, err := os.ReadFile("testdata/format2.db")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), frozen, 0o600))
	db, err := bolt.Open(filepath.Join(dir, FileName), fileMode, nil)
	require.NoError(t, err)
	require.NoError(t, update(db, func(records Records) error { return records.Meta.Put(backupKey, []byte("2026-01-02T03:04:05Z")) }))
	require.NoError(t, db.Close())

	stored := reopen(t, dir)
	assert.NotEmpty(t, stored.Runs)
	assert.NotEmpty(t, stored.History.Restored)
}
