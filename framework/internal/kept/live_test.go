package kept

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// mortalAgent has only a stdout, after a preamble, and counts the bytes that it gives.
type mortalAgent struct {
	withPreamble
	given int
}

func (a *mortalAgent) ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) ([]byte, int64, error) {
	if a.away {
		return nil, 0, errors.New("no route to host")
	} else if stream != "stdout" {
		return nil, offset, nil
	}
	data, next, err := a.withPreamble.ReadLog(ctx, sandbox, stream, offset, length)
	a.given += len(data)
	return data, next, err
}

func TestALogOutlivesAnAgentThatDiesBeforeItsAttemptEnds(t *testing.T) {
	logs := &mortalAgent{withPreamble: withPreamble{agent{logs: map[string]string{"a": "(preamble)"}}}}
	j := endedJob(t.TempDir(), "a")
	run, task := j.Runs[0], j.Runs[0].Tasks[0]
	task.Last().State, task.Last().Host = job.TaskRunning, "gpu-1"
	keeper := func() *Keeper { return &Keeper{Logs: logs, Sandbox: newKeeper(nil).Sandbox} } // as after a restart
	long := strings.Repeat("x", 3*client.MaxLogChunk) + "\n"
	for _, more := range []string{"", "one\n", "", long, "two"} {
		logs.logs["a"] += more
		require.NoError(t, keeper().KeepLive(t.Context(), run, task))
	}
	end := int64(len(logs.logs["a"]))
	assert.EqualValues(t, end-10, logs.given, "each byte is asked for once")

	logs.logs["a"] += "\nthree\n"
	reader := &Reader{Agents: logs, RunOfTask: func(string) *job.Run { return run }}
	show := func(offset, length int64) string {
		data, next, err := reader.ReadLog(t.Context(), msg.Sandbox{ExecutorID: "a"}, "stdout", offset, length)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(string(data), next-end)
	}
	assert.Equal(t, "two\nthree\n7", show(end-3, 100), "the agent has more")

	logs.away = true
	for _, state := range []job.TaskState{job.TaskUnreachable, job.TaskLost} {
		task.Last().State = state
		require.Equal(t, state.Ended(), keeper().Keep(t.Context(), j, All(j.Runs)) != nil)
		assert.Equal(t, fmt.Sprint("one\n", 14-end), show(0, 4))
		assert.Equal(t, "two\ntfmesos: the server's copy of this stdout ends here, and the agent on gpu-1 does not give the rest\n0", show(end-3, 100))
		assert.Equal(t, "no route to host", show(end, 100))
	}

	logs.away = false
	require.NoError(t, keeper().Keep(t.Context(), j, All(j.Runs)))
	logs.away = true
	assert.Equal(t, "two\nthree\n7", show(end-3, 100), "the agent came back for long enough")
}

func TestAPrunedJobsFolderGetsTheLogOfALostAgent(t *testing.T) {
	j := endedJob(t.TempDir(), "a")
	logs := &mortalAgent{withPreamble: withPreamble{agent{logs: map[string]string{"a": "(preamble)one\n"}}}}
	require.NoError(t, (&Keeper{Logs: logs, Sandbox: newKeeper(nil).Sandbox}).KeepLive(t.Context(), j.Runs[0], j.Runs[0].Tasks[0]))
	require.NoError(t, Deliver(j.OutputDir()))
	assert.Equal(t, "one\n", read(t, j.OutputDir(), Dir, "worker-0.1.stdout"))
}
