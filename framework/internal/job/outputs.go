package job

import (
	"fmt"
	"path"
	"regexp"
	"slices"
)

// OutputGroup is the group that may open every output folder. No account has it. Only a container
// whose user is the image's choice is given it, and only an admin can run one.
const OutputGroup = 65530

var outputName = regexp.MustCompile(`\.\d{8}-\d{6}\.[0-9a-f]{12}$`)

// IsOutputName reports whether a name in the output root is that of a submission's folder.
func IsOutputName(name string) bool { return outputName.MatchString(name) }

// SubmissionDir returns the run's output folder or, for an experiment, its sweep's.
func (r *Run) SubmissionDir() string {
	if r.Spec.Sweep == nil {
		return r.OutputDir
	}
	return path.Dir(r.OutputDir)
}

// SharedDir returns the output folder if agents see it, or else "".
func (r *Run) SharedDir() string {
	if r.CopyOutputs {
		return ""
	}
	return r.OutputDir
}

// Copying returns a task whose outputs are on their way to the server, or nil.
func (r *Run) Copying() *Task {
	if r.CopyOutputs {
		for _, task := range r.Tasks {
			if task.Copying() {
				return task
			}
		}
	}
	return nil
}

// Prevails reports whether a task's file takes the place of one that another task has written under the same name.
func (r *Run) Prevails(task *Task) bool {
	if !r.Spec.Gang {
		return r.Spec.TaskCount() <= 1
	}
	return slices.Concat(r.trainers(), r.Tasks)[0].Seq == task.Seq
}

// CopiesDir is the folder in the output root where files that are copied from sandboxes wait until they are whole.
const CopiesDir = ".tfmesos-copies"

// SetAsideDir is the folder in a run's output folder for the copies that must not take another file's place.
const SetAsideDir = "tfmesos-set-aside"

// SetAsideName is that of an attempt's folder in SetAsideDir.
func (r *Run) SetAsideName(task *Task, a *Attempt) string {
	name := fmt.Sprintf("%s-%d.%d", task.Role, task.Index, a.Number)
	if r.Service != nil { // its versions share a folder
		return r.ID + "." + name
	}
	return name
}

// PendingDir is the folder in the output root where the records and logs of ended runs wait until they are pruned.
const PendingDir = ".tfmesos"

// ExperimentsFile lists the experiments in a sweep's folder.
const ExperimentsFile = "experiments.json"

// SubsetsDir is the folder in a sweep's for the runs that read only some of its experiments.
// Each folder in it is like a sweep's, with links to those experiments and an ExperimentsFile of them.
const SubsetsDir = ".subsets"
