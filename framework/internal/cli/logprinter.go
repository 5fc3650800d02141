package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfmesos/tfmesos/framework/client"
)

const (
	// keptDir, in a run's output folder, has the logs and result of a submit that was its own framework.
	keptDir = "tfmesos"
	// maxLine is how much of an unfinished line waits for its end, so that the line gets one prefix.
	maxLine = 64 << 10
	// maxReads bounds the reads of a live log in one poll, so that no task keeps the others waiting.
	maxReads = 16
)

// logPrinter copies tasks' logs to the terminal, each byte once.
type logPrinter struct {
	printer *printer
	client  *client.Client
	// wanted selects the attempts to show; nil means all.
	wanted func(client.Task, client.Attempt) bool
	// oneTask says that wanted selects a single task, whose lines need no prefix.
	oneTask bool
	// tail, unless negative, is the number of lines to start with.
	tail int
	// keep asks for a copy in the run's output folder.
	keep bool

	manyJobs bool
	// whole asks for all that a live task has written so far, at once.
	whole   bool
	mu      sync.Mutex
	cursors map[cursorKey]*cursor
	// missed is set when some log could not be read.
	missed atomic.Bool
}

// newLogPrinter returns a printer of all that the jobs' tasks write.
func (p *printer) newLogPrinter(c *client.Client, jobs []client.Job) *logPrinter {
	return &logPrinter{printer: p, client: c, tail: -1, manyJobs: len(jobs) > 1, cursors: map[cursorKey]*cursor{}}
}

type cursorKey struct {
	attemptID string
	stream    client.Stream
}

// cursor is a position in one log.
type cursor struct {
	cursorKey
	out            io.Writer
	prefix, copyTo string
	offset         int64
	partial        []byte
	begun, done    bool
	warned         bool
}

// show prints the job's logs so far or, with follow, until its end. If a log could not be read, it exits as out of reach.
func (p *logPrinter) show(ctx context.Context, jobs []client.Job, follow bool) (err error) {
	if follow {
		_, err = (&follower{printer: p.printer, client: p.client, logs: p}).followOrDetach(ctx, jobs)
	} else {
		p.whole = true
		err = fromServer(p.print(ctx, jobs[0]))
		p.flush()
	}
	switch {
	case err == nil && p.missed.Load():
		return exitError{code: exitUnreachable}
	case err == nil && len(p.cursors) == 0:
		p.printer.say("no logs to show: %s", headline(jobs[0]))
	}
	return err
}

// print shows what is new in the job's logs. It fails only if the server does.
func (p *logPrinter) print(ctx context.Context, job client.Job) error {
	for _, task := range job.Tasks {
		for _, attempt := range launched(task) {
			// A staging task has written nothing, and the agent of an unreachable one would not answer.
			quiet := attempt.State == client.TaskStaging || attempt.State == client.TaskUnreachable
			if quiet || p.wanted != nil && !p.wanted(task, attempt) {
				continue
			}
			for _, stream := range []client.Stream{client.Stdout, client.Stderr} {
				if err := p.advance(ctx, p.cursor(job, task, attempt, stream), attempt); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (p *logPrinter) cursor(job client.Job, task client.Task, attempt client.Attempt, stream client.Stream) *cursor {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := cursorKey{attempt.ID, stream}
	if c := p.cursors[key]; c != nil {
		return c
	}
	c := &cursor{cursorKey: key, out: p.printer.Out, prefix: p.prefix(job, task)}
	if stream == client.Stderr || p.printer.json() {
		c.out = p.printer.Err
	}
	if p.printer.muted != nil && p.printer.muted(task) {
		c.out = io.Discard
	}
	if p.keep {
		name := fmt.Sprintf("%s-%d.%d.%s", task.Role, task.Index, attempt.Number, stream)
		if task.Experiment != nil {
			name = fmt.Sprintf("%d.%s", *task.Experiment, name)
		}
		c.copyTo = filepath.Join(job.OutputDir, keptDir, name)
	}
	p.cursors[key] = c
	return c
}

func (p *logPrinter) advance(ctx context.Context, c *cursor, attempt client.Attempt) error {
	ended := attempt.State.Ended()
	for reads := 0; !c.done && (ended || p.whole || reads < maxReads); reads++ {
		data, next, err := p.read(ctx, c)
		// A token that is refused for this log would be refused for the others.
		if status := statusOf(err); serverAway(err) || status == http.StatusUnauthorized || status == http.StatusForbidden {
			return err
		}
		if err != nil {
			p.miss(c, attempt, err)
			break
		}
		// An answer that is not full has reached the end, however fast the task writes on.
		caughtUp := len(data) < client.MaxLogChunk/2
		c.offset, c.begun = next, true
		c.write(data)
		if err := c.save(data); err != nil {
			p.printer.say("warning: cannot keep a copy of the log: %v", err)
			c.copyTo = ""
		}
		if caughtUp {
			break
		}
	}
	if ended && !c.done {
		c.done = true
		c.flush()
	}
	return nil
}

func (p *logPrinter) read(ctx context.Context, c *cursor) ([]byte, int64, error) {
	if !c.begun && p.tail >= 0 {
		return p.client.LogTail(ctx, c.attemptID, c.stream, p.tail)
	}
	return p.client.Log(ctx, c.attemptID, c.stream, c.offset)
}

// miss tells the user once that a log cannot be read, unless the task never got as far as having one.
func (p *logPrinter) miss(c *cursor, attempt client.Attempt, err error) {
	if c.warned || attempt.StartedAt.IsZero() && statusOf(err) == http.StatusNotFound {
		return
	}
	c.warned = true
	p.printer.say("warning: %v", err)
	p.missed.Store(true)
}

// flush ends the unfinished lines of logs that are still growing.
func (p *logPrinter) flush() {
	for _, c := range p.cursors {
		c.flush()
	}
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
	file, err := os.OpenFile(c.copyTo, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// prefix names only as much as tells a task from the others.
func (p *logPrinter) prefix(job client.Job, task client.Task) string {
	var parts []string
	if p.manyJobs {
		parts = append(parts, job.ID)
	}
	if task.Experiment != nil {
		parts = append(parts, fmt.Sprint("#", *task.Experiment))
	}
	if len(job.Tasks) > max(len(job.Experiments), 1) || task.Address != "" {
		parts = append(parts, memberName(task))
	}
	if len(parts) == 0 || p.oneTask {
		return ""
	}
	return "[" + printable(strings.Join(parts, " ")) + "] "
}
