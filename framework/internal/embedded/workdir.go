package embedded

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// A workDir is a cluster's directory, locked for as long as the cluster runs.
//
//	cluster-id    the lock, and the id that agents' ids derive from
//	docker-used   present while there may be containers to remove
//	fetch/        the fetcher's cache
//	slaves/ID/    an agent's sandboxes
type workDir struct {
	path string
	id   string
	lock *os.File
}

func openWorkDir(path string) (*workDir, error) {
	if path == "" {
		return nil, errors.New("no work directory given")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	w := &workDir{}
	if w.path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	if w.lock, err = os.OpenFile(w.join("cluster-id"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := w.claim(); err != nil {
		w.lock.Close()
		return nil, err
	}
	return w, nil
}

// claim takes the lock, and reads the id or makes one.
func (w *workDir) claim() error {
	switch err := unix.Flock(int(w.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return fmt.Errorf("another embedded cluster is using %s: stop it, or choose another directory", w.path)
	case err != nil:
		return fmt.Errorf("lock %s: %w", w.path, err)
	}
	stored, err := os.ReadFile(w.lock.Name())
	if err != nil {
		return err
	}
	if id, err := uuid.ParseBytes(stored); err == nil {
		w.id = id.String()
		return nil
	}
	w.id = uuid.NewString()
	_, err = w.lock.WriteString(w.id)
	return errors.Join(err, w.lock.Truncate(int64(len(w.id))), w.lock.Sync())
}

func (w *workDir) join(names ...string) string {
	return filepath.Join(w.path, filepath.Join(names...))
}

// label identifies the cluster's containers. It covers the path, so that a
// cluster on a copy of the directory leaves the original's containers alone.
func (w *workDir) label() string {
	sum := sha256.Sum256([]byte(w.id + w.path))
	return fmt.Sprintf("%x", sum[:16])
}

// RemoveSandboxes removes those that unwanted selects, by their executor's id and the time of their last launch.
func (c *Cluster) RemoveSandboxes(unwanted func(executorID string, launched time.Time) bool) error {
	found, err := fs.Glob(os.DirFS(c.dir.path), "slaves/*/frameworks/*/executors/*")
	errs := []error{err}
	for _, name := range found {
		if info, err := os.Stat(c.dir.join(name, "runs")); err == nil && unwanted(filepath.Base(name), info.ModTime()) {
			errs = append(errs, os.RemoveAll(c.dir.join(name)))
		}
	}
	return errors.Join(errs...)
}

// close unlocks explicitly, since a child being forked may have a copy of the descriptor.
func (w *workDir) close() error {
	return errors.Join(unix.Flock(int(w.lock.Fd()), unix.LOCK_UN), w.lock.Close())
}
