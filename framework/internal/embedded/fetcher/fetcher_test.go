package fetcher

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type uri = mesos.CommandInfo_URI

func newFetcher(t *testing.T) *Fetcher {
	t.Helper()
	f, err := New(filepath.Join(t.TempDir(), "cache"))
	require.NoError(t, err)
	return f
}

func fetch(t *testing.T, f *Fetcher, uris ...uri) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, f.Fetch(t.Context(), uris, dir, "user"))
	return dir
}

func source(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// serve answers every path with content, and counts the requests. /chunked has no length.
func serve(t *testing.T, content string) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/chunked" {
			w.(http.Flusher).Flush()
		}
		_, _ = w.Write([]byte(content))
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

// tarball returns an archive in which each regular file holds its own name.
func tarball(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, h := range headers {
		var content []byte
		if h.Linkname == "" {
			content = []byte(h.Name)
		}
		h.Mode, h.Size = 0o700, int64(len(content))
		require.NoError(t, w.WriteHeader(&h))
		_, err := w.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return archive.Bytes()
}

func zipped(t *testing.T, name string) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	member, err := w.Create(name)
	require.NoError(t, err)
	_, err = member.Write([]byte(name))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return archive.Bytes()
}

func gzipped(t *testing.T, content []byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := gzip.NewWriter(&archive)
	_, err := w.Write(content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return archive.Bytes()
}

func TestSources(t *testing.T) {
	url, _ := serve(t, "remote")
	local := source(t, "plain", []byte("#!/bin/sh\necho ran"))
	dir := fetch(t, newFetcher(t),
		uri{Value: url + "/a/b?v=1"}, uri{Value: local},
		uri{Value: "file://" + local, Executable: new(true), OutputFile: new("bin/tool.zip")})

	assert.Equal(t, "remote", read(t, dir, "b?v=1"))
	assert.ErrorIs(t, exec.Command(filepath.Join(dir, "plain")).Run(), os.ErrPermission)
	out, err := exec.Command(filepath.Join(dir, "bin/tool.zip")).Output()
	require.NoError(t, err)
	assert.Equal(t, "ran\n", string(out))
}

func TestExtraction(t *testing.T) {
	// The archive starts with its first name, and "XG" is also a zlib header.
	plain := tarball(t, tar.Header{Name: "XGBoost"}, tar.Header{Name: "d/file"}, tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "d/file"},
		tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "hard"})
	for name, tc := range map[string]struct {
		content    []byte
		compressor string
		member     string
	}{
		"a.tar":     {plain, "", "link"},
		"a.tgz":     {gzipped(t, plain), "", "link"},
		"a.tar.gz":  {plain, "", "link"},
		"a.tar.bz2": {plain, "bzip2", "link"},
		"a.txz":     {plain, "xz", "link"},
		"a.zip":     {zipped(t, "d/file"), "", "d/file"},
		"a.gz":      {gzipped(t, []byte("d/file")), "", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.compressor != "" {
				cmd := exec.Command(tc.compressor)
				cmd.Stdin = bytes.NewReader(tc.content)
				var err error
				if tc.content, err = cmd.Output(); err != nil {
					t.Skipf("needs %s: %v", tc.compressor, err)
				}
			}
			f, path := newFetcher(t), source(t, name, tc.content)
			direct, cached := fetch(t, f, uri{Value: path}), fetch(t, f, uri{Value: path, Cache: new(true)})
			assert.Equal(t, "d/file", read(t, direct, tc.member))
			assert.Equal(t, "d/file", read(t, cached, tc.member))
			assert.FileExists(t, filepath.Join(direct, name))
			assert.NoFileExists(t, filepath.Join(cached, name))
			assert.NoFileExists(t, filepath.Join(fetch(t, f, uri{Value: path, Extract: new(false)}), tc.member))
		})
	}
}

func TestRefusals(t *testing.T) {
	parent := t.TempDir()
	file := source(t, "file", nil)
	throughLink := tarball(t, tar.Header{Name: "out", Typeflag: tar.TypeSymlink, Linkname: parent}, tar.Header{Name: "out/escaped"})
	for _, tc := range []struct {
		uri  uri
		want string
	}{
		{uri{Value: "relative"}, "must be absolute"},
		{uri{Value: file + ".none"}, "no such file"},
		{uri{Value: parent}, "not a regular file"},
		{uri{Value: "hdfs://127.0.0.1/file"}, "not hdfs"},
		{uri{Value: "http://127.0.0.1"}, "missing path"},
		{uri{Value: "/it's"}, "Illegal characters"},
		{uri{Value: file, OutputFile: new("../escaped")}, "within the sandbox"},
		{uri{Value: file, OutputFile: new(parent + "/escaped")}, "within the sandbox"},
		{uri{Value: source(t, "a.zip", []byte("text"))}, "Failed to extract"},
		{uri{Value: source(t, "a.zip", zipped(t, "../escaped"))}, "escapes"},
		{uri{Value: source(t, "a.tar", tarball(t, tar.Header{Name: "../escaped"}))}, "escapes"},
		{uri{Value: source(t, "a.tar", tarball(t, tar.Header{Name: "./stdout"}))}, "would replace the task's log"},
		{uri{Value: source(t, "a.tar", throughLink)}, "Failed to extract"},
	} {
		dir, err := os.MkdirTemp(parent, "sandbox")
		require.NoError(t, err)
		assert.ErrorContains(t, newFetcher(t).Fetch(t.Context(), []uri{tc.uri}, dir, "user"), tc.want)
		assert.NoFileExists(t, filepath.Join(parent, "escaped"))
	}
}

