package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestExamples runs every file directly under examples, and this finds a folder that no test runs.
func TestEveryExampleIsValidAndHasATest(t *testing.T) {
	files, err := filepath.Glob("../examples/*/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	sources, err := filepath.Glob("*_test.go")
	require.NoError(t, err)
	var suite strings.Builder
	for _, source := range sources {
		suite.WriteString(read(t, source))
	}
	for _, file := range files {
		assert.Empty(t, tfmesos(t, "", nil, "validate", file).expect(0).stderr.String(), "%s has warnings", file)
		name := strings.TrimPrefix(file, "../examples/")
		loads := regexp.MustCompile(`xample\("(` + name + `|` + strings.TrimSuffix(name, "/job.json") + `)"`)
		assert.True(t, loads.MatchString(suite.String()), "no test runs %s", file)
	}
}

// tensorFlowExample reads a job file of the examples. In place of its image, it gets the suite's TensorFlow.
func (c *cluster) tensorFlowExample(name string) app {
	a := app{"env": app{}}
	require.NoError(c.t, json.Unmarshal([]byte(read(c.t, "../examples", name)), &a))
	return a.with("container", c.app("", "", 0)["container"]).withTensorFlow(c.t)
}

func TestTheKerasExampleFitsWithItsDefaults(t *testing.T) {
	t.Parallel()
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submitExample(c.tensorFlowExample("keras/job.json"), "keras")
		job := s.result("/keras", "succeeded")
		assert.Equal(t, []string{"/device:GPU:0"}, gpusSeen(job.Tasks[0]))
		assert.Greater(t, job.Metrics["accuracy"], 0.9)
		assert.FileExists(t, filepath.Join(job.OutputDir, "model.keras"))
	})
}

func TestTheCheckUsesAnInterpreterThatIsNotOnPath(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		python, _ := needTensorFlow(t)
		// Without its plugin, TensorFlow is blind to simulated GPUs.
		blind := c.app("/blind", "unset TF_PLUGGABLE_DEVICE_LIBRARY_PATH; "+python+" -c 'print(\"trained\")'", 1).withTensorFlow(t).with("env.PATH", nil)
		submit := c.submitAlone(blind).expect(1)
		task := submit.jobs()[0].Tasks[0]
		assert.Equal(t, "missing-gpu", task.Cause)
		assert.Contains(t, task.Reason, python+", which the command runs")
		assert.Nil(t, task.ExitCode)
	})
}
