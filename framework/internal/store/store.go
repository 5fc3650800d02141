// Package store keeps the scheduler's state in a bbolt file.
//
// Format 1 has three buckets:
//
//	meta   "format" → "1"; "frameworkId" → the Mesos framework id;
//	       "cluster" → "embedded" or "Mesos"; "fleet" → scheduler.Fleet as JSON
//	runs   run Seq (8 bytes, big-endian) → job.Run as JSON
//	tasks  run Seq, task Seq (8 bytes each) → job.Task as JSON, with its attempts
//
// Only the first run of a submission has its spec, which the others share.
// A task has no record until it first changes. GPU claims are the GPUs of the
// open attempts, so a claim is written in the same record as its launch.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// FileName is the store's name in the data folder.
const FileName = "tfmesos.db"

const format = "1"

var (
	metaBucket, runBucket, taskBucket = []byte("meta"), []byte("runs"), []byte("tasks")
	formatKey, frameworkKey           = []byte("format"), []byte("frameworkId")
	clusterKey, fleetKey              = []byte("cluster"), []byte("fleet")
)

// Store is an open store. One process at a time can hold it.
type Store struct{ db *bolt.DB }

// Open opens the store in dir, creating both if need be, and reads it.
func Open(dir string) (*Store, scheduler.Snapshot, error) {
	var snapshot scheduler.Snapshot
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, snapshot, fmt.Errorf("cannot create the data folder: %w; choose another with --data", err)
	}
	path := filepath.Join(dir, FileName)
	// Job records hold their environment, which may hold secrets.
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, snapshot, fmt.Errorf("%s is in use by another tfmesos; stop that one, or choose another --data", path)
	}
	if err != nil {
		return nil, snapshot, fmt.Errorf("cannot open %s: %w; restore it, or choose another --data", path, err)
	}

	fresh := false
	err = db.View(func(tx *bolt.Tx) (err error) {
		first, _ := tx.Cursor().First()
		if fresh = first == nil; !fresh {
			snapshot, err = load(tx)
		}
		return err
	})
	if err == nil && fresh {
		err = db.Update(create)
	}
	if err != nil {
		return nil, snapshot, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &Store{db}, snapshot, nil
}

func create(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, runBucket, taskBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
}

func load(tx *bolt.Tx) (scheduler.Snapshot, error) {
	var snapshot scheduler.Snapshot
	meta, runs, tasks := tx.Bucket(metaBucket), tx.Bucket(runBucket), tx.Bucket(taskBucket)
	if meta != nil && meta.Get(formatKey) != nil && string(meta.Get(formatKey)) != format {
		return snapshot, fmt.Errorf("it has format %q, and this tfmesos reads format %s; upgrade tfmesos", meta.Get(formatKey), format)
	}
	if meta == nil || runs == nil || tasks == nil {
		return snapshot, errors.New("it is not a tfmesos store; choose another --data")
	}
	return records(tx).Load()
}

func records(tx *bolt.Tx) Records {
	return Records{Meta: tx.Bucket(metaBucket), Runs: tx.Bucket(runBucket), Tasks: tx.Bucket(taskBucket)}
}

// Bind ties the store to a kind of cluster. It refuses another kind while a job
// is live, which would take the job for lost and run it a second time.
func (s *Store) Bind(kind string, stored scheduler.Snapshot) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		meta := tx.Bucket(metaBucket)
		if was := string(meta.Get(clusterKey)); was != "" && was != kind {
			for _, run := range stored.Runs {
				if run.Result == nil {
					return fmt.Errorf("%s holds the live job %s of the %s cluster, and this start is for the %s one; "+
						"check --master and MESOS_MASTER, or choose another --data", s.db.Path(), run.Spec.ID, was, kind)
				}
			}
		}
		return meta.Put(clusterKey, []byte(kind))
	})
}

// Save writes the changes in one commit.
func (s *Store) Save(changes scheduler.Changes) error {
	err := s.db.Update(func(tx *bolt.Tx) error { return records(tx).Save(changes) })
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", s.db.Path(), err)
	}
	return nil
}

// Close releases the file.
func (s *Store) Close() error { return s.db.Close() }
