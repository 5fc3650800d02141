package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// This file has the copy that follows an attempt's end.

// permanent marks a failure that trying again cannot change.
type permanent struct{ error }

// noRoom marks one that leaves the files whole in the sandbox.
type noRoom struct{ error }

func (p permanent) Unwrap() error { return p.error }

func (t *task) copyLast(ctx context.Context) {
	var p *pass
	defer func() { p.discard() }()
	err := t.tryLast(ctx, &p)
	t.progressAt.set()
	// The agent of a lost task has had its time, and the task is waiting to run elsewhere.
	for pause := minPause; err != nil && !errors.As(err, new(permanent)) && t.attempt.State != job.TaskLost &&
		t.progressAt.since() < t.config.Patience && wait.Sleep(ctx, pause); pause = min(2*pause, maxPause) {
		if pause == minPause {
			t.config.Log.Warnf("job %s: cannot copy the outputs of %s from %s, and will try for %s: %v", t.run.Spec.ID, t.task.Name(), t.attempt.Host, t.config.Patience, err)
			_ = t.config.Delayed(t.attempt, err.Error()) // the log has it
		}
		err = t.tryLast(ctx, &p)
	}

	l, _ := t.readLedger() // the copy has met any error
	var lost string
	if began := !t.attempt.StartedAt.IsZero() || t.attempt.ExitCode != nil; err != nil && began {
		what := "its outputs"
		if l.Attempt == t.attempt.ID && !l.Final && !l.At.IsZero() {
			what = "what it wrote after " + l.At.UTC().Format(time.DateTime) + " UTC"
		}
		lost = fmt.Sprintf("%s could not all be copied from %s: %v", what, t.attempt.Host, err)
	}
	warnings := l.warnings(t)
	if errors.As(err, new(noRoom)) || diskFails(err) {
		warnings = append(warnings, fmt.Sprintf("Until its agent removes the sandbox, tfmesos cp %s:%s DEST copies its outputs from there.", t.run.Spec.ID, pb.SandboxOutput))
	}
	for ctx.Err() == nil && t.config.Copied(t.attempt, lost, warnings) != nil {
		wait.Sleep(ctx, maxPause)
	}
}

// tryLast goes on with the pass that an earlier try has begun.
func (t *task) tryLast(ctx context.Context, begun **pass) error {
	l, err := t.readLedger()
	if err != nil {
		return err
	}
	if l.Attempt != t.attempt.ID || !l.Final {
		if err := t.passLast(ctx, l, begun); err != nil {
			return err
		}
		if l, err = t.readLedger(); err != nil {
			return err
		}
	}
	if l.Attempt == t.attempt.ID && l.Missing != "" {
		return permanent{errors.New(l.Missing)}
	}
	return t.mergeInstance()
}

func (t *task) passLast(ctx context.Context, l *ledger, begun **pass) error {
	if *begun == nil {
		index, err := t.lastIndex(ctx, l)
		if err != nil {
			return err
		}
		if *begun, err = t.begin(index, pb.FinalSnapshot, true); err != nil {
			return err
		}
	}
	p := *begun
	if err := p.download(ctx); err != nil {
		return err
	}
	if len(p.unread) > 0 { // an agent that is restarting has no files for a while, and tells so only here
		if _, err := t.list(ctx, "."); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return p.publish()
}

// lastIndex returns the executor's, or makes one from the agent's listings if the executor has died.
func (t *task) lastIndex(ctx context.Context, l *ledger) (*pb.Index, error) {
	index, err := t.readIndex(ctx, pb.FinalSnapshot)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
		return index, err
	}
	// Mesos lists a sandbox that has been removed behind its back as empty.
	if top, err := t.list(ctx, "."); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if !slices.ContainsFunc(top, func(e transfer.Entry) bool { return e.Name == pb.SandboxOutput }) {
		return nil, permanent{errors.New("the agent no longer has them")}
	}
	if index, err = t.readIndex(ctx, pb.FinalSnapshot); err == nil { // the agent has just come back
		return index, nil
	} else if t.attempt.Unconfirmed {
		return nil, permanent{errors.New("the task may still be writing")}
	}

	index = &pb.Index{Partial: true, Writing: &pb.Writing{At: 1}}
	switch err := t.readMessage(ctx, pb.WritingFile, index.Writing); {
	case t.attempt.State == job.TaskFinished:
		index.Writing = nil
	case errors.Is(err, fs.ErrNotExist) && t.attempt.StartedAt.IsZero():
		return index, nil // the folder has only what the executor had downloaded
	}
	index.Writing = wholeSeconds(index.Writing)
	return index, t.addListing(ctx, index, l, ".", nil)
}

// wholeSeconds suits the time to those in an agent's listings.
func wholeSeconds(writing *pb.Writing) *pb.Writing {
	if writing != nil {
		writing.At = max(writing.At-writing.At%int64(time.Second), 1)
	}
	return writing
}

// addListing takes each link that the ledger does not know for its target, as the agent does.
func (t *task) addListing(ctx context.Context, index *pb.Index, l *ledger, dir string, above [][]transfer.Entry) error {
	entries, err := t.list(ctx, path.Join(pb.SandboxOutput, dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, transfer.ErrOutside) {
		return nil
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(above, func(ancestor []transfer.Entry) bool { return slices.Equal(ancestor, entries) }) {
		return nil // a link to a folder above it
	}
	if dir != "." {
		index.Entries = append(index.Entries, &pb.IndexEntry{Path: []byte(dir), Mode: uint32(fs.ModeDir | 0o755)})
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		switch had := l.Files[name]; {
		case len(index.Entries) >= pb.MaxIndexEntries:
			index.Problem = fmt.Sprintf("it holds more than %d files and folders", pb.MaxIndexEntries)
			return nil
		case had.Mode&fs.ModeSymlink != 0:
		case entry.Mode.IsDir():
			err = cmp.Or(err, t.addListing(ctx, index, l, name, append(above, entries)))
		case entry.Mode.IsRegular() && (had.Size != entry.Size || time.Unix(0, had.Modified).Unix() != entry.Modified.Unix()):
			index.Entries = append(index.Entries, &pb.IndexEntry{Path: []byte(name), Mode: uint32(entry.Mode), Size: entry.Size, Modified: entry.Modified.UnixNano()})
		}
	}
	return err
}
