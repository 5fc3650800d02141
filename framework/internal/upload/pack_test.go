package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tree maps names to contents. Contents that start with "-> " make a link.
type tree map[string]string

func (files tree) write(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			require.NoError(t, os.Symlink(strings.ReplaceAll(target, "$DIR", dir), name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		}
	}
	return dir
}

func (files tree) with(empty ...string) tree {
	for _, name := range empty {
		files[name] = ""
	}
	return files
}

// pack returns an archive that a server accepts, and the headers of its files and links.
func pack(t *testing.T, dir string, leaveOut ...string) (*Archive, map[string]*tar.Header) {
	t.Helper()
	archive, err := Options{Secrets: leaveOut}.Pack(dir)
	require.NoError(t, err)
	require.NoError(t, check(bytes.NewReader(archive.Data)))
	plain, err := gzip.NewReader(bytes.NewReader(archive.Data))
	require.NoError(t, err)
	headers := map[string]*tar.Header{}
	for r := tar.NewReader(plain); ; {
		h, err := r.Next()
		if err == io.EOF {
			return archive, headers
		}
		require.NoError(t, err)
		if h.Typeflag != tar.TypeDir {
			headers[strings.TrimPrefix(h.Name, Folder+"/")] = h
		}
	}
}

func packed(t *testing.T, dir string, leaveOut ...string) string {
	t.Helper()
	_, headers := pack(t, dir, leaveOut...)
	return strings.Join(slices.Sorted(maps.Keys(headers)), " ")
}

// touch sets each name's time a nanosecond after that of the one before.
func touch(t *testing.T, dir string, start time.Time, names ...string) {
	for i, name := range names {
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), start, start.Add(time.Duration(i))))
	}
}

func TestTheSameContentsInTheSameOrderGiveTheSameBytes(t *testing.T) {
	long := "lib/" + strings.Repeat("é", 100)
	files := tree{"a.py": "1", long: "2"}
	one, other := files.write(t), files.with("tfmesos-output/x").write(t)
	touch(t, one, time.Now(), "a.py", long, "lib", ".")
	touch(t, other, time.Unix(1, 0), ".", "a.py", long, "lib")
	require.NoError(t, os.Chmod(filepath.Join(other, "a.py"), 0o664))
	first, headers := pack(t, one)
	second, _ := pack(t, other)
	assert.Equal(t, first.Data, second.Data)
	assert.Contains(t, headers, long)

	require.NoError(t, os.WriteFile(filepath.Join(other, "a.py"), []byte("3"), 0))
	touch(t, other, time.Unix(1, 0), "a.py", long, "lib")
	edited, _ := pack(t, other)
	assert.NotEqual(t, first.Data, edited.Data)
}

func TestTimesKeepTheirOrder(t *testing.T) {
	dir := tree{}.with("config.txt", "result.txt", "twin.txt", "future.txt").write(t)
	now := time.Now()
	touch(t, dir, now, "result.txt", "config.txt")
	touch(t, dir, now, "twin.txt")
	touch(t, dir, now.AddDate(1, 0, 0), "future.txt")
	_, headers := pack(t, dir)
	assert.True(t, headers["config.txt"].ModTime.After(headers["result.txt"].ModTime))
	assert.Equal(t, headers["result.txt"].ModTime, headers["twin.txt"].ModTime)
	assert.WithinRange(t, headers["future.txt"].ModTime, headers["config.txt"].ModTime.Add(time.Second), now)
}

func TestOnlyTheOwnerMayReadAndRun(t *testing.T) {
	dir := tree{}.with("public", "script", "read-only").write(t)
	require.NoError(t, os.Chmod(filepath.Join(dir, "public"), 0o666))
	require.NoError(t, os.Chmod(filepath.Join(dir, "script"), 0o755|os.ModeSetuid))
	require.NoError(t, os.Chmod(filepath.Join(dir, "read-only"), 0o444))
	_, headers := pack(t, dir)
	for name, mode := range map[string]int64{"public": 0o600, "script": 0o700, "read-only": 0o400} {
		assert.Equal(t, mode, headers[name].Mode, name)
	}
}

