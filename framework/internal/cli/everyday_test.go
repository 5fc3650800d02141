package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestInitWritesAValidFileAndReplacesNone(t *testing.T) {
	inFolder(t)
	require.NoError(t, os.Mkdir("My Model_2", 0o755))
	t.Chdir("My Model_2")
	for line, want := range map[string]string{
		"job.json":            `/my-model-2 +worker +1 +1 +1 +2048 +` + pb.TensorFlowGPUImage + `\n`,
		"cpu.json --gpus 0":   `/cpu +worker +1 +0 +1 +2048 +` + pb.TensorFlowImage + `\n`,
		"損失.json --no-image":  `/job +worker .* -\n`,
		"restart.json --id x": `/x +worker`,
	} {
		code, _, stderr := run("", "init "+line)
		require.Zero(t, code, stderr)
		_, stdout, stderr := run("", "validate "+strings.Fields(line)[0])
		assert.Regexp(t, want, stdout)
		assert.Empty(t, stderr, "no warning")
	}
	for line, says := range map[string]string{"": "job.json exists already", "x.json --gpus -1": "--gpus: ", "x.json --image A:B:C": "--image ", "x.json --id A": "--id: "} {
		code, _, stderr := run("", "init "+line)
		assert.Equal(t, cmdutil.ExitBadInput, code)
		assert.Contains(t, stderr, says)
		assert.NoFileExists(t, "x.json")
	}
}

func TestCompletion(t *testing.T) {
	inFolder(t)
	serveAnswers(t, map[string]any{
		"summary": client.JobPage{Jobs: []client.JobRow{{ID: "/ab", State: client.Running}, {ID: "/ac", State: client.Failed}, {ID: "/$(b)"}}},
		"gpus":    client.GPUList{Agents: []client.Agent{{Host: "h", GPUs: []client.GPU{{ID: "0", Health: client.Healthy}}}}},
	})
	for line, want := range map[string]string{
		"status /":       "/ab\trunning\n/ac\tfailed\n:4\n",
		"logs ac":        "ac\tfailed\n:4\n",
		"wait /ab /":     "/ac\tfailed\n:4\n",
		"logs /ab /":     ":4\n",
		"kill /":         "/ab\trunning\n:4\n",
		"cp /ab":         "/ab:\trunning\n:6\n",
		"cp /ab:f x":     ":0\n",
		"drain h":        "h\tagent\n:4\n",
		"gpus disable h": "h/0\tok\n:4\n",
	} {
		_, stdout, _ := run("", "__complete "+line)
		assert.Equal(t, want, stdout, line)
	}
}
