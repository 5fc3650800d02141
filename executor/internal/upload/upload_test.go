package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

var modified = time.Unix(1e9, 0)

// archiveOf takes "NAME/" for a folder, "NAME->TARGET" for a link and "NAME=TEXT" for a file.
func archiveOf(entries ...string) *bytes.Buffer {
	var data bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&data, gzip.NoCompression)
	w := tar.NewWriter(compressor)
	for _, entry := range append([]string{""}, entries...) {
		name, text, _ := strings.Cut(entry, "=")
		h := tar.Header{Mode: 0o755, Size: int64(len(text)), ModTime: modified}
		if h.Name, h.Linkname, _ = strings.Cut(pb.UploadFolder+"/"+name, "->"); h.Linkname != "" {
			h.Typeflag = tar.TypeSymlink
		}
		if w.WriteHeader(&h) == nil {
			_, _ = w.Write([]byte(text))
		}
	}
	_, _ = w.Close(), compressor.Close()
	return &data
}

// fetched returns a sandbox as Mesos leaves it.
func fetched(t *testing.T, entries ...string) (*pb.Upload, string) {
	archive, sandbox := archiveOf(entries...), t.TempDir()
	upload := &pb.Upload{Digest: fmt.Sprintf("%x", sha256.Sum256(archive.Bytes())), Key: make([]byte, 32)}
	encrypted, err := upload.Crypt(archive)
	require.NoError(t, err)
	data, err := io.ReadAll(encrypted)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(sandbox, pb.UploadFile), data, 0o644))
	return upload, sandbox
}

func write(t *testing.T, dir, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func read(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func TestAnUploadIsItsUsersAlone(t *testing.T) {
	upload, sandbox := fetched(t, "lib/", "lib/a=code", "link->lib/a")
	write(t, sandbox, "upload/data.csv", "fetched")
	dir, _, failure := Unpack(upload, sandbox)
	require.Nil(t, failure)
	assert.Equal(t, sandbox, dir)
	assert.Equal(t, "code fetched", read(t, dir, "upload/link")+" "+read(t, dir, "upload/data.csv"))
	for _, name := range []string{"upload", "upload/lib", "upload/lib/a"} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm(), name)
		assert.Equal(t, modified, info.ModTime(), name)
	}
	assert.NoFileExists(t, filepath.Join(sandbox, pb.UploadFile))
}

func TestNothingComesOutOfAChangedArchive(t *testing.T) {
	upload, sandbox := fetched(t, "a=code")
	write(t, sandbox, pb.UploadFile, read(t, sandbox, pb.UploadFile)+"\x00")
	_, _, failure := Unpack(upload, sandbox)
	assert.EqualValues(t, cause.UploadNotFetched, failure.GetCause())
	assert.NoDirExists(t, filepath.Join(sandbox, pb.UploadFolder))
}

func TestAFetchedFileIsNotReplaced(t *testing.T) {
	upload, sandbox := fetched(t, "data.csv=uploaded")
	write(t, sandbox, "upload/data.csv", "fetched")
	_, _, failure := Unpack(upload, sandbox)
	assert.Contains(t, failure.GetReason(), "upload/data.csv: file exists")
}

func TestStandInsGetTheirTrueNames(t *testing.T) {
	upload, sandbox := fetched(t, "x/", "x/y=text", pb.NamesFile+"=x\x00données\x00données/y\x00数\x00")
	_, _, failure := Unpack(upload, sandbox)
	require.Nil(t, failure)
	assert.Equal(t, "text", read(t, sandbox, "upload/données/数"))
	assert.NoFileExists(t, filepath.Join(sandbox, pb.UploadFolder, pb.NamesFile))
}

func TestATemporarySandboxHasTheRealOnesFilesAndVolumes(t *testing.T) {
	sandbox, temp, volumes := t.TempDir(), t.TempDir(), map[string]bool{"upload/data": true}
	for _, name := range []string{"input/a", "upload/lib/fetched", "upload/data/x"} {
		write(t, sandbox, name, name)
	}
	require.NoError(t, mirror(sandbox, temp, ".", volumes))
	require.NoError(t, extract(archiveOf("data/", "data/sub/", "data/sub/y=hidden", "lib/", "lib/code=code"), temp, volumes))
	for _, name := range []string{"input/a", "upload/lib/fetched", "upload/data/x"} {
		assert.Equal(t, name, read(t, temp, name))
	}
	assert.Equal(t, "code", read(t, temp, "upload/lib/code"))
	assert.NoDirExists(t, filepath.Join(sandbox, "upload/data/sub"))
}

// FuzzExtract holds that nothing appears beside the sandbox, whatever the server has let pass.
func FuzzExtract(f *testing.F) {
	f.Add("link->../..", "link/file=text")
	f.Add("a=", pb.NamesFile+"=a\x00../../a\x00")
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Contains(first+second, "->/") || strings.Count(first+second, "..") > 2 {
			return // so that even a fault stays within the test's folder
		}
		dir := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(dir, "sandbox"), 0o700))
		_ = extract(archiveOf(first, second), filepath.Join(dir, "sandbox"), map[string]bool{})
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1)
	})
}
