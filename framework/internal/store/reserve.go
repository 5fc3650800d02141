package store

import (
	"errors"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// This file keeps an open store writable when its disk fills.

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
