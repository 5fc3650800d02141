package server

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxBuffered = 256 << 10
	// A line waits for room for at most maxLogWait. Then lines are dropped, with no wait, until the reader has caught up.
	maxLogWait = 500 * time.Millisecond
)

// logBuffer stands between the server and its standard error, which may block or be closed. Each Write is whole lines.
type logBuffer struct {
	out io.Writer
	// note returns the line that tells of so many dropped ones.
	note    func(lines int64) []byte
	dropped atomic.Int64

	mu     sync.Mutex
	queued []byte
	// written is closed once the write that is under way has ended. It is nil if there is none.
	written  chan struct{}
	dropping bool
	untold   int64
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.dropping && len(b.queued) >= maxBuffered && !b.await(time.After(maxLogWait)) && b.written != nil {
		b.dropping = true
	}
	if b.dropping {
		b.drop(p)
		return len(p), nil
	}
	if b.queued = append(b.queued, p...); b.written == nil {
		b.written = make(chan struct{})
		go b.drain()
	}
	return len(p), nil
}

// await reports whether the write that is under way has ended in time. It lets go of the lock meanwhile.
func (b *logBuffer) await(timeout <-chan time.Time) bool {
	written := b.written
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-written:
		return true
	case <-timeout:
		return false
	}
}

func (b *logBuffer) drop(lines []byte) {
	count := int64(bytes.Count(lines, []byte("\n")))
	b.untold += count
	b.dropped.Add(count)
}

// drain writes until nothing is queued. The note goes where the lines were dropped, or after the next write that succeeds.
func (b *logBuffer) drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.written != nil {
		lines, told := b.queued, int64(0)
		if b.queued = nil; len(lines) == 0 {
			lines, told, b.untold, b.dropping = b.note(b.untold), b.untold, 0, false
		}
		b.mu.Unlock()
		n, err := b.out.Write(lines)
		b.mu.Lock()
		if err != nil && told > 0 {
			b.untold += told
		} else if err != nil {
			b.drop(lines[n:])
		}
		close(b.written)
		if b.written = make(chan struct{}); len(b.queued) == 0 && (b.untold == 0 || err != nil) {
			b.written, b.dropping = nil, false
		}
	}
}

// flush returns once all is written, or after maxLogWait.
func (b *logBuffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for timeout := time.After(maxLogWait); b.written != nil; {
		if !b.await(timeout) {
			return
		}
	}
}

// flushing is for what is written just before the process ends.
type flushing struct {
	io.Writer
	buffer *logBuffer
}

func (f flushing) Write(p []byte) (int, error) {
	defer f.buffer.flush()
	return f.Writer.Write(p)
}
