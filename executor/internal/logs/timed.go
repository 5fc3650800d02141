package logs

import (
	"bytes"
	"os"
	"time"
)

// timeLayout is that of docker logs --timestamps.
const timeLayout = "2006-01-02T15:04:05.000000000Z "

// timed is a copy of a log, with the time at which each line began before it. It is a file of its own, and no index of
// offsets, since Mesos and Docker also write to the plain one, and may rotate it.
type timed struct {
	file    *os.File
	log     *Log
	midLine bool
	stamped []byte
}

// CopyWithTimes has a timed copy written from now on, within the same limits.
func (l *Log) CopyWithTimes(to *os.File) { l.timed = &timed{file: to, log: New(l.name, to, l.limits)} }

// TimedFile returns the file of that copy, or nil.
func (l *Log) TimedFile() *os.File {
	if l.timed == nil {
		return nil
	}
	return l.timed.file
}

func (t *timed) write(p []byte) {
	now := time.Now().UTC().Format(timeLayout)
	t.stamped = t.stamped[:0]
	for line := range bytes.Lines(p) {
		if !t.midLine {
			t.stamped = append(t.stamped, now...)
		}
		t.stamped, t.midLine = append(t.stamped, line...), line[len(line)-1] != '\n'
	}
	_, _ = t.log.Write(t.stamped) // which never fails
}
