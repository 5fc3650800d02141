package kept

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	// agentPatience is how long to wait for an agent where a copy will do.
	agentPatience = 3 * time.Second
	// atEnd is the offset of a question about a log's last lines.
	atEnd = math.MaxInt64
)

// Reader is the Logs of the agents, with the copies that a Keeper has made for whatever they cannot give. Offsets are the same in both.
type Reader struct {
	Agents    Logs
	RunOfTask func(attemptID string) *job.Run

	failedAt sync.Map // by agent
}

// ReadLog implements Logs.
func (r *Reader) ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) (data []byte, next int64, err error) {
	err = r.read(ctx, sandbox, stream, offset, func(ctx context.Context) (err error) {
		data, next, err = r.Agents.ReadLog(ctx, sandbox, stream, offset, length)
		return err
	}, func(log logCopy) (err error) {
		from := max(offset, log.start)
		data, err = io.ReadAll(io.NewSectionReader(log, from-log.start, length))
		if next = from + int64(len(data)); log.restOn != "" && next >= log.start+log.size {
			// This line takes no offsets, since the agent may come back with the rest.
			data = fmt.Appendf(bytes.TrimSuffix(data, []byte("\n")), "\ntfmesos: the server's copy of this %s ends here, and the agent on %s does not give the rest\n",
				strings.TrimSuffix(stream, timedSuffix), log.restOn)
		}
		return err
	})
	return data, next, err
}

// TailOffset implements Logs.
func (r *Reader) TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (offset int64, err error) {
	err = r.read(ctx, sandbox, stream, atEnd, func(ctx context.Context) (err error) {
		offset, err = r.Agents.TailOffset(ctx, sandbox, stream, lines)
		return err
	}, func(log logCopy) (err error) {
		offset, err = log.tail(lines)
		return err
	})
	return offset, err
}

// read asks the agent only for what a copy may lack: a start that was cut off, or something after its end.
func (r *Reader) read(ctx context.Context, sandbox msg.Sandbox, stream string, offset int64,
	fromAgent func(context.Context) error, fromCopy func(logCopy) error,
) error {
	log, found := openCopy(r.RunOfTask(sandbox.ExecutorID), sandbox.ExecutorID, client.Stream(stream))
	if !found {
		return fromAgent(ctx)
	}
	defer log.Close()
	if log.restOn != "" && offset >= log.start+log.size && offset != atEnd {
		return fromAgent(ctx)
	}
	if at, failed := r.failedAt.Load(sandbox.AgentURL); log.uncut && offset < log.start+log.size || failed && time.Since(at.(time.Time)) < agentAway {
		return fromCopy(log)
	}
	limited, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	err := fromAgent(limited)
	if err == nil || ctx.Err() != nil {
		return err
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
		r.failedAt.Store(sandbox.AgentURL, time.Now())
	}
	return fromCopy(log)
}

// logCopy is a log that has been kept. Its first byte has the offset start.
type logCopy struct {
	*os.File
	start, size int64
	uncut       bool
	// restOn is the attempt's host, if the copy was made while it ran.
	restOn string
}

func openCopy(run *job.Run, attemptID string, stream client.Stream) (log logCopy, found bool) {
	if run == nil {
		return log, false
	}
	task := run.TaskOf(attemptID)
	a := task.Attempt(attemptID)
	pending := PendingOf(run.SubmissionDir())
	if checkOwn(filepath.Dir(pending)) != nil {
		return log, false
	}
	name := filepath.Join(pending, Dir, pendingName(run, task, a.Number, stream))
	var sizes logSizes
	var starts logStarts
	_ = readJSON(filepath.Join(pending, Dir, startsName(run, task, a.Number)), &starts) // it is gone once the copies are whole
	start, live := starts[stream]
	err := readJSON(filepath.Join(pending, Dir, sizesName(run, task, a.Number)), &sizes)
	if _, had := sizes[stream]; live {
		sizes, log.restOn = nil, a.Host
	} else if !a.State.Ended() || err == nil && !had {
		return log, false
	} else if err != nil && run.Spec.Sweep != nil && run.Retriable() {
		return log, false // where no sizes were written, the file may be its retry's
	}

	if log.File, err = os.Open(name); errors.Is(err, fs.ErrNotExist) && sizes != nil && sizes[stream].Kept == 0 {
		log.File, err = os.Open(os.DevNull)
	}
	if err != nil {
		return log, false
	}
	info, err := log.Stat()
	if err != nil {
		_ = log.Close() // it was only read
		return log, false
	}
	log.size = info.Size()
	log.start = max(start, sizes[stream].OnAgent-log.size)
	log.uncut = sizes != nil && !sizes[stream].Cut
	return log, true
}

func readJSON(name string, value any) error {
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// tail returns the offset of the last lines.
func (l logCopy) tail(lines int) (int64, error) {
	if lines == 0 {
		return l.start + l.size, nil
	}
	page := make([]byte, 64<<10)
	// The last byte is left out: if it is a newline, it starts no line.
	for end := l.size - 1; end > 0; end -= int64(len(page)) {
		from := max(0, end-int64(len(page)))
		text := page[:end-from]
		if _, err := l.ReadAt(text, from); err != nil {
			return 0, err
		}
		for at := bytes.LastIndexByte(text, '\n'); at >= 0; at = bytes.LastIndexByte(text[:at], '\n') {
			if lines--; lines == 0 {
				return l.start + from + int64(at) + 1, nil
			}
		}
	}
	return l.start, nil
}
