package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// expireEvery is short enough that results outlast their time by a tenth of it at most.
func (a *App) expireEvery() time.Duration {
	if keepFor := a.control.Catalog().CurrentLimits().KeepFor; keepFor > 0 {
		return min(max(keepFor/10, time.Second), pruneJobsEvery)
	}
	return pruneJobsEvery
}

func (a *App) expireResults() {
	expired, err := a.control.ExpireResults()
	for _, e := range expired {
		a.config.Log.Infof("removed the results of run %s of %s, as artifacts.keepFor says", e.Run, e.Job)
	}
	if err != nil {
		a.config.Log.Warnf("cannot finish removing results, and will try again: %v", err)
	}
}

func (a *App) saveCatalog() {
	if err := a.control.Catalog().Save(); err != nil {
		a.config.Log.Warnf("cannot save the list of results, and will try again: %v", err)
	}
}

// adoptPruned adds to the catalog the folders that only their own record describes, as after an upgrade.
// It leaves a named --output-root alone, since other schedulers may keep theirs there.
func (a *App) adoptPruned() {
	former, _ := filepath.Abs(filepath.Join(a.config.DataDir, "output")) // as it is without --artifacts
	roots := []string{former}
	if a.config.DefaultOutputRoot && a.outputRoot != former {
		roots = append(roots, a.outputRoot)
	} else if !a.config.DefaultOutputRoot && a.outputRoot == former {
		return
	}
	known := map[string]string{} // by name
	for _, e := range a.control.Catalog().Select(func(*results.Entry) bool { return true }) {
		known[filepath.Base(e.Dir)] = e.Dir
	}
	for _, root := range roots {
		folders, _ := os.ReadDir(root) // the first job makes it
		var movedFrom string
		for _, folder := range folders {
			dir := filepath.Join(root, folder.Name())
			if was := known[folder.Name()]; was != "" {
				if _, err := os.Stat(was); errors.Is(err, fs.ErrNotExist) {
					movedFrom = filepath.Dir(was)
				}
			} else if job.IsOutputName(folder.Name()) {
				a.adopt(dir)
			}
		}
		if movedFrom != "" {
			a.config.Log.Warnf("output folders have been moved from %s to %s, so their runs cannot find them; make the old path a link to the new one", movedFrom, root)
		}
	}
}

func (a *App) adopt(dir string) {
	if j, err := readRecord(dir); err == nil && a.control.Catalog().Of(dir).Dir == "" { // it may have been submitted meanwhile
		a.control.Catalog().Add(results.Entry{
			Dir: dir, Job: j.ID, Run: j.Run, Owner: j.Owner, Experiments: len(j.Experiments), SubmittedAt: j.SubmittedAt, EndedAt: j.EndedAt,
		})
	}
}

func readRecord(dir string) (client.Job, error) {
	const most = 64 << 20
	folder, err := transfer.OpenFolder(dir)
	if err != nil {
		return client.Job{}, err
	}
	defer folder.Close()
	file, err := folder.OpenFile(filepath.Join(kept.Dir, kept.RecordFile), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return client.Job{}, err
	}
	defer file.Close()
	var list client.JobList
	if err := json.NewDecoder(io.LimitReader(file, most)).Decode(&list); err != nil {
		return client.Job{}, err
	}
	if len(list.Jobs) != 1 || list.Jobs[0].EndedAt.IsZero() ||
		!strings.HasPrefix(filepath.Base(dir), (&job.Spec{ID: list.Jobs[0].ID}).FlatID()+".") {
		return client.Job{}, fmt.Errorf("%s has the record of another job", dir)
	}
	return list.Jobs[0], nil
}
