package decode

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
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
		status := Status(mesos.TaskStatus{State: &test.state, Reason: &test.reason, UUID: []byte{}})
		assert.Equal(t, []any{test.want, test.cause, test.secondhand}, []any{status.State, status.Outcome.Cause, status.Secondhand},
			"%s %s", test.state, test.reason)
		assert.Nil(t, status.UUID)
	}
}

func TestATimeoutDuringAPullIsNoFailureOfTheJobs(t *testing.T) {
	status := Status(mesos.TaskStatus{
		State: mesos.TASK_FAILED.Enum(), Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED.Enum(),
		Message: new("Failed to launch container: discarded; Abnormal executor termination: unknown container"),
	})
	assert.Equal(t, job.TaskLost, status.State)
	assert.Equal(t, cause.LaunchTimeout, status.Outcome.Cause)
}

func TestALaunchThatItsHostHasFailedIsLost(t *testing.T) {
	for code, want := range map[cause.Code]job.TaskState{cause.SandboxClosed: job.TaskLost, cause.DiskFull: job.TaskLost, cause.CannotStart: job.TaskFailed} {
		data, err := proto.Marshal(&tfmesospb.Report{Outcome: code.Because("It cannot begin.")})
		require.NoError(t, err)
		assert.Equal(t, want, Status(mesos.TaskStatus{State: mesos.TASK_FAILED.Enum(), Source: mesos.SOURCE_EXECUTOR.Enum(), Data: data}).State, code)
	}
}
