package task

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/fetch"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	maxURILength = 1024
	fetchExample = `{"uri": "https://example.com/train.py"}`
)

var (
	fetchHints = doc.Hints{"outputfile": "destPath", "output_file": "destPath", "dest": "destPath"}
	// ourFiles matches the logs, the upload's folder, and the rest that tfmesos keeps in a sandbox.
	ourFiles = regexp.MustCompile(`^(std(out|err)(\.(\d+|logrotate\..*))?(/|$)|upload$|\.tfmesos|tfmesos-(executor|devices\.json|upload\.enc)(/|$))`)
)

// maxNameLength is the longest name that Linux's file systems take.
const maxNameLength = 255

// readFetch reads fetch and its older spelling, uris. A server's reply lists the same files under both.
func readFetch(app *doc.Fields) []job.Fetch {
	var files, oldFiles []job.Fetch
	taken := sandboxNames{}
	for _, item := range app.Get("fetch").Items("[" + fetchExample + "]") {
		file := readArtifact(item)
		taken.add(item, file)
		files = append(files, file)
	}
	uris := app.Get("uris")
	for _, item := range uris.Items(`["https://example.com/train.py"]`) {
		file := job.Fetch{URI: readURI(item)}
		if file.Extract = fetch.IsArchive(fetch.Name(file)); files == nil {
			taken.add(item, file)
		}
		oldFiles = append(oldFiles, file)
	}
	if files == nil {
		return oldFiles
	}
	if oldFiles != nil && !slices.EqualFunc(files, oldFiles, func(a, b job.Fetch) bool { return a.URI == b.URI }) {
		uris.Refuse("lists other files than fetch does", `list them all under "fetch", and remove "uris"`)
	}
	return files
}

// sandboxNames holds the fetch that takes each path in the sandbox. A folder's path ends in a slash.
type sandboxNames map[string]job.Fetch

// add refuses a file that would replace another, and warns of a setting that Mesos cannot follow.
func (taken sandboxNames) add(at doc.Value, file job.Fetch) {
	const fix = `give it a "destPath" of its own under "fetch", as in {"uri": "…", "destPath": "data/train.csv"}`
	name := fetch.Name(file)
	switch {
	case file.URI == "" || len(file.URI) > maxURILength || strings.ContainsFunc(file.URI, unicode.IsControl): // it has been refused
		return
	case name == "" || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		at.Refuse("the address does not end in a file's name", fix)
		return
	case slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > maxNameLength }):
		at.Refuse(fmt.Sprintf("the file's name is longer than %d bytes", maxNameLength), fix)
		return
	}
	for _, name := range []string{name, fetch.Gunzipped(file)} {
		if ourFiles.MatchString(name) {
			at.Refuse(diag.Quote(name)+" would take the place of the task's log, or of another file of tfmesos's", fix)
		} else if name != "" && !taken.take(name, file) {
			at.Refuse(diag.Quote(name)+" collides with a file that is fetched before it", fix)
		}
	}
	unnamed := file
	unnamed.DestPath = ""
	if fetch.Unpacks(unnamed) && !fetch.Unpacks(file) {
		at.Warn(fmt.Sprintf(`the archive is saved as %s and not unpacked, since that is not an archive's name; remove "destPath", or set "extract": false`, diag.Quote(name)))
	}
	if file.Cache && !fetch.ForMesos(file).Cache {
		at.Warn(`"cache" has no effect, since Mesos would not unpack this file rightly from its cache; set "extract": false, and unpack it in the command`)
	}
}

func (taken sandboxNames) take(name string, file job.Fetch) bool {
	other, isFile := taken[name]
	_, isFolder := taken[name+"/"]
	free := !isFolder && (!isFile || other == file)
	taken[name] = file
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		_, isFile := taken[dir]
		free, taken[dir+"/"] = free && !isFile, file
	}
	return free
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
	case !fetch.Acceptable(uri):
		v.Refuse("Mesos cannot fetch a path with a single quote or a backslash", "rename the file")
	}
	return uri
}

func readDestPath(v doc.Value) string {
	if !v.Given() || v.Kind() == doc.String && v.Empty() {
		return ""
	}
	dest, ok := v.Text()
	switch {
	case !ok:
	case len(dest) > maxURILength:
		v.Refuse(fmt.Sprintf("the path is %d bytes long", len(dest)), fmt.Sprintf("use one of at most %d", maxURILength))
	case !filepath.IsLocal(dest) || path.Clean(dest) == ".":
		v.Refuse(v.Describe()+" is not a file inside the task's own folder (its sandbox)", `give a relative path, such as "data/train.csv"`)
	case strings.HasSuffix(dest, "/"):
		v.Refuse(v.Describe()+" is a folder", `add the file's name, as in "data/train.csv"; an archive is always unpacked at the sandbox's top`)
	default:
		return dest
	}
	return ""
}
