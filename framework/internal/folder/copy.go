package folder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// piece is how much is copied between two looks at the free space, and at whether to go on.
const piece = 32 << 20

// Copy fills one output folder from another, which it only reads. It follows no link, and leaves out pipes, sockets and devices.
type Copy struct {
	From, To string
	// Except is a name at the top that is left alone in both.
	Except string
	// Also, if set, is a folder in To that gets a second copy of each path in From that AlsoGets accepts.
	Also     string
	AlsoGets func(from *os.Root, path string, info fs.FileInfo) bool
	// Stop ends the copy with its error, if it has one. It is called often.
	Stop func() error
	// Reserve, if set, refuses so many more bytes where To's owner has no room for them.
	Reserve func(bytes int64) error

	// What belongs to From's owner goes to To's.
	fromOwner, toOwner *syscall.Stat_t
	// wanted is nil but during the second copy.
	wanted func(path string, info fs.FileInfo) bool
	// written lists what has yet to reach the disk, by its path in To.
	written []string
}

// Run replaces whatever To has, and returns once the copy would survive a crash. If it fails, it leaves To empty.
func (c Copy) Run() error {
	to, err := os.OpenRoot(c.To)
	if err != nil {
		return err
	}
	defer to.Close()
	if err = c.clear(to); err == nil {
		err = c.fill(to)
	}
	if err != nil {
		return errors.Join(err, c.clear(to))
	}
	return nil
}

func (c *Copy) clear(to *os.Root) error {
	names, err := c.names(to, ".")
	for _, name := range names {
		err = cmp.Or(err, to.RemoveAll(name))
	}
	return err
}

func (c *Copy) fill(to *os.Root) error {
	from, err := os.OpenRoot(c.From)
	if err != nil {
		return err
	}
	defer from.Close()
	old, errFrom := from.Stat(".")
	fresh, errTo := to.Stat(".")
	if err := cmp.Or(errFrom, errTo); err != nil {
		return err
	}
	c.fromOwner, c.toOwner = old.Sys().(*syscall.Stat_t), fresh.Sys().(*syscall.Stat_t)
	if err = c.copyContents(from, to, "."); err == nil && c.Also != "" {
		err = c.fillAlso(from, to, old)
	}
	if err != nil {
		return err
	}
	// Only now, so that many small files share the file system's commits.
	for _, name := range append(c.written, ".") {
		file, err := to.Open(name)
		if err == nil {
			err = cmp.Or(file.Sync(), file.Close(), c.Stop())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Copy) fillAlso(from, to *os.Root, top fs.FileInfo) error {
	// Whichever account the task has, it must be able to write there. The folder at the top keeps strangers out.
	if err := cmp.Or(to.MkdirAll(c.Also, 0o700), to.Chmod(c.Also, 0o777)); err != nil {
		return err
	}
	c.own(to, c.Also, top)
	into, err := to.OpenRoot(c.Also)
	if err != nil {
		return err
	}
	defer into.Close()
	c.written = append(c.written, c.Also)
	c.wanted = func(path string, info fs.FileInfo) bool {
		return c.AlsoGets(from, strings.TrimPrefix(path, c.Also+"/"), info)
	}
	return c.copyContents(from, into, c.Also)
}

// names lists a folder, whose path in the copy is dir. Unlike io/fs, it takes names that are not UTF-8.
func (c *Copy) names(folder *os.Root, dir string) ([]string, error) {
	opened, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	names, err := opened.Readdirnames(0)
	return slices.DeleteFunc(names, func(name string) bool { return dir == "." && name == c.Except }), err
}

func (c *Copy) copyContents(from, to *os.Root, dir string) error {
	names, err := c.names(from, dir)
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.copyEntry(from, to, names[i], filepath.Join(dir, names[i]))
	}
	return err
}

func (c *Copy) copyEntry(from, to *os.Root, name, path string) error {
	info, err := from.Lstat(name)
	if err = cmp.Or(c.Stop(), err); err != nil || c.wanted != nil && !c.wanted(path, info) {
		return err
	}
	// The server must be able to remove a folder again, and to open a file for its sync.
	mode, open := info.Mode().Perm()|0o400, fs.FileMode(0o066)
	switch {
	case info.IsDir():
		err, mode, open = c.copyFolder(from, to, name, path), mode|0o700, 0o077
	case info.Mode().IsRegular():
		err = c.copyFile(from, to, name)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := from.Readlink(name)
		if err != nil {
			return err
		}
		if rest, inside := strings.CutPrefix(target, c.From); inside && (rest == "" || rest[0] == '/') { // a write through it would change the original
			target = c.To + rest
		}
		if err = to.Symlink(target, name); err == nil {
			c.own(to, name, info)
		}
		return err
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if !c.own(to, name, info) { // the folder at the top keeps strangers out
		mode |= open
	}
	c.written = append(c.written, path)
	return cmp.Or(to.Chmod(name, mode), to.Chtimes(name, info.ModTime(), info.ModTime()))
}

// own reports whether the copy now has the original's owner. Only root can give one away.
func (c *Copy) own(to *os.Root, name string, original fs.FileInfo) bool {
	owner := original.Sys().(*syscall.Stat_t)
	if owner.Uid == c.fromOwner.Uid && owner.Uid != c.toOwner.Uid {
		owner = c.toOwner
	}
	return to.Lchown(name, int(owner.Uid), int(owner.Gid)) == nil || int(owner.Uid) == os.Geteuid()
}

func (c *Copy) copyFolder(from, to *os.Root, name, path string) error {
	if err := to.Mkdir(name, 0o700); err != nil {
		return err
	}
	from, err := from.OpenRoot(name + "/.") // which cannot wait on a pipe that has just taken its place
	if err != nil {
		return err
	}
	defer from.Close()
	if to, err = to.OpenRoot(name); err != nil {
		return err
	}
	defer to.Close()
	return c.copyContents(from, to, path)
}

func (c *Copy) copyFile(from, to *os.Root, name string) (err error) {
	source, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	dest, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dest.Close()) }()

	if name == "checkpoint" && info.Size() < piece { // TensorFlow's list of checkpoints, in which Saver writes whole paths
		list, err := io.ReadAll(io.LimitReader(source, info.Size()))
		if err = cmp.Or(err, c.checkRoom(info.Size())); err == nil {
			_, err = dest.Write(bytes.ReplaceAll(list, []byte(`: "`+c.From+"/"), []byte(`: "`+c.To+"/")))
		}
		return err
	}
	for left := info.Size(); left > 0 && err == nil; left -= piece {
		if err = cmp.Or(c.Stop(), c.checkRoom(min(left, piece))); err == nil {
			_, err = io.CopyN(dest, source, min(left, piece)) // by copy_file_range, so that a file system can share the blocks
		}
	}
	return err
}

// checkRoom keeps the copy from filling a disk that the store and other runs also need.
func (c *Copy) checkRoom(size int64) error {
	space, err := disk.Measure(c.To)
	if err == nil && space.Size > 0 && space.Free < size+space.Margin() {
		return fmt.Errorf("the disk of %s has no room for it; free some space", filepath.Dir(c.To))
	} else if err == nil && c.Reserve != nil {
		return c.Reserve(size)
	}
	return err
}
