package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Folder is a Sandbox on this machine, such as a run's output folder.
type Folder struct{ *os.Root }

// OpenFolder refuses a link in the folder's place, which a task may have put there.
func OpenFolder(dir string) (Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Folder{}, err
	}
	opened, _ := root.Stat(".")
	if named, _ := os.Lstat(dir); !os.SameFile(opened, named) {
		return Folder{}, errors.Join(ErrOutside, root.Close())
	}
	return Folder{root}, nil
}

// open does not wait for a named pipe's writer.
func (f Folder) open(name string) (*os.File, error) {
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, ErrOutside
	}
	return file, err
}

// List implements Sandbox.
func (f Folder) List(_ context.Context, dir string) ([]Entry, error) {
	file, err := f.open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.SortFunc(names, strings.Compare)
	entries := make([]Entry, len(names))
	for i, name := range names {
		entries[i] = Entry{Name: name, Mode: fs.ModeSymlink} // unless it can be followed
		if info, err := f.Stat(path.Join(dir, name)); err == nil {
			entries[i].Mode, entries[i].Modified = info.Mode(), info.ModTime()
		}
	}
	return entries, err
}

// Read implements Sandbox.
func (f Folder) Read(_ context.Context, name string, offset, length int64) ([]byte, int64, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, offset, length))
	return data, info.Size(), err
}
