package control

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// listQueue has the lists of experiments that the scheduler waits for. One goroutine writes them in order, so that an old one never replaces a newer.
type listQueue struct {
	mu      sync.Mutex
	waiting []msg.List
	working bool
}

func (c *Control) queueLists(lists []msg.List) {
	if len(lists) == 0 {
		return
	}
	q := &c.lists
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting = append(q.waiting, lists...); !q.working {
		q.working = true
		c.config.Go(c.writeLists)
	}
}

func (q *listQueue) take() (lists []msg.List) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lists, q.waiting, q.working = q.waiting, nil, len(q.waiting) > 0
	return lists
}

func (c *Control) writeLists() {
	for lists := c.lists.take(); len(lists) > 0; lists = c.lists.take() {
		done := make([]scheduler.Listed, len(lists))
		for i, list := range lists {
			done[i].List = list
			if err := c.writeList(list); err != nil {
				done[i].Problem = err.Error()
			}
		}
		// If this fails the scheduler has stopped, or starts anew from the store and asks again.
		_ = c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
			for _, listed := range done {
				_ = s.Apply(now, listed) // it is never refused
			}
			return nil
		})
	}
}

// awaitLists gives killed sweeps that had nothing running a moment to end, as other such jobs do at once.
func (c *Control) awaitLists(killed []Target) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = c.engine.Await(ctx, func(s *scheduler.Scheduler) bool { // the kill is stored in any case
		return !slices.ContainsFunc(killed, func(target Target) bool { return s.Listing(target.JobID) })
	})
}

func (c *Control) writeList(list msg.List) error {
	runs := make([]*job.Run, len(list.Runs))
	for i, id := range list.Runs {
		if runs[i] = c.Records.Run(id); runs[i] == nil {
			return nil // it has been pruned, so nothing waits for it
		}
	}
	return c.config.Outputs.List(list.Dir, runs)
}

// List implements Outputs. A sweep's folder that has been removed is no error here: the tasks that need it say so.
func (Folders) List(dir string, experiments []*job.Run) error {
	sweep, err := transfer.OpenFolder(experiments[0].SubmissionDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer sweep.Close()
	within, _ := filepath.Rel(experiments[0].SubmissionDir(), dir) // both are absolute
	if within != "." {
		if err := linkExperiments(sweep.Root, within, experiments); err != nil {
			return err
		}
	}
	// Whoever may enter the sweep's folder may read it.
	return renameio.WriteFile(filepath.Join(within, job.ExperimentsFile), view.ExperimentsFile(experiments), 0o644, renameio.WithRoot(sweep.Root), renameio.IgnoreUmask())
}

func linkExperiments(sweep *os.Root, dir string, experiments []*job.Run) error {
	if err := cmp.Or(sweep.MkdirAll(dir, 0o755), sweep.Chmod(dir, 0o755), sweep.Chmod(job.SubsetsDir, 0o755)); err != nil { // whatever the umask
		return err
	}
	for _, run := range experiments {
		name := strconv.Itoa(run.Experiment)
		if err := sweep.Symlink("../../"+name, filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
