package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func open(t *testing.T, dir string) *Store {
	s, err := Open(dir)
	require.NoError(t, err)
	return s
}

func put(t *testing.T, s *Store, text string) (id string, data []byte) {
	archive, _ := pack(t, tree{"a": text}.write(t))
	id, err := s.Put(bytes.NewReader(archive.Data), "ada")
	require.NoError(t, err)
	return id, archive.Data
}

func get(s *Store, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestAnAddressLastsAndGivesNothingAway(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "uploads")
	s := open(t, dir)
	id, data := put(t, s, "code")
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(data)), id)
	other, _ := put(t, s, "more code")
	assert.NotEqual(t, s.Key(id), s.Key(other))

	restarted := open(t, dir)
	assert.Equal(t, s.URLPath(id), restarted.URLPath(id))
	assert.NotContains(t, s.URLPath(id), id[:16])
	served := get(restarted, s.URLPath(id))
	assert.Equal(t, fmt.Sprint(len(data)), served.Header().Get("Content-Length"))
	assert.ErrorIs(t, check(bytes.NewReader(served.Body.Bytes())), gzip.ErrHeader)
	plain, err := (&tfmesospb.Upload{Key: s.Key(id)}).Crypt(served.Body)
	require.NoError(t, err)
	assert.NoError(t, iotest.TestReader(plain, data))

	for _, path := range []string{open(t, t.TempDir()).URLPath(id), "/" + id, "/" + id + suffix, "/" + keyFile, "/"} {
		assert.Equal(t, http.StatusNotFound, get(restarted, path).Code, path)
	}
	assert.True(t, restarted.SentBy(id, "ada"))
	assert.False(t, restarted.SentBy(id, "bob"))
}

func TestPruneKeepsWhatIsWanted(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	used, _ := put(t, s, "used")
	unused, _ := put(t, s, "unused")
	require.NoError(t, os.WriteFile(filepath.Join(dir, tempPrefix+"1"), nil, 0o600))
	left := func(after time.Duration, inUse ...string) []string {
		require.NoError(t, s.Prune(inUse, time.Now().Add(after)))
		names, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		return names
	}
	key := filepath.Join(dir, keyFile)
	assert.Len(t, left(Retention-time.Hour), 6)
	assert.Equal(t, []string{s.senderFile(used, "ada"), s.file(used), key}, left(2*Retention, used, ""))
	assert.Equal(t, []string{s.senderFile(used, "ada"), s.file(used), key}, left(3*Retention-time.Hour), "the time counts from the last use")
	assert.Equal(t, []string{key}, left(3*Retention+time.Hour))
	assert.ErrorIs(t, s.Keep(unused, time.Now()), ErrUnknown)
}

// archiveOf returns the headers after that of Folder, then zeros, with no contents.
func archiveOf(t *testing.T, zeros int, headers ...tar.Header) []byte {
	var data bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	w := tar.NewWriter(compressor)
	for _, h := range append([]tar.Header{{Name: Folder + "/"}}, headers...) {
		require.NoError(t, w.WriteHeader(&h))
	}
	_, err := compressor.Write(make([]byte, zeros))
	require.NoError(t, err)
	require.NoError(t, compressor.Close())
	return data.Bytes()
}

func TestUnsafeArchivesAreRefused(t *testing.T) {
	of := func(headers ...tar.Header) []byte { return archiveOf(t, 1024, headers...) }
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	var many []tar.Header
	for i := range MaxEntries + 1 {
		many = append(many, tar.Header{Name: fmt.Sprint("upload/", i)})
	}
	whole := of(tar.Header{Name: "upload/a"})
	dir := t.TempDir()
	for _, c := range []struct {
		archive []byte
		words   string
	}{
		{[]byte(strings.Repeat("text", 10)), "invalid header"},
		{whole[:len(whole)-4], "unexpected EOF"},
		{of(tar.Header{Name: "tfmesos-executor"}), "not in a folder"},
		{of(tar.Header{Name: "upload/../stdout"}), "not in a folder"},
		{of(tar.Header{Name: "/upload/a"}), "not in a folder"},
		{of(link("upload/l", "."), tar.Header{Name: "upload/l/a"}), "not in a folder"},
		{of(link("upload", ".")), "comes twice"},
		{of(link("upload/l", "..")), "leads out"},
		{of(link("upload/l", "/a")), "leads out"},
		{of(link("upload/here", "."), link("upload/l", "here/..")), "leads out"},
		{of(tar.Header{Name: "upload/a", Typeflag: tar.TypeLink, Linkname: "stdout"}), "not a file"},
		{of(tar.Header{Name: "upload/a", Typeflag: tar.TypeFifo}), "not a file"},
		{of(tar.Header{Name: "upload/a/", Size: 512}), "has contents"},
		{of(tar.Header{Name: "upload/a", Mode: 0o4755}), "setuid"},
		{of(tar.Header{Name: "upload/a", Size: MaxBytes + 1}), "at most 100 MiB"},
		{of(many...), "at most 100 MiB"},
		{archiveOf(t, maxArchiveBytes), "at most 100 MiB"},
	} {
		_, err := open(t, dir).Put(bytes.NewReader(c.archive), "")
		assert.ErrorContains(t, err, c.words)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1, "only the key")
	assert.NoError(t, check(bytes.NewReader(whole)))
}
