package task

import (
	"cmp"

	"github.com/tfmesos/tfmesos/executor/internal/probe"
	"github.com/tfmesos/tfmesos/executor/internal/requirements"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// installRequirements adds the job's packages to the environment that the check and the command share.
func (t *Task) installRequirements(check probe.Check) (remove func(), failure *pb.Outcome) {
	if t.launch.Requirements == nil {
		return func() {}, nil
	}
	installation := &requirements.Installation{
		Launch: t.launch, Sandbox: t.ownSandbox, Env: check.Env, Pythons: check.Interpreters, Locks: check.Locks,
		Log: t.stderr, Say: t.host.Log.Printf, Warn: t.warn,
	}
	remove, failure = installation.Run(t.term)
	return remove, cmp.Or(t.stopOutcome(), failure)
}

func (t *Task) makeCache() *pb.Outcome {
	if err := requirements.MakeCache(t.launch.MakeCache); err != nil {
		return cause.CannotStart.Because("The cache for requirements cannot be made (%v).", err)
	}
	return &pb.Outcome{}
}
