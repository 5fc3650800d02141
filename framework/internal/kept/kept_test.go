package kept

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func TestNothingThatATaskLeavesLeadsAWriteElsewhere(t *testing.T) {
	nothing := func(string, string) error { return nil }
	pipe := func(_, name string) error { return syscall.Mkfifo(name, 0o644) }
	for name, leave := range map[string]func(target, name string) error{"nothing": nothing, "a link": os.Symlink, "a hard link": os.Link, "a pipe": pipe} {
		t.Run(name, func(t *testing.T) {
			output := t.TempDir()
			model := filepath.Join(output, "model")
			require.NoError(t, errors.Join(os.WriteFile(model, []byte("weights"), 0o644), os.Mkdir(filepath.Join(output, Dir), 0o755)))
			require.NoError(t, errors.Join(leave(model, filepath.Join(output, Dir, "log")), leave(model, filepath.Join(output, Dir, "record"))))
			folder, err := Open(output)
			require.NoError(t, err)
			defer folder.Close()

			require.NoError(t, errors.Join(folder.Append("log", []byte("a")), folder.Append("log", []byte("b"))))
			require.NoError(t, folder.Write("record", func(w io.Writer) error { _, err := io.WriteString(w, "c"); return err }))
			assert.Equal(t, []string{"weights", "ab", "c"}, []string{read(t, model), read(t, output, Dir, "log"), read(t, output, Dir, "record")})
		})
	}
}

func TestTheFolderTakesThePlaceOfALinkAndOfNothingElse(t *testing.T) {
	output, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(output, Dir)))
	folder, err := Open(output)
	require.NoError(t, err)
	require.NoError(t, errors.Join(folder.Append("log", []byte("a")), folder.Close()))
	assert.Equal(t, "a", read(t, output, Dir, "log"))
	assert.NoFileExists(t, filepath.Join(elsewhere, "log"))

	require.NoError(t, syscall.Mkfifo(filepath.Join(elsewhere, Dir), 0o644))
	_, err = Open(elsewhere)
	require.ErrorContains(t, err, "is not a folder")
}

// agent has the standard output of each executor, and no standard error.
type agent struct {
	logs  map[string]string
	away  bool
	asked int
}

func (a *agent) TailOffset(_ context.Context, sandbox msg.Sandbox, stream string, _ int) (int64, error) {
	if a.asked++; a.away {
		return 0, errors.New("no route to host")
	} else if stream != "stdout" {
		return 0, fs.ErrNotExist
	}
	return int64(len(a.logs[sandbox.ExecutorID])), nil
}

func (a *agent) ReadLog(_ context.Context, sandbox msg.Sandbox, _ string, offset, length int64) ([]byte, int64, error) {
	log := a.logs[sandbox.ExecutorID]
	next := min(offset+length, int64(len(log)))
	return []byte(log[offset:next]), next, nil
}

func endedJob(dir string, attempts ...string) *view.Job {
	run := &job.Run{
		ID: "r", Submission: "r", OutputDir: dir, Result: &job.Result{State: job.Failed, At: time.Now().Add(-time.Minute)},
		Spec: job.Spec{ID: "/train", Roles: []job.Role{{Name: "worker", Instances: 1, Cmd: "login s3cret", Env: map[string]string{"KEY": "s3cret"}}}},
	}
	run.Tasks = run.Spec.NewTasks()
	for i, id := range attempts {
		run.Tasks[0].Attempts = append(run.Tasks[0].Attempts, &job.Attempt{ID: id, Number: i + 1, State: job.TaskFailed})
	}
	return view.NewRecords(msg.Snapshot{Runs: []*job.Run{run}}).Jobs()[0]
}

func newKeeper(logs *agent) *Keeper {
	return &Keeper{Logs: logs, Sandbox: func(a *job.Attempt) msg.Sandbox { return msg.Sandbox{ExecutorID: a.ID} }}
}

