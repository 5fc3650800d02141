package kept

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// withPreamble is an agent whose logs start with ten bytes of Mesos's own.
type withPreamble struct{ agent }

func (a *withPreamble) ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) ([]byte, int64, error) {
	if a.away {
		return nil, 0, fs.ErrNotExist
	}
	return a.agent.ReadLog(ctx, sandbox, stream, max(offset, 10), length)
}

func TestACopyHasTheOffsetsOfItsAgent(t *testing.T) {
	long := strings.Repeat("x", maxLog+1000) + "\nend\n"
	logs := &withPreamble{agent{logs: map[string]string{"short": "(preamble)one\ntwo\nthree\n", "long": long, "silent": ""}}}
	j := endedJob(t.TempDir(), "short", "long", "silent")
	keeper := newKeeper(nil)
	keeper.Logs = logs
	require.NoError(t, keeper.Keep(t.Context(), j, All(j.Runs)))
	logs.away = true
	reader := &Reader{Agents: logs, RunOfTask: func(string) *job.Run { return j.Runs[0] }}
	read := func(id string, offset int64) string {
		data, next, err := reader.ReadLog(t.Context(), msg.Sandbox{ExecutorID: id}, "stdout", offset, 100)
		require.NoError(t, err)
		return fmt.Sprint(string(data), next)
	}
	tail := func(id string, lines int) int64 {
		offset, err := reader.TailOffset(t.Context(), msg.Sandbox{ExecutorID: id}, "stdout", lines)
		require.NoError(t, err)
		return offset
	}

	assert.Equal(t, []string{"one\ntwo\nthree\n24", "two\nthree\n24", "24", "0"}, []string{read("short", 0), read("short", 14), read("short", 24), read("silent", 0)})
	assert.Equal(t, []int64{24, 18, 10, int64(len(long) - 4)}, []int64{tail("short", 0), tail("short", 1), tail("short", 9), tail("long", 1)})
	assert.Equal(t, fmt.Sprint("end\n", len(long)), read("long", tail("long", 1)))
	assert.Contains(t, read("long", 0), "dropped the first 1005 bytes")
	_, _, err := reader.ReadLog(t.Context(), msg.Sandbox{ExecutorID: "short"}, "stderr", 0, 100)
	assert.ErrorIs(t, err, fs.ErrNotExist, "it never had one")
}

func TestNoLogIsAskedForTwice(t *testing.T) {
	logs := &agent{logs: map[string]string{"loud": "text"}}
	j := endedJob(t.TempDir(), "loud", "silent")
	require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	logs.asked = 0
	require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	assert.Zero(t, logs.asked)
}

func TestAnAttemptThatWasGivenUpAndCameBackHasAllOfItsLogKept(t *testing.T) {
	logs := &agent{logs: map[string]string{"back": "start"}}
	j := endedJob(t.TempDir(), "back")
	require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	logs.logs["back"], j.Runs[0].Tasks[0].Last().EndedAt = "start and end", time.Now().Add(time.Hour)
	require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	assert.Equal(t, "start and end", read(t, PendingOf(j.OutputDir()), Dir, "worker-0.1.stdout"))
}

func TestALiveRunKeepsTheLogsOfTheAttemptsOnRecord(t *testing.T) {
	j := endedJob(t.TempDir(), "first", "second", "third")
	keeper, task := newKeeper(&agent{logs: map[string]string{"first": "1", "second": "2", "third": "3"}}), j.Runs[0].Tasks[0]
	j.Runs[0].Result, task.Last().State = nil, job.TaskRunning
	kept := func() []string {
		require.NoError(t, keeper.Keep(t.Context(), j, All(j.Runs)))
		names, err := filepath.Glob(filepath.Join(PendingOf(j.OutputDir()), Dir, "[a-z]*"))
		require.NoError(t, err)
		for i := range names {
			names[i] = filepath.Base(names[i])
		}
		return names
	}
	assert.Equal(t, []string{"worker-0.1.stdout", "worker-0.2.stdout"}, kept())
	task.Attempts = task.Attempts[1:]
	assert.Equal(t, []string{"worker-0.2.stdout"}, kept())
}

func TestARetriedExperimentAndItsFirstRunEachHaveTheirLog(t *testing.T) {
	sweep, logs := t.TempDir(), &agent{logs: map[string]string{"first": "1", "retry": "2"}}
	runs := map[string]*job.Run{}
	for i, id := range []string{"first", "retry"} {
		j := endedJob(filepath.Join(sweep, "0"), id)
		run := j.Runs[0]
		run.ID, run.Seq, run.SpecOf, run.Spec.Sweep, run.Result, runs[id] = id, uint64(i), strings.Repeat(id, i), &job.Sweep{}, nil, run
		require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	}
	reader := &Reader{Agents: &withPreamble{agent{away: true}}, RunOfTask: func(id string) *job.Run { return runs[id] }}
	for id, want := range logs.logs {
		data, _, err := reader.ReadLog(t.Context(), msg.Sandbox{ExecutorID: id}, "stdout", 0, 100)
		require.NoError(t, err)
		assert.Equal(t, want, string(data))
	}
	require.NoError(t, Deliver(sweep))
	assert.Equal(t, "2", read(t, sweep, Dir, "0.worker-0.1.stdout"))
}
