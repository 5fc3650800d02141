// Package secret hands a task its secrets, and keeps their values out of its logs and reports.
package secret

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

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
			m = append(m, value)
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
	// held may be the start of a text.
	held []byte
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

// Flush writes what was held back in case more would follow.
func (w *Writer) Flush() error { return w.pass(nil, true) }

func (w *Writer) pass(data []byte, last bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	data = append(w.held, data...)
	out := make([]byte, 0, len(data))
	w.held = nil
scan:
	for len(data) > 0 {
		for _, text := range w.byStart[data[0]] {
			if bytes.HasPrefix(data, text) {
				out, data = append(out, standIn...), data[len(text):]
				continue scan
			}
			if !last && bytes.HasPrefix(text, data) {
				w.held = bytes.Clone(data)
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

// freeText names the fields of a report that can quote what a task printed. The others are codes and ids, which must stay as they are.
var freeText = []protoreflect.Name{"reason", "stderr_tail", "note", "text"}

// Report hides the texts in an encoded report.
func (m Mask) Report(data []byte) []byte {
	var report pb.Report
	if len(m) == 0 || proto.Unmarshal(data, &report) != nil {
		return data
	}
	m.message(report.ProtoReflect())
	data, _ = proto.Marshal(&report) // fails only on invalid UTF-8
	return data
}

func (m Mask) message(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
		case field.IsList():
			for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
				m.message(value.List().Get(i).Message())
			}
		case field.Message() != nil:
			m.message(value.Message())
		case field.Kind() == protoreflect.StringKind && slices.Contains(freeText, field.Name()):
			message.Set(field, protoreflect.ValueOfString(m.Text(value.String())))
		}
		return true
	})
}
