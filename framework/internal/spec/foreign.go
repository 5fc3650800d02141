package spec

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
)

const rewrite = "write the job as " + jobfile.Example

// foreignFormats are files that cannot be read as jobs, each with top-level keys that give it away.
var foreignFormats = []struct {
	name, fix string
	keys      []string
}{
	{"an AWS CloudFormation template", "submit what aws batch describe-job-definitions or aws ecs describe-task-definition prints for the stack",
		[]string{"AWSTemplateFormatVersion", "Resources", "Properties"}},
	{"a Kubernetes manifest", rewrite + ", with a TFJob's replica types under tfmesos.roles", []string{"apiVersion"}},
	{"a Docker Compose file", rewrite + ", with one in a list for each service", []string{"services"}},
	{"a Ray cluster's configuration", rewrite, []string{"cluster_name"}},
}

// refuseForeign reports whether root is another scheduler's file, and refuses it if so.
func refuseForeign(root doc.Value) bool {
	if root.Kind() == doc.List {
		return slices.ContainsFunc(root.Items(""), refuseForeign)
	}
	if run := root.Peek("run"); run.Has("cpus") && !root.Has("cmd") && !root.Has("container") {
		run.Refuse("this is a Metronome job, not a job file", `move what is under "run" up beside "id", with "docker" under "container"`)
		return true
	}
	if root.Has("id") {
		return false
	}
	for _, format := range foreignFormats {
		if slices.ContainsFunc(format.keys, root.Has) {
			root.Refuse("this is "+format.name+", not a job file", format.fix)
			return true
		}
	}
	return false
}
