package engine

import (
	"bytes"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// logChanges writes a line for each task and run that was stored. A job's env and command stay out of it.
func logChanges(to *logrus.Logger, changes msg.Changes) {
	// A write for each line would cost as much as storing it.
	var lines bytes.Buffer
	defer lines.WriteTo(to.Out) //nolint:errcheck // there is nowhere to say so
	log := &logrus.Logger{Out: &lines, Formatter: to.Formatter, Level: to.GetLevel()}

	for _, run := range changes.Runs {
		if run.Result == nil && !run.Stopping() && run.StartedAt.IsZero() && run.LastFailure == "" {
			log.WithFields(logrus.Fields{"job": run.Spec.ID, "run": run.ID}).Info("job submitted")
		}
	}
	for _, t := range changes.Tasks {
		fields := logrus.Fields{"job": t.Run.Spec.ID, "task": t.Task.Name()}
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
		(&logrus.Entry{Logger: log, Data: fields}).Info("task ", t.Task.State)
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
