package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// A checkpoint may be several files, so a snapshot is taken when nothing has been written for a while.
// These are the pauses that it accepts, each for so long.
var patience = []struct{ pause, during time.Duration }{
	{2 * time.Second, 4 * time.Second}, {300 * time.Millisecond, 3 * time.Second}, {20 * time.Millisecond, 3 * time.Second},
}

const (
	// A file that is being written holds back its folder, but only for so long: some
	// files are open for as long as the command runs, and some folders are never at rest.
	holdsFolder, holdsTop = 10 * time.Minute, 30 * time.Second
	copyChunk             = 8 << 20
)

var errBusy = errors.New("files are being written")

// Changed reports whether the server should ask for a snapshot.
func (f *Folder) Changed() bool {
	entries, err := f.list()
	return f.awaited || err != nil || !maps.Equal(versionsOf(entries), f.stored)
}

// Answer follows a request of the server's. A snapshot has copies of the files that have
// changed, so that the command may go on with them while the server downloads.
func (f *Folder) Answer(ctx context.Context, request *pb.SnapshotRequest) {
	if request.Stored == f.number && f.offered != nil {
		f.stored, f.offered, f.awaited = f.offered, nil, false
		_ = os.RemoveAll(f.snapshotDir()) // it goes with the sandbox in any case
	}
	if request.Take <= f.number {
		return
	}
	_ = os.RemoveAll(f.snapshotDir()) // as above
	f.number, f.offered, f.awaited = request.Take, nil, true
	index, err := f.takeWhenQuiet(ctx)
	if err != nil {
		index = &pb.Index{Problem: strings.ToValidUTF8(err.Error(), "?")}
		_ = f.emptySnapshot() // the write below would fail too
	} else {
		// The server has an entry only if it had it before, or gets it now.
		f.offered = versionsOf(slices.DeleteFunc(slices.Clone(index.Entries), func(e *pb.IndexEntry) bool {
			return e.FileMode().IsRegular() && !e.Beside && !f.stored.has(e)
		}))
	}
	if ctx.Err() != nil || write(filepath.Join(f.snapshotDir(), pb.IndexFile), index) != nil {
		_ = os.RemoveAll(f.snapshotDir()) // as above
		f.number, f.offered = 0, nil      // the server asks again
	}
}

func (f *Folder) snapshotDir() string { return filepath.Join(f.sandbox, pb.SnapshotDir(f.number)) }

func (f *Folder) emptySnapshot() error {
	return cmp.Or(os.RemoveAll(f.snapshotDir()), os.MkdirAll(f.snapshotDir(), 0o755))
}

func (f *Folder) takeWhenQuiet(ctx context.Context) (*pb.Index, error) {
	var pause time.Duration
	for _, step := range patience {
		pause = step.pause
		for until := time.Now().Add(step.during); time.Now().Before(until); {
			start := time.Now()
			if index, err := f.take(ctx, pause, false); !errors.Is(err, errBusy) {
				return index, err
			}
			if !wait.Sleep(ctx, min(max(pause/4, 4*time.Since(start)), step.during)) {
				return nil, ctx.Err()
			}
		}
	}
	return f.take(ctx, pause, true)
}

// take returns errBusy if anything is being written, or else with leaveOut takes the rest.
func (f *Folder) take(ctx context.Context, pause time.Duration, leaveOut bool) (*pb.Index, error) {
	entries, err := f.list()
	if err != nil {
		return nil, err
	}
	busy := f.busy(entries, pause)
	held := f.heldBy(busy, leaveOut)
	if len(held) > 0 && !leaveOut {
		return nil, errBusy
	}
	wanted := func(e *pb.IndexEntry) bool {
		return e.FileMode().IsRegular() && !f.stored.has(e) && !busy[string(e.Path)] && !held.covers(e)
	}
	copies, err := f.copyAll(ctx, entries, wanted)
	if err != nil {
		return nil, err
	}

	// Whatever has changed meanwhile may not go with what was copied.
	after, err := f.list()
	if err != nil {
		return nil, err
	}
	before, now := versionsOf(entries), versionsOf(after)
	for _, e := range slices.Concat(entries, after) {
		if (!before.has(e) || !now.has(e)) && !pb.IsLog(string(e.Path)) && !e.FileMode().IsDir() {
			busy[string(e.Path)] = true
		}
	}
	if held = f.heldBy(busy, leaveOut); len(held) > 0 && !leaveOut {
		return nil, errBusy
	}

	if !leaveOut {
		f.heldSince = nil
	}

	index := &pb.Index{Entries: slices.DeleteFunc(entries, held.covers), Partial: len(held) > 0}
	for i, e := range index.Entries {
		if e.Beside = copies[e] != "" && wanted(e); e.Beside {
			if err := os.Rename(copies[e], filepath.Join(f.snapshotDir(), strconv.Itoa(i))); err != nil {
				return nil, err
			}
		}
	}
	return index, nil
}

