// Package fetch says what a job's fetch puts in the sandbox, and what Mesos's fetcher must be asked for that to happen.
// The fetcher takes an address for a file's path, so to it a query is part of the name. Pure.
package fetch

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

var (
	webAddress    = regexp.MustCompile(`^(?i)(https?|ftps?)://[^/?#]*`)
	archiveSuffix = regexp.MustCompile(`\.(tar|tgz|tar\.gz|tbz2|tar\.bz2|txz|tar\.xz|zip|gz)$`)
	// Mesos refuses the first two in any address, and curl the third.
	escapes = strings.NewReplacer(`'`, "%27", `\`, "%5C", " ", "%20")
)

// Name returns the file's path in the sandbox, or "" if nothing gives it one.
func Name(f job.Fetch) string {
	if f.DestPath != "" {
		return path.Clean(f.DestPath)
	}
	name := f.URI
	if origin := webAddress.FindString(name); origin != "" {
		name, _, _ = strings.Cut(name[len(origin):], "#")
		name, _, _ = strings.Cut(name, "?")
		if decoded, err := url.PathUnescape(name); err == nil {
			name = decoded
		}
	}
	if name = path.Base(name); name == "/" || name == "." || name == ".." {
		return ""
	}
	return name
}

// IsArchive reports whether Mesos unpacks a file of this name.
func IsArchive(name string) bool { return archiveSuffix.MatchString(name) }

// Unpacks reports whether the file is unpacked, which is always at the sandbox's top.
func Unpacks(f job.Fetch) bool { return f.Extract && !f.Executable && IsArchive(Name(f)) }

// Gunzipped returns the name of the one file that is unpacked from a .gz which is no tar archive, and otherwise "".
func Gunzipped(f job.Fetch) string {
	if name := Name(f); Unpacks(f) && archiveSuffix.FindString(name) == ".gz" {
		return strings.TrimSuffix(path.Base(name), ".gz")
	}
	return ""
}

// Acceptable reports whether Mesos takes the address, as ForMesos spells it.
func Acceptable(uri string) bool {
	return webAddress.MatchString(uri) || !strings.ContainsAny(uri, `'\`)
}

// ForMesos returns the fetch that has Mesos do what Name and Unpacks say.
func ForMesos(f job.Fetch) job.Fetch {
	name, unpacks := Name(f), Unpacks(f)
	if Gunzipped(f) != "" {
		f.Cache = false // the result would be named after the cache's own file
	}
	if origin := webAddress.FindString(f.URI); origin != "" {
		scheme, host, _ := strings.Cut(origin, ":")
		rest, _, _ := strings.Cut(f.URI[len(origin):], "#")
		f.URI = strings.ToLower(scheme) + escapes.Replace(":"+host+"/"+strings.TrimPrefix(rest, "/"))
		// Mesos wants a path, and unpacks from its cache by the address's end alone. A fragment gives it both, and is never sent.
		if rest == "" || rest == "/" || f.Cache && unpacks && archiveSuffix.FindString(f.URI) != archiveSuffix.FindString(name) {
			f.URI += "#/" + url.PathEscape(path.Base(name))
		}
	}
	if f.Cache && unpacks && archiveSuffix.FindString(f.URI) != archiveSuffix.FindString(name) {
		f.Cache = false
	} else if f.Cache && !unpacks && IsArchive(f.URI) {
		f.Extract = false
	}
	if f.DestPath != "" || name != f.URI[strings.LastIndex(f.URI, "/")+1:] {
		f.DestPath = name
	}
	return f
}
