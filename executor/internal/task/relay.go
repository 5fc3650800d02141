package task

import (
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// relayTimeout runs out only where logs are rotated, or go somewhere else.
const relayTimeout = 2 * time.Second

// relay is a stream that reaches its file in the sandbox some time after it is
// written, as Docker's do. The last status must not overtake it: whoever hears
// that the task has ended reads its log for the last time.
type relay struct {
	pipe *os.File
	path string
	// size is the least that the file will have.
	size atomic.Int64
}

// relayed returns what to write to in place of a stream, and a function that waits until that has arrived.
func (t *Task) relayed(stream *os.File, name string) (w io.Writer, await func()) {
	r := &relay{pipe: stream, path: filepath.Join(t.sandbox(), name)}
	kind, err := stream.Stat()
	file, hidden := os.Stat(r.path) // an image's user may be unable to look
	if !t.launch.Container || err != nil || kind.Mode()&os.ModeNamedPipe == 0 || hidden != nil {
		return stream, func() {}
	}
	r.size.Store(file.Size())
	return r, r.await
}

func (r *relay) Write(p []byte) (int, error) {
	n, err := r.pipe.Write(p)
	r.size.Add(int64(n))
	return n, err
}

func (r *relay) await() {
	for deadline := time.Now().Add(relayTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if file, err := os.Stat(r.path); err != nil || file.Size() >= r.size.Load() {
			return
		}
	}
}
