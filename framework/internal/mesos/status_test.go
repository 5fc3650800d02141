package mesos

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func TestWhatMesosSaysInPlaceOfTheExecutor(t *testing.T) {
	for _, test := range []struct {
		state      mesos.TaskState
		reason     mesos.TaskStatus_Reason
		want       job.TaskState
		cause      cause.Code
		secondhand bool
	}{
		{mesos.TASK_DROPPED, mesos.REASON_INVALID_OFFERS, job.TaskQueued, "", false},
		{mesos.TASK_ERROR, mesos.REASON_TASK_INVALID, job.TaskFailed, "invalid-task", false},
		{mesos.TASK_FAILED, mesos.REASON_CONTAINER_LAUNCH_FAILED, job.TaskFailed, "launch-failed", false},
		{mesos.TASK_FAILED, mesos.REASON_EXECUTOR_REGISTRATION_TIMEOUT, job.TaskLost, "launch-timeout", false},
		{mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED, job.TaskLost, "executor-died", false},
		{mesos.TASK_GONE, mesos.REASON_RECONCILIATION, job.TaskLost, "lost", false},
		{mesos.TASK_GONE_BY_OPERATOR, mesos.REASON_AGENT_REMOVED_BY_OPERATOR, job.TaskLost, "lost", false},
		{mesos.TASK_UNKNOWN, mesos.REASON_RECONCILIATION, job.TaskUnreachable, "", false},
		{mesos.TASK_LOST, mesos.REASON_AGENT_REMOVED, job.TaskLost, "lost", false},
		{mesos.TASK_FINISHED, mesos.REASON_AGENT_REREGISTERED, job.TaskFinished, "", true},
		{mesos.TASK_FAILED, mesos.REASON_RECONCILIATION, job.TaskFailed, "unknown", true},
		{mesos.TASK_KILLED, mesos.REASON_TASK_KILLED_DURING_LAUNCH, job.TaskKilled, "", false},
	} {
		status := readStatus(mesos.TaskStatus{State: &test.state, Reason: &test.reason, UUID: []byte{}})
		assert.Equal(t, []any{test.want, test.cause, test.secondhand}, []any{status.State, status.Outcome.Cause, status.Secondhand},
			"%s %s", test.state, test.reason)
		assert.Nil(t, status.UUID)
	}
}

func TestAContainerKilledInItsFirstMomentsIsLost(t *testing.T) {
	status := readStatus(mesos.TaskStatus{
		State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED.Enum(),
		Message: new("Failed to launch container: Container exited with status 137"),
	})
	status = diagnose(status, "a line of the job's own\n", false)
	assert.Equal(t, job.TaskLost, status.State)
	assert.Equal(t, cause.ExecutorDied, status.Outcome.Cause)
}

func TestATimeoutDuringAPullIsNoFailureOfTheJobs(t *testing.T) {
	status := readStatus(mesos.TaskStatus{
		State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED.Enum(),
		Message: new("Failed to launch container: discarded; Abnormal executor termination: unknown container"),
	})
	assert.Equal(t, job.TaskLost, status.State)
	assert.Equal(t, cause.LaunchTimeout, status.Outcome.Cause)
}

func TestAnUnknownUserFailsAtOnce(t *testing.T) {
	status := diagnose(readStatus(mesos.TaskStatus{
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
		status := diagnose(readStatus(mesos.TaskStatus{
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
