package job

import (
	"path"
	"strconv"
	"time"
)

// KeptWorkDirs is the folder, in a run's output folder, that has what its tasks left in their working folders.
const KeptWorkDirs = "tfmesos-work"

// MetricsFile stays in an instance's own folder when its other files move up.
const MetricsFile = "metrics.json"

// InstancePrefix and an index name an instance's own folder in its run's.
const InstancePrefix = "instance-"

// Results are a task's places in its run's output folder. Paths are relative to that.
type Results struct {
	// WorkDir gets what the command makes or changes in its working folder. It is "" if that is not kept.
	WorkDir string
	// InstanceDir is the task's own output folder, or "" where it shares the run's.
	InstanceDir string
	// SubmittedAt tells the run's files from those of an earlier run in the same folder.
	SubmittedAt time.Time
}

// ResultsOf returns the places of one of the run's tasks. The instances of a job that ends are
// independent, so each has its own folder. The tasks of a gang or of a service work together in one.
func (r *Run) ResultsOf(task *Task) Results {
	index := strconv.Itoa(task.Index)
	results := Results{SubmittedAt: r.SubmittedAt}
	if r.Resume != nil { // the copied files are an earlier run's
		results.SubmittedAt = r.Resume.CopiedAt
	}
	if !r.Spec.DiscardWorkDir {
		results.WorkDir = path.Join(KeptWorkDirs, task.Role+"-"+index)
	}
	if !r.Spec.Gang && !r.Spec.SharedOutput && r.Service == nil && len(r.Tasks) > 1 {
		results.InstanceDir = InstancePrefix + index
	}
	return results
}
