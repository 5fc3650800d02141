package task

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func TestOutOfMemoryIsNamedOnlyOnEvidence(t *testing.T) {
	own, shared := run.OOMKills{Count: 1}, run.OOMKills{Count: 1, Shared: true}
	for name, c := range map[string]struct {
		exit  run.Exit
		cause cause.Code
	}{
		"killed":               {run.Exit{Code: 137, Signal: syscall.SIGKILL, OOM: own}, cause.OutOfMemory},
		"through a shell":      {run.Exit{Code: 137, OOM: own}, cause.OutOfMemory},
		"a worker was killed":  {run.Exit{Code: 1, OOM: own}, cause.OutOfMemory},
		"succeeded regardless": {run.Exit{OOM: own}, ""},
		"killed by a person":   {run.Exit{Code: 137, Signal: syscall.SIGKILL}, cause.Signal},
		"a shared cgroup":      {run.Exit{Code: 137, Signal: syscall.SIGKILL, OOM: shared}, cause.Signal},
		"a neighbour's kill":   {run.Exit{Code: 1, OOM: shared}, cause.ExitCode},
	} {
		assert.Equal(t, string(c.cause), exitOutcome(&pb.Launch{}, c.exit).Cause, name)
	}
}

func TestAMissingShellPointsToArgs(t *testing.T) {
	outcome := startOutcome(&pb.Launch{Cmd: "train"}, shell, nil, run.ErrNotFound)
	assert.Equal(t, string(cause.NoShell), outcome.Cause)
	assert.Contains(t, outcome.Reason, `"args"`)
}
