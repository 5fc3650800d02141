// Package store keeps the scheduler's state in a bbolt file.
//
// Format 5 has five buckets:
//
//	meta   "format" → "5"; "checksum" → that of all other records;
//	       "frameworkId" → the Mesos framework id; "cluster" → "embedded" or "Mesos";
//	       "fleet", "history", "pastUse" → msg.Fleet, History and PastUse as JSON;
//	       "auditEnd" → the last Seq of the audit log, and its latest time, as JSON;
//	       "backup" → when it was taken, in a backup that has not been served from
//	runs   run Seq (8 bytes, big-endian) → job.Run as JSON
//	tasks  run Seq, task Seq (8 bytes each) → job.Task as JSON, with its last attempt and the numbers of the earlier ones;
//	       those and an attempt's Number (8 bytes) → each earlier job.Attempt as JSON
//	audit  Seq (8 bytes) → audit.Record as JSON
//	webhooks  a receiver's name, a zero byte and Seq (8 bytes) → msg.Webhook as JSON
//
// A backup has a sixth, files: the data folder's tokens and uploads, which its first start unpacks.
//
// Only the first run of a submission, or of experiments that were retried or added together, has the spec and the inputs. The others share them.
// A task has no record until it first changes. GPU claims are the GPUs of the
// open attempts, so a claim is written in the same record as its launch.
//
// Format 4 lacks the buckets audit and webhooks.
// Format 3 also does not say how many experiments an input had, since a sweep could not grow.
// Format 2 also has all of a task's attempts in its record, and the inputs in every run; both still read as they are.
// The instances of its jobs share an output folder, which job.Spec.SharedOutput now says.
// Format 1 also lacks the checksum. Open upgrades each, and keeps a copy as it was.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// FileName is the store's name in the data folder.
const FileName = "tfmesos.db"

const format = 5

var (
	metaBucket, runBucket, taskBucket = []byte("meta"), []byte("runs"), []byte("tasks")
	auditBucket, webhookBucket        = []byte("audit"), []byte("webhooks")
	bucketNames                       = [][]byte{metaBucket, runBucket, taskBucket, auditBucket, webhookBucket}

	formatKey, checksumKey, backupKey = []byte("format"), []byte("checksum"), []byte("backup")
	frameworkKey, clusterKey          = []byte("frameworkId"), []byte("cluster")
	fleetKey, historyKey              = []byte("fleet"), []byte("history")
	pastUseKey, auditEndKey           = []byte("pastUse"), []byte("auditEnd")
)

// Store is an open store. One process at a time can hold it.
type Store struct {
	// Notes say what Open has done to the file that its operator should know.
	Notes []string

	path string
	// copying is held while a backup reads db, and writing for all other use. Replacing db takes both.
	copying, writing sync.Mutex
	db               *bolt.DB
	file             *os.File // db's
	// reserve is how much of the disk the file takes ahead of its records. When the disk is full,
	// kills and results go there. Filled is how far the file is known to have no holes.
	reserve, filled int64
	// inDoubt is set if a commit has failed too late to be undone.
	inDoubt bool
	// foreign is the last file that was found in the store's place, and is not a copy of it.
	foreign fs.FileInfo
}

// Open opens the store in dir, creating both if need be, and reads it. It writes nothing to a file that it refuses.
func Open(dir string) (*Store, msg.Snapshot, error) {
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return nil, msg.Snapshot{}, fmt.Errorf("cannot create the data folder: %w; choose another with --data", err)
	}
	path := filepath.Join(dir, FileName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, msg.Snapshot{}, fmt.Errorf("cannot create %s: %w; choose another --data", path, err)
		}
	}
	db, found, err := openChecked(path)
	if err != nil {
		return nil, msg.Snapshot{}, cannotOpen(path, err)
	}

	space, _ := disk.Measure(dir) // CheckRoom tells of a failure
	s := &Store{path: path, db: db, file: found.file, reserve: space.Margin()}
	if found.torn {
		s.Notes = append(s.Notes, fmt.Sprintf("one of the two headers of %s is incomplete, as after a power cut during a commit; "+
			"going on from the last commit that is whole", path))
	}
	if found.format < format {
		err = s.upgrade(found.format, found.Runs)
	}
	if err == nil && found.backup != "" {
		err = s.adoptBackup(&found, time.Now())
	}
	if err != nil {
		return nil, msg.Snapshot{}, errors.Join(s.cannotWrite(err), db.Close())
	}
	_ = os.RemoveAll(s.scratchDir()) // what a crash during a backup has left
	return s, found.Snapshot, nil
}

// Bind ties the store to a kind of cluster. It refuses another kind while a job
// is live, which would take the job for lost and run it a second time.
func (s *Store) Bind(kind string, stored msg.Snapshot) error {
	return update(s.db, func(records Records) error {
		if was := string(records.Meta.Get(clusterKey)); was != "" && was != kind {
			for _, run := range stored.Runs {
				if run.Result == nil {
					return fmt.Errorf("%s holds the live job %s of the %s cluster, and this start is for the %s one; "+
						"check --master and MESOS_MASTER, or choose another --data", s.db.Path(), run.Spec.ID, was, kind)
				}
			}
		}
		return records.Meta.Put(clusterKey, []byte(kind))
	})
}

// Save writes the changes in one commit.
func (s *Store) Save(changes msg.Changes) error {
	return s.commit(func(records Records) error { return records.Save(changes) })
}

func (s *Store) commit(change func(Records) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.checkPlace(); err != nil {
		return s.cannotWrite(err)
	}
	_ = s.fillReserve() // on a full disk, what is left of it may do
	before, _ := s.position()
	if err := update(s.db, change); err != nil {
		after, _ := s.position()
		s.inDoubt = s.inDoubt || after != before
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

// view holds up commits, so read must be brief. It must copy the keys and values that it keeps.
func (s *Store) view(read func(Records) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.db.View(func(tx *bolt.Tx) error {
		return read(recordsIn(func(name []byte) RangeBucket { return boltBucket{tx.Bucket(name)} }))
	})
	if err != nil {
		return s.cannotRead(err)
	}
	return nil
}

func (s *Store) cannotRead(err error) error {
	return fmt.Errorf("cannot read %s: %w", s.path, err)
}

func (s *Store) cannotWrite(err error) error {
	return fmt.Errorf("cannot write %s: %w", s.path, err)
}

// Close releases the file. After its last, empty commit, either header leads to all the records.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.db.Update(func(*bolt.Tx) error { return nil }) // the file is sound without it
	return s.db.Close()
}
