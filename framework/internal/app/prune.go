package app

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

const (
	pruneJobsEvery = 10 * time.Minute
	// systemSandboxFor is how long the embedded cluster keeps the sandbox of a discovery, a pull or a check.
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
