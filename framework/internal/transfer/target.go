package transfer

import (
	"archive/tar"
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tfmesos/tfmesos/framework/client"
)

// Until a copy is whole, it has a work folder at its destination. That holds the file
// that is on its way, named by its version, and the journal, with a mark for each one that has arrived.
const workPrefix, journalName = ".tfmesos-partial-", "journal"

type mark [16]byte

// Destination says where a copy goes.
type Destination struct {
	Path string
	// Name, if set, makes it as for cp -r: the copy gets this name in Path, if that is a folder.
	Name string
}

func workFolder(of string) string {
	return fmt.Sprintf("%s%.6x", workPrefix, sha256.Sum256([]byte(of)))
}

// place returns the path of the copy.
func (d Destination) place(isFolder bool) (string, error) {
	_, notBegun := os.Lstat(filepath.Join(d.Path, workFolder(d.Name+"/")))
	switch info, err := os.Stat(d.Path); {
	case isFolder && notBegun == nil: // an earlier try has made the folder
	case err == nil && info.IsDir():
		return filepath.Join(d.Path, d.Name), nil
	case err == nil && isFolder:
		return "", fmt.Errorf("%s is a file, and a folder cannot replace it; name a folder", d.Path)
	case err == nil && !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file; name one, or - for standard output", d.Path)
	case strings.HasSuffix(d.Path, "/") && !isFolder:
		return filepath.Join(d.Path, d.Name), os.MkdirAll(d.Path, 0o777)
	}
	return filepath.Clean(d.Path), nil
}

// target is an open Destination.
type target struct {
	path string
	// root is the folder that is being copied, or else the one that is to hold the file.
	root *os.Root
	// file is "" for a folder. top is the first name in the archive that is being read.
	file, top string
	work      string
	journal   *os.File
	arrived   map[mark]bool
}

func openTarget(d Destination, isFolder bool) (_ *target, err error) {
	t := &target{work: workFolder(d.Name + "/"), arrived: map[mark]bool{}}
	if t.path, err = d.place(isFolder); err != nil {
		return nil, err
	}
	dir := t.path
	if !isFolder {
		dir, t.file = filepath.Dir(t.path), filepath.Base(t.path)
		t.work = workFolder(t.file)
	} else if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if t.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	if err = t.openJournal(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot copy to %s: %w", t.path, err), t.root.Close())
	}
	return t, nil
}

func (t *target) openJournal() (err error) {
	if err := t.root.MkdirAll(t.work, 0o700); err != nil {
		return err
	}
	if t.journal, err = t.root.OpenFile(path.Join(t.work, journalName), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if errors.Is(syscall.Flock(int(t.journal.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) { // some file systems have no locks
		return errors.Join(errors.New("another command is copying there; wait for it, or name another place"), t.journal.Close())
	}
	for marks, m := bufio.NewReader(t.journal), (mark{}); ; t.arrived[m] = true {
		if _, err := io.ReadFull(marks, m[:]); err != nil { // a file with no mark is fetched again
			return nil //nolint:nilerr // as a rule the end
		}
	}
}

// close removes the work folder if the copy is whole, or if a file's has nothing to go on from.
func (t *target) close(whole bool) (err error) {
	partial, _ := t.partialFiles()
	_ = t.journal.Close() // it only saves work
	if whole || t.file != "" && len(partial) == 0 {
		err = t.root.RemoveAll(t.work)
	}
	return cmp.Or(err, t.root.Close())
}

// partialFiles returns their sizes by version.
func (t *target) partialFiles() (map[string]int64, error) {
	entries, err := fs.ReadDir(t.root.FS(), t.work)
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != journalName {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, err
}

func (t *target) discard(partial map[string]int64) (err error) {
	for version := range partial {
		err = cmp.Or(err, t.root.Remove(path.Join(t.work, version)))
	}
	return err
}

// markOf stands for a version, and for the very file that it became. Sizes and times alone
// would not do: two experiments of a sweep may write models of one size in one second.
func markOf(version string, info fs.FileInfo) mark {
	sum := sha256.Sum256(fmt.Append(nil, version, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino))
	return mark(sum[:len(mark{})])
}

// has reports whether an entry of the list has arrived.
func (t *target) has(name string, entry client.FileEntry) bool {
	if len(t.arrived) == 0 || !spelt(name) {
		return false
	}
	info, err := t.root.Lstat(cmp.Or(t.file, name))
	return err == nil && (entry.Type == client.TypeFolder && info.IsDir() || t.arrived[markOf(entry.Version, info)])
}

// take puts an entry of an archive in its place.
func (t *target) take(it item, write func(io.Writer, item) error) error {
	name, inside := strings.CutPrefix(strings.TrimSuffix(it.Name, "/"), t.top+"/")
	switch first := t.top == ""; {
	case first && t.file != "" && it.Typeflag == tar.TypeReg:
		t.top, name = it.Name, t.file
	case first && t.file == "" && it.Typeflag == tar.TypeDir:
		t.top = strings.TrimSuffix(it.Name, "/")
		return nil
	case first, t.file != "", !inside, !filepath.IsLocal(name), path.Clean(name) != name, name == ".", strings.HasPrefix(name+"/", t.work+"/"):
		return fmt.Errorf("%w: %q has no place in %s", errInvalid, it.Name, t.path)
	}

	partial := path.Join(t.work, it.version)
	var err error
	switch it.Typeflag {
	case tar.TypeDir:
		return t.makeFolder(name)
	case tar.TypeSymlink:
		err = t.makeLink(name, partial, it.Linkname)
	case tar.TypeReg:
		err = t.makeFile(partial, it, write)
	default:
		err = fmt.Errorf("%w: %q is no file, folder or link", errInvalid, it.Name)
	}
	if err != nil {
		return err
	}
	info, err := t.root.Lstat(partial)
	if err == nil {
		err = t.root.Rename(partial, name)
	}
	if err != nil {
		return fmt.Errorf("cannot put %q in %s: %w", name, t.root.Name(), errors.Unwrap(err))
	}
	m := markOf(it.version, info)
	t.arrived[m] = true
	_, err = t.journal.Write(m[:])
	return err
}

// makeFolder replaces a link, which an earlier copy may have left.
func (t *target) makeFolder(name string) error {
	if _, err := t.root.Readlink(name); err == nil {
		if err := t.root.Remove(name); err != nil {
			return err
		}
	}
	return t.root.MkdirAll(name, 0o777)
}

// makeLink refuses one that could lead out. A clean target goes up only at its start, and that is through real folders.
func (t *target) makeLink(name, partial, to string) error {
	inside := !path.IsAbs(to) && path.Clean(to) == to && filepath.IsLocal(path.Join(path.Dir(name), to))
	for dir := path.Dir(name); inside && dir != "."; dir = path.Dir(dir) {
		info, err := t.root.Lstat(dir)
		inside = err == nil && info.IsDir()
	}
	if !inside {
		return fmt.Errorf("%w: the link %q leads out of %s", errInvalid, name, t.path)
	}
	return cmp.Or(t.root.RemoveAll(partial), t.root.Symlink(to, partial))
}

func (t *target) makeFile(partial string, it item, write func(io.Writer, item) error) error {
	flags := os.O_WRONLY | os.O_APPEND
	if it.offset == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	file, err := t.root.OpenFile(partial, flags, fs.FileMode(it.Mode).Perm()|0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(write(file, it), file.Close()); err != nil {
		return err
	}
	_ = t.root.Chtimes(partial, it.ModTime, it.ModTime) // some file systems have no times to set
	return nil
}
