package job

import (
	"path"
	"regexp"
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

// PendingDir is the folder in the output root where the records and logs of ended runs wait until they are pruned.
const PendingDir = ".tfmesos"
