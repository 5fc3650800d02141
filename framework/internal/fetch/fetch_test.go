package fetch

import (
	"cmp"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestAFileIsNamedByItsAddressesPath(t *testing.T) {
	for uri, want := range map[string]string{
		"https://h/corpus.tar.gz?sig=abc&expires=99": "corpus.tar.gz",
		"https://h/f.txt?token=a/b":                  "f.txt",
		"https://h/f.txt#sha256=a/b?c":               "f.txt",
		"HTTP://h/my%20data.csv":                     "my data.csv",
		"https://h/o/models%2Fm.zip?alt=media":       "m.zip",
		"https://h/100%.txt":                         "100%.txt",
		"https://h/a%3Fb":                            "a?b",
		"https://h?file=a/b":                         "",
		"https://h/a/%2e%2e":                         "",
		"/data/what?#%20":                            "what?#%20",
	} {
		assert.Equal(t, want, Name(job.Fetch{URI: uri}), uri)
	}
}

func TestMesosIsAskedForWhatTheUserMeant(t *testing.T) {
	type f = job.Fetch
	for _, c := range [][2]f{
		{{URI: "http://h/a.tgz", Extract: true, Cache: true}, {URI: "http://h/a.tgz", Extract: true, Cache: true}},
		{{URI: "http://h/a.tgz?s=1", Extract: true}, {URI: "http://h/a.tgz?s=1", Extract: true, DestPath: "a.tgz"}},
		{{URI: "http://h/a.tgz?s=1#x", Extract: true, Cache: true}, {URI: "http://h/a.tgz?s=1#/a.tgz", Extract: true, Cache: true, DestPath: "a.tgz"}},
		{{URI: "http://h/a.txt?from=b.zip", Extract: true, Cache: true}, {URI: "http://h/a.txt?from=b.zip", Cache: true, DestPath: "a.txt"}},
		{{URI: "http://h/a.csv.gz", Extract: true, Cache: true}, {URI: "http://h/a.csv.gz", Extract: true}},
		{{URI: "/blob", Extract: true, Cache: true, DestPath: "a.zip"}, {URI: "/blob", Extract: true, DestPath: "a.zip"}},
		{{URI: "HTTP://h/it's here"}, {URI: "http://h/it%27s%20here", DestPath: "it's here"}},
		{{URI: "http://h", DestPath: "./page"}, {URI: "http://h/#/page", DestPath: "page"}},
	} {
		got := ForMesos(c[0])
		got.DestPath = cmp.Or(got.DestPath, path.Base(got.URI))
		c[1].DestPath = cmp.Or(c[1].DestPath, path.Base(c[1].URI))
		assert.Equal(t, c[1], got)
	}
}

// FuzzForMesos holds ForMesos against the rules by which Mesos's fetcher names and unpacks.
func FuzzForMesos(f *testing.F) {
	f.Add("https://h/a.tar.gz?sig=a/b#c", "", true, true)
	f.Add("ftp://h/get?x.gz", "a.zip", true, true)
	f.Add("/a%20b.zip", "c", true, true)
	f.Fuzz(func(t *testing.T, uri, dest string, extract, cache bool) {
		wanted := job.Fetch{URI: uri, DestPath: dest, Extract: extract, Cache: cache}
		if Name(wanted) == "" || !Acceptable(uri) {
			return
		}
		asked := ForMesos(wanted)
		require.False(t, strings.ContainsAny(asked.URI, `'\`))
		end := asked.URI[strings.LastIndex(asked.URI, "/")+1:]
		name := cmp.Or(asked.DestPath, end)
		require.Equal(t, Name(wanted), name)
		if asked.Cache {
			name = end
		}
		require.Equal(t, Unpacks(wanted), asked.Extract && IsArchive(name))
	})
}
