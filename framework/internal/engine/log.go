package engine

import (
	"bufio"
	"bytes"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// loggedTasks has the last line of each task whose attempt is live or is being copied. Its metrics and
// the end of its copy are stored too, and must not repeat that line.
type loggedTasks map[*job.Task]loggedTask

type loggedTask struct {
	attempt int
	state   job.TaskState
	reason  string
}

func (logged loggedTasks) repeats(t msg.TaskOf) bool {
	a := t.Task.Last()
	if a == nil {
		delete(logged, t.Task)
		return false
	}
	line := loggedTask{a.Number, t.Task.State, a.Reason}
	repeats := logged[t.Task] == line
	if a.EndedAt.IsZero() || a.Copying {
		logged[t.Task] = line
	} else {
		delete(logged, t.Task)
	}
	return repeats
}

// logChanges writes a line for each task and run that was stored. A job's env and command stay out of it.
func logChanges(log *logrus.Logger, changes msg.Changes, batchStart time.Time, logged loggedTasks) {
	if !log.IsLevelEnabled(logrus.InfoLevel) || len(changes.Runs)+len(changes.Tasks) == 0 {
		return
	}
	// Logging each line by itself would cost more than storing it. So they share an entry, and their writes.
	lines := bufio.NewWriterSize(log.Out, 16<<10)
	defer lines.Flush()
	fields := logrus.Fields{}
	entry := &logrus.Entry{Logger: log, Data: fields, Time: time.Now(), Level: logrus.InfoLevel, Buffer: &bytes.Buffer{}}
	add := func(message, reason string) {
		if entry.Message = message; reason != "" {
			fields["reason"] = reason
		}
		line, _ := log.Formatter.Format(entry) // these fields always encode
		if len(line) > lines.Available() {     // other writers must not get into the middle of a line
			_ = lines.Flush()
		}
		_, _ = lines.Write(line)
		entry.Buffer.Reset()
		clear(fields)
	}

	for _, run := range changes.Runs {
		if !run.SubmittedAt.Before(batchStart) {
			fields["job"], fields["run"] = run.Spec.ID, run.ID
			add("job submitted", "")
		}
	}
	for _, t := range changes.Tasks {
		if logged.repeats(t) {
			continue
		}
		var reason string
		fields["job"], fields["task"] = t.Run.Spec.ID, t.Task.Name()
		if a := t.Task.Last(); a != nil {
			fields["attempt"], fields["host"], reason = a.Number, a.Host, a.Reason
			if len(a.GPUs) > 0 {
				fields["gpus"] = a.GPUs
			}
			if a.Simulated {
				fields["simulated"] = true
			}
		}
		add("task "+string(t.Task.State), reason)
	}
	for _, run := range changes.Runs {
		if run.Result != nil {
			fields["job"], fields["run"] = run.Spec.ID, run.ID
			add("job "+string(run.Result.State), run.Result.Reason)
		}
	}
}
