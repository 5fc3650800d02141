package scalars

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// LinesFile is the name of the JSON Lines at the top of an output folder.
const LinesFile = "metrics.jsonl"

// These bound a search of an output folder.
const (
	MaxFiles   = 1024
	maxFolders = 4096
	maxLevels  = 8
)

// A Folder is an output folder, here or on an agent. Paths are from its top.
type Folder interface {
	// List gives found each folder and each regular file in dir.
	List(ctx context.Context, dir string, found func(name string, isDir bool)) error
	// Read returns up to length bytes of a file, and its size.
	Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error)
}

// Local is a Folder on this machine. It follows no link.
type Local struct{ Root *os.Root }

// open does not wait for the writer of a named pipe, which a task may have put in a file's place.
func (l Local) open(name string) (*os.File, error) {
	return l.Root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// List implements Folder.
func (l Local) List(ctx context.Context, dir string, found func(string, bool)) error {
	file, err := l.open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	for ctx.Err() == nil {
		entries, err := file.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() || entry.Type().IsRegular() {
				found(entry.Name(), entry.IsDir())
			}
		}
	}
	return ctx.Err()
}

// Read implements Folder.
func (l Local) Read(_ context.Context, name string, offset, length int64) ([]byte, int64, error) {
	file, err := l.open(name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, cmp.Or(err, fs.ErrNotExist)
	}
	data := make([]byte, max(0, min(length, info.Size()-offset)))
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) { // it has just been truncated
		err = nil
	}
	return data[:n], info.Size(), err
}

// A Finder searches one output folder, again and again, for files with metrics.
type Finder struct {
	// All also enters the folders of instances, and kept working folders.
	All bool

	files []string
	next  time.Time
}

// Find returns LinesFile if it is there, and then the event files, the oldest first. So that a large
// folder costs little, it repeats its last answer for 50 times as long as that search took, up to 10 seconds.
func (f *Finder) Find(ctx context.Context, folder Folder) ([]string, error) {
	start := time.Now()
	if start.Before(f.next) {
		return f.files, nil
	}
	var lines, events []string
	dirs := []string{"."}
	for i := 0; i < len(dirs); i++ {
		dir := dirs[i]
		err := folder.List(ctx, dir, func(name string, isDir bool) {
			switch {
			case isDir && dir == "." && name == "tfmesos-set-aside":
			case isDir && dir == "." && !f.All && (name == "tfmesos-work" || strings.HasPrefix(name, "instance-")):
			case isDir && len(dirs) < maxFolders && strings.Count(dir, "/")+1 < maxLevels:
				dirs = append(dirs, path.Join(dir, name))
			case isDir:
			case dir == "." && name == LinesFile:
				lines = []string{name}
			case strings.Contains(name, ".tfevents.") && len(events) < MaxFiles:
				events = append(events, path.Join(dir, name))
			}
		})
		if err != nil && (i == 0 || ctx.Err() != nil) { // any other folder may have gone, or be closed
			return nil, err
		}
	}
	// An event file's name starts with the time of its making.
	slices.SortFunc(events, func(a, b string) int { return cmp.Or(cmp.Compare(path.Base(a), path.Base(b)), cmp.Compare(a, b)) })
	f.files, f.next = slices.Concat(lines, events), time.Now().Add(min(50*time.Since(start), 10*time.Second))
	return f.files, nil
}
