package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/results"
)

func TestArtifacts(t *testing.T) {
	for text, want := range map[string]Artifacts{
		`"store"`:                   {Dir: "/etc/store"},
		`{"maxBytesPerUser": 1000}`: {Limits: results.Limits{MaxBytesPerUser: 1000}},
		`{"maxBytesPerUser": 0}`:    {},
		`{"maxBytesPerUser": 5e10}`: {Limits: results.Limits{MaxBytesPerUser: 5e10}},
		`{"dir": "/srv", "keepFor": "2d", "maxBytesPerUser": "1.5GiB", "copyEvery": "200ms"}`: {
			Dir: "/srv", Limits: results.Limits{KeepFor: 48 * time.Hour, MaxBytesPerUser: 3 << 29}, CopyEvery: 200 * time.Millisecond,
		},
	} {
		file, err := Parse("/etc/config.json", []byte(`{"artifacts": `+text+`}`))
		require.NoError(t, err, text)
		assert.Equal(t, want, file.Artifacts, text)
	}
	for text, says := range map[string]string{
		`"s3://bucket"`: "not in S3", `{"dir": "s3://bucket"}`: "artifacts.dir", `{"keepFor": 30}`: "give a time with its unit", `{"keep": "1d"}`: "artifacts.keep",
		`{"maxBytesPerUser": -1}`: "not a usable size", `{"maxBytesPerUser": "lots"}`: "not a usable size", `{"maxBytesPerUser": 1e30}`: "not a usable size",
		`{"copyEvery": "soon"}`: "artifacts.copyEvery", `{"copyEvery": 0}`: "artifacts.copyEvery", `{"keepFor": "6m"}`: "give months in days",
	} {
		_, err := Parse("/etc/config.json", []byte(`{"artifacts": `+text+`}`))
		assert.ErrorContains(t, err, says, text)
	}
}
