package task

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		assert.Equal(t, want, task.report(&pb.Outcome{RelayedStdout: written()}).Outcome.RelayedStdout)
	}
}
