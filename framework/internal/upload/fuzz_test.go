package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzCheck(f *testing.F) {
	var seed bytes.Buffer
	w := tar.NewWriter(&seed)
	require.NoError(f, w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: Folder + "/"}))
	require.NoError(f, w.Flush())
	f.Add(seed.Bytes(), Folder+"/a", "b")
	f.Add(seed.Bytes(), Folder+"/a", "../b")
	f.Fuzz(func(t *testing.T, start []byte, link, target string) {
		var archive bytes.Buffer
		packed, _ := gzip.NewWriterLevel(&archive, gzip.NoCompression)
		_, _ = packed.Write(start)
		w := tar.NewWriter(packed)
		added := w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target}) == nil
		require.NoError(t, packed.Close())
		if check(&archive) == nil && added && bytes.Equal(start, seed.Bytes()) {
			require.False(t, path.IsAbs(target))
			require.True(t, strings.HasPrefix(path.Join(path.Dir(path.Clean(link)), target)+"/", Folder+"/"), "%q leads to %q", link, target)
		}
	})
}
