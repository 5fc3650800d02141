package task

import (
	"cmp"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// toCheck returns the command whose interpreters are checked. A task that only checks has one too, which it does not run.
func (t *Task) toCheck(p plan) []string {
	if t.launch.CheckOnly && t.launch.Cmd == "" && len(t.launch.Args) == 0 {
		return t.host.Argv
	}
	return p.command
}

// watchImports notes the libraries that the command imports, until stop is called.
func (t *Task) watchImports() (stop func()) {
	if t.imports == nil {
		return func() {}
	}
	return wait.Background(t.term, t.imports.Run)
}

// recheck turns a success into a failure if the command has imported a library that cannot use the task's GPUs.
func (t *Task) recheck(outcome *pb.Outcome) *pb.Outcome {
	if t.imports == nil || outcome.Cause != "" {
		return outcome
	}
	listing, failure := t.imports.Recheck(t.term, t.found.Usage)
	t.found.Listing = cmp.Or(listing, t.found.Listing)
	return cmp.Or(failure, outcome)
}
