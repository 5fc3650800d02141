package driver

import (
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
	"github.com/stretchr/testify/require"
)

func FuzzWire(f *testing.F) {
	f.Add([]byte("\x22\x10\x0a\x01n\x12\x03\x0a\x01t\x1a\x03\x0a\x01a\x32\x01d"))
	f.Add([]byte("\x1a\x04\x0a\x02\x08\x07"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if run := new(runTask); run.Unmarshal(message) == nil {
			require.NotNil(t, run.task.TaskId)
		}
		if grace := graceOverride(&mesos.KillTaskMessage{XXX_unrecognized: message}); grace != nil {
			require.GreaterOrEqual(t, *grace, time.Duration(0))
		}
	})
}

func FuzzVariables(f *testing.F) {
	for _, seed := range []string{"slave(1)@10.0.0.5:5051", "15mins", "1e300weeks"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if pid, err := parsePID(text); err == nil {
			require.Equal(t, text, pid.String())
		}
		duration, _ := parseDuration(text)
		require.GreaterOrEqual(t, duration, time.Duration(0))
	})
}
