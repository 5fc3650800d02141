package config

import (
	"math"
	"regexp"
	"time"

	"github.com/docker/go-units"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/results"
)

const artifactsExample = `{"dir": "/var/lib/tfmesos-artifacts", "keepFor": "30d", "maxBytesPerUser": "500GiB"}`

// Artifacts says where a server keeps uploads, outputs and logs, and how much of them.
type Artifacts struct {
	Dir string
	results.Limits
	CopyOutputs bool
	CopyEvery   time.Duration
}

// readArtifacts takes a folder alone too, as the flag does.
func readArtifacts(v doc.Value, dir folder) (a Artifacts) {
	if v.Kind() == doc.String {
		return Artifacts{Dir: readArtifactsDir(v, dir)}
	}
	fields, _ := v.Fields(artifactsExample, doc.Hints{"path": "dir", "folder": "dir", "url": "dir", "quota": "maxBytesPerUser", "maxbytes": "maxBytesPerUser"})
	defer fields.Close()
	a.Dir, a.MaxBytesPerUser = readArtifactsDir(fields.Get("dir"), dir), readBytes(fields.Get("maxBytesPerUser"))
	if age := readKeepFor(fields.Get("keepFor")); age != nil {
		a.KeepFor = *age
	}
	if keepFor := fields.Get("keepFor"); a.KeepFor > 0 && minutesOrMonths.MatchString(text(keepFor)) {
		keepFor.Refuse(keepFor.Describe()+" is in minutes, and would remove nearly all results at once", `give months in days, such as "180d", or minutes in seconds`)
	}
	if every := fields.Get("copyEvery"); !every.Empty() {
		var ok bool
		if a.CopyEvery, ok = ParseAge(text(every)); !ok || a.CopyEvery == 0 {
			every.Refuse(every.Describe()+" is not a usable duration", `give a time with its unit, such as "2m"`)
		}
	}
	a.CopyOutputs = fields.Get("copyOutputs").Bool(false)
	return a
}

var minutesOrMonths = regexp.MustCompile(`^[\d. ]+m$`)

// ArtifactsFix says what to give in place of an address.
const ArtifactsFix = "this version keeps artifacts only in a folder, and not in S3; give a folder on the server"

// IsAddress reports whether a place for artifacts is a URL, such as s3://bucket.
func IsAddress(place string) bool { return urlScheme.MatchString(place) }

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

func readArtifactsDir(v doc.Value, dir folder) string {
	if v.Kind() == doc.String && IsAddress(text(v)) {
		v.Refuse("must be a folder, not an address", ArtifactsFix)
		return ""
	}
	return dir.path(v)
}

func readBytes(v doc.Value) int64 {
	if v.Empty() || v.Is(unlimited) {
		return 0
	}
	bytes, err := units.RAMInBytes(text(v))
	if err != nil || bytes <= 0 && !v.Is("0") || bytes == math.MaxInt64 {
		v.Refuse(v.Describe()+" is not a usable size", `give bytes, a size such as "500GiB", or 0 for no limit`)
	}
	return bytes
}
