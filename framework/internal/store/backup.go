package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
)

// copyBatch bounds the bytes that a backup holds in memory at once.
const copyBatch = 16 << 20

// Backup returns a copy of the store as of one commit, which has passed all of Open's checks,
// with the tokens, uploads and list of results that lie beside it. The file has no name, so closing it frees its space. Saves go on meanwhile.
//
// It is a file, and no stream, since bbolt cannot grow while anyone reads: a slow reader would stall the scheduler.
func (s *Store) Backup() (*os.File, error) {
	s.copying.Lock()
	defer s.copying.Unlock()
	file, err := s.backup()
	if err != nil {
		return nil, fmt.Errorf("cannot back up %s: %w", s.path, err)
	}
	return file, nil
}

func (s *Store) scratchDir() string { return s.path + ".tmp" }

func (s *Store) backup() (*os.File, error) {
	if err := os.Mkdir(s.scratchDir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.scratchDir(), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, FileName)

	db, err := bolt.Open(path, fileMode, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return nil, err
	}
	if err = s.db.View(func(from *bolt.Tx) error { return copyBuckets(db, from) }); err == nil {
		err = packFiles(db, filepath.Dir(s.path)) // after the records, so that every upload which they name is there
	}
	if err == nil {
		err = update(db, func(records Records) error {
			return records.Meta.Put(backupKey, []byte(time.Now().UTC().Format(time.RFC3339)))
		})
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	if db, _, err = openChecked(path); err != nil {
		return nil, err
	}
	if err := db.Close(); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// copyBuckets commits all while from is open, since a value that has been put still lies in from's
// pages. bolt.Compact makes its last commit after that, by when a save may have used them again.
func copyBuckets(db *bolt.DB, from *bolt.Tx) error {
	for _, name := range bucketNames {
		cursor := from.Bucket(name).Cursor()
		key, value := cursor.First()
		for first := true; first || key != nil; first = false {
			err := db.Update(func(tx *bolt.Tx) error {
				bucket, err := tx.CreateBucketIfNotExists(name)
				for size := 0; err == nil && key != nil && size < copyBatch; key, value = cursor.Next() {
					bucket.FillPercent, size = 1, size+len(key)+len(value)
					err = bucket.Put(key, value)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// adoptBackup marks the first start from a backup. Its records do not know which task ids have been used since it was taken.
func (s *Store) adoptBackup(found *contents, now time.Time) error {
	found.History.Restored = "-" + strconv.FormatInt(now.UnixMilli(), 36)
	s.Notes = append(s.Notes, fmt.Sprintf("starting from a backup of %s: tasks launched since then are killed, "+
		"and those that have ended since then run again", found.backup))
	notes, err := unpackFiles(s.db, filepath.Dir(s.path))
	if s.Notes = append(s.Notes, notes...); err != nil {
		return err
	}
	// A copy may have been made under any umask, and the records contain every job's environment.
	if err := os.Chmod(s.path, fileMode); err != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("other accounts may be able to read the records: %v", err))
	}
	return update(s.db, func(records Records) error {
		return errors.Join(records.Meta.Delete(backupKey), put(records.Meta, historyKey, found.History))
	})
}
