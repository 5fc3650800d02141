package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	// Job records hold their environment, which may hold secrets.
	fileMode = 0o600
	// lockWait lets a server that is stopping release the file.
	lockWait = time.Second
)

var (
	errInUse   = errors.New("in use")
	errDamaged = errors.New("it is damaged")
	errNewer   = errors.New("a newer tfmesos wrote it")
)

// cannotOpen adds the file's name and the fix.
func cannotOpen(path string, err error) error {
	fix := "restore a backup over it, or move it away to start with no jobs"
	switch pathErr, ofTheSystem := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, errInUse):
		return fmt.Errorf("%s is in use by another tfmesos; stop that one, or choose another --data", path)
	case ofTheSystem:
		err, fix = pathErr.Err, "mend that, or choose another --data"
	case errors.Is(err, errNewer):
		fix = "upgrade tfmesos, or restore a backup from before the upgrade"
	}
	return fmt.Errorf("cannot open %s: %w. It has not been changed; %s", path, err, fix)
}

func create(path string) error {
	return createWith(path, func(temp string) error {
		db, err := bolt.Open(temp, fileMode, nil)
		if err != nil {
			return err
		}
		return errors.Join(db.Update(stamp), db.Close())
	})
}

// createWith has the file written under another name first, so that one which is empty or half made can only be damaged.
func createWith(path string, write func(temp string) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), FileName+".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file.Name()), file.Sync(), file.Close()); err != nil {
		return err
	}
	// A link, unlike a rename, cannot replace the file of a server that was quicker. Some file systems have none.
	if err := os.Link(file.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(file.Name(), path); err != nil {
			return err
		}
	}
	_ = disk.Sync(filepath.Dir(path)) // where a folder can be synced
	return nil
}

// stamp makes a file one of the current format.
func stamp(tx *bolt.Tx) error {
	for _, name := range bucketNames {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	if err := meta.Put(formatKey, []byte(strconv.Itoa(format))); err != nil {
		return err
	}
	return meta.Put(checksumKey, checksum(tx))
}

type contents struct {
	msg.Snapshot
	format int
	backup string
	file   *os.File // the database's own
	torn   bool     // one of its two headers is incomplete
}

// openChecked locks the file, and reads all of it before anything can be written.
func openChecked(path string) (*bolt.DB, contents, error) {
	var found contents
	db, err := bolt.Open(path, fileMode, &bolt.Options{OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
		if name != path { // bbolt opens the target of CopyFile this way too
			return os.OpenFile(name, flag, mode)
		}
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if found.torn, err = lockAndCheck(file); err != nil {
			_ = file.Close() // it has only been read
			return nil, err
		}
		found.file = file
		return file, nil
	}})
	if err != nil {
		return nil, found, err
	}
	if err := db.View(found.read); err != nil {
		return nil, found, errors.Join(err, db.Close())
	}
	return db, found, nil
}

// lockAndCheck takes bbolt's own lock ahead of it, since a file that is being written looks damaged.
func lockAndCheck(file *os.File) (torn bool, err error) {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(lockWait / 20) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			break
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return false, &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
		}
		if time.Now().After(deadline) {
			return false, errInUse
		}
	}
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	return checkPages(file, info.Size())
}

func (c *contents) read(tx *bolt.Tx) (err error) {
	meta, runs, tasks := tx.Bucket(metaBucket), tx.Bucket(runBucket), tx.Bucket(taskBucket)
	if meta != nil {
		c.format, _ = strconv.Atoi(string(meta.Get(formatKey)))
	}
	switch {
	case c.format > format:
		return fmt.Errorf("%w, in format %d, and this one reads up to format %d", errNewer, c.format, format)
	case c.format < 1 || runs == nil || tasks == nil || c.format >= 5 && (tx.Bucket(auditBucket) == nil || tx.Bucket(webhookBucket) == nil):
		return errors.New("it is not a tfmesos store, or its index is damaged")
	case c.format > 1 && !bytes.Equal(meta.Get(checksumKey), checksum(tx)):
		return damaged("its records do not match their checksum")
	}
	c.backup = string(meta.Get(backupKey))
	c.Snapshot, err = Records{Meta: meta, Runs: runs, Tasks: tasks}.Load()
	for _, run := range c.Runs {
		mendRoleless(run)
	}
	return err
}
