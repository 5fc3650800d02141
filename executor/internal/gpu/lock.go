package gpu

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	pb "github.com/tfmesos/tfmesos/proto"
)

// A rival that only tests a lock, or is about to give up its own attempt, holds it for a moment.
const (
	lockTimeout = 500 * time.Millisecond
	lockRetry   = 10 * time.Millisecond
)

// Locks are held locks on GPUs. A process that inherits the files holds them too.
type Locks []*os.File

// Lock takes the host-wide lock of every GPU, or of none. In the second case it
// returns the ids of all those that another task holds.
func Lock(gpus []*pb.GPU) (locks Locks, busy []string, err error) {
	ids := make(map[string][]string) // by path
	for _, g := range gpus {
		if g.LockPath != "" {
			ids[g.LockPath] = append(ids[g.LockPath], g.Id)
		}
	}
	deadline := time.Now().Add(lockTimeout)
	// In one order for all, so that of two rivals one wins.
	for _, path := range slices.Sorted(maps.Keys(ids)) {
		f, err := lockDir(path, deadline)
		switch {
		case errors.Is(err, unix.EWOULDBLOCK):
			busy = append(busy, ids[path]...)
		case err != nil:
			locks.Release()
			return nil, nil, err
		default:
			locks = append(locks, f)
		}
		if busy != nil { // the rest are only tested
			locks.Release()
			locks = nil
		}
	}
	return locks, busy, nil
}

// Release closes the files. It does not unlock them, so that a process which
// could not be killed keeps its GPU locked.
func (l Locks) Release() {
	for _, f := range l {
		_ = f.Close()
	}
}

func lockDir(path string, deadline time.Time) (*os.File, error) {
	if err := makeDir(filepath.Clean(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for retried := false; ; retried = true {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || retried && time.Now().After(deadline) {
			_ = f.Close()
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
		time.Sleep(lockRetry)
	}
}

// makeDir creates a missing folder with the given mode whatever the umask, and
// missing parents in which other users can create their locks too.
func makeDir(path string, mode fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(path), 0o777|fs.ModeSticky); err != nil {
		return err
	}
	if err := os.Mkdir(path, mode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(path, mode)
}
