package task

import (
	"io"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
)

// Without the executor's own lines, a reader would take the log for whole before the command's last ones have arrived.
func TestAllThatAContainerLogsCountsAsRelayed(t *testing.T) {
	docker, pipe, err := os.Pipe()
	require.NoError(t, err)
	defer docker.Close()
	defer pipe.Close()
	for container, want := range map[bool][]int64{true: {4, 5}, false: {0, 0}} {
		launch, err := proto.Marshal(&pb.Launch{Container: container})
		require.NoError(t, err)
		logger := log.New(pipe, "", 0)
		task := New(Host{Stdout: pipe, Stderr: pipe, Log: logger}, launch)
		_, err = io.WriteString(task.stdout, "out\n")
		require.NoError(t, err)
		logger.Print("note")
		outcome := &pb.Outcome{}
		task.closeLogs(outcome)
		assert.Equal(t, want, []int64{outcome.RelayedStdout, outcome.RelayedStderr})
	}
}

func TestALogThatTheCommandRemovesIsPutBack(t *testing.T) {
	sandbox := t.TempDir()
	file, err := os.Create(sandbox + "/stdout")
	require.NoError(t, err)
	defer file.Close()
	task := New(Host{Stdout: file, Stderr: os.Stderr, Log: log.New(io.Discard, "", 0), Environ: []string{"MESOS_SANDBOX=" + sandbox}}, nil)
	require.NoError(t, os.Remove(file.Name()))
	_, err = io.WriteString(task.stdout, "out\n")
	require.NoError(t, err)
	task.closeLogs(&pb.Outcome{})
	text, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	assert.Equal(t, "out\n", string(text))
}