func TestALinkOutOfTheFolderIsRefusedByName(t *testing.T) {
	for _, target := range []string{"../outside", "$DIR/outside", "..", "self/../outside", "$DIR/none", "../none"} {
		dir := filepath.Join(tree{"outside": "", "code/a": "", "code/self": "-> .", "code/config": "-> " + target}.write(t), "code")
		_, err := Options{}.Pack(dir)
		assert.ErrorContains(t, err, `leads out of the folder would be broken in the task: "config" (to "`, target)
		require.NoError(t, os.WriteFile(filepath.Join(dir, OwnIgnore), []byte("config\n.*"), 0o600))
		assert.Equal(t, "a self", packed(t, dir))
	}
}

func TestLinksAndSpecialFiles(t *testing.T) {
	dir := filepath.Join(tree{
		"code/a": "", "code/.gitignore": "hidden", "code/hidden": "",
		"code/lib/up": "-> ../a", "code/self": "-> .", "code/dangling": "-> later", "code/to-hidden": "-> hidden",
		"code/lib/absolute": "-> $DIR/code/a", "code/out-and-in": "-> ../code/a",
	}.write(t), "code")
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	archive, headers := pack(t, dir)
	links := map[string]string{}
	for name, h := range headers {
		if h.Linkname != "" {
			links[name] = h.Linkname
		}
	}
	assert.Equal(t, map[string]string{
		"lib/up": "../a", "self": ".", "dangling": "later", "to-hidden": "hidden", "lib/absolute": "../a", "out-and-in": "a",
	}, links)
	assert.NotContains(t, headers, "pipe")
	warned := []string{"pipe", "to-hidden"}
	require.Len(t, archive.Warnings, len(warned))
	for i, name := range warned {
		assert.Contains(t, archive.Warnings[i], fmt.Sprintf("%q", name))
	}
}

func TestPathsAreLeftOutByIdentity(t *testing.T) {
	t.Chdir(filepath.Join(tree{"link": "-> code"}.with("code/a", "code/results/x", "code/token").write(t), "link"))
	assert.Equal(t, "a", packed(t, ".", "../link/results", "token", "", "missing"))
}

func TestRefusals(t *testing.T) {
	dir := tree{"ignored/.dockerignore": "*", "bad/.dockerignore": "["}.with("ignored/a", "file", "big/data/x", "big/y", "empty/.git").write(t)
	require.NoError(t, os.Truncate(filepath.Join(dir, "big/data/x"), MaxBytes))
	require.NoError(t, os.Truncate(filepath.Join(dir, "big/y"), 1))
	for name, words := range map[string]string{
		"missing": "no such file", "file": "not a folder", "empty": "holds no file", "ignored": `every file is left out, such as ".dockerignore" (.dockerignore)`,
		"bad": ".dockerignore: syntax error", "big": `largest files are "data/x" (100MiB), "y" (1B), and the largest folders "data/" (100MiB)`,
	} {
		_, err := Options{}.Pack(filepath.Join(dir, name))
		assert.ErrorContains(t, err, words)
	}
}

func TestTheServerTakesAsManyFilesAsTheClientPacks(t *testing.T) {
	dir := tree{}.with("venv/0").write(t)
	for i := 1; i < MaxEntries-1; i++ {
		require.NoError(t, os.Link(filepath.Join(dir, "venv/0"), filepath.Join(dir, "venv", fmt.Sprint(i))))
	}
	archive, _ := pack(t, dir)
	assert.Equal(t, MaxEntries-1, archive.Files)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o600))
	_, err := Options{}.Pack(dir)
	assert.ErrorContains(t, err, `most are in "venv/"`)
}
