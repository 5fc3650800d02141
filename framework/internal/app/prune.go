package app

import (
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const (
	pruneJobsEvery = 10 * time.Minute
	// pruneAtOnce bounds the runs that one commit deletes.
	pruneAtOnce = 5000
	// stepSandboxFor is how long the embedded cluster keeps the sandbox of a discovery, a pull or a check.
	stepSandboxFor = time.Hour
)

// keepPruning applies the retention policy, at once and then until the framework stops.
func (a *App) keepPruning() {
	for a.prune() == nil {
		select {
		case <-a.done:
			return
		case <-time.After(pruneJobsEvery):
		}
	}
}

// prune fails only if the framework has stopped.
func (a *App) prune() error {
	gone, total := map[string]bool{}, 0
	for more := true; more; {
		err := a.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
			runs := s.Prune(now, a.config.Retention, pruneAtOnce)
			more, total = len(runs) >= pruneAtOnce, total+len(runs)
			for _, run := range runs {
				for _, task := range run.Tasks {
					for _, attempt := range task.Attempts {
						gone[attempt.ID] = true
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if a.embedded != nil { // Mesos's agents remove their own
		err := a.embedded.RemoveSandboxes(func(id string, launched time.Time) bool {
			return gone[id] || time.Since(launched) > stepSandboxFor && a.isEndedStep(id)
		})
		if err != nil {
			a.config.Log.Warnf("cannot remove old sandboxes: %v", err)
		}
	}
	if total > 0 {
		a.config.Log.Infof("pruned %s, as --keep-for and --keep-runs say", count(total, "finished run"))
	}
	return nil
}

// isEndedStep asks the scheduler too, since a step may still be running, and a job may have such a name.
func (a *App) isEndedStep(taskID string) bool {
	unknown := false
	for _, kind := range []msg.SystemKind{msg.Discover, msg.Pull, msg.Check} {
		if strings.HasPrefix(taskID, "tfmesos-"+string(kind)+".") {
			_ = a.engine.View(func(s *scheduler.Scheduler) error { // once it has stopped, nothing is removed
				_, err := s.Sandbox(taskID)
				unknown = err != nil
				return nil
			})
		}
	}
	return unknown
}
