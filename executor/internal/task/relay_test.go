package task

import (
	"io"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestOnlyAContainersOutputCountsAsRelayed(t *testing.T) {
	docker, pipe, err := os.Pipe()
	require.NoError(t, err)
	defer docker.Close()
	defer pipe.Close()
	for container, want := range map[bool]int64{true: 5, false: 0} {
		task := &Task{launch: &pb.Launch{Container: container}}
		stdout, written := task.relayed(pipe)
		_, err = io.WriteString(stdout, "last\n")
		require.NoError(t, err)
		assert.Equal(t, want, report.Cap(&pb.Report{Outcome: &pb.Outcome{RelayedStdout: written()}}).Outcome.RelayedStdout)
	}
}

// Otherwise a reader would take the log for whole before the command's last lines have arrived.
func TestTheExecutorsOwnLinesCountAsRelayed(t *testing.T) {
	docker, pipe, err := os.Pipe()
	require.NoError(t, err)
	defer docker.Close()
	defer pipe.Close()
	launch, err := proto.Marshal(&pb.Launch{Container: true})
	require.NoError(t, err)
	logger := log.New(pipe, "", 0)
	task := New(Host{Stderr: pipe, Log: logger}, launch)
	logger.Print("note")
	assert.EqualValues(t, len("note\n"), task.relayedStderr())
}
