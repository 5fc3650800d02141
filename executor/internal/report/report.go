// Package report bounds what the executor tells the scheduler.
package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/plain"
)

// TailBytes is how much of the end of standard error a report contains.
const TailBytes = 4 << 10

// ListingFile is the name of the listing in the sandbox.
const ListingFile = "tfmesos-devices.json"

// Together these limits keep a report under 72 KiB.
const (
	maxItems       = 64
	maxWarnings    = 8
	maxName        = 64
	maxPath        = 192
	maxDescription = 256
	maxSentence    = 2 << 10
)

// Cap returns a copy of a report, with its lists and strings capped and its strings valid UTF-8,
// which protobuf insists on. A discovery, a verdict and metrics are capped where they are made.
func Cap(r *pb.Report) *pb.Report {
	r = proto.CloneOf(r)
	if l := r.Listing; l != nil {
		l.Source, l.Version, l.Note = Head(l.Source, maxName), Head(l.Version, maxName), Head(l.Note, maxSentence)
		l.Nodes, l.Devices = heads(l.Nodes, maxPath), l.Devices[:min(len(l.Devices), maxItems)]
		for _, d := range l.Devices {
			d.Name, d.Type, d.Description = Head(d.Name, maxName), Head(d.Type, maxName), Head(d.Description, maxDescription)
		}
	}
	if o := r.Outcome; o != nil {
		o.Cause, o.Reason, o.Signal = Head(o.Cause, maxName), Head(plain.Text(o.Reason), maxSentence), Head(o.Signal, maxName)
		o.StderrTail, o.BusyGpus = tail(plain.Text(o.StderrTail), TailBytes), heads(o.BusyGpus, maxPath)
		o.Warnings, o.KeptDir = heads(o.Warnings[:min(len(o.Warnings), maxWarnings)], maxSentence/4), Head(o.KeptDir, maxSentence)
	}
	r.IsolatedGpus = heads(r.IsolatedGpus, maxName)
	CapUsage(r.Usage)
	return r
}

// CapUsage caps what the samples show, which may be nil.
func CapUsage(u *pb.GPUUsage) {
	if u != nil {
		u.Used, u.Warnings = heads(u.Used, maxName), heads(u.Warnings, maxSentence/2)
	}
}

// CapHealth caps a verdict's reason.
func CapHealth(h *pb.Health) { h.Reason = Head(h.Reason, maxSentence) }

// WriteListing writes a listing as JSON into a folder.
func WriteListing(dir string, listing *pb.Listing) error {
	text, err := protojson.MarshalOptions{Multiline: true}.Marshal(Cap(&pb.Report{Listing: listing}).Listing)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ListingFile), append(text, '\n'), 0o644)
}

// Head makes a string valid UTF-8, and cuts it to size bytes with an ellipsis.
func Head(s string, size int) string {
	const more = "…"
	s = strings.ToValidUTF8(s, string(utf8.RuneError))
	if len(s) <= size {
		return s
	}
	return strings.ToValidUTF8(s[:size-len(more)], "") + more
}

func heads(list []string, size int) []string {
	var capped []string
	for _, s := range list[:min(len(list), maxItems)] {
		capped = append(capped, Head(s, size))
	}
	return capped
}

func tail(s string, size int) string {
	s = strings.ToValidUTF8(s, string(utf8.RuneError))
	return strings.ToValidUTF8(s[max(0, len(s)-size):], "")
}

// Memory names a job's memory limit in a reason.
func Memory(mib float64) string {
	if mib <= 0 {
		return `"mem"`
	}
	return fmt.Sprintf(`"mem" (now %.0f MiB)`, mib)
}
