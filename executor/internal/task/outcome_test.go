package task

import (
	"strings"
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

func TestOnlyAnErrorAtTheEndOfALogIsFinal(t *testing.T) {
	const trace = "Traceback (most recent call last):\n  File \"fit.py\", line 1, in <module>\n    fit()\n\n    ^^^\n"
	const ignored = "Exception ignored in: <function AtomicFunction.__del__>\n" + trace + "TypeError: 'NoneType' object is not subscriptable\n"
	for log, want := range map[string]string{
		"epoch 1\n" + trace + "KeyError: 'x'\n":                                             "KeyError: 'x'",
		trace + "KeyError: 'x'\n\nDuring handling\n\n" + trace + "OSError: y\nmore of it\n": "OSError: y",
		trace + "KeyError: 'x'\n" + ignored:                                                 "KeyError: 'x'",
		"[rank0]: Traceback (most recent call last):\n[rank0]:   File\n[rank0]: OSError\n":  "[rank0]: OSError",
		ignored: "",
		trace + "OSError: trying again\n" + strings.Repeat("epoch\n", 30): "",
	} {
		assert.Equal(t, want, finalError(log), log)
	}
}
