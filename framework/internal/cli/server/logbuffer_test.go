package server

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// stderr takes writes once open is closed, unless it is broken.
type stderr struct {
	strings.Builder
	open   chan struct{}
	broken bool
}

func (s *stderr) Write(p []byte) (int, error) {
	if <-s.open; s.broken {
		return 0, syscall.EPIPE
	}
	return s.Builder.Write(p)
}

func newLogBuffer() (*logBuffer, *stderr) {
	out := &stderr{open: make(chan struct{})}
	return &logBuffer{out: out, note: func(lines int64) []byte { return fmt.Appendf(nil, "dropped %d\n", lines) }}, out
}

func writeLines(w io.Writer, count int) {
	for i := range count {
		fmt.Fprintf(w, "line %d\n", i)
	}
}

func TestABlockedLogCostsOneWaitAndCountsWhatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, out := newLogBuffer()
		start := time.Now()
		writeLines(b, 100_000)
		b.flush()
		assert.Equal(t, 2*maxLogWait, time.Since(start))

		close(out.open)
		b.flush()
		fmt.Fprintln(b, "after")
		b.flush()
		arrived := int64(strings.Count(out.String(), "line "))
		assert.Equal(t, 100_000-arrived, b.dropped.Load())
		assert.True(t, strings.HasSuffix(out.String(), fmt.Sprintf("line %d\ndropped %d\nafter\n", arrived-1, b.dropped.Load())))
	})
}

func TestALogThatIsReadLosesNothingOfABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, out := newLogBuffer()
		close(out.open)
		var want strings.Builder
		writeLines(io.MultiWriter(b, &want), 200_000)
		b.flush()
		assert.True(t, want.String() == out.String())
	})
}

func TestLinesThatCannotBeWrittenAreToldOfOnceOneCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, out := newLogBuffer()
		out.broken = true
		close(out.open)
		writeLines(b, 3)
		b.flush()
		out.broken = false
		fmt.Fprintln(b, "after")
		b.flush()
		assert.Equal(t, "after\ndropped 3\n", out.String())
	})
}
