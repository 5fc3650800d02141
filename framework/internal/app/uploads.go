package app

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

const pruneUploadsEvery = time.Hour

// openUploads keeps a server's uploads with its data, and a transient framework's until it closes.
func (a *App) openUploads() (*upload.Store, error) {
	dir := filepath.Join(a.config.DataDir, "uploads")
	if a.config.Transient {
		dir = filepath.Join(cmp.Or(a.config.DataDir, os.TempDir()), "tfmesos-uploads-"+rand.Text())
		a.closers = append(a.closers, func() error { return os.RemoveAll(dir) })
	}
	return upload.Open(dir)
}

// pruneUploads removes the old uploads that no job needs.
func (a *App) pruneUploads(uploads *upload.Store) {
	var inUse []string
	for _, j := range a.control.Records.Jobs() {
		for _, run := range append(j.Runs[:1:1], j.Replaced...) {
			inUse = append(inUse, run.Spec.Upload)
		}
	}
	if err := uploads.Prune(inUse, time.Now()); err != nil {
		a.config.Log.Warnf("cannot remove old uploads: %v", err)
	}
}
