package jobfile

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	maxURILength = 1024
	fetchExample = `{"uri": "https://example.com/train.py"}`
)

var (
	archiveSuffixes = []string{".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".gz", ".tgz", ".tbz2", ".txz", ".zip"}
	fetchHints      = doc.Hints{"outputfile": "destPath", "output_file": "destPath", "dest": "destPath"}
)

// readFetch reads fetch and its older spelling, uris. A server's reply lists the same files under both.
func readFetch(app *doc.Fields) []job.Fetch {
	var files, oldFiles []job.Fetch
	for _, item := range app.Get("fetch").Items("[" + fetchExample + "]") {
		files = append(files, readArtifact(item))
	}
	uris := app.Get("uris")
	for _, item := range uris.Items(`["https://example.com/train.py"]`) {
		if item.Empty() {
			continue
		}
		uri := readURI(item)
		archive := slices.ContainsFunc(archiveSuffixes, func(suffix string) bool { return strings.HasSuffix(uri, suffix) })
		oldFiles = append(oldFiles, job.Fetch{URI: uri, Extract: archive})
	}
	if files == nil {
		return oldFiles
	}
	if oldFiles != nil && !slices.EqualFunc(files, oldFiles, func(a, b job.Fetch) bool { return a.URI == b.URI }) {
		uris.Refuse("lists other files than fetch does", `list them all under "fetch", and remove "uris"`)
	}
	return files
}

func readArtifact(v doc.Value) job.Fetch {
	if v.Kind() == doc.String {
		return job.Fetch{URI: readURI(v), Extract: true}
	}
	f, ok := v.Fields(fetchExample, fetchHints)
	if !ok {
		return job.Fetch{}
	}
	file := job.Fetch{
		Extract:    f.Get("extract").Bool(true),
		Executable: f.Get("executable").Bool(false),
		Cache:      f.Get("cache").Bool(false),
		DestPath:   readDestPath(f.Get("destPath")),
	}
	if uri, _, ok := f.Require("uri", "an address to fetch is required", "write it like "+fetchExample); ok {
		file.URI = readURI(uri)
	}
	f.Close()
	return file
}

func readURI(v doc.Value) string {
	uri, ok := v.Text()
	switch uri = strings.TrimSpace(uri); {
	case !ok:
	case len(uri) > maxURILength:
		v.Refuse(fmt.Sprintf("the address is %d bytes long", len(uri)), fmt.Sprintf("use one of at most %d", maxURILength))
	case uri == "", strings.ContainsFunc(uri, unicode.IsControl):
		v.Refuse(v.Describe()+" is not an address", "give a URL, or the path of a file that every machine has")
	}
	return uri
}

func readDestPath(v doc.Value) string {
	if v.Empty() {
		return ""
	}
	dest, ok := v.Text()
	if ok && (!filepath.IsLocal(dest) || path.Clean(dest) == ".") {
		v.Refuse(v.Describe()+" is not a file inside the task's own folder (its sandbox)", `give a relative path, such as "data/train.csv"`)
	}
	return dest
}
