// Package logs passes a task's output on to its log, and bounds the room that it takes there.
package logs

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

// Limits say how much of a stream reaches its log.
type Limits struct {
	// Head is how many bytes are passed on as they come.
	Head int64
	// After those, the latest Excerpt bytes are passed on now and then, and the last Tail bytes at the end.
	Excerpt, Tail int
	// Pause is the least time between excerpts.
	Pause time.Duration
}

// Default has the limits of a task's stdout, and of its stderr.
var Default = Limits{Head: 100 << 20, Excerpt: 64 << 10, Tail: 512 << 10, Pause: 10 * time.Second}

// slowdown makes the pause a hundredth of the time since the head ended, so that a year has about 1,100 excerpts.
const slowdown = 100

// A Log is one stream. It only ever appends, so that a reader's offset stays valid.
type Log struct {
	name   string
	to     io.Writer
	limits Limits
	timed  *timed // or nil

	mu sync.Mutex
	// taken counts what went into the head, and written all that reached the log.
	taken, written int64
	midLine        bool
	fullSince      time.Time
	// held is the end of the pending bytes, which have come since the last excerpt.
	held    []byte
	pending int64
	excerpt *time.Timer

	dropped, lost int64
	failure       error
}

// New returns a log for the stream of that name.
func New(name string, to io.Writer, limits Limits) *Log {
	return &Log{name: name, to: to, limits: limits}
}

// Write never fails, so that a full disk costs log lines and not the task.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timed != nil { // first, so that whoever sees this log grow finds the lines there too
		l.timed.write(p)
	}
	head := int(min(int64(len(p)), l.limits.Head-l.taken))
	l.taken += int64(head)
	l.pass(p[:head])
	if head < len(p) {
		l.hold(p[head:])
	}
	return len(p), nil
}

func (l *Log) hold(p []byte) {
	l.pending += int64(len(p))
	if l.held == nil { // growing to this size would take several times as much
		l.held = make([]byte, 0, l.limits.Tail*3/2)
	}
	if p = end(p, l.limits.Tail); len(l.held)+len(p) > cap(l.held) {
		l.held = append(l.held[:0], end(l.held, l.limits.Tail-len(p))...)
	}
	l.held = append(l.held, p...)
	if l.fullSince.IsZero() {
		l.fullSince = time.Now()
	}
	if l.excerpt == nil {
		l.excerpt = time.AfterFunc(max(l.limits.Pause, time.Since(l.fullSince)/slowdown), func() { l.release(l.limits.Excerpt) })
	}
}

// release passes on the end of what is pending, and says how much it leaves out.
func (l *Log) release(size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.excerpt == nil {
		return
	}
	l.excerpt.Stop()
	text := end(l.held, size)
	if int64(len(text)) < l.pending {
		if _, rest, _ := bytes.Cut(text, []byte("\n")); len(rest) > 0 {
			text = rest
		}
		if l.midLine {
			l.pass([]byte("\n"))
		}
		dropped := l.pending - int64(len(text))
		l.dropped += dropped
		l.pass(fmt.Appendf(nil, "tfmesos: %d bytes of %s were dropped here, since the log is past its limit of %d MiB\n", dropped, l.name, l.limits.Head>>20))
	}
	l.pass(text)
	l.held, l.pending, l.excerpt = l.held[:0], 0, nil
}

func (l *Log) pass(p []byte) {
	if len(p) == 0 {
		return
	}
	n, err := l.to.Write(p)
	l.written, l.midLine = l.written+int64(n), p[len(p)-1] != '\n'
	if err != nil {
		l.lost, l.failure = l.lost+int64(len(p)-n), err
	}
}

// Finish passes on the end of the stream. It returns the number of bytes in the log, and a sentence for each way in which it is incomplete.
func (l *Log) Finish() (written int64, warnings []string) {
	if l.timed != nil {
		l.timed.log.release(l.limits.Tail)
	}
	l.release(l.limits.Tail)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped > 0 {
		warnings = append(warnings, fmt.Sprintf("The task's %s passed its limit of %d MiB, and %d bytes of it were dropped; write long output to a file in $TFMESOS_OUTPUT_DIR.",
			l.name, l.limits.Head>>20, l.dropped))
	}
	if l.lost > 0 {
		warnings = append(warnings, fmt.Sprintf("%d bytes of the task's %s are not in its log (%v); check the agent's disk.", l.lost, l.name, l.failure))
	}
	return l.written, warnings
}

func end(p []byte, size int) []byte { return p[max(0, len(p)-size):] }
