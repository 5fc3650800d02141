package task

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

func TestTheEndWaitsForOutputToReachTheSandbox(t *testing.T) {
	for arrives, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: relayTimeout} {
		synctest.Test(t, func(t *testing.T) {
			sandbox := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(sandbox, "stdout"), []byte("before\n"), 0o644))
			docker, pipe, err := os.Pipe()
			require.NoError(t, err)
			defer docker.Close()
			defer pipe.Close()

			task := &Task{host: Host{Environ: []string{"MESOS_SANDBOX=" + sandbox}}, launch: &pb.Launch{Container: true}}
			stdout, await := task.relayed(pipe, "stdout")
			_, err = io.WriteString(stdout, "last\n")
			require.NoError(t, err)
			defer time.AfterFunc(arrives-time.Millisecond, func() {
				assert.NoError(t, os.WriteFile(filepath.Join(sandbox, "stdout"), []byte("before\nlast\n"), 0o644))
			}).Stop()

			began := time.Now() // on the test's own clock
			await()
			assert.Equal(t, want, time.Since(began))
		})
	}
}
