// Package kept writes what tfmesos keeps beside a run's results: the job's record, and its logs.
package kept

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Dir is the name of the Folder in an output folder.
const Dir = "tfmesos"

// Folder is the Dir of one output folder. Tasks can write there too, so it follows none of their links.
// What it makes belongs to the output folder's owner.
type Folder struct {
	root     *os.Root
	uid, gid int
}

// Open makes the Folder if need be. The error wraps fs.ErrNotExist if the output folder is gone.
func Open(outputDir string) (*Folder, error) {
	output, err := os.OpenRoot(outputDir)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	info, err := output.Stat(".")
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	f := &Folder{uid: int(owner.Uid), gid: int(owner.Gid)}

	if there, err := output.Lstat(Dir); err == nil && there.Mode()&fs.ModeSymlink != 0 {
		_ = output.Remove(Dir) // if it stays, that shows below
	}
	if err := output.Mkdir(Dir, 0o755); err == nil {
		_ = output.Lchown(Dir, f.uid, f.gid) // only root can give it away
	} else if there, _ := output.Lstat(Dir); there == nil {
		return nil, err
	} else if !there.IsDir() {
		return nil, fmt.Errorf("%s/%s is not a folder", outputDir, Dir)
	}
	f.root, err = output.OpenRoot(Dir + "/.") // which cannot wait on a pipe that has just taken its place
	return f, err
}

// Close releases the folder.
func (f *Folder) Close() error { return f.root.Close() }

// Has reports whether a file has been written since that time.
func (f *Folder) Has(name string, since time.Time) bool {
	info, err := f.root.Lstat(name)
	return err == nil && info.Mode().IsRegular() && !info.ModTime().Before(since)
}

// Write replaces a file, once all of it has been written.
func (f *Folder) Write(name string, write func(io.Writer) error) error {
	temp := ".new-" + rand.Text()
	file, err := f.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_ = file.Chown(f.uid, f.gid) // only root can give it away
	if err = errors.Join(write(file), file.Close()); err == nil {
		err = f.root.Rename(temp, name)
	}
	if err != nil {
		_ = f.root.Remove(temp) // the first error is the one to tell
	}
	return err
}

// Append adds to a file. One that is a link, of either kind, is replaced.
func (f *Folder) Append(name string, data []byte) error {
	write := func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
	there, err := f.root.Lstat(name)
	if err != nil || !there.Mode().IsRegular() || there.Sys().(*syscall.Stat_t).Nlink > 1 {
		return f.Write(name, write)
	}
	file, err := f.root.OpenFile(name, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(opened, there) {
		return errors.Join(fmt.Errorf("%s has just been replaced", file.Name()), file.Close())
	}
	return errors.Join(write(file), file.Close())
}
