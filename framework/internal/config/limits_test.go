package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func TestLimitsOnCPUsAndMemory(t *testing.T) {
	file, err := parse(`{"sharing": {
		"default": {"cpus": 2.5, "mem": 4096},
		"users": {"ada": {"cpus": "unlimited"}, "bo": {"cpus": 0, "mem": "1.5GiB"}},
		"teams": {"vision": {"members": ["ada"], "mem": "2 TB"}}
	}}`)
	require.NoError(t, err)
	assert.Empty(t, file.Warnings)
	assert.Equal(t, sharing.Config{
		Default: sharing.Share{Limits: sharing.Limits{CPUs: new(2.5), Mem: new(4096.0)}},
		Users: map[string]sharing.Share{
			"ada": {Limits: sharing.Limits{Mem: new(4096.0)}},
			"bo":  {Limits: sharing.Limits{CPUs: new(0.0), Mem: new(1536.0)}},
		},
		Teams: []sharing.Team{{Name: "vision", Members: []string{"ada"}, Limits: sharing.Limits{Mem: new(float64(2 << 20))}}},
	}, file.Sharing)

	for key, values := range map[string][]string{"cpus": {`-1`, `"many"`, `""`, `[1]`}, "mem": {`-1`, `"lots"`, `""`, `"4b"`, `"-1GiB"`, `"1e30GiB"`, `"NaN"`, `true`}} {
		for _, value := range values {
			_, err := parse(`{"sharing": {"default": {"` + key + `": ` + value + `}}}`)
			require.ErrorContains(t, err, "sharing.default."+key, value)
			assert.ErrorContains(t, err, `or "unlimited"`, value)
		}
	}
}

func TestHalfLife(t *testing.T) {
	for value, want := range map[string]time.Duration{`null`: 0, `"14d"`: 14 * 24 * time.Hour, `"90s"`: 90 * time.Second, `0`: sharing.NoDecay} {
		file, err := parse(`{"sharing": {"halfLife": ` + value + `}}`)
		require.NoError(t, err)
		assert.Equal(t, want, file.Sharing.HalfLife, value)
	}
	for _, value := range []string{`7`, `"-1d"`, `"7-0"`, `"a week"`} {
		_, err := parse(`{"sharing": {"halfLife": ` + value + `}}`)
		require.ErrorContains(t, err, "sharing.halfLife", value)
		assert.ErrorContains(t, err, `such as "7d"`, value)
	}
}
