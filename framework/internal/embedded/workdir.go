package embedded

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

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
	// docker is set if docker-used belongs in it.
	docker bool

	mu   sync.Mutex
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
	return w, w.open()
}

func (w *workDir) open() (err error) {
	earlier := w.lock
	if w.lock, err = os.OpenFile(w.join("cluster-id"), os.O_RDWR|os.O_CREATE, 0o600); err == nil {
		if err = w.claim(); err != nil {
			w.lock.Close()
		}
	}
	if err != nil {
		w.lock = earlier
	} else if earlier != nil {
		earlier.Close()
	}
	return err
}

// repair makes again what has been removed of the directory, but not the folder above it.
func (w *workDir) repair() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	mkdir := func(path string, mode os.FileMode) error {
		if err := os.Mkdir(path, mode); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	}
	if err := cmp.Or(mkdir(w.path, 0o755), mkdir(w.join("fetch"), 0o700)); err != nil {
		return err
	}
	own, err := w.lock.Stat()
	if there, gone := os.Stat(w.lock.Name()); err != nil || gone == nil && os.SameFile(own, there) {
		return err
	}
	if w.docker {
		if err := os.WriteFile(w.join("docker-used"), nil, 0o644); err != nil {
			return err
		}
	}
	return w.open()
}

// claim takes the lock, and reads the id or makes one. A cluster that runs keeps the one that it has.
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
	if id, err := uuid.ParseBytes(stored); err == nil && w.id == "" {
		w.id = id.String()
		return nil
	}
	if w.id == "" {
		w.id = uuid.NewString()
	}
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

// close unlocks explicitly, since a child being forked may have a copy of the descriptor.
func (w *workDir) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(unix.Flock(int(w.lock.Fd()), unix.LOCK_UN), w.lock.Close())
}