func TestCache(t *testing.T) {
	const binary = "\x7fELF and so on"
	url, requests := serve(t, binary)
	f, executor := newFetcher(t), uri{Value: url + "/executor", Cache: new(true), Executable: new(true)}

	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	var fetches sync.WaitGroup
	for _, dir := range dirs {
		fetches.Go(func() { assert.NoError(t, f.Fetch(t.Context(), []uri{executor}, dir, "user")) })
	}
	fetches.Wait()
	assert.EqualValues(t, 1, requests.Load())
	first, err := os.Stat(filepath.Join(dirs[0], "executor"))
	require.NoError(t, err)
	second, err := os.Stat(filepath.Join(dirs[1], "executor"))
	require.NoError(t, err)
	assert.True(t, os.SameFile(first, second), "sandboxes share a binary")

	require.NoError(t, os.WriteFile(filepath.Join(dirs[0], "executor"), []byte("damaged"), 0o755))
	assert.Equal(t, binary, read(t, fetch(t, f, executor), "executor"))
	assert.EqualValues(t, 2, requests.Load())

	require.NoError(t, f.Fetch(t.Context(), []uri{executor}, t.TempDir(), "another"))
	assert.EqualValues(t, 3, requests.Load())

	unsized := uri{Value: url + "/chunked", Cache: new(true)}
	assert.Equal(t, binary, read(t, fetch(t, f, unsized, unsized), "chunked"))
	assert.EqualValues(t, 5, requests.Load())
}

func TestTheCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	url, requests := serve(t, "four")
	f := newFetcher(t)
	f.cacheBytes = 8
	for _, name := range []string{"a", "b", "a", "c", "a", "chunked"} {
		fetch(t, f, uri{Value: url + "/" + name, Cache: new(true)})
	}
	assert.EqualValues(t, 4, requests.Load())
	kept, err := os.ReadDir(f.cacheDir)
	require.NoError(t, err)
	assert.Len(t, kept, 2)
}

func TestAnArchivesFilesKeepTheirTimesAndOpenToTheGroup(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	modified := time.Unix(1e9, 0)
	dir := fetch(t, newFetcher(t), uri{Value: source(t, "a.tar", tarball(t, tar.Header{Name: "d/e/tool", ModTime: modified}))})
	for name, mode := range map[string]os.FileMode{"d": 0o755, "d/e/tool": 0o750} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm(), name)
		assert.True(t, info.IsDir() || info.ModTime().Equal(modified))
	}
}

func TestALocalFileIsReadWithTheRightsOfTheSandboxsOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a sandbox away")
	}
	f, dir, private := newFetcher(t), t.TempDir(), source(t, "private", []byte("secret"))
	require.NoError(t, os.Chown(dir, 4321, 4321))
	for _, cache := range []bool{false, true} {
		assert.ErrorContains(t, f.Fetch(t.Context(), []uri{{Value: private, Cache: &cache}}, dir, "user"), "Permission denied")
	}
	require.NoError(t, f.Fetch(t.Context(), []uri{{Value: "/etc/passwd"}}, dir, "user"))
	assert.Equal(t, read(t, "/etc/passwd"), read(t, dir, "passwd"))
}

func TestCancelEndsADownload(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	err := newFetcher(t).Fetch(ctx, []uri{{Value: server.URL + "/endless", Cache: new(true)}}, t.TempDir(), "user")
	assert.ErrorIs(t, err, context.Canceled)
}

func TestFetchedFilesRunWhileOthersFork(t *testing.T) {
	f, script := newFetcher(t), source(t, "script", []byte("#!/bin/sh\n"))
	var workers sync.WaitGroup
	for range 8 {
		dir := t.TempDir()
		workers.Go(func() {
			for range 20 {
				assert.NoError(t, f.Fetch(t.Context(), []uri{{Value: script, Executable: new(true)}}, dir, "user"))
				assert.NoError(t, exec.Command(filepath.Join(dir, "script")).Run())
			}
		})
	}
	workers.Wait()
}
