package failure

import (
	"encoding/json"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/decode"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// FuzzStatus holds that whatever an executor reports, or leaves in its log, can be stored.
func FuzzStatus(f *testing.F) {
	report, err := proto.Marshal(&tfmesospb.Report{
		Outcome: &tfmesospb.Outcome{Cause: "exit-code"}, Listing: &tfmesospb.Listing{Devices: []*tfmesospb.Device{{Type: "GPU"}}},
		Metrics: []*tfmesospb.Metric{{Name: "loss", Value: &tfmesospb.Metric_Number{Number: 1}}},
	})
	require.NoError(f, err)
	f.Add(report, int32(mesos.TASK_FAILED), int32(0), "")
	f.Add([]byte{}, int32(mesos.TASK_FAILED), int32(mesos.REASON_CONTAINER_LAUNCH_FAILED), "Failed to fetch 'a': b\ndocker: Error response from daemon: c")
	f.Fuzz(func(t *testing.T, data []byte, state, reason int32, text string) {
		status := decode.Status(mesos.TaskStatus{Data: data, State: new(mesos.TaskState(state)), Reason: new(mesos.TaskStatus_Reason(reason)), Message: &text})
		require.NotEmpty(t, status.State)
		explained := Diagnose(status, text, state%2 == 0)
		_, err := json.Marshal([]any{status.Outcome, status.Report, explained.Outcome, decode.Samples(&api.Event_Message{Data: data})})
		require.NoError(t, err)
	})
}
