package agent

import (
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

const (
	// recoveryTimeout is how long an executor waits for a dead agent. An embedded
	// agent never recovers its executors, so waiting gains nothing.
	recoveryTimeout     = 100 * time.Millisecond
	subscriptionBackoff = 2 * time.Second
)

// environment returns the variables that Mesos sets under every containerizer.
func (a *Agent) environment(e *executor, box *sandbox.Sandbox) map[string]string {
	env := map[string]string{
		"LIBPROCESS_IP":                        a.Address.Addr().String(),
		"LIBPROCESS_PORT":                      "0",
		"MESOS_AGENT_ENDPOINT":                 a.Address.String(),
		"MESOS_CHECKPOINT":                     "0",
		"MESOS_DIRECTORY":                      box.Dir,
		"MESOS_EXECUTOR_ID":                    e.id(),
		"MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": formatDuration(e.shutdownGrace()),
		"MESOS_FRAMEWORK_ID":                   e.framework.id,
		"MESOS_HTTP_COMMAND_EXECUTOR":          "0",
		"MESOS_SLAVE_ID":                       a.ID,
		"MESOS_SLAVE_PID":                      e.agent.String(),
	}
	if e.framework.info.GetCheckpoint() {
		env["MESOS_CHECKPOINT"] = "1"
		env["MESOS_RECOVERY_TIMEOUT"] = formatDuration(recoveryTimeout)
		env["MESOS_SUBSCRIPTION_BACKOFF_MAX"] = formatDuration(subscriptionBackoff)
	}
	return env
}

var durationUnits = []struct {
	size time.Duration
	name string
}{
	{time.Nanosecond, "ns"}, {time.Microsecond, "us"}, {time.Millisecond, "ms"}, {time.Second, "secs"},
	{time.Minute, "mins"}, {time.Hour, "hrs"}, {24 * time.Hour, "days"}, {7 * 24 * time.Hour, "weeks"},
}

// formatDuration writes d as Mesos does: in the largest unit that fits, or in
// the one below if only that gives a whole number.
func formatDuration(d time.Duration) string {
	i := 0
	for i+1 < len(durationUnits) && d >= durationUnits[i+1].size {
		i++
	}
	if i > 0 && d%durationUnits[i].size != 0 && d%durationUnits[i-1].size == 0 {
		i--
	}
	return strconv.FormatFloat(float64(d)/float64(durationUnits[i].size), 'g', 15, 64) + durationUnits[i].name
}
