package driver

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0ns": 0, "500ms": 500 * time.Millisecond, "1.5secs": 1500 * time.Millisecond, "15mins": 15 * time.Minute,
		"2hrs": 2 * time.Hour, "1weeks": 168 * time.Hour, "1e+09weeks": math.MaxInt64,
	} {
		got, err := parseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "5", "5s", "secs", "-1secs", "1.2.3secs"} {
		_, err := parseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestConfigFromEnv(t *testing.T) {
	env := map[string]string{}
	read := func() (Config, error) { return ConfigFromEnv(func(name string) string { return env[name] }) }
	_, err := read()
	require.ErrorIs(t, err, ErrNoAgent)

	env["MESOS_SLAVE_PID"] = "slave(1)"
	_, err = read()
	require.ErrorContains(t, err, "id@host:port")

	env["MESOS_SLAVE_PID"] = "slave(1)@127.0.0.1:5051"
	_, err = read()
	require.ErrorContains(t, err, "MESOS_EXECUTOR_ID is not set")

	env["MESOS_SLAVE_ID"], env["MESOS_FRAMEWORK_ID"], env["MESOS_EXECUTOR_ID"] = "a", "f", "e"
	env["MESOS_RECOVERY_TIMEOUT"] = "2mins"
	for checkpoint, want := range map[string]time.Duration{"0": 0, "1": 2 * time.Minute} {
		env["MESOS_CHECKPOINT"] = checkpoint
		config, err := read()
		require.NoError(t, err)
		assert.Equal(t, want, config.RecoveryTimeout)
		assert.Equal(t, PID{ID: "slave(1)", Addr: "127.0.0.1:5051"}, config.Agent)
	}
}
