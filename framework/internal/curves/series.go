package curves

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

const (
	// readFor bounds one request.
	readFor = 10 * time.Second
	// maxText is room for any number that is logged as text.
	maxText = 80
	// Between requests, so many readings are kept, with so many points in all.
	maxIdle, maxIdlePoints = 256, 1 << 20
)

// A Reader reads series. It is safe for concurrent use.
type Reader struct {
	mu sync.Mutex
	// idle has the readings that no request is using.
	idle map[string]*reading
}

// A reading is how far one folder has been read, so that the next request reads only what is new.
type reading struct {
	finder   scalars.Finder
	follower scalars.Follower
	points   int
}

// Series returns at most limit points of each metric that the tasks have logged, or of the named one. It has only the names that
// executors have reported, and so none with a secret in it.
func (r *Reader) Series(ctx context.Context, sandboxes Sandboxes, run *job.Run, tasks []*job.Task, name string, limit int) (client.SeriesList, error) {
	ctx, cancel := context.WithTimeout(ctx, readFor)
	defer cancel()
	list := client.SeriesList{Run: run.ID, Series: map[string]client.Series{}}
	taken := map[string]bool{scalars.Step: true}
	for _, a := range slices.Backward(view.Loggers(tasks...)) {
		var names []string
		for _, metric := range a.Logged {
			if !taken[metric.Name] && (name == "" || name == metric.Name) && len(taken) <= scalars.MaxCount {
				taken[metric.Name], names = true, append(names, metric.Name)
			}
		}
		if len(names) == 0 {
			continue
		}
		task := run.TaskOf(a.ID)
		taskID, dir := "", run.ResultsOf(task).InstanceDir
		if inSandbox(run, a) {
			taskID = a.ID
		}
		err := sandboxes.open(run, taskID, func(folder scalars.Folder) error {
			if dir != "" && hasFiles(ctx, under{folder, dir}) { // or else they have moved up
				folder = under{folder, dir}
			}
			aside := under{folder, path.Join(job.SetAsideDir, run.SetAsideName(task, a))}
			if _, _, err := aside.Read(ctx, scalars.LinesFile, 0, 0); err == nil {
				folder = withLines{folder, aside}
			}
			key := fmt.Sprintf("%s %s %s %q", run.ID, taskID, dir, names)
			at := r.take(key, names)
			defer r.put(key, at)
			return at.read(ctx, folder, limit, list.Series)
		})
		switch {
		case ctx.Err() != nil:
			list.Partial = true
		case err == nil || errors.Is(err, fs.ErrNotExist):
		case taskID != "":
			return list, refusal.Offline.Because("cannot read the metrics of task %s from its agent (%v); try again", taskID, err)
		default:
			return list, fmt.Errorf("cannot read the metrics in the output folder: %w", err)
		}
	}
	return list, nil
}

// withLines has a task's own metrics.jsonl, which was set aside since another task has one too.
type withLines struct {
	scalars.Folder
	aside scalars.Folder
}

func (w withLines) Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error) {
	if name == scalars.LinesFile {
		return w.aside.Read(ctx, name, offset, length)
	}
	return w.Folder.Read(ctx, name, offset, length)
}

func hasFiles(ctx context.Context, folder scalars.Folder) bool {
	files, _ := new(scalars.Finder).Find(ctx, folder) // with an error it has none
	return len(files) > 0
}

func (at *reading) read(ctx context.Context, folder scalars.Folder, limit int, into map[string]client.Series) error {
	if slices.ContainsFunc(slices.Collect(maps.Values(at.follower.History)), func(s *scalars.Series) bool { return s.Count == 0 }) {
		at.finder = scalars.Finder{} // its file may be new
	}
	files, err := at.finder.Find(ctx, folder)
	if err == nil {
		err = at.follower.Read(ctx, folder, files)
	}
	at.points = 0
	for name, series := range at.follower.History {
		if at.points += series.Kept(); series.Count == 0 {
			continue
		}
		shown := client.Series{Count: series.Count}
		for _, p := range series.Thin(limit) {
			point := client.Point{Step: p.Step, Value: p.Value}
			if text := scalars.Spell(p.Value); text != "" {
				point.Value = text
			}
			shown.Points = append(shown.Points, point)
		}
		into[name] = shown
	}
	return err
}

func (r *Reader) take(key string, names []string) *reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := r.idle[key]; at != nil {
		delete(r.idle, key)
		return at
	}
	at := &reading{follower: scalars.Follower{History: map[string]*scalars.Series{}, Shorten: func(text string) string { return strings.Clone(text[:min(len(text), maxText)]) }}}
	for _, name := range names {
		at.follower.History[name] = &scalars.Series{}
	}
	return at
}

// put keeps a reading, and drops others at random to make room.
func (r *Reader) put(key string, at *reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept, points := map[string]*reading{key: at}, at.points
	for other, reading := range r.idle {
		if other != key && len(kept) < maxIdle && points+reading.points <= maxIdlePoints {
			kept[other], points = reading, points+reading.points
		}
	}
	r.idle = kept
}
