package results

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// MarkRemoved has a folder count as removed from now on. Erase then frees its space.
func (c *Catalog) MarkRemoved(dir, why string, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[dir]
	e.RemovedAt, e.RemovedWhy, c.unsaved[e] = now, why, true
	if u := c.usage[e.Owner]; u != nil {
		u.outdated.Store(true)
	}
}

// Erase takes the folders that count as removed off the disk, or only the one that is named. It returns the first failure.
// It goes on even if the catalog cannot be stored, since the disk may be full of these very folders.
func (c *Catalog) Erase(only string) (err error) {
	_ = c.Save() // it is tried again below
	var due []*entry
	c.mu.Lock()
	for dir, e := range c.entries {
		if e.Removed() && !e.erased && (only == "" || dir == only) {
			due = append(due, e)
		}
	}
	c.mu.Unlock()
	for _, e := range due {
		failure := cmp.Or(removeAll(e.Dir), os.RemoveAll(kept.PendingOf(e.Dir)))
		if failure != nil && err == nil {
			err = fmt.Errorf("cannot remove all of %s: %w", e.Dir, failure)
		}
		c.mu.Lock()
		e.erased = failure == nil
		c.mu.Unlock()
	}
	return cmp.Or(err, c.Save())
}

// removeAll also removes what a task has made read-only.
func removeAll(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	folder, openErr := transfer.OpenFolder(dir)
	if openErr != nil {
		return err
	}
	defer folder.Close()
	_ = fs.WalkDir(folder.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = folder.Chmod(name, 0o700) // what stays shows below
		}
		return nil
	})
	return os.RemoveAll(dir)
}
