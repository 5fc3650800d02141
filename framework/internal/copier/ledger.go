package copier

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	pb "github.com/tfmesos/tfmesos/proto"
)

// A ledger and a plan are stored as gob, since a name need not be UTF-8. They are kept only while their run is live.
const ledgerFile, planFile = "ledger", "plan"

// ledger says what the server has of a task's files.
type ledger struct {
	// Files is the output folder in the sandbox, as it was at the last copy from it or to it.
	Files map[string]version

	// The rest is about one Attempt's copies. At is the time of the latest, and Missing says what that lacks.
	Attempt string
	At      time.Time
	Final   bool
	Missing string
	// These count the files that were set aside: its own because they may be half written, belong with a missing
	// one, or another task had taken their names; and those of other tasks. Unmerged is an instance's.
	CutOff, Incomplete, Conflicts, Displaced, Unmerged examples
}

// version tells one state of a file, a folder or a link from another.
type version struct {
	Mode           fs.FileMode
	Size, Modified int64
	Target         string
	// Borrowed marks another task's file, which a gang's member was given to read.
	Borrowed bool
}

func (v version) same(other version) bool {
	return v.Mode.Type() == other.Mode.Type() && v.Size == other.Size && v.Modified == other.Modified && v.Target == other.Target
}

func versionOf(entry *pb.IndexEntry) version {
	if mode := entry.FileMode(); !mode.IsRegular() {
		return version{Mode: mode, Target: string(entry.LinkTarget)}
	}
	return version{Mode: entry.FileMode(), Size: entry.Size, Modified: entry.Modified}
}

func versionAt(root *os.Root, name string) (version, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return version{}, err
	}
	return versionFrom(root, name, info)
}

func versionFrom(root *os.Root, name string, info fs.FileInfo) (v version, err error) {
	if v.Mode = info.Mode(); v.Mode.IsRegular() {
		v.Size, v.Modified = info.Size(), info.ModTime().UnixNano()
	} else if v.Mode&fs.ModeSymlink != 0 {
		v.Target, err = root.Readlink(name)
	}
	return v, err
}

// examples has the first of some names, and says whether there are more.
type examples struct {
	First string
	More  bool
}

func (e *examples) add(name string) {
	if e.First == "" {
		e.First = name
	}
	e.More = e.More || name != e.First
}

func (e examples) String() string {
	if e.More {
		return fmt.Sprintf("%.200q and more", e.First)
	}
	return fmt.Sprintf("%.200q", e.First)
}

func (l *ledger) warnings(t *task) (warnings []string) {
	warn := func(e examples, format, where string) {
		if e.First != "" && l.Attempt == t.attempt.ID {
			warnings = append(warnings, fmt.Sprintf(format, e, where))
		}
	}
	warn(l.CutOff, "The command was cut off while it may have been writing %s. That is in %s, and any earlier copy has kept its place.", t.aside(""))
	warn(l.Incomplete, "A file that may belong with %s is missing. That is in %s, and any earlier copy has kept its place.", t.aside(""))
	warn(l.Conflicts, "Another task has also written %s, so this one's is in %s.", t.aside(""))
	warn(l.Displaced, "Another task had also written %s. That is now in %s.", t.displaced(""))
	warn(l.Unmerged, "Another instance has also written %s, so this one's files stay in %s.", t.run.ResultsOf(t.task).InstanceDir)
	return warnings
}

// next returns a copy to change, for that attempt.
func (l *ledger) next(attemptID string) *ledger {
	next := ledger{Attempt: attemptID}
	if l.Attempt == attemptID {
		next = *l
	}
	next.Files = make(map[string]version, len(l.Files))
	maps.Copy(next.Files, l.Files)
	return &next
}

// readLedger first finishes a plan that a crash or a failure has left. It returns an empty ledger if there is none, or with an error.
func (t *task) readLedger() (*ledger, error) {
	if err := t.resumePlan(); err != nil {
		return &ledger{}, err
	}
	l := &ledger{}
	if err := t.read(ledgerFile, l); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &ledger{}, err
	}
	return l, nil
}

func (t *task) read(name string, value any) error {
	data, err := os.ReadFile(filepath.Join(t.dir, name))
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(value)
}

// write returns once the file would survive a crash.
func (t *task) write(name string, value any) error {
	var data bytes.Buffer
	if err := cmp.Or(gob.NewEncoder(&data).Encode(value), makeDir(t.dir)); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(t.dir, name), data.Bytes(), 0o600, renameio.WithTempDir(t.dir)); err != nil {
		return err
	}
	return disk.Sync(t.dir)
}

// folderLocks lets one task at a time change an output folder.
type folderLocks struct {
	mu    sync.Mutex
	locks map[string]*folderLock
}

type folderLock struct {
	sync.RWMutex
	users int
}

func (f *folderLocks) lock(dir string) (unlock func()) {
	return f.take(dir, func(l *folderLock) sync.Locker { return l })
}

func (f *folderLocks) lockToRead(dir string) (unlock func()) {
	return f.take(dir, (*folderLock).RLocker)
}

func (f *folderLocks) take(dir string, as func(*folderLock) sync.Locker) (unlock func()) {
	f.mu.Lock()
	l := cmp.Or(f.locks[dir], &folderLock{})
	f.locks[dir] = l
	l.users++
	f.mu.Unlock()
	as(l).Lock()
	return func() {
		as(l).Unlock()
		f.mu.Lock()
		defer f.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(f.locks, dir)
		}
	}
}
