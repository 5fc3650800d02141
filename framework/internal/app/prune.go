package app

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

const (
	pruneJobsEvery    = 10 * time.Minute
	pruneUploadsEvery = time.Hour
	// systemSandboxFor is how long the embedded cluster keeps the sandbox of a system task.
	systemSandboxFor = time.Hour
)

// every calls do at once, and then after each interval until the framework stops.
func (a *App) every(interval time.Duration, do func()) {
	for {
		do()
		select {
		case <-a.done:
			return
		case <-time.After(interval):
		}
	}
}

// pruneJobs applies the retention policy.
func (a *App) pruneJobs() {
	runs, err := a.control.Prune(a.config.Retention)
	if err != nil {
		return // the framework has stopped
	}
	gone := map[string]bool{}
	for _, run := range runs {
		for _, task := range run.Tasks {
			for _, attempt := range task.Attempts {
				gone[attempt.ID] = true
			}
		}
	}
	if a.embedded != nil { // Mesos's agents remove their own
		err := a.embedded.RemoveSandboxes(func(id string, launched time.Time) bool {
			return gone[id] || time.Since(launched) > systemSandboxFor && a.isEndedSystemTask(id)
		})
		if err != nil {
			a.config.Log.Warnf("cannot remove old sandboxes: %v", err)
		}
	}
	if len(runs) > 0 {
		a.config.Log.Infof("pruned %s, as --keep-for and --keep-runs say", count(len(runs), "finished run"))
	}
}

// isEndedSystemTask asks the scheduler too, since the task may still be running, and a job may have such a name.
func (a *App) isEndedSystemTask(taskID string) bool {
	name, _, _ := strings.Cut(taskID, ".")
	kind, ours := strings.CutPrefix(name, "tfmesos-")
	if !slices.Contains([]msg.SystemKind{msg.Install, msg.Discover, msg.Pull, msg.Check}, msg.SystemKind(kind)) || !ours {
		return false
	}
	_, err := a.control.Sandbox(taskID)
	return errors.Is(err, refusal.NotFound)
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
