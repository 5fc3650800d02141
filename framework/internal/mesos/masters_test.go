package mesos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/leader"
)

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestReadMasters(t *testing.T) {
	for value, want := range map[string]Masters{
		"m1, master@10.0.0.2:5051,https://m3/mesos/,[::1]": {
			URLs: []string{"http://m1:5050", "http://10.0.0.2:5051", "https://m3/mesos", "http://[::1]:5050"},
		},
		"zk://z1:2182, z2,[::1]/a/mesos/":                     {URLs: []string{"zk://z1:2182,z2:2181,[::1]:2181/a/mesos"}},
		"zk://me:p@ss/w:rd@z/mesos":                           {URLs: []string{"zk://z:2181/mesos"}, Digest: "me:p@ss/w:rd"},
		"file://" + saved(t, "\uFEFFzk://me:pw@z/mesos \r\n"): {URLs: []string{"zk://z:2181/mesos"}, Digest: "me:pw"},
		"file://" + saved(t, "m1:5050\r\n \r\nm2\r\n"):        {URLs: []string{"http://m1:5050", "http://m2:5050"}},
	} {
		masters, err := ReadMasters(value, false)
		require.NoError(t, err, value)
		_, want.File, _ = strings.Cut(value, "file://")
		assert.Equal(t, want, masters, value)
	}
	masters, err := ReadMasters("m1", true)
	require.NoError(t, err)
	assert.Equal(t, []string{"https://m1:5050"}, masters.URLs)
}

func TestBadMastersAreRefusedAndNotQuoted(t *testing.T) {
	for _, bad := range []string{
		"m1,", "ftp://m", "http://user:hunter2@m", "m:port", "http://m", "zk:///mesos", "zk://z:port/mesos", "zk://hunter2@z/mesos",
		"zk://me:hunter2@z,/mesos", "m1,zk://me:hunter2@z/mesos", "file://" + saved(t, "me:hunter2"), "file://" + t.TempDir() + "/none",
	} {
		_, err := ReadMasters(bad, true)
		if assert.Error(t, err, bad) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	assert.ErrorIs(t, CheckMasters("zk://me:hunter2@z/mesos"), ErrInlineDigest)
	assert.NoError(t, CheckMasters("file:///not/yet/there"))
}

func FuzzParseMasters(f *testing.F) {
	f.Add("zk://me:pw@z1:2181,[::1]/mesos")
	f.Add("m1,https://m2:5050/mesos")
	f.Fuzz(func(t *testing.T, value string) {
		if masters, err := parseMasters(value, false); err == nil {
			require.NotEmpty(t, masters.URLs)
			_, digest, _ := leader.ParseZooKeeper(masters.URLs[0])
			assert.Empty(t, digest, "what is shown to users holds no credential")
		}
	})
}
