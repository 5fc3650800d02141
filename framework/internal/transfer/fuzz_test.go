package transfer

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzUnpack gives a folder's archive a further entry of any name and kind, and holds that nothing appears beside the copy.
func FuzzUnpack(f *testing.F) {
	f.Add("top/a", byte(tar.TypeReg))
	f.Add("../a", byte(tar.TypeDir))
	f.Fuzz(func(t *testing.T, name string, kind byte) {
		if filepath.IsAbs(name) || strings.Count(name, "..") > 1 {
			return // so that even a fault stays within the test's folder
		}
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "top/", Mode: 0o755})
		_ = w.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Linkname: "..", Mode: 0o755, PAXRecords: anyVersion})
		_ = w.Close()
		dir := t.TempDir()
		_, _ = unpack(t, archive.Bytes(), true, filepath.Join(dir, "copy"))
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1)
	})
}
