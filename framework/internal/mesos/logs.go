package mesos

import (
	"bytes"
	"context"
	"regexp"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	// maxTail is how far back a tail reaches.
	maxTail  = 64 << 20
	pageSize = 64 << 10
)

// preamble matches what Mesos writes to a sandbox's files on the way to a
// successful launch: its fetcher's progress and its launcher's.
var preamble = regexp.MustCompile(`\A(?:[IW]\d{4,8} [\d:.]+ +\d+ (?:fetcher|logging|launch)\.cpp:\d+\] .*\n|` + containerizerProgress + `.*\n)+`)

// ReadLog returns the next piece of a task's stdout or stderr, and the offset
// that follows it. Offset 0 is the first byte after Mesos's own preamble.
func (c *Client) ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) ([]byte, int64, error) {
	c.awaitOutput(ctx, sandbox, stream)
	data, _, err := c.ReadFile(ctx, sandbox, stream, offset, length)
	next := offset + int64(len(data))
	if offset == 0 {
		data = data[len(preamble.Find(data)):]
	}
	return data, next, err
}

// awaitOutput lets what Docker is still relaying reach the file, since whoever has heard of a task's
// end reads its log for the last time. It gives up only where logs are rotated, or go somewhere else.
func (c *Client) awaitOutput(ctx context.Context, sandbox msg.Sandbox, stream string) {
	const patience, pause = 2 * time.Second, 10 * time.Millisecond
	expected := sandbox.Expected.Stdout
	if stream == "stderr" {
		expected = sandbox.Expected.Stderr
	}
	for deadline := time.Now().Add(patience); expected > 0 && time.Now().Before(deadline); time.Sleep(pause) {
		head, size, err := c.ReadFile(ctx, sandbox, stream, 0, pageSize)
		if err != nil || size-int64(len(preamble.Find(head))) >= expected {
			return
		}
	}
}

// TailOffset returns the offset from which ReadLog gives the last lines of a stream.
func (c *Client) TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (int64, error) {
	c.awaitOutput(ctx, sandbox, stream)
	head, size, err := c.ReadFile(ctx, sandbox, stream, 0, pageSize)
	if err != nil || lines == 0 {
		return size, err
	}
	first := max(int64(len(preamble.Find(head))), size-maxTail)
	// The last byte is left out: if it is a newline, it starts no line.
	for end := size - 1; end > first; end -= pageSize {
		start := max(first, end-pageSize)
		page, _, err := c.ReadFile(ctx, sandbox, stream, start, end-start)
		if err != nil {
			return 0, err
		}
		for at := bytes.LastIndexByte(page, '\n'); at >= 0; at = bytes.LastIndexByte(page[:at], '\n') {
			if lines--; lines == 0 {
				return start + int64(at) + 1, nil
			}
		}
	}
	return first, nil
}
