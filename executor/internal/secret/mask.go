// Package secret hands a task its secrets, and keeps their values out of its logs and reports.
package secret

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"

	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	standIn = "[secret]"
	// A shorter value, or a shorter line of one with several, is too common a text to hide.
	minValue = 4
	minLine  = 16
)

// A Mask is the texts to hide, the longest first. An empty one changes nothing.
type Mask [][]byte

// NewMask hides each value, and each line of it, since a program may indent or prefix them.
func NewMask(secrets []*pb.Secret) Mask {
	var m Mask
	for _, secret := range secrets {
		if value := bytes.TrimSpace(secret.Value); len(value) >= minValue {
			m = append(m, value, bytes.ReplaceAll(value, []byte("\n"), []byte("\r\n"))) // as a terminal shows it
		}
		for line := range bytes.Lines(secret.Value) {
			if line = bytes.TrimSpace(line); len(line) >= minLine {
				m = append(m, line)
			}
		}
	}
	slices.SortFunc(m, func(a, b []byte) int { return cmp.Or(len(b)-len(a), bytes.Compare(a, b)) })
	return slices.CompactFunc(m, bytes.Equal)
}

// Writer hides the texts in a stream, wherever its writes divide them.
type Writer struct {
	to io.Writer
	// byStart has the texts under their first byte.
	byStart [256]Mask

	mu sync.Mutex
	// pending may be the start of a text.
	pending []byte
}

// Writer returns a writer to w, which must be flushed at the end.
func (m Mask) Writer(w io.Writer) *Writer {
	masked := &Writer{to: w}
	for _, text := range m {
		masked.byStart[text[0]] = append(masked.byStart[text[0]], text)
	}
	return masked
}

func (w *Writer) Write(p []byte) (int, error) { return len(p), w.pass(p, false) }

// Flush writes what was kept back in case more would follow.
func (w *Writer) Flush() error { return w.pass(nil, true) }

func (w *Writer) pass(data []byte, last bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	data = append(w.pending, data...)
	out := make([]byte, 0, len(data))
	w.pending = nil
scan:
	for len(data) > 0 {
		for _, text := range w.byStart[data[0]] {
			if bytes.HasPrefix(data, text) {
				out, data = append(out, standIn...), data[len(text):]
				continue scan
			}
			if !last && bytes.HasPrefix(text, data) {
				w.pending = bytes.Clone(data)
				break scan
			}
		}
		out, data = append(out, data[0]), data[1:]
	}
	if len(out) == 0 {
		return nil
	}
	_, err := w.to.Write(out)
	return err
}

// Text hides the texts in a string.
func (m Mask) Text(text string) string {
	if len(m) == 0 {
		return text
	}
	var out bytes.Buffer
	_ = m.Writer(&out).pass([]byte(text), true) // into memory
	return string(bytes.ToValidUTF8(out.Bytes(), nil))
}

// Report hides the texts in those fields of a report that can quote what a task printed.
// Metrics are masked as they are read. The others are codes and ids, which must stay as they are.
func (m Mask) Report(r *pb.Report) {
	if o := r.Outcome; o != nil {
		o.Reason, o.StderrTail = m.Text(o.Reason), m.Text(o.StderrTail)
		for i, warning := range o.Warnings {
			o.Warnings[i] = m.Text(warning)
		}
	}
	if r.Listing != nil {
		r.Listing.Note = m.Text(r.Listing.Note)
	}
	if r.Health != nil {
		r.Health.Reason = m.Text(r.Health.Reason)
	}
}
