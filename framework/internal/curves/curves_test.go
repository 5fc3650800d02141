package curves

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

// agent has the sandbox of a run's tasks, and counts the bytes that are read from it.
type agent struct {
	transfer.Folder
	read int
}

func (a *agent) Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error) {
	data, size, err := scalars.Local{Root: a.Root}.Read(ctx, name, offset, length)
	a.read += len(data)
	return data, size, err
}

func (a *agent) sandboxes(string) (transfer.Sandbox, error) { return a, nil }

// running returns a run whose outputs are copied, and its output folder on the agent. Each task has reported a loss.
func running(t *testing.T, instances int) (*job.Run, *agent, string) {
	sandbox := t.TempDir()
	folder, err := transfer.OpenFolder(sandbox)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, folder.Close()) })
	run := &job.Run{ID: "r", Spec: job.Spec{ID: "/a", Roles: []job.Role{{Name: "worker", Instances: instances}}}, OutputDir: t.TempDir(), CopyOutputs: true}
	run.Tasks = run.Spec.NewTasks()
	for _, task := range run.Tasks {
		task.Attempts = []*job.Attempt{{ID: task.Name(), State: job.TaskRunning, Logged: []job.Metric{{Name: "step"}, {Name: "loss"}, {Name: "[secret]"}}}}
	}
	return run, &agent{Folder: folder}, filepath.Join(sandbox, pb.SandboxOutput)
}

func add(t *testing.T, dir, name, text string) {
	name = filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	old, _ := os.ReadFile(name)
	require.NoError(t, os.WriteFile(name, append(old, text...), 0o600))
}

func TestASeriesComesFromTheSandboxUntilItsFilesAreCopied(t *testing.T) {
	run, agent, onAgent := running(t, 1)
	var reader Reader
	series := func() string {
		list, err := reader.Series(t.Context(), agent.sandboxes, run, run.Tasks, "", client.MaxPoints)
		require.NoError(t, err)
		text, err := json.Marshal(list.Series)
		require.NoError(t, err)
		return string(text)
	}
	assert.Equal(t, "{}", series())
	add(t, onAgent, "metrics.jsonl", `{"step": 5, "loss": 2, "hunter2": 1}`+strings.Repeat("\n", 100_000))
	assert.JSONEq(t, `{"loss": {"count": 1, "points": [{"step": 5, "value": 2}]}}`, series())

	agent.read = 0
	add(t, onAgent, "metrics.jsonl", `{"step": 6, "loss": NaN}`)
	assert.JSONEq(t, `{"loss": {"count": 2, "points": [{"step": 5, "value": 2}, {"step": 6, "value": "NaN"}]}}`, series())
	assert.Less(t, agent.read, 5000, "the file is not read again")

	add(t, run.OutputDir, "metrics.jsonl", `{"step": 7, "loss": 1}`)
	run.Tasks[0].Last().State = job.TaskFinished
	assert.JSONEq(t, `{"loss": {"count": 1, "points": [{"step": 7, "value": 1}]}}`, series())
}

func TestEachInstanceHasItsOwnSeriesAndNoLinkIsFollowed(t *testing.T) {
	run, agent, _ := running(t, 3)
	run.CopyOutputs = false
	outside := t.TempDir()
	add(t, outside, "metrics.jsonl", `{"loss": 9}`)
	add(t, run.OutputDir, "metrics.jsonl", `{"loss": 0}`) // which has moved up
	add(t, run.OutputDir, "instance-1/metrics.jsonl", `{"loss": 1}`)
	require.NoError(t, os.Symlink(outside, filepath.Join(run.OutputDir, "instance-2")))
	var reader Reader
	for i, want := range []float64{0, 1, 0} {
		list, err := reader.Series(t.Context(), agent.sandboxes, run, run.Tasks[i:i+1], "loss", client.MaxPoints)
		require.NoError(t, err)
		assert.Equal(t, []client.Point{{Value: want}}, list.Series["loss"].Points)
	}
}

func TestABoardGetsOnlyWhatItLacksOfEventFiles(t *testing.T) {
	const events, dir = "train/events.out.tfevents.1", "a/0 LR=.._.._é"
	run, agent, onAgent := running(t, 1)
	run.Spec.Sweep, run.Params = &job.Sweep{}, []job.Param{{Name: "LR", Value: "../../é"}}
	jobs, board := []*view.Job{{Submission: job.Submission{ID: run.ID, Runs: []*job.Run{run}}}}, t.TempDir()
	refresh := func() string {
		receiver := exec.Command("python3", "-I", "-S", "-c", Receiver)
		receiver.Env, receiver.Stderr = append(os.Environ(), client.BoardDirVariable+"="+board), t.Output()
		to, err := receiver.StdinPipe()
		require.NoError(t, err)
		from, err := receiver.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, receiver.Start())
		got, err := Refresh(t.Context(), agent.sandboxes, jobs, from, to)
		require.NoError(t, err)
		require.NoError(t, to.Close())
		require.NoError(t, receiver.Wait())
		assert.Equal(t, client.Board{Jobs: []client.JobRef{{ID: "/a", Run: "r"}}, Files: 1, Live: true}, got)
		assert.Equal(t, got, Count(t.Context(), agent.sandboxes, jobs))
		data, err := os.ReadFile(filepath.Join(board, dir, events))
		require.NoError(t, err)
		return string(data)
	}
	var text strings.Builder
	for i := 0; text.Len() < 3*pieceBytes; i++ {
		fmt.Fprintln(&text, i)
	}
	add(t, run.OutputDir, events, text.String()[:pieceBytes+5])
	add(t, onAgent, events, text.String())
	add(t, onAgent, "model.keras", "weights")
	assert.True(t, text.String() == refresh())
	assert.Equal(t, text.Len()-pieceBytes-5, agent.read)

	agent.read = 0
	add(t, onAgent, events, "more")
	assert.True(t, text.String()+"more" == refresh())
	assert.Equal(t, len("more"), agent.read)
}

func TestAMemberWhoseFileWasSetAsideHasItsOwnSeries(t *testing.T) {
	run, agent, _ := running(t, 2)
	run.Spec.Gang, run.CopyOutputs, run.Tasks[1].Last().Number = true, false, 1
	add(t, run.OutputDir, "metrics.jsonl", `{"loss": 0}`)
	add(t, run.OutputDir, job.SetAsideDir+"/worker-1.1/metrics.jsonl", `{"loss": 1}`)
	var reader Reader
	for i := range run.Tasks {
		list, err := reader.Series(t.Context(), agent.sandboxes, run, run.Tasks[i:i+1], "loss", client.MaxPoints)
		require.NoError(t, err)
		assert.Equal(t, []client.Point{{Value: float64(i)}}, list.Series["loss"].Points)
	}
}

func TestAServicesInstanceWhoseFileWasSetAsideHasItsOwnSeries(t *testing.T) {
	run, agent, _ := running(t, 2)
	run.Service, run.CopyOutputs, run.Tasks[1].Last().Number = &job.Service{}, false, 1
	add(t, run.OutputDir, "metrics.jsonl", `{"loss": 0}`)
	add(t, run.OutputDir, job.SetAsideDir+"/r.worker-1.1/metrics.jsonl", `{"loss": 1}`)
	list, err := new(Reader).Series(t.Context(), agent.sandboxes, run, run.Tasks[1:], "loss", client.MaxPoints)
	require.NoError(t, err)
	assert.Equal(t, []client.Point{{Value: 1.0}}, list.Series["loss"].Points)
}
