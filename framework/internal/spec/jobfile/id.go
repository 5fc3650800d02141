package jobfile

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

const rootID = "/"

// MaxIDLength is that of a job's full id, in bytes.
const MaxIDLength = 200

var (
	idSegment = regexp.MustCompile(`^(|\.\.?|[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*)$`)
	accents   = regexp.MustCompile(`\pM`)
	notInID   = regexp.MustCompile(`[^a-z0-9-]+`)
	// routeWords follow an id in Marathon's URLs, so no id can end in one.
	routeWords = []string{"restart", "tasks", "versions"}
)

// readID returns the absolute id of an app or group that is listed in the group parent.
func readID(f *doc.Fields, parent string) (string, bool) {
	v, text, ok := f.Require("id", "a name is required", `add one, such as "id": "train"`)
	if !ok {
		return "", false
	}
	id := path.Join(parent, text)
	if path.IsAbs(text) {
		id = path.Clean(text)
	}
	switch last := path.Base(text); {
	case len(id) > MaxIDLength:
		v.Refuse(fmt.Sprintf("the full id is %d bytes long", len(id)), fmt.Sprintf("shorten it to %d", MaxIDLength))
	case last == ".", last == "..", slices.ContainsFunc(strings.Split(text, "/"), badSegment):
		v.Refuse(v.Describe()+" is not a valid id: its parts contain only a-z, 0-9, hyphens and dots, and start and end with a letter or digit",
			fmt.Sprintf("use %q", Respell(text)))
	case parent != rootID && !strings.HasPrefix(id, parent+"/"):
		v.Refuse(fmt.Sprintf("%q is not inside its group %q", id, parent), fmt.Sprintf("use %q", path.Join(parent, path.Base(id))))
	default:
		return id, true
	}
	return "", false
}

// readAppID is readID with the rules that apply only to apps. It returns "" for a refused id.
func readAppID(app *doc.Fields, parent string) string {
	id, ok := readID(app, parent)
	switch last := path.Base(id); {
	case !ok:
	case id == rootID:
		app.Peek("id").Refuse(`"/" alone is not a name`, `use one such as "/train"`)
	case slices.Contains(routeWords, last):
		app.Peek("id").Refuse(fmt.Sprintf("an id cannot end in %q, which the server's URLs use", last), fmt.Sprintf("use %q", id+"-job"))
	default:
		return id
	}
	return ""
}

func badSegment(segment string) bool { return !idSegment.MatchString(segment) }

// Respell returns a valid id that is close to text.
func Respell(text string) string {
	var segments []string
	plain := accents.ReplaceAllString(strings.ToLower(norm.NFKD.String(text)), "")
	for segment := range strings.SplitSeq(plain, "/") {
		var labels []string
		for label := range strings.SplitSeq(segment, ".") {
			if label = strings.Trim(notInID.ReplaceAllString(label, "-"), "-"); label != "" {
				labels = append(labels, label)
			}
		}
		if len(labels) > 0 {
			segments = append(segments, strings.Join(labels, "."))
		}
	}
	id := strings.Join(segments, "/")
	switch {
	case id == "", len(id) >= MaxIDLength:
		id = "train"
	case slices.Contains(routeWords, path.Base(id)):
		id += "-job"
	}
	if path.IsAbs(text) {
		return "/" + id
	}
	return id
}
