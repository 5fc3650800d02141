package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// This file keeps an open store writable when its disk fills, and notices when its file is taken away.

// A folder that has changed within folderSettles may still be being removed or copied.
const folderSettles = time.Second

// CheckRoom returns an error unless the store can take new work: its file is in place, and neither its disk nor its reserve is used up.
func (s *Store) CheckRoom() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.checkPlace(); err != nil {
		return s.cannotWrite(err)
	}
	if err := disk.Check(filepath.Dir(s.path)); err != nil {
		return err
	}
	if err := s.fillReserve(); err != nil {
		return s.cannotWrite(err)
	}
	return nil
}

// Probe makes a commit that changes no record.
func (s *Store) Probe() error { return s.Save(msg.Changes{}) }

// Load reads the records as the last Save that succeeded left them.
func (s *Store) Load() (msg.Snapshot, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.inDoubt {
		return msg.Snapshot{}, fmt.Errorf("the disk of %s failed in the middle of a commit, so only a new start can tell what it holds", s.path)
	}
	var found contents
	err := s.db.View(found.read)
	return found.Snapshot, err
}

// position returns the number of the last commit, and the bytes that the records take.
func (s *Store) position() (commit int, size int64) {
	_ = s.db.View(func(tx *bolt.Tx) error { // it fails only once closed
		commit, size = tx.ID(), tx.Size()
		return nil
	})
	return commit, size
}

// fillReserve writes zeros past the last page. bbolt grows its file with holes, which a full disk could not fill.
// It writes a quarter more than it must, so that few commits have to.
func (s *Store) fillReserve() error {
	_, size := s.position()
	if s.filled = max(s.filled, size); s.filled >= size+s.reserve {
		return nil
	}
	for zeros := make([]byte, 16<<10); s.filled < size+s.reserve*5/4; s.filled += int64(len(zeros)) {
		if _, err := s.file.WriteAt(zeros, s.filled); err != nil {
			if s.filled >= size+s.reserve {
				err = nil
			}
			return errors.Unwrap(err) // without the path
		}
	}
	return nil
}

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
	} else if s.stranger != nil && os.SameFile(there, s.stranger) && there.ModTime().Equal(s.stranger.ModTime()) {
		return errReplaced
	}
	if err := s.reopen(); err != nil {
		s.stranger = there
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
