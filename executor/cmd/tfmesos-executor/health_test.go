package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	pb "github.com/tfmesos/tfmesos/proto"
)

func commandCheck(command string, maxFailures uint32) []*pb.HealthCheck {
	return []*pb.HealthCheck{{Probe: pb.HealthCheck_PROBE_COMMAND, Command: command, Interval: 0.01, Timeout: 60, MaxFailures: maxFailures}}
}

func TestATaskThatFailsItsCheckIsKilled(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{
		Cmd: "trap 'echo stopping; exit 0' TERM; echo started; sleep 1000 & wait", Env: map[string]string{"MARK": "sick"}, KillGraceSeconds: 60,
		HealthChecks: commandCheck(`if [ -e "$MARK" ]; then echo "it is $MARK" >&2; exit 3; fi`, 2),
	})
	update := e.Update()
	e.Ack(update)
	assert.True(t, update.Status.GetHealthy(), "for Mesos's own pages")
	assert.True(t, e.decode(update, driver.Running).Health.Healthy)
	assert.Equal(t, "started", e.line())

	require.NoError(t, os.WriteFile(filepath.Join(e.sandbox, "sick"), nil, 0o644))
	assert.Equal(t, "the COMMAND health check failed: it exited with code 3", e.expect(driver.Running).Health.Reason)
	outcome := e.expect(driver.Failed).Outcome
	assert.Equal(t, "unhealthy", outcome.Cause)
	assert.Equal(t, "The task was killed because the COMMAND health check failed 2 times in a row: it exited with code 3.", outcome.Reason)
	assert.Equal(t, "stopping", e.line(), "it had its grace period")
	assert.Contains(t, e.stderr(), "wrote: it is sick", "for the job's owner alone")
}

func TestACommandsOwnEndIsNotChangedByItsChecks(t *testing.T) {
	e := start(t, nil)
	gate, _ := e.gate()
	e.run(&pb.Launch{Cmd: "cat " + gate + "; exit 7", KillGraceSeconds: 600, HealthChecks: commandCheck("trap '' TERM; echo >"+gate+"; sleep 1000", 1)})
	last := e.expect(driver.Failed)
	assert.Equal(t, "exit-code", last.Outcome.Cause)
	assert.EqualValues(t, 7, last.Outcome.GetExitCode())
	assert.Nil(t, last.Health)
}

func TestACheckThatHangsIsKilledWithItsChildren(t *testing.T) {
	e := start(t, nil)
	gate, _ := e.gate()
	checks := commandCheck("sleep 1000 >"+gate+" & wait", 0)
	checks[0].Timeout, checks[0].Interval = 0.3, 0.3
	e.run(&pb.Launch{Cmd: "cat " + gate + "; echo the writer is gone; sleep 1000", HealthChecks: checks})
	assert.Contains(t, e.expect(driver.Running).Health.Reason, "took longer than timeoutSeconds (0.3)")
	assert.Equal(t, "the writer is gone", e.line())
	e.kill()
	assert.Equal(t, "killed", e.expect(driver.Killed).Outcome.Cause)
}
