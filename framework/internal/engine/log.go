package engine

import (
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// logChanges writes a line for each task and run that was stored. A job's env and command stay out of it.
func logChanges(log logrus.FieldLogger, changes msg.Changes) {
	for _, run := range changes.Runs {
		if run.Result == nil && !run.Stopping() && run.StartedAt.IsZero() && run.LastFailure == "" {
			log.WithFields(logrus.Fields{"job": run.Spec.ID, "run": run.ID}).Info("job submitted")
		}
	}
	for _, t := range changes.Tasks {
		entry := log.WithField("job", t.Run.Spec.ID)
		fields := entry.Data // WithFields would copy them, for every status
		fields["task"] = t.Task.Name()
		if a := t.Task.Last(); a != nil {
			fields["attempt"], fields["host"] = a.Number, a.Host
			if len(a.GPUs) > 0 {
				fields["gpus"] = a.GPUs
			}
			if a.Simulated {
				fields["simulated"] = true
			}
			if a.Reason != "" {
				fields["reason"] = a.Reason
			}
		}
		entry.Info("task ", t.Task.State)
	}
	for _, run := range changes.Runs {
		if run.Result != nil {
			entry := log.WithFields(logrus.Fields{"job": run.Spec.ID, "run": run.ID})
			if run.Result.Reason != "" {
				entry = entry.WithField("reason", run.Result.Reason)
			}
			entry.Info("job ", run.Result.State)
		}
	}
}
