package app

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// orphanSandboxFor is how long the embedded cluster keeps a sandbox that is of no run on record, such as a system task's.
const orphanSandboxFor = time.Hour

// pruneJobs applies the retention policy.
func (a *App) pruneJobs(ctx context.Context) {
	a.saveCatalog()                                        // it is all that leads to a pruned run's results
	runs, _ := a.control.Prune(a.current.Load().Retention) // the engine has logged any failure, and the next call goes on
	// The runs of a commit that failed are still there.
	runs = slices.DeleteFunc(runs, func(run *job.Run) bool { return a.control.Records.Run(run.ID) != nil })
	a.keepPruned(ctx, runs)

	if a.embedded != nil { // Mesos's agents remove their own
		pruned := map[string]bool{}
		for _, run := range runs {
			pruned[run.ID] = true
		}
		a.embedded.Sandboxes.Remove(attempts{a.control.Records}, func(id string, launched time.Time) bool {
			run, _ := splitAttemptID(id)
			return pruned[run] || time.Since(launched) > orphanSandboxFor && a.control.Records.Run(run) == nil
		})
	}
	if len(runs) > 0 {
		a.config.Log.Infof("pruned %s, as --keep-for and --keep-runs say", count(len(runs), "finished run"))
	}
}

// pruneUploads removes the old uploads that no run on record names, and those that have only runs whose results were removed.
func (a *App) pruneUploads(uploads *upload.Store) {
	inUse := slices.Collect(maps.Keys(a.control.UploadsInUse()))
	if err := uploads.Prune(inUse, time.Now()); err != nil {
		a.config.Log.Warnf("cannot remove old uploads: %v", err)
	}
}

// attempts tells the collector of sandboxes about executors, which have the ids of their attempts: JOB.RUN-TASK-LAUNCH.
type attempts struct{ records *view.Records }

// splitAttemptID returns no run for a system task, whose id has fewer parts.
func splitAttemptID(id string) (run, task string) {
	if parts := strings.Split(id[strings.LastIndex(id, ".")+1:], "-"); len(parts) >= 3 {
		return parts[0], parts[0] + "-" + parts[1]
	}
	return "", ""
}

func (attempts) TaskOf(id string) string {
	_, task := splitAttemptID(id)
	return task
}

func (a attempts) Has(id string) bool { return a.records.RunOfTask(id) != nil }
