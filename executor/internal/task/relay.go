package task

import (
	"io"
	"os"
	"sync/atomic"
)

// relay is a stream that reaches its file in the sandbox some time after it is written, as Docker's
// do. The last status may overtake it, so it carries the count, for which a reader of the log can wait.
type relay struct {
	pipe    *os.File
	written atomic.Int64
}

// relayed returns what to write to in place of a stream, and how much of that is relayed.
func (t *Task) relayed(stream *os.File) (w io.Writer, written func() int64) {
	r := &relay{pipe: stream}
	if kind, err := stream.Stat(); !t.launch.Container || err != nil || kind.Mode()&os.ModeNamedPipe == 0 {
		return stream, r.written.Load
	}
	return r, r.written.Load
}

func (r *relay) Write(p []byte) (int, error) {
	n, err := r.pipe.Write(p)
	r.written.Add(int64(n))
	return n, err
}
