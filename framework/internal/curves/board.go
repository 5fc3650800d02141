package curves

import (
	"context"
	_ "embed" // for the receiver
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

// Receiver is the Python program at the other end of Refresh.
//
//go:embed receive.py
var Receiver string

const (
	// refreshFor bounds one refresh, and findFor the part of it that one silent agent can take.
	refreshFor, findFor = 20 * time.Second, 5 * time.Second
	pieceBytes          = 1 << 20
	// maxSizesBytes bounds what the receiver says, and maxLabel a folder's name.
	maxSizesBytes, maxLabel = 32 << 20, 200
	maxWarnings             = 8
)

// A refresh is one pass over the runs' event files.
type refresh struct {
	client.Board
	sandboxes Sandboxes
	// sizes has how much the board has of each file. Without a board, to is nil.
	sizes map[string]int64
	to    io.Writer
	// lost is why nothing more can be sent.
	lost error
}

// Count returns what Refresh would find.
func Count(ctx context.Context, sandboxes Sandboxes, jobs []*view.Job) client.Board {
	r := refresh{sandboxes: sandboxes, sizes: map[string]int64{}}
	r.all(ctx, jobs)
	return r.Board
}

// Refresh sends a Receiver what it lacks of the jobs' event files, which only ever grow. Its errors are those of the Receiver's streams.
func Refresh(ctx context.Context, sandboxes Sandboxes, jobs []*view.Job, from io.Reader, to io.Writer) (client.Board, error) {
	var sizes map[string]int64
	if err := json.NewDecoder(io.LimitReader(from, maxSizesBytes)).Decode(&sizes); err != nil {
		return client.Board{}, err
	}
	r := refresh{sandboxes: sandboxes, sizes: map[string]int64{}, to: to}
	maps.Copy(r.sizes, sizes)
	r.all(ctx, jobs)
	return r.Board, r.lost
}

func (r *refresh) all(ctx context.Context, jobs []*view.Job) {
	ctx, cancel := context.WithTimeout(ctx, refreshFor)
	defer cancel()
	for _, j := range jobs {
		id := j.Spec().ID
		r.Jobs, r.Live = append(r.Jobs, client.JobRef{ID: id, Run: j.ID}), r.Live || !j.Ended()
		dir := id[1:]
		if slices.ContainsFunc(jobs, func(other *view.Job) bool { return other.Spec().ID == id && other.ID != j.ID }) {
			dir += "@" + j.ID
		}
		for _, run := range j.Runs {
			if ctx.Err() == nil && r.lost == nil {
				r.run(ctx, run, path.Join(dir, label(run)))
			}
		}
	}
	r.Files, r.Partial = len(r.sizes), ctx.Err() != nil
}

// label names an experiment's folder after its number and parameters.
func label(run *job.Run) string {
	if run.Spec.Sweep == nil {
		return ""
	}
	text := strconv.Itoa(run.Experiment)
	for _, param := range run.Params {
		text += " " + param.Name + "=" + strings.ReplaceAll(param.Value, "/", "_")
	}
	return strings.ToValidUTF8(text[:min(len(text), maxLabel)], "")
}

// run sends the server's copy of a run's files, and then what its tasks have written since.
func (r *refresh) run(ctx context.Context, run *job.Run, dir string) {
	sources := []string{""}
	for _, task := range run.Tasks {
		if a := task.Last(); a != nil && inSandbox(run, a) {
			sources = append(sources, a.ID)
		}
	}
	for _, taskID := range sources {
		err := r.sandboxes.open(run, taskID, func(folder scalars.Folder) error { return r.folder(ctx, folder, dir) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
			r.warn("cannot read all event files of %s: %v", dir, err)
		}
	}
}

func (r *refresh) folder(ctx context.Context, folder scalars.Folder, dir string) error {
	finding, cancel := context.WithTimeout(ctx, findFor)
	defer cancel()
	names, err := (&scalars.Finder{All: true}).Find(finding, folder)
	if len(names) >= scalars.MaxFiles {
		r.warn("%s has too many event files, and only %d are shown", dir, scalars.MaxFiles)
	}
	for _, name := range names {
		if name == scalars.LinesFile {
			continue
		}
		if failure := r.file(ctx, folder, name, strings.ToValidUTF8(path.Join(dir, name), "_")); err == nil {
			err = failure
		}
	}
	return err
}

func (r *refresh) file(ctx context.Context, folder scalars.Folder, name, as string) error {
	r.sizes[as] += 0 // so that it counts
	for r.to != nil && r.lost == nil && ctx.Err() == nil {
		data, size, err := folder.Read(ctx, name, r.sizes[as], pieceBytes)
		if err != nil || len(data) == 0 {
			return err
		}
		header, _ := json.Marshal([]any{as, r.sizes[as], len(data)}) // these always encode
		_, r.lost = r.to.Write(slices.Concat(header, []byte("\n"), data))
		if r.sizes[as] += int64(len(data)); r.sizes[as] >= size {
			break
		}
	}
	return nil
}

func (r *refresh) warn(format string, args ...any) {
	if len(r.Warnings) < maxWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
	}
}
