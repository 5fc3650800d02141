package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

var anyVersion = map[string]string{commentKey: strings.Repeat("0", 32)}

// archiveOf takes the names of folders, which end in a slash, of links, and of files, which hold "new".
func archiveOf(t *testing.T, names ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range names {
		header, text := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o6755, Size: 3, PAXRecords: anyVersion}, "new"
		if strings.HasSuffix(name, "/") {
			header.Typeflag, header.Size, text = tar.TypeDir, 0, ""
		} else if link, target, ok := strings.Cut(name, " -> "); ok {
			header, text = &tar.Header{Name: link, Linkname: target, Typeflag: tar.TypeSymlink, PAXRecords: anyVersion}, ""
		}
		require.NoError(t, w.WriteHeader(header))
		_, err := io.WriteString(w, text)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

// unpack copies the file or folder "a" from a server that sends this archive.
func unpack(t *testing.T, archive []byte, isFolder bool, dest string) (Result, error) {
	entry := client.FileEntry{Path: "a", Type: client.TypeFile}
	if isFolder {
		entry.Path = "a/f"
	}
	c := Copy{
		Path: "a", OnProgress: func(Progress) {}, OnBreak: func(error) {},
		List: func(context.Context, string) (client.FileList, error) {
			return client.FileList{Entries: []client.FileEntry{entry}}, nil
		},
		Archive: func(context.Context, client.Span) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(archive)), nil
		},
	}
	return c.To(t.Context(), Destination{Path: dest, Name: "a"})
}

// filesIn maps the plain files under dir to their contents, and its links to their targets. It leaves out work folders.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		switch {
		case err != nil:
		case strings.HasPrefix(entry.Name(), workPrefix):
			return fs.SkipDir
		case entry.Type().IsRegular():
			var data []byte
			data, err = os.ReadFile(path)
			files[name] = string(data)
		case entry.Type() == fs.ModeSymlink:
			files[name], err = os.Readlink(path)
			files[name] = "-> " + files[name]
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
		result, err := unpack(t, archiveOf(t, test.archive...), len(test.archive) > 1, test.dest)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{test.want: "new"}, filesIn(t, "."))
		assert.Equal(t, 1, result.Files)
		info, err := os.Stat(test.want)
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o700), info.Mode()&^0o077, "executable, but not setuid")
	}
}

func TestNothingIsWrittenOutsideTheDestinationOrLeadsThere(t *testing.T) {
	for _, names := range [][]string{
		{"a/", "a/../../kept"}, {"a/", "../kept"}, {"a/", "a//kept"}, {"a/", "b"}, {"a/", "a/link/kept"}, {"a -> .."},
		{"a/", "a/up -> ../.."}, {"a/", "a/up -> /etc"}, {"a/", "a/here -> .", "a/here/up -> .."}, {"a/", "a/here -> .", "a/up -> here/.."},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "kept"), []byte("old"), 0o644))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "dest/a"), 0o755))
		require.NoError(t, os.Symlink(dir, filepath.Join(dir, "dest/a/link")))
		_, err := unpack(t, archiveOf(t, names...), true, filepath.Join(dir, "dest"))
		require.Error(t, err, names)
		files := filesIn(t, dir)
		delete(files, "dest/a/here")
		assert.Equal(t, map[string]string{"kept": "old", "dest/a/link": "-> " + dir}, files, names)
	}
}

func TestAnArchiveThatIsCutShortAnywhereLeavesTheOldFile(t *testing.T) {
	archive := archiveOf(t, "a")
	const end = 1024
	for _, length := range []int{0, 512, 1537, len(archive) - end} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), []byte("old"), 0o644))
		_, err := unpack(t, archive[:length], false, dir)
		require.ErrorIs(t, err, ErrBroken, length)
		if length < len(archive)-end {
			assert.Equal(t, map[string]string{"a": "old"}, filesIn(t, dir))
		}
	}
}

func TestTwoCopiesToOnePlaceDoNotMix(t *testing.T) {
	to := Destination{Path: t.TempDir()}
	first, err := openTarget(to, true)
	require.NoError(t, err)
	_, err = openTarget(to, true)
	require.ErrorContains(t, err, "another command is copying there")
	require.NoError(t, first.close(true))
}