// busy returns the files that are open for writing, or were written within the pause. Logs always are.
func (f *Folder) busy(entries []*pb.IndexEntry, pause time.Duration) map[string]bool {
	busy := map[string]bool{}
	for _, name := range f.openFiles() {
		busy[name] = true
	}
	f.openSince = f.openSince.follow(busy)
	for _, e := range entries {
		if time.Since(time.Unix(0, e.Modified)).Abs() < pause && !pb.IsLog(string(e.Path)) && !f.stored.has(e) {
			busy[string(e.Path)] = true
		}
	}
	return busy
}

// folders is a set of paths. The top, ".", stands only for the files that lie directly in it.
type folders map[string]bool

func (held folders) covers(e *pb.IndexEntry) bool {
	name := string(e.Path)
	if len(held) == 0 || pb.IsLog(name) {
		return false
	} else if path.Dir(name) == "." && !e.FileMode().IsDir() {
		return held["."]
	}
	for name != "." && !held[name] {
		name = path.Dir(name)
	}
	return name != "."
}

// since says from when on each of some paths has been in a set, at every look.
type since map[string]time.Time

func (s since) follow(set map[string]bool) since {
	next := since{}
	for name := range set {
		next[name] = cmp.Or(s[name], time.Now())
	}
	return next
}

// heldBy returns the folders that busy files keep out of a snapshot: each one's own, or the highest above it that is new.
func (f *Folder) heldBy(busy map[string]bool, leaveOut bool) folders {
	held := folders{}
	for name := range busy {
		dir, limit := path.Dir(name), holdsFolder
		if dir == "." {
			limit = holdsTop
		}
		for above := path.Dir(dir); above != "." && !f.stored.has(&pb.IndexEntry{Path: []byte(above)}); above = path.Dir(above) {
			dir = above
		}
		if opened, isOpen := f.openSince[name]; !isOpen || time.Since(opened) < limit {
			held[dir] = true
		}
	}
	if leaveOut {
		f.heldSince = f.heldSince.follow(held)
		maps.DeleteFunc(held, func(dir string, _ bool) bool { return time.Since(f.heldSince[dir]) >= holdsFolder })
	}
	return held
}

// copyAll returns the copy of each wanted file that is still there.
func (f *Folder) copyAll(ctx context.Context, entries []*pb.IndexEntry, wanted func(*pb.IndexEntry) bool) (map[*pb.IndexEntry]string, error) {
	if err := f.emptySnapshot(); err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *pb.IndexEntry) bool { return !wanted(e) })
	var size int64
	for _, e := range entries {
		size += e.Size
	}
	var disk unix.Statfs_t
	if unix.Statfs(f.sandbox, &disk) == nil && size > int64(disk.Bavail)*disk.Bsize/2 {
		return nil, fmt.Errorf("the %d MiB that have changed would take more than half of the agent's free disk", size>>20)
	}
	copies := map[*pb.IndexEntry]string{}
	for i, e := range entries {
		to := filepath.Join(f.snapshotDir(), fmt.Sprint("copy-", i))
		if err := copyFile(ctx, f.pathOf(e), to, e.Size); err == nil {
			copies[e] = to
		} else if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return copies, nil
}

// copyFile returns io.EOF if the file has shrunk. Where the file system can, the two share their blocks.
func copyFile(ctx context.Context, from, to string, size int64) error {
	source, err := os.OpenFile(from, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := os.Create(to)
	if err != nil {
		return err
	}
	for ; size > 0 && err == nil; size -= copyChunk {
		_, err = io.CopyN(dest, source, min(size, copyChunk))
		err = cmp.Or(err, ctx.Err())
	}
	return cmp.Or(err, dest.Close())
}
