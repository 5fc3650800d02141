package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tfmesos/tfmesos/framework/internal/mesos"
)

// supersededFile marks a data folder whose framework has gone on under another
// scheduler. Started again, as by systemd, it would kill that one's tasks as unknown.
const supersededFile = "superseded"

// holder names a server on Mesos by what the store's lock makes unique: its host and data folder.
func (c Config) holder() string {
	if c.Transient || len(c.Masters) == 0 {
		return ""
	}
	host, _ := os.Hostname() // without it, the folder still tells most servers apart
	dir, err := filepath.Abs(c.DataDir)
	if err != nil {
		dir = c.DataDir
	}
	return host + ":" + dir
}

// checkSuperseded refuses a marked data folder, or with TakeOver removes the mark.
func (c Config) checkSuperseded() error {
	if c.holder() == "" {
		return nil
	}
	mark := filepath.Join(c.DataDir, supersededFile)
	switch _, err := os.Stat(mark); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case c.TakeOver:
		return os.Remove(mark)
	}
	return fmt.Errorf("another scheduler has taken over the framework of %s, so this folder is out of date; use that one's. "+
		"To go on from this one, start once with --take-over, which kills the tasks that the other has launched since", c.DataDir)
}

// markIfSuperseded returns the error that stopped the framework, and marks the data folder if it was a takeover.
func (c Config) markIfSuperseded(err error) error {
	if c.holder() == "" || !errors.Is(err, mesos.ErrSuperseded) {
		return err
	}
	return errors.Join(err, os.WriteFile(filepath.Join(c.DataDir, supersededFile), []byte(err.Error()+"\n"), 0o644))
}
