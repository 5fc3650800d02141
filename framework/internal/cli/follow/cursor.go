package follow

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
)

// maxLine is how much of an unfinished line waits for its end, so that the line gets one prefix.
const maxLine = 64 << 10

type cursorKey struct {
	attemptID string
	stream    client.Stream
}

// cursor is a position in one log.
type cursor struct {
	cursorKey
	// job is the id of its job, and attempt the latest that is known of its attempt. Gone says that the job no longer lists that.
	job     string
	attempt client.Attempt
	gone    bool
	// timed says that it reads the copy with times. Untimed says that it would, but there is none, which is yet to be told.
	timed, untimed bool
	out            io.Writer
	prefix         string
	// copyTo names its copy in the output folder, if it has one.
	outputDir, copyTo string
	offset            int64
	tail              int
	partial           []byte
	begun, due, done  bool
	warned            bool
}

// write passes a lone task's output through as it is, and other tasks' line by line.
func (c *cursor) write(data []byte) {
	if c.prefix == "" {
		_, _ = c.out.Write(data) // a closed terminal is no reason to stop following
		return
	}
	c.partial = append(c.partial, data...)
	var lines []byte
	for {
		// A progress bar ends its lines with a carriage return alone.
		end := bytes.IndexAny(c.partial, "\r\n")
		if end < 0 || c.partial[end] == '\r' && end == len(c.partial)-1 {
			break
		}
		if c.partial[end] == '\r' && c.partial[end+1] == '\n' {
			end++
		}
		lines = append(append(lines, c.prefix...), c.partial[:end+1]...)
		c.partial = c.partial[end+1:]
	}
	_, _ = c.out.Write(lines)
	if len(c.partial) > maxLine {
		c.flush()
	}
}

func (c *cursor) flush() {
	if len(c.partial) > 0 {
		fmt.Fprintf(c.out, "%s%s\n", c.prefix, c.partial)
		c.partial = nil
	}
}

func (c *cursor) save(data []byte) error {
	if c.copyTo == "" || len(data) == 0 {
		return nil
	}
	folder, err := kept.Open(c.outputDir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Append(c.copyTo, data), folder.Close())
}
