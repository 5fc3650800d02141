package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// archiveOf takes the names of folders, which end in a slash, and of files, which hold "new".
func archiveOf(t *testing.T, names ...string) *bytes.Buffer {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range names {
		header, text := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o6755, Size: 3}, "new"
		if strings.HasSuffix(name, "/") {
			header.Typeflag, header.Size, text = tar.TypeDir, 0, ""
		} else if link, target, ok := strings.Cut(name, " -> "); ok {
			header, text = &tar.Header{Name: link, Linkname: target, Typeflag: tar.TypeSymlink}, ""
		}
		require.NoError(t, w.WriteHeader(header))
		_, err := io.WriteString(w, text)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return &out
}

// filesIn maps the plain files under dir to their contents.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func TestDestinationsAreThoseOfCp(t *testing.T) {
	for _, test := range []struct {
		archive    []string
		dest, want string
	}{
		{[]string{"a"}, ".", "a"},
		{[]string{"a"}, "b", "b"},
		{[]string{"a"}, "b/", "b/a"},
		{[]string{".profile"}, ".", "a"}, // the user names it, not the server
		{[]string{"a/", "a/f"}, ".", "a/f"},
		{[]string{"a/", "a/d/", "a/d/f"}, "b", "b/d/f"},
	} {
		t.Chdir(t.TempDir())
		result, err := Unpack(archiveOf(t, test.archive...), test.dest, "a")
		require.NoError(t, err)
		assert.Equal(t, map[string]string{test.want: "new"}, filesIn(t, "."))
		assert.Equal(t, 1, result.Files)
		info, err := os.Stat(test.want)
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o700), info.Mode()&^0o077, "executable, but not setuid")
	}
}

func TestNothingIsWrittenOutsideTheDestination(t *testing.T) {
	for _, names := range [][]string{
		{"a/", "a/../../kept"}, {"a/", "../kept"}, {"a/", "a//kept"}, {"a/", "b"}, {"a/", "a/up -> ../.."}, {"a/", "a/link/kept"}, {"a -> .."},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "kept"), []byte("old"), 0o644))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "dest/a"), 0o755))
		require.NoError(t, os.Symlink(dir, filepath.Join(dir, "dest/a/link")))
		_, err := Unpack(archiveOf(t, names...), filepath.Join(dir, "dest"), "a")
		require.Error(t, err, names)
		assert.Equal(t, map[string]string{"kept": "old"}, filesIn(t, dir), names)
	}
}

func TestACopyThatIsCutShortLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), []byte("old"), 0o644))
	_, err := Unpack(io.LimitReader(archiveOf(t, "a"), 513), dir, "a")
	require.ErrorIs(t, err, ErrBroken)
	assert.Equal(t, map[string]string{"a": "old"}, filesIn(t, dir))
}

// changing is a sandbox with one file, of which each read gives two bytes of the next version.
type changing []string

func (*changing) List(context.Context, string) ([]Entry, error) { return []Entry{{Name: "log"}}, nil }

func (c *changing) Read(_ context.Context, _ string, offset, _ int64) ([]byte, int64, error) {
	if len(*c) == 0 {
		return nil, 0, errors.New("the agent is away")
	}
	text := (*c)[0]
	*c = (*c)[1:]
	rest := text[min(int(offset), len(text)):]
	return []byte(rest[:min(2, len(rest))]), int64(len(text)), nil
}

func TestAFileThatChangesMeanwhile(t *testing.T) {
	var archive, text bytes.Buffer
	require.NoError(t, Pack(t.Context(), &archive, &changing{"abc", "abcdef"}, "log"))
	require.NoError(t, Print(&archive, &text))
	assert.Equal(t, "abc", text.String())
	require.ErrorContains(t, Pack(t.Context(), io.Discard, &changing{"abc", "a"}, "."), "shrank")
	require.ErrorContains(t, Pack(t.Context(), io.Discard, &changing{}, "."), "away")
}

func TestNoAgentIsAskedForAPathOutsideTheSandbox(t *testing.T) {
	for _, name := range []string{"..", "../other", "a/../../b", "/etc/hostname", "a\x00b"} {
		assert.ErrorIs(t, Pack(t.Context(), io.Discard, nil, name), ErrOutside, name)
	}
}
