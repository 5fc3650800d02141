package requirements

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/proto/wait"
)

// Each user of tfmesos has a folder on the agent, and only their own containers mount it. In it, each account has a cache:
//
//	KEY/packages   an installation, and beside it a stamp with its size and fingerprint
//	lock-XX        held while an installation whose key starts so is made, linked or removed
//	task-*/        a task's own files, locked while it lives
//
// A task gets hard links to an installation. So it may change its packages with pip, and the cache may drop them meanwhile.
const (
	packagesFolder, stampFile = "packages", "stamp"
	lockPrefix, taskPrefix    = "lock-", "task-"

	maxBytes         = 10 << 30
	maxInstallations = 50
	unusedFor        = 30 * 24 * time.Hour
	lockRetry        = 100 * time.Millisecond
)

// MakeCache makes a user's folder, in which each account may make its cache. It runs on the agent's host.
func MakeCache(dir string) error {
	parent := filepath.Dir(dir)
	if err := makeOwn(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return cmp.Or(os.Chmod(parent, 0o711), os.Chmod(dir, 0o733|fs.ModeSticky))
}

// makeOwn makes a private folder where others may write too, and refuses what another account has put there.
func makeOwn(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		return err
	} else if int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another account (uid %d)", dir, stat.Uid)
	}
	return nil
}

// A workspace is one task's folder in a cache.
type workspace struct {
	cache, dir string
	held       *os.File
}

func openWorkspace(userDir string) (w workspace, err error) {
	w.cache = filepath.Join(userDir, strconv.Itoa(os.Geteuid()))
	if err := makeOwn(w.cache); err != nil {
		return w, err
	}
	if w.dir, err = os.MkdirTemp(w.cache, taskPrefix); err != nil {
		return w, err
	}
	w.held, err = tryLock(w.dir, os.O_RDONLY)
	return w, err
}

func (w workspace) close() {
	_ = os.RemoveAll(w.dir) // a later task removes what is left
	_ = w.held.Close()
}

func (w workspace) packages() string { return filepath.Join(w.dir, packagesFolder) }

func tryLock(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// tryKey takes one of 256 locks, whose files need never be removed.
func (w workspace) tryKey(key string) (*os.File, error) {
	return tryLock(filepath.Join(w.cache, lockPrefix+key[:2]), os.O_RDWR|os.O_CREATE)
}

// lock returns once no other task works on the key. It calls waiting if one does.
func (w workspace) lock(ctx context.Context, key string, waiting func()) (*os.File, error) {
	for tries := 0; ; tries++ {
		if f, err := w.tryKey(key); !errors.Is(err, unix.EWOULDBLOCK) {
			return f, err
		}
		if tries == int(time.Second/lockRetry) {
			waiting()
		}
		if !wait.Sleep(ctx, lockRetry) {
			return nil, ctx.Err()
		}
	}
}

// restore gives the task a cached installation, unless a crash, a task or a cleaner of old files has changed that.
func (w workspace) restore(key string) bool {
	entry := filepath.Join(w.cache, key)
	want, _ := os.ReadFile(filepath.Join(entry, stampFile))
	if stamp, err := link(filepath.Join(entry, packagesFolder), w.packages()); err == nil && stamp == string(want) {
		_ = os.Chtimes(entry, time.Time{}, time.Now()) // it is only removed sooner
		return true
	}
	_ = os.RemoveAll(w.packages()) // the installation fails if anything is in its way
	return false
}

// save puts the task's installation in the cache. The stamp comes last, and makes it count.
func (w workspace) save(key string) error {
	entry := filepath.Join(w.cache, key)
	if err := os.RemoveAll(entry); err != nil {
		return err
	}
	stamp, err := link(w.packages(), filepath.Join(entry, packagesFolder))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(entry, stampFile), []byte(stamp), 0o600)
}

// link makes a tree of hard links, and returns its size with a digest of its files' names, sizes, modes and times.
func link(from, to string) (stamp string, err error) {
	var size int64
	digest := sha256.New()
	err = filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, from)
		if err != nil {
			return err
		} else if info.IsDir() {
			return os.MkdirAll(to+name, 0o755)
		}
		size += info.Size()
		fmt.Fprintf(digest, "%q %d %d %d\n", name, info.Size(), info.Mode(), info.ModTime().UnixNano())
		return os.Link(path, to+name)
	})
	return fmt.Sprintf("%d %x", size, digest.Sum(nil)), err
}

// prune removes what killed tasks have left, and the least recently used installations past the limits, but never the latest.
// What cannot be removed only takes room.
func (w workspace) prune() {
	entries, _ := os.ReadDir(w.cache)
	var installations []fs.FileInfo
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil:
		case len(entry.Name()) == 2*sha256.Size:
			installations = append(installations, info)
		case strings.HasPrefix(entry.Name(), taskPrefix) && time.Since(info.ModTime()) > time.Minute: // a new one is not locked yet
			if held, err := tryLock(filepath.Join(w.cache, entry.Name()), os.O_RDONLY); err == nil {
				workspace{dir: held.Name(), held: held}.close()
			}
		}
	}
	slices.SortFunc(installations, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range installations {
		var size int64
		entry := filepath.Join(w.cache, info.Name())
		stamp, _ := os.ReadFile(filepath.Join(entry, stampFile))
		_, err := fmt.Sscan(string(stamp), &size)
		if total += size; err == nil && (i == 0 || total <= maxBytes && i < maxInstallations && time.Since(info.ModTime()) < unusedFor) {
			continue
		}
		if held, err := w.tryKey(info.Name()); err == nil {
			_ = os.RemoveAll(entry)
			_ = held.Close()
		}
	}
}
