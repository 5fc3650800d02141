package fetcher

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzExtract unpacks a link and a file of any names, and holds that nothing appears beside the sandbox.
func FuzzExtract(f *testing.F) {
	f.Add("link", "..", "link/file")
	f.Add("a/link", "b", "../file")
	f.Fuzz(func(t *testing.T, link, target, file string) {
		if filepath.IsAbs(target) || filepath.IsAbs(file) || bytes.Count([]byte(link+target+file), []byte("..")) > 1 {
			return // so that even a fault stays within the test's folder
		}
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "./" + link, Linkname: target})
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: 0o644})
		_ = w.Close()

		dir := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(dir, "sandbox"), 0o755))
		root, err := os.OpenRoot(filepath.Join(dir, "sandbox"))
		require.NoError(t, err)
		defer root.Close()
		require.NoError(t, root.WriteFile("a.tar", archive.Bytes(), 0o644))
		opened, err := root.Open("a.tar")
		require.NoError(t, err)
		defer opened.Close()
		_ = extract(t.Context(), opened, "a.tar", root)
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1)
	})
}
