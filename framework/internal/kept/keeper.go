package kept

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const (
	// Of a log, the end is kept: at most maxLog, and a tenth of what is free on the disk, or minLog if that is more.
	maxLog, minLog, shareOfFree = 64 << 20, 64 << 10, 10
	minCut                      = 128
	timedSuffix                 = ".timed"
	// forgottenAtOnce bounds the attempts that can have left the record since the last look.
	forgottenAtOnce = 100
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

// Ended names tasks of a run that have an attempt which has ended.
type Ended struct {
	Run   *job.Run
	Tasks []*job.Task
}

// All returns every task of the runs.
func All(runs []*job.Run) (all []Ended) {
	for _, run := range runs {
		all = append(all, Ended{run, run.Tasks})
	}
	return all
}

// Keep writes the logs of the attempts that have ended, unless it has done so before, and the job's record once all of its runs have.
// They wait for Deliver. An output folder or a sandbox that has been removed is no error.
func (k *Keeper) Keep(ctx context.Context, j *view.Job, ended []Ended) error {
	return keepIn(openPending, j, ended, func(folder *Folder, run *job.Run, task *job.Task, a *job.Attempt) error {
		if a == task.Attempts[0] {
			forgetBefore(folder, run, task, a.Number)
		}
		if folder.Has(sizesName(run, task, a.Number), a.EndedAt) { // one that was given up may come back, and end again
			return nil
		}
		var first error
		sizes := logSizes{}
		for _, stream := range client.Streams {
			// A timed log comes after its plain one, and is missing or empty if that is.
			if plain := client.Stream(strings.TrimSuffix(string(stream), timedSuffix)); plain != stream && sizes[plain].OnAgent == 0 {
				if size, found := sizes[plain]; found {
					sizes[stream] = size
				}
			} else if size, err := k.keepLog(ctx, folder, pendingName(run, task, a.Number, stream), a, stream); err == nil {
				sizes[stream] = size
			} else if !errors.Is(err, fs.ErrNotExist) {
				first = cmp.Or(first, err)
			}
		}
		if first != nil || len(sizes) == 0 { // an agent that is recovering does not know its sandboxes yet
			return first
		}
		_ = folder.root.Remove(startsName(run, task, a.Number)) // a short attempt has none
		return folder.Write(sizesName(run, task, a.Number), func(w io.Writer) error { return json.NewEncoder(w).Encode(sizes) })
	})
}

// Complete writes what Deliver has not brought, straight into the output folder.
func (k *Keeper) Complete(ctx context.Context, j *view.Job) error {
	return keepIn(Open, j, All(j.Runs), func(folder *Folder, run *job.Run, task *job.Task, a *job.Attempt) (first error) {
		for _, stream := range []client.Stream{client.Stdout, client.Stderr} {
			if name := logName(run, task, a.Number, stream); !folder.Has(name, a.EndedAt) {
				if _, err := k.keepLog(ctx, folder, name, a, stream); !errors.Is(err, fs.ErrNotExist) {
					first = cmp.Or(first, err)
				}
			}
		}
		return first
	})
}

func keepIn(open func(string) (*Folder, error), j *view.Job, ended []Ended, keep func(*Folder, *job.Run, *job.Task, *job.Attempt) error) error {
	folder, err := open(j.OutputDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()

	for _, e := range ended {
		for _, task := range e.Tasks {
			for _, a := range task.Attempts {
				if a.State.Ended() {
					err = cmp.Or(err, keep(folder, e.Run, task, a))
				}
			}
		}
	}
	if j.Ended() {
		// As anyone may see it: with no command, environment or parameter that all experiments share.
		if shown := j.Show(nil, false); !folder.Has(RecordFile, shown.EndedAt) {
			err = cmp.Or(err, folder.WriteRecord(shown))
		}
	}
	return err
}

// logSizes describes the logs that an attempt had. Once that is written, its agent is asked no more.
type logSizes map[client.Stream]logSize

type logSize struct {
	// A copy lacks Mesos's preamble, and if it is Cut, more. Its end is where the agent's was.
	OnAgent int64 `json:"onAgent"`
	Kept    int64 `json:"kept"`
	Cut     bool  `json:"cut,omitempty"`
}

// forgetBefore removes the logs of the attempts that are no longer on record, so that a service's do not pile up.
func forgetBefore(folder *Folder, run *job.Run, task *job.Task, number int) {
	for n := number - 1; n >= max(1, number-forgottenAtOnce); n-- {
		if whole, live := folder.root.Remove(sizesName(run, task, n)), folder.root.Remove(startsName(run, task, n)); whole == nil || live == nil {
			for _, stream := range client.Streams {
				_ = folder.root.Remove(pendingName(run, task, n, stream)) // an empty log has no file
			}
		}
	}
}

// pendingName is that of a log while it waits. A retried experiment's is set apart, since the first run's is still on record.
func pendingName(run *job.Run, task *job.Task, attempt int, stream client.Stream) string {
	name := logName(run, task, attempt, stream)
	if run.Spec.Sweep != nil && run.SpecOf != "" {
		return fmt.Sprintf("%s%s%020d", name, retryMark, run.Seq)
	}
	return name
}

func sizesName(run *job.Run, task *job.Task, attempt int) string {
	return fmt.Sprintf(".%s.%d.%d", run.ID, task.Seq, attempt)
}

func logName(run *job.Run, task *job.Task, attempt int, stream client.Stream) string {
	switch {
	case run.Spec.Sweep != nil:
		return LogName(&run.Experiment, task.Role, task.Index, attempt, stream)
	case run.Service != nil: // its versions share a folder
		return run.ID + "." + LogName(nil, task.Role, task.Index, attempt, stream)
	}
	return LogName(nil, task.Role, task.Index, attempt, stream)
}

// keepLog writes no file for an empty log.
func (k *Keeper) keepLog(ctx context.Context, folder *Folder, name string, a *job.Attempt, stream client.Stream) (size logSize, err error) {
	sandbox := k.Sandbox(a)
	if time.Since(k.failedAt[sandbox.AgentURL]) < agentAway {
		return size, fmt.Errorf("the agent on %s does not answer", a.Host)
	}
	end, err := k.Logs.TailOffset(ctx, sandbox, string(stream), 0)
	if k.noteFailure(sandbox, err); err != nil || end == 0 {
		return size, err
	}
	space, err := disk.Measure(folder.root.Name())
	if err != nil {
		return size, err
	}
	most := int64(maxLog)
	if space.Size > 0 {
		most = min(maxLog, max(minLog, space.Free/shareOfFree))
	}

	sandbox.Expected = job.LogSizes{} // it has arrived by now
	// What is dropped must be longer than the line that says so, which takes its last offsets.
	if size.Cut = end > most+minCut; size.Cut {
		size.OnAgent = end - most
	}
	err = folder.Write(name, func(w io.Writer) (err error) {
		if size.Cut {
			_, err = fmt.Fprintf(w, "tfmesos: dropped the first %d bytes of this log, to keep its last %d\n", size.OnAgent, most)
		}
		for err == nil && size.OnAgent < end {
			data, next, readErr := k.Logs.ReadLog(ctx, sandbox, string(stream), size.OnAgent, client.MaxLogChunk)
			if readErr != nil || next <= size.OnAgent {
				return readErr
			}
			size.OnAgent, size.Kept = next, size.Kept+int64(len(data))
			_, err = w.Write(data)
		}
		return err
	})
	return size, err
}

// noteFailure has an agent left alone, if the error concerns more than one log.
func (k *Keeper) noteFailure(sandbox msg.Sandbox, err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
		if k.failedAt == nil {
			k.failedAt = map[string]time.Time{}
		}
		k.failedAt[sandbox.AgentURL] = time.Now()
	}
}
