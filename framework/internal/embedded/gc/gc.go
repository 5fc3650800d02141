// Package gc bounds what the sandboxes of ended executors take of the disk. Each loses
// its files before its logs, and says what it has lost.
package gc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

const (
	// wholePerTask is how many of a task's latest sandboxes keep their files.
	wholePerTask = 3
	// A disk is low with less free than a fifth of its size, or than lowBytes.
	// Then what could be removed is held to a third of what is free.
	lowShare, lowBytes, shareOfFree = 5, 1 << 30, 3
	// negligible is the size below which neither a sandbox's files nor a log are worth removing.
	negligible = 64 << 10
)

// Records is what the scheduler knows of executors.
type Records interface {
	// TaskOf returns the same name for all attempts at one task, or "" for an executor that is no job's.
	TaskOf(executorID string) string
	// Has reports whether the attempt is still on record, so that a user could ask for its logs.
	Has(executorID string) bool
}

// A Collector is safe for concurrent use.
type Collector struct {
	root    string
	log     logrus.FieldLogger
	measure func(path string) (disk.Space, error)

	arriving sync.Mutex
	arrived  []string
	wake     chan struct{}

	mu     sync.Mutex
	byTask map[string][]*sandbox
	// withFiles and withLogs list, the oldest first, those that may have something to remove. Removable is all of that, in bytes.
	withFiles, withLogs []*sandbox
	removable           int64
	// untold is what has been removed for lack of room since the last warning.
	untold int64
	toldAt time.Time
}

// New takes up the sandboxes under the agents' folders in root, none of which may be in use.
func New(root string, log logrus.FieldLogger) *Collector {
	c := &Collector{root: root, log: log, measure: disk.Measure, wake: make(chan struct{}, 1), byTask: map[string][]*sandbox{}}
	found, _ := fs.Glob(os.DirFS(root), "*/frameworks/*/executors/*/runs/*") // the pattern is valid
	for _, name := range found {
		if filepath.Base(name) != "latest" {
			c.arrived = append(c.arrived, filepath.Join(root, name))
		}
	}
	return c
}

// Ended hands over the sandbox of an executor that has gone. It returns at once.
func (c *Collector) Ended(dir string) {
	c.arriving.Lock()
	defer c.arriving.Unlock()
	c.arrived = append(c.arrived, dir)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Due receives when a sandbox has ended since the last Collect.
func (c *Collector) Due() <-chan struct{} { return c.wake }

// Collect thins out the earlier attempts of the tasks that have just ended one, and any sandboxes while the disk is low.
func (c *Collector) Collect(records Records) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.takeArrived(records)

	before := c.removable
	for len(c.withFiles) > 0 && c.crowded() {
		c.shrink(c.withFiles[0], func(s *sandbox) error { return s.removeFiles("the server's disk was nearly full") })
		c.withFiles = c.withFiles[1:]
	}
	for len(c.withLogs) > 0 && c.crowded() {
		c.shrink(c.withLogs[0], (*sandbox).cutLogs)
		c.withLogs = c.withLogs[1:]
	}
	if c.untold += before - c.removable; c.untold > 0 && time.Since(c.toldAt) >= time.Minute {
		c.log.Warnf("the disk of %s is nearly full: removed %d KiB from the sandboxes of the tasks that ended first", c.root, c.untold>>10)
		c.untold, c.toldAt = 0, time.Now()
	}
}

// Remove removes whole the sandboxes that unwanted selects, by their executor's id and the time of its launch.
func (c *Collector) Remove(records Records, unwanted func(executorID string, launched time.Time) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.takeArrived(records)
	for task := range c.byTask {
		c.removeOf(task, func(s *sandbox) bool { return unwanted(s.executorID(), s.launched) })
	}
	c.withFiles = slices.DeleteFunc(c.withFiles, func(s *sandbox) bool { return s.files == 0 })
	c.withLogs = slices.DeleteFunc(c.withLogs, func(s *sandbox) bool { return s.logs == 0 })
}

func (c *Collector) takeArrived(records Records) {
	c.arriving.Lock()
	dirs := c.arrived
	c.arrived = nil
	c.arriving.Unlock()

	var arrived []*sandbox
	for _, dir := range dirs {
		if s, err := measure(dir); err == nil { // or else someone has removed it
			arrived = append(arrived, s)
		}
	}
	slices.SortStableFunc(arrived, func(a, b *sandbox) int { return a.launched.Compare(b.launched) })
	for _, s := range arrived {
		if c.removable += s.files + s.logs; s.files > 0 {
			c.withFiles = append(c.withFiles, s)
		}
		if s.logs > 0 {
			c.withLogs = append(c.withLogs, s)
		}
		task := records.TaskOf(s.executorID())
		c.byTask[task] = append(c.byTask[task], s)
		if all := c.byTask[task]; task != "" && len(all) > wholePerTask {
			c.shrink(all[len(all)-1-wholePerTask], func(s *sandbox) error { return s.removeFiles("its task has had later attempts") })
			c.removeOf(task, func(s *sandbox) bool { return !records.Has(s.executorID()) })
		}
	}
}

func (c *Collector) removeOf(task string, unwanted func(*sandbox) bool) {
	c.byTask[task] = slices.DeleteFunc(c.byTask[task], func(s *sandbox) bool {
		gone := unwanted(s)
		if gone {
			c.shrink(s, (*sandbox).remove)
		}
		return gone
	})
	if len(c.byTask[task]) == 0 {
		delete(c.byTask, task)
	}
}

// shrink keeps the count of what is removable. What could not be removed is not tried again.
func (c *Collector) shrink(s *sandbox, do func(*sandbox) error) {
	before := s.files + s.logs
	if err := do(s); err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warnf("cannot clear the sandbox %s: %v", s.dir, err)
	}
	c.removable -= before - s.files - s.logs
}

func (c *Collector) crowded() bool {
	space, err := c.measure(c.root)
	return err == nil && space.Size > 0 && space.Free < max(space.Size/lowShare, lowBytes) && c.removable > space.Free/shareOfFree
}
