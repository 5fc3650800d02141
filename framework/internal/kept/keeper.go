package kept

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const (
	// attemptsKept is how many of a task's last attempts have their logs kept.
	attemptsKept = 3
	// Of a log, the end is kept: at most maxLog, and a tenth of what is free on the disk, or minLog if that is more.
	maxLog, minLog, shareOfFree = 64 << 20, 64 << 10, 10
	// agentAway is how long an agent that has not answered is left alone.
	agentAway = time.Minute
)

// Logs reads tasks' logs from their agents. An error that concerns only one log wraps fs.ErrNotExist or fs.ErrInvalid.
type Logs interface {
	ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) (data []byte, next int64, err error)
	TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (int64, error)
}

// A Keeper fills a server's Folders. It is not safe for concurrent use.
type Keeper struct {
	Logs Logs
	// Sandbox locates an attempt's logs.
	Sandbox func(*job.Attempt) msg.Sandbox

	failedAt map[string]time.Time // by agent
}

// Keep writes the logs of a job's runs, which have ended, and its record once all have. They wait for Deliver. With onlyMissing
// it skips what has been written since its end. An output folder or a sandbox that has been removed is no error.
func (k *Keeper) Keep(ctx context.Context, j *view.Job, runs []*job.Run, onlyMissing bool) error {
	return k.keep(ctx, openPending, j, runs, onlyMissing)
}

// Complete writes what Deliver has not brought, straight into the output folder.
func (k *Keeper) Complete(ctx context.Context, j *view.Job) error {
	return k.keep(ctx, Open, j, j.Runs, true)
}

func (k *Keeper) keep(ctx context.Context, open func(string) (*Folder, error), j *view.Job, runs []*job.Run, onlyMissing bool) error {
	folder, err := open(j.OutputDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()

	var first error
	write := func(name string, since time.Time, do func() error) {
		if onlyMissing && folder.Has(name, since) {
			return
		}
		if err := do(); first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
	}
	for _, run := range runs {
		for _, task := range run.Tasks {
			for _, a := range task.Attempts[max(0, len(task.Attempts)-attemptsKept):] {
				for _, stream := range []client.Stream{client.Stdout, client.Stderr} {
					name := logName(run, task, a, stream)
					write(name, a.EndedAt, func() error { return k.keepLog(ctx, folder, name, a, string(stream)) })
				}
			}
		}
	}
	if j.Ended() {
		// As anyone may see it: with no command, environment or parameter that all experiments share.
		shown := j.Show(nil, false)
		write(RecordFile, shown.EndedAt, func() error { return folder.WriteRecord(shown) })
	}
	return first
}

func logName(run *job.Run, task *job.Task, a *job.Attempt, stream client.Stream) string {
	switch {
	case run.Spec.Sweep != nil:
		return LogName(&run.Experiment, task.Role, task.Index, a.Number, stream)
	case run.Service != nil: // its versions share a folder
		return run.ID + "." + LogName(nil, task.Role, task.Index, a.Number, stream)
	}
	return LogName(nil, task.Role, task.Index, a.Number, stream)
}

// keepLog writes no file for an empty log.
func (k *Keeper) keepLog(ctx context.Context, folder *Folder, name string, a *job.Attempt, stream string) error {
	sandbox := k.Sandbox(a)
	if time.Since(k.failedAt[sandbox.AgentURL]) < agentAway {
		return fmt.Errorf("the agent on %s does not answer", a.Host)
	}
	size, err := k.Logs.TailOffset(ctx, sandbox, stream, 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
		if k.failedAt == nil {
			k.failedAt = map[string]time.Time{}
		}
		k.failedAt[sandbox.AgentURL] = time.Now()
	}
	if err != nil || size == 0 {
		return err
	}
	space, err := disk.Measure(folder.root.Name())
	if err != nil {
		return err
	}
	most := int64(maxLog)
	if space.Size > 0 {
		most = min(maxLog, max(minLog, space.Free/shareOfFree))
	}

	sandbox.Expected = job.LogSizes{} // it has arrived by now
	return folder.Write(name, func(w io.Writer) (err error) {
		offset := max(0, size-most)
		if offset > 0 {
			_, err = fmt.Fprintf(w, "tfmesos: dropped the first %d bytes of this log, to keep its last %d\n", offset, most)
		}
		for err == nil && offset < size {
			data, next, readErr := k.Logs.ReadLog(ctx, sandbox, stream, offset, client.MaxLogChunk)
			if readErr != nil || next <= offset {
				return readErr
			}
			offset = next
			_, err = w.Write(data)
		}
		return err
	})
}
