// Package report names the ways in which a task can end, and encodes what the
// executor tells the scheduler.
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
)

// TailBytes is how much of the end of standard error a report holds.
const TailBytes = 4 << 10

// ListingFile is the name of the listing in the sandbox.
const ListingFile = "tfmesos-devices.json"

// Together these limits keep a report under 64 KiB.
const (
	maxItems       = 64
	maxName        = 64
	maxPath        = 192
	maxDescription = 256
	maxSentence    = 2 << 10
)

// New returns a report of either part or both, with its lists and strings
// capped and its strings valid UTF-8, which protobuf insists on.
func New(listing *pb.Listing, outcome *pb.Outcome) *pb.Report {
	r := &pb.Report{}
	if l := listing; l != nil {
		r.Listing = &pb.Listing{
			Source: head(l.Source, maxName), Version: head(l.Version, maxName),
			Nodes: heads(l.Nodes, maxPath), Note: head(l.Note, maxSentence),
		}
		for _, d := range l.Devices[:min(len(l.Devices), maxItems)] {
			r.Listing.Devices = append(r.Listing.Devices, &pb.Device{
				Name: head(d.Name, maxName), Type: head(d.Type, maxName),
				MemoryBytes: d.MemoryBytes, Description: head(d.Description, maxDescription),
			})
		}
	}
	if o := outcome; o != nil {
		r.Outcome = &pb.Outcome{
			Cause: head(o.Cause, maxName), Reason: head(o.Reason, maxSentence),
			ExitCode: o.ExitCode, Signal: head(o.Signal, maxName),
			StderrTail: tail(o.StderrTail, TailBytes), BusyGpus: heads(o.BusyGpus, maxPath),
			RelayedStdout: o.RelayedStdout, RelayedStderr: o.RelayedStderr,
		}
	}
	return r
}

// GPUs caps a report's list of the GPUs that Mesos chose.
func GPUs(ids []string) []string { return heads(ids, maxName) }

// Usage caps what the samples show, which may be nil.
func Usage(u *pb.GPUUsage) *pb.GPUUsage {
	if u == nil {
		return nil
	}
	return &pb.GPUUsage{Used: GPUs(u.Used), Unknown: u.Unknown, Warnings: heads(u.Warnings, maxSentence/2)}
}

// Health caps a verdict's reason.
func Health(h *pb.Health) *pb.Health {
	return &pb.Health{Healthy: h.Healthy, Reason: head(h.Reason, maxSentence)}
}

// Encode returns a report made by New in the form of TaskStatus.data.
func Encode(r *pb.Report) []byte {
	data, _ := proto.Marshal(r) // fails only on invalid UTF-8
	return data
}

// WriteListing writes a listing as JSON into a folder.
func WriteListing(dir string, listing *pb.Listing) error {
	text, err := protojson.MarshalOptions{Multiline: true}.Marshal(New(listing, nil).Listing)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ListingFile), append(text, '\n'), 0o644)
}

func head(s string, size int) string {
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
		capped = append(capped, head(s, size))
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
