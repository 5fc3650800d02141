package transfer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxLinks is how many links one path may pass through, as on Linux.
const maxLinks = 40

// Folder is a folder on this machine that a task has written to, such as a run's output folder.
type Folder struct{ *os.Root }

// OpenFolder refuses a link in the folder's place, which a task may have put there.
func OpenFolder(dir string) (Folder, error) {
	root, err := os.OpenRoot(dir + "/.") // which cannot wait on a pipe
	if err != nil {
		return Folder{}, err
	}
	opened, _ := root.Stat(".")
	if named, _ := os.Lstat(dir); !os.SameFile(opened, named) {
		return Folder{}, errors.Join(ErrOutside, root.Close())
	}
	return Folder{root}, nil
}

// openAny does not wait for a named pipe's writer.
func (f Folder) openAny(name string) (*os.File, error) {
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, plainError(err)
}

// plainError leaves out the path, and tells what is wrong with one name from a failure of the machine.
func plainError(err error) error {
	switch errno, ok := errors.AsType[syscall.Errno](err); {
	case err == nil:
		return nil
	case !ok, errno == syscall.ELOOP: // os.Root has no error to compare with
		return ErrOutside
	case errno == syscall.ENOTDIR, errno == syscall.ENAMETOOLONG:
		return fs.ErrNotExist
	default:
		return errno
	}
}

// List shows a link as a link.
func (f Folder) List(_ context.Context, dir string) ([]Entry, error) {
	file, err := f.openAny(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		if entry, err := statIn(file, name); err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, plainError(err)
}

func statIn(dir *os.File, name string) (Entry, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return entryOf(name, &stat), plainError(err)
}

func entryOf(name string, stat *unix.Stat_t) Entry {
	mode := fs.FileMode(stat.Mode).Perm()
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	return Entry{Name: name, Mode: mode, Size: stat.Size, Modified: time.Unix(stat.Mtim.Unix()), inode: stat.Ino, changed: stat.Ctim.Nano()}
}

// resolve also follows a link that names something in the folder by its absolute path, as a task knows it.
func (f Folder) resolve(_ context.Context, name string) (found string, entry Entry, err error) {
	found, todo := ".", strings.Split(name, "/")
	for links := 0; len(todo) > 0; {
		next := path.Join(found, todo[0])
		if todo = todo[1:]; !filepath.IsLocal(next) {
			return "", entry, ErrOutside
		}
		target, err := f.Readlink(next)
		if errors.Is(err, syscall.EINVAL) { // it is no link
			found = next
			continue
		} else if err != nil {
			return "", entry, plainError(err)
		}
		if inside, ok := strings.CutPrefix(target+"/", path.Clean(f.Name())+"/"); ok && path.IsAbs(target) {
			found, target = ".", "./"+inside
		}
		if links++; links > maxLinks || path.IsAbs(target) {
			return "", entry, ErrOutside
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	dir, err := f.openAny(path.Dir(found))
	if err != nil {
		return "", entry, err
	}
	defer dir.Close()
	entry, err = statIn(dir, path.Base(found))
	return found, entry, err
}

func (f Folder) open(_ context.Context, name string, _ Entry) (contents, Entry, error) {
	opened, err := f.openAny(name)
	if err != nil {
		return nil, Entry{}, err
	}
	file := localFile{File: opened}
	if file.entry, err = file.stat(); err == nil && !file.entry.Mode.IsRegular() {
		err = ErrSpecial
	}
	if err != nil {
		return nil, Entry{}, errors.Join(err, opened.Close())
	}
	return file, file.entry, nil
}

type localFile struct {
	*os.File
	entry Entry
}

func (f localFile) stat() (Entry, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &stat)
	return entryOf("", &stat), err
}

func (f localFile) touched() (bool, error) {
	now, err := f.stat()
	return now != f.entry, err
}
