// Package results puts what a command leaves behind into its run's output folder, and hands that to the folder's owner.
package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// listBatch bounds the memory that a folder of any size takes.
	listBatch = 256
	// chunkBytes are copied between two signs of progress.
	chunkBytes = 8 << 20
)

// A Progress is called at least once for each file, and for each few megabytes of it.
type Progress func()

// walk visits what is in a folder, and then what is in each folder for which visit returns true. It follows no link.
// It tells fail of what cannot be read, unless that has gone.
func walk(dir string, visit func(path string, info fs.FileInfo) bool, fail func(path string, err error)) {
	folder, err := os.Open(dir)
	if err == nil {
		defer folder.Close()
	}
	for err == nil {
		var entries []fs.FileInfo
		entries, err = folder.Readdir(listBatch)
		for _, info := range entries {
			if path := filepath.Join(dir, info.Name()); visit(path, info) && info.IsDir() {
				walk(path, visit, fail)
			}
		}
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		fail(dir, err)
	}
}

// failures counts the files that were left out, and remembers why the first was.
type failures struct {
	count int
	first error
}

func (f *failures) add(path string, err error) {
	if f.count++; f.first == nil {
		if call, ok := errors.AsType[*fs.PathError](err); ok && call.Path == path {
			err = call.Err
		}
		f.first = fmt.Errorf("%s: %w", path, err)
	}
}

func (f *failures) err() error {
	if f.count > 1 {
		return fmt.Errorf("%w, and %d more", f.first, f.count-1)
	}
	return f.first
}

// place gives a file or a symbolic link a second name, which must be free: by a hard link, which takes no time, or else by a copy.
func place(ctx context.Context, from, to string, info fs.FileInfo, progress Progress) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	if err := cmp.Or(copyData(ctx, dest, source, info.Size(), progress), dest.Close()); err != nil {
		_ = os.Remove(to) // half a file must not pass for a result
		return err
	}
	_ = os.Chtimes(to, time.Time{}, info.ModTime()) // some network file systems keep no times
	return nil
}

// copyData skips the holes of a sparse file.
func copyData(ctx context.Context, dest, source *os.File, size int64, progress Progress) error {
	for at := int64(0); at < size; progress() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		start, err := source.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // the rest is a hole
			return dest.Truncate(size)
		} else if err != nil {
			return err
		}
		hole, holeErr := source.Seek(start, unix.SEEK_HOLE)
		_, sourceErr := source.Seek(start, io.SeekStart)
		_, destErr := dest.Seek(start, io.SeekStart)
		if err := cmp.Or(holeErr, sourceErr, destErr); err != nil {
			return err
		}
		n, err := io.CopyN(dest, source, min(hole-start, chunkBytes))
		if err != nil {
			return err
		}
		at = start + n
	}
	return nil
}

// MakeDir makes a folder in a run's output folder, if it is missing. Tasks of any user may write to it: the run's folder keeps others out.
func MakeDir(dir string) error {
	if err := os.Mkdir(dir, fs.ModePerm); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_ = os.Chmod(dir, fs.ModePerm) // some network file systems keep no modes
	return nil
}

// MakeOutputDir makes a run's output folder, for its user alone, on an agent that does not share the server's. It fails if the task could not write there.
func MakeOutputDir(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Stat(dir); err == nil && info.Mode() == fs.ModeDir|0o755 && int(stat(info).Uid) == os.Geteuid() {
		_ = os.Chmod(dir, 0o700) // Docker has made it
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

// hasContents is false for a pipe, a socket or a device.
func hasContents(info fs.FileInfo) bool {
	return info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0
}

func stat(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// changeTime is set by the kernel at every change of a file. Unlike the time of modification, no program can set it back.
func changeTime(info fs.FileInfo) time.Time { return time.Unix(stat(info).Ctim.Unix()) }

// within reports whether a clean path is the folder or lies in it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
