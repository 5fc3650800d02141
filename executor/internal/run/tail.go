package run

import "sync"

// A Tail keeps the end of what is written to it.
type Tail struct {
	size int
	mu   sync.Mutex
	buf  []byte
}

// NewTail returns a Tail that keeps size bytes.
func NewTail(size int) *Tail { return &Tail{size: size} }

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = append(t.buf, t.end(p)...)
	if len(t.buf) > 2*t.size { // trimmed in place, so that a long log makes no garbage
		t.buf = append(t.buf[:0], t.end(t.buf)...)
	}
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.end(t.buf))
}

func (t *Tail) end(p []byte) []byte { return p[max(0, len(p)-t.size):] }
