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
