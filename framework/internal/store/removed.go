package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
)

// This file notices when the file of an open store is taken away, and puts it back.

// A folder that has changed within folderSettles may still be being removed or copied.
const folderSettles = time.Second

// checkPlace returns an error unless the next start would find what is written now. An open file
// takes writes even when it has been removed. If its folder is there again, it is put back.
func (s *Store) checkPlace() error {
	own, err := s.file.Stat()
	if err != nil {
		return err
	}
	there, err := os.Stat(s.path)
	switch {
	case err == nil && os.SameFile(own, there):
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return errors.Unwrap(err)
	}

	errGone := errors.New("it has been removed or moved; move its folder back, or make that again, and the server writes all its records there")
	folder, err := os.Stat(filepath.Dir(s.path))
	if err != nil || time.Since(folder.ModTime()).Abs() < folderSettles || !s.copying.TryLock() {
		return errGone
	}
	defer s.copying.Unlock()
	if there == nil {
		if err := createWith(s.path, s.copyTo); err != nil {
			return fmt.Errorf("it has been removed, and cannot be made again: %w", err)
		}
	} else if s.foreign != nil && os.SameFile(there, s.foreign) && there.ModTime().Equal(s.foreign.ModTime()) {
		return errReplaced
	}
	err = s.reopen()
	if errno, passing := errors.AsType[syscall.Errno](err); passing {
		return errno
	} else if err != nil {
		s.foreign = there
		return errReplaced
	}
	return nil
}

var errReplaced = errors.New("another file has taken its place; restart the server to use that one, or move it away to keep this server's records")

func (s *Store) copyTo(path string) error {
	return s.db.View(func(tx *bolt.Tx) error { return tx.CopyFile(path, fileMode) })
}

// reopen goes on with the file that is at the store's path, if it has the same records.
func (s *Store) reopen() error {
	db, found, err := openChecked(s.path)
	if err != nil {
		return err
	}
	if !bytes.Equal(storedChecksum(db), storedChecksum(s.db)) {
		return errors.Join(errReplaced, db.Close())
	}
	_ = s.db.Close() // nothing leads to it
	s.db, s.file, s.filled = db, found.file, 0
	return nil
}

func storedChecksum(db *bolt.DB) (sum []byte) {
	_ = db.View(func(tx *bolt.Tx) error { // it fails only once closed
		sum = bytes.Clone(tx.Bucket(metaBucket).Get(checksumKey))
		return nil
	})
	return sum
}
