package mesos

import (
	"testing"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestAFaultOfTheAgentDoesNotFailTheJob(t *testing.T) {
	const fetch, exit = "Failed to launch container: Failed to fetch all URIs for container 'c': exited with status 1", "Container exited with status 1"
	for _, c := range []struct {
		said, stderr string
		cause        cause.Code
		reason       string
	}{
		{fetch, "", cause.ExecutorNotFetched, "disk is not full"},
		{fetch, "Failed to fetch 'http://s/data': No space left on device\n", cause.DiskFull, "free some space"},
		{exit, "tfmesos: cannot reach the agent slave(1)@10.0.0.1:5051: connection refused\n", cause.ExecutorDied, "cannot reach the agent"},
		{
			exit, "tfmesos: the agent slave(1)@10.0.0.1:5051 hung up before it had registered the executor (EOF); if it speaks TLS\n",
			cause.ExecutorDied, "if it speaks TLS",
		},
	} {
		status := diagnose(msg.Status{State: job.TaskFailed, Outcome: job.Outcome{Cause: cause.LaunchFailed, Message: c.said}}, c.stderr, false)
		assert.Equal(t, job.TaskLost, status.State, c.stderr)
		assert.Equal(t, c.cause, status.Outcome.Cause)
		assert.Contains(t, status.Outcome.Reason, c.reason)
	}

	noSandbox := job.Outcome{Cause: cause.ExecutorDied, Message: "Failed to create executor directory '/w/slaves/s': No space left on device"}
	status := diagnose(msg.Status{State: job.TaskLost, Outcome: noSandbox}, "", false)
	assert.Equal(t, job.TaskLost, status.State)
	assert.Equal(t, cause.DiskFull, status.Outcome.Cause)
}

func TestAFailedFetchShowsNoCredential(t *testing.T) {
	for address, shown := range map[string]string{
		"https://me:hunter2@s/data":     "https://HIDDEN@s/data",
		"https://s/data?a=1&s=hunter2":  "https://s/data?HIDDEN",
		"ftp://hunter2@s/a@b?hunter2":   "ftp://HIDDEN@s/a@b?HIDDEN",
		"/sandbox/data.tgz?sig=hunter2": "/sandbox/data.tgz?HIDDEN",
	} {
		line := "Failed to fetch '" + address + "': Error downloading resource"
		for _, from := range [][2]string{{line, ""}, {"", line}} {
			outcome := diagnose(msg.Status{Outcome: job.Outcome{Cause: cause.LaunchFailed, Message: from[0]}}, from[1], false).Outcome
			assert.Contains(t, outcome.Reason, "'"+shown+"': Error")
			assert.NotContains(t, outcome.Reason+outcome.Message, "hunter2")
		}
	}
}
