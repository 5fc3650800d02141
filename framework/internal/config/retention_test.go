package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRetention(t *testing.T) {
	for value, want := range map[string]time.Duration{`"30d"`: 720 * time.Hour, `"1.5 d"`: 36 * time.Hour, `"12h"`: 12 * time.Hour, `0`: 0, `"0"`: 0} {
		file, err := Parse("c.json", []byte(`{"keepRuns": 5, "keepFor": `+value+`}`))
		require.NoError(t, err, value)
		assert.Equal(t, &want, file.KeepFor, value)
		assert.Equal(t, new(5), file.KeepRuns)
	}
	for _, value := range []string{`30`, `"-1d"`, `"d"`, `"1m1d"`, `"999999d"`, `"a month"`} {
		_, err := Parse("c.json", []byte(`{"keepFor": `+value+`}`))
		require.ErrorContains(t, err, AgeFix, value)
	}
	_, err := Parse("c.json", []byte(`{"keepRuns": -1}`))
	require.ErrorContains(t, err, "keepRuns")
}
