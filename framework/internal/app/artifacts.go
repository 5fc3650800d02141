package app

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// moveUploads makes link, in the data folder, lead to the uploads under --artifacts. Those that it had go there first.
// After a crash at any point, the next start finishes the move.
func moveUploads(link, artifacts string) error {
	dir := filepath.Join(artifacts, filepath.Base(link))
	if _, err := os.Stat(artifacts); errors.Is(err, fs.ErrNotExist) {
		// Whatever the umask, since tasks pass through it to their output folders.
		if err := cmp.Or(os.MkdirAll(artifacts, 0o711), os.Chmod(artifacts, 0o711)); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	wanted, err := os.Stat(dir)
	if had, _ := os.Stat(link); err != nil || os.SameFile(had, wanted) {
		return err
	}
	files, err := os.ReadDir(link)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, file := range files {
		from := filepath.Join(link, file.Name())
		if err := copyFile(from, filepath.Join(dir, file.Name())); err != nil {
			return fmt.Errorf("cannot move %s: %w", from, err)
		}
	}
	if err := disk.Sync(dir); err != nil {
		return err
	}
	for _, file := range files {
		err = cmp.Or(err, os.Remove(filepath.Join(link, file.Name())))
	}
	return cmp.Or(err, os.RemoveAll(link), os.Symlink(dir, link))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)))
	if err != nil {
		return err
	}
	defer copied.Cleanup() //nolint:errcheck // the first error is the one to tell
	if _, err := io.Copy(copied, source); err != nil {
		return err
	}
	return copied.CloseAtomicallyReplace()
}
