package failure

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/decode"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/taskinfo"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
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
		status := Diagnose(msg.Status{State: job.TaskFailed, Outcome: job.Outcome{Cause: cause.LaunchFailed, Message: c.said}}, c.stderr, false)
		assert.Equal(t, job.TaskLost, status.State, c.stderr)
		assert.Equal(t, c.cause, status.Outcome.Cause)
		assert.Contains(t, status.Outcome.Reason, c.reason)
	}

	noSandbox := job.Outcome{Cause: cause.ExecutorDied, Message: "Failed to create executor directory '/w/slaves/s': No space left on device"}
	status := Diagnose(msg.Status{State: job.TaskLost, Outcome: noSandbox}, "", false)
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
			outcome := Diagnose(msg.Status{Outcome: job.Outcome{Cause: cause.LaunchFailed, Message: from[0]}}, from[1], false).Outcome
			assert.Contains(t, outcome.Reason, "'"+shown+"': Error")
			assert.NotContains(t, outcome.Reason+outcome.Message, "hunter2")
		}
	}
}

func TestAContainerKilledInItsFirstMomentsIsLost(t *testing.T) {
	status := decode.Status(mesos.TaskStatus{
		State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED.Enum(),
		Message: new("Failed to launch container: Container exited with status 137"),
	})
	status = Diagnose(status, "a line of the job's own\n", false)
	assert.Equal(t, job.TaskLost, status.State)
	assert.Equal(t, cause.ExecutorDied, status.Outcome.Cause)
}

func TestAnUnknownUserFailsAtOnce(t *testing.T) {
	status := Diagnose(decode.Status(mesos.TaskStatus{
		State: mesos.TASK_DROPPED.Enum(), Reason: mesos.REASON_EXECUTOR_TERMINATED.Enum(),
		Message: new("Failed to create executor directory '/x': Failed to chown directory to 'nosuch': No such user 'nosuch'"),
	}), "", false)
	assert.Equal(t, job.TaskFailed, status.State)
	assert.Contains(t, status.Outcome.Reason, "No such user 'nosuch'; the scheduler's --user")
}

func TestDiagnose(t *testing.T) {
	const progress = "I20260102 03:04:05.000006  77 fetcher.cpp:563] Fetched 'http://s/x/tfmesos-executor'\n"
	for _, test := range []struct {
		stderr string
		cause  cause.Code
		reason string
		state  job.TaskState
	}{
		{
			progress + "docker: Error response from daemon: could not select device driver \"\" with capabilities: [[gpu]].\nSee 'docker run --help'.\n",
			"no-gpu-runtime", `launched: could not select device driver "" with capabilities: [[gpu]]; set the agent's attribute gpu_runtime, or install the NVIDIA Container Toolkit`, job.TaskFailed,
		},
		{
			progress + "E0102 03:04:05.000006  77 fetcher.cpp:616] EXIT with status 1: Failed to fetch 'http://s/x/tfmesos-executor': refused\n",
			"executor-not-fetched", "--advertise", job.TaskLost,
		},
		{`could not select device driver "cdi" with capabilities: []`, "no-gpu-runtime", "CDI needs Docker 25", job.TaskFailed},
		{
			"docker: Error response from daemon: OCI runtime create failed: error running hook #0: exit status 1, stdout: , stderr: Auto-detected mode as 'legacy'\n" +
				"nvidia-container-cli: detection error: nvml error: unknown error: unknown.\n",
			"gpu-runtime-failed", "launched: nvidia-container-cli: detection error: nvml error: unknown error: unknown; NVIDIA's", job.TaskFailed,
		},
		{"nvidia-container-cli: initialization error: nvml error: driver/library version mismatch: unknown.", "gpu-runtime-failed", "was upgraded", job.TaskFailed},
		{"nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.3", "driver-too-old", "upgrade the agent's driver", job.TaskFailed},
		{
			"docker: Error response from daemon: failed to create task for container: OCI runtime create failed: runc create failed: " +
				"failed to fulfil mount request: open /usr/lib/libcuda.so.570.86.15: no such file or directory: unknown",
			"gpu-runtime-failed", "launched: failed to fulfil mount request", job.TaskFailed,
		},
		{"failed to fulfil mount request: open /data/set: no such file or directory", "launch-failed", "/data/set", job.TaskFailed},
		{`invalid mount config for type "bind": bind source path does not exist: /usr/bin/tfmesos-executor.`, "executor-changed", "has gone", job.TaskLost},
		{progress + "something new\n\nRun 'docker run --help' for more information\n", "launch-failed", "launched: something new", job.TaskFailed},
		{progress, "launch-failed", "launched: Container exited with status 125", job.TaskFailed},
	} {
		status := Diagnose(decode.Status(mesos.TaskStatus{
			State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED.Enum(),
			Message: new("Failed to launch container: Container exited with status 125"),
		}), test.stderr, false)
		assert.False(t, status.Unexplained)
		assert.Equal(t, test.state, status.State)
		assert.Equal(t, test.cause, status.Outcome.Cause)
		assert.Contains(t, status.Outcome.Reason, test.reason)
		assert.NotContains(t, status.Outcome.Message, "Fetched")
	}
}

