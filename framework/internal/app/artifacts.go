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
		if err := os.Remove(filepath.Join(link, file.Name())); err != nil {
			return err
		}
	}
	return cmp.Or(os.RemoveAll(link), os.Symlink(dir, link))
}

// checkUploads refuses a link to uploads that have gone, as when their disk is not mounted. It removes one to uploads
// that the operator has moved to --artifacts.
func checkUploads(link, artifacts string) error {
	target, _ := os.Readlink(link)
	if _, err := os.Stat(link); target == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Stat(filepath.Join(artifacts, filepath.Base(link))); artifacts != "" && err == nil {
		return os.Remove(link)
	}
	return fmt.Errorf("the uploads were in %s, which is not there; mount its disk, or name its new place with --artifacts. If it is lost, remove the link %s", target, link)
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
