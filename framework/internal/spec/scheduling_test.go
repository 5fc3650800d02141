package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func withExtension(extension string) string {
	return app(`"mem": 1024, "gpus": 1, "tfmesos": ` + extension)
}

func TestWhichGPUsWillDo(t *testing.T) {
	for extension, want := range map[string][2]any{
		`{"gpuModel": "A100"}`:                          {[]string{"A100"}, 0},
		`{"gpuModel": "A100 80GB | H100"}`:              {[]string{"A100 80GB", "H100"}, 0},
		`{"gpuModel": ["T4", 4090], "gpuMemory": 8000}`: {[]string{"T4", "4090"}, 8000},
		`{"gpuMemory": "40GiB"}`:                        {[]string(nil), 40960},
		`{"gpuMemory": "16 GB"}`:                        {[]string(nil), 15258},
		`{"gpuMemory": "12000"}`:                        {[]string(nil), 12000},
	} {
		result := accept(t, withExtension(extension))
		assert.Empty(t, result.Warnings)
		assert.Equal(t, want, [2]any{result.Jobs[0].Roles[0].GPUModels, result.Jobs[0].Roles[0].GPUMemoryMiB}, extension)
	}

	for extension, want := range map[string]string{
		`{"gpuMemory": 40}`: `write "40GB"`, `{"gpuMemory": "lots"}`: "is not a size", `{"gpuModel": ["*"]}`: "names no model",
		`{"priority": 1001}`: "tfmesos.priority", `{"priority": "high"}`: "tfmesos.priority",
	} {
		_, err := spec.Parse("job.json", []byte(withExtension(extension)))
		assert.ErrorContains(t, err, want)
	}
}

func TestRolesWithGPUsInheritTheModel(t *testing.T) {
	result := accept(t, withExtension(`{"priority": -3, "preemptible": true, "gpuModel": "T4", "roles": {"worker": {}, "ps": {"gpus": 0}}}`))
	assert.Empty(t, result.Warnings)
	assert.Equal(t, -3, result.Jobs[0].Priority)
	assert.True(t, result.Jobs[0].Preemptible)
	assert.Equal(t, []string{"T4"}, result.Jobs[0].Role("worker").GPUModels)
	assert.Empty(t, result.Jobs[0].Role("ps").GPUModels)

	result = accept(t, app(`"tfmesos": {"gpuModel": "T4"}`))
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "the task gets no GPU")
}