func TestAnExecutorThatMesosNeverStartedIsNotRetriedAsLost(t *testing.T) {
	const progress = "Preparing rootfs at '/r'\nMarked '/' as rslave\nChanging root to /r\n"
	const refused = "Failed to set RLMT_MEMLOCK limit: Operation not permitted\n"
	died := decode.Status(mesos.TaskStatus{State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_EXECUTOR_TERMINATED.Enum()})

	status := Diagnose(died, progress+refused, false)
	assert.Equal(t, job.TaskFailed, status.State)
	assert.Contains(t, status.Outcome.Reason, "RLMT_MEMLOCK limit: Operation not permitted; lower the job's ulimits")
	assert.NotContains(t, status.Outcome.Message, "rootfs")

	for _, stderr := range []string{progress, progress + "Failed to execute 'step 3'\n", progress + refused + "epoch 1\n"} {
		assert.Equal(t, job.TaskLost, Diagnose(died, stderr, false).State, stderr)
	}
}

func TestATaskWithoutItsNetworkFailsAndIsNotLost(t *testing.T) {
	const cutOff = "tfmesos: " + tfmesospb.CutOff + ` "lab": dial tcp 10.0.0.5:5051: i/o timeout`
	for _, test := range []struct {
		state  job.TaskState
		cause  cause.Code
		stderr string
		want   cause.Code
		reason string
	}{
		{job.TaskLost, cause.ExecutorDied, cutOff + "\n", cause.NoNetwork, "i/o timeout"},
		{job.TaskFailed, cause.LaunchFailed, cutOff + "\n", cause.NoNetwork, "i/o timeout"},
		{job.TaskFailed, cause.LaunchFailed, "docker: Error response from daemon: network lab not found.\n", cause.NoNetwork, "docker network create"},
		{
			job.TaskFailed, cause.LaunchFailed, "docker: Error response from daemon: Bind for 0.0.0.0:80 failed: port is already allocated.\n",
			"port-in-use", "0.0.0.0:80",
		},
	} {
		status := Diagnose(msg.Status{State: test.state, Outcome: job.Outcome{Cause: test.cause}}, test.stderr, false)
		assert.Equal(t, job.TaskFailed, status.State)
		assert.Equal(t, test.want, status.Outcome.Cause)
		assert.Contains(t, status.Outcome.Reason, test.reason)
	}
}

func TestAnExecutorWithTheWrongDigestIsNoFailureOfTheJobs(t *testing.T) {
	died := decode.Status(mesos.TaskStatus{State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_EXECUTOR_TERMINATED.Enum()})
	status := Diagnose(died, taskinfo.WrongDigest+"\n", false)
	assert.Equal(t, []any{job.TaskLost, cause.ExecutorCorrupt}, []any{status.State, status.Outcome.Cause})
}