func TestTheRecordAndTheEndsOfTheLogsAreKept(t *testing.T) {
	output := t.TempDir()
	j := endedJob(output, "first", "silent", "long", "last")
	logs := &agent{logs: map[string]string{"first": "1", "long": strings.Repeat("x", maxLog+minCut) + "end", "last": "4"}}
	require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	assert.NoDirExists(t, filepath.Join(output, Dir), "other jobs may still read the folder")
	require.NoError(t, Deliver(output))
	assert.NoDirExists(t, PendingOf(output))

	names, err := fs.Glob(os.DirFS(filepath.Join(output, Dir)), "*")
	require.NoError(t, err)
	assert.Equal(t, []string{RecordFile, "worker-0.1.stdout", "worker-0.3.stdout", "worker-0.4.stdout"}, names)
	long := read(t, output, Dir, "worker-0.3.stdout")
	assert.True(t, strings.HasPrefix(long, "tfmesos: dropped the first ") && strings.HasSuffix(long, "xend"))
	assert.Contains(t, read(t, output, Dir, RecordFile), `"/train"`)
	assert.NotContains(t, read(t, output, Dir, RecordFile), "s3cret")
}

func TestAnAgentThatIsAwayIsAskedOnceAndItsLogsAreKeptLater(t *testing.T) {
	output, logs := t.TempDir(), &agent{logs: map[string]string{"a": "1", "b": "2"}, away: true}
	j := endedJob(output, "a", "b")
	require.ErrorContains(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)), "no route to host")
	assert.Equal(t, 1, logs.asked)
	assert.FileExists(t, filepath.Join(PendingOf(output), Dir, RecordFile))

	logs.away = false
	require.NoError(t, newKeeper(logs).Keep(t.Context(), j, All(j.Runs)))
	logs.logs["b"] = "what is left after its sandbox was thinned out"
	require.NoError(t, errors.Join(Deliver(output), newKeeper(logs).Complete(t.Context(), j)))
	assert.Equal(t, "2", read(t, output, Dir, "worker-0.2.stdout"))
}

func TestNothingIsKeptForAnOutputFolderThatWasRemoved(t *testing.T) {
	output, keeper := t.TempDir(), newKeeper(&agent{})
	j := endedJob(output)
	require.NoError(t, keeper.Keep(t.Context(), j, All(j.Runs)))
	require.NoError(t, errors.Join(os.Remove(output), Deliver(output), keeper.Complete(t.Context(), j), keeper.Keep(t.Context(), j, All(j.Runs))))
	assert.NoDirExists(t, output)
	assert.NoDirExists(t, PendingOf(output))
}

func TestALinkInTheOutputRootGetsNoFiles(t *testing.T) {
	output, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(filepath.Dir(output), job.PendingDir)))
	j, keeper := endedJob(output), newKeeper(&agent{})
	require.ErrorContains(t, keeper.Keep(t.Context(), j, All(j.Runs)), "not a folder of the server's account")
	require.NoError(t, errors.Join(Deliver(output), keeper.Complete(t.Context(), j)))
	assert.FileExists(t, filepath.Join(output, Dir, RecordFile))
	require.NoError(t, os.Remove(elsewhere), "it is empty")
}

func TestWhatACrashHasLeftWaitingIsDelivered(t *testing.T) {
	pruned, onRecord := endedJob(t.TempDir()), endedJob(t.TempDir())
	for _, j := range []*view.Job{pruned, onRecord} {
		require.NoError(t, newKeeper(&agent{}).Keep(t.Context(), j, All(j.Runs)))
	}
	require.NoError(t, DeliverPruned(filepath.Dir(pruned.OutputDir()), onRecord.Runs))
	assert.FileExists(t, filepath.Join(pruned.OutputDir(), Dir, RecordFile))
	assert.NoDirExists(t, filepath.Join(onRecord.OutputDir(), Dir))
}
