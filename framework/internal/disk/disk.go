// Package disk says how much room a folder's file system has, and waits for writes to reach it.
package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A disk with less room than its Margin, or with fewer inodes than this, counts as full.
const minFreeInodes = 32

// Space is in bytes. Free leaves out what is kept for root.
type Space struct {
	Free, Size int64
	noInodes   bool
}

// Measure returns the space of the file system that holds path.
func Measure(path string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "measure", Path: path, Err: err}
	}
	block := uint64(stat.Bsize)
	return Space{Free: int64(stat.Bavail * block), Size: int64(stat.Blocks * block), noInodes: stat.Files > 0 && stat.Ffree < minFreeInodes}, nil
}

// Margin is 4 MiB, or a sixteenth of a disk that is smaller than 64 MiB.
func (s Space) Margin() int64 {
	const margin = 4 << 20
	return min(margin, cmp.Or(s.Size/16, margin))
}

// Check returns an error if the file system that holds path is full. One that reports no size never is.
func Check(path string) error {
	space, err := Measure(path)
	switch {
	case err != nil:
		return err
	case space.Size > 0 && space.Free < space.Margin():
		return fmt.Errorf("the disk of %s is full, with %d KiB left; free some space", path, space.Free>>10)
	case space.noInodes:
		return fmt.Errorf("the disk of %s has run out of inodes; remove some files", path)
	}
	return nil
}

// Sync returns once a file, or a folder's list of names, would survive a crash.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
