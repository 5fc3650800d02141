package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

// filesIn returns the contents of each file under a folder, by its relative path.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(dir, path))
			files[path] = string(text)
		}
		return err
	}))
	return files
}

func TestTheWorkingFolderIsKeptHoweverTheCommandEnds(t *testing.T) {
	for state, ending := range map[driver.State]string{driver.Finished: "true", driver.Failed: "false", driver.Killed: "sleep 600"} {
		e, out := start(t, nil), t.TempDir()
		for _, name := range []string{"fetched", "data/fetched", "data/changed"} {
			fixture.WriteFile(t, filepath.Join(e.sandbox, name), "old")
		}
		e.run(&pb.Launch{
			OutputDir: out, Results: &pb.Results{WorkDir: "work/w-0"}, Env: map[string]string{"OUT": out},
			Secrets: []*pb.Secret{{Path: "token", Value: []byte("hunter2")}},
			Cmd: `printf own >"$OUT/model"; printf made >model; printf new >data/changed; touch -r fetched data/changed; ` +
				`chmod 400 token; mkdir __pycache__; touch __pycache__/a.pyc; echo logged >&2; echo written; ` + ending,
		})
		require.Equal(t, "written", e.line())
		if state == driver.Killed {
			e.kill()
		}
		assert.Equal(t, filepath.Join(out, "work/w-0"), e.last(state).Outcome.KeptDir)
		assert.Equal(t, map[string]string{"model": "own", "work/w-0/model": "made", "work/w-0/data/changed": "new"}, filesIn(t, out))
	}
}

func TestFilesThatCannotBeKeptAreNoSuccess(t *testing.T) {
	launch := func(cmd string) *executor {
		e, out := start(t, nil), t.TempDir()
		fixture.WriteFile(t, filepath.Join(out, "work"), "in the way")
		e.run(&pb.Launch{OutputDir: out, Results: &pb.Results{WorkDir: "work/w-0"}, Cmd: cmd})
		return e
	}
	outcome := launch("touch model").last(driver.Failed).Outcome
	assert.Equal(t, "results-lost", outcome.Cause)
	assert.Contains(t, outcome.Reason, "/model: ")

	outcome = launch("touch model; exit 3").last(driver.Failed).Outcome
	assert.Equal(t, "exit-code", outcome.Cause)
	require.Len(t, outcome.Warnings, 1)
	assert.Contains(t, outcome.Warnings[0], "/model: ")

	launch("true").last(driver.Finished)
}

func TestEachInstanceHasItsOwnMetricsAndItsShardsMoveUp(t *testing.T) {
	out, submitted := t.TempDir(), time.Now().Add(-time.Second).UnixNano()
	var instances []*executor
	for i := range 3 {
		e, own := start(t, nil), "instance-"+strconv.Itoa(i)
		e.gate()
		e.run(&pb.Launch{
			OutputDir: out, Results: &pb.Results{InstanceDir: own, SubmittedAt: submitted},
			Env: map[string]string{"OUT": filepath.Join(out, own), "I": strconv.Itoa(i)},
			Cmd: `mkdir "$OUT/shards"; printf $I >"$OUT/shards/$I"; printf '{"i":%d}' $I >"$OUT/metrics.json"; echo written; read x <gate`,
		})
		require.Equal(t, "written", e.line())
		instances = append(instances, e)
	}
	for i, e := range instances {
		require.NoError(t, os.WriteFile(filepath.Join(e.sandbox, "gate"), []byte("\n"), 0))
		report := e.last(driver.Finished)
		require.Len(t, report.Metrics, 1)
		assert.InDelta(t, i, report.Metrics[0].GetNumber(), 0)
		assert.Empty(t, report.Outcome.Warnings)
	}
	assert.Equal(t, map[string]string{
		"shards/0": "0", "shards/1": "1", "shards/2": "2", "metrics.json": `{"i":0}`,
		"instance-0/metrics.json": `{"i":0}`, "instance-1/metrics.json": `{"i":1}`, "instance-2/metrics.json": `{"i":2}`,
	}, filesIn(t, out))
}

func TestMetricsFromBeforeTheCommandAreNotItsOwn(t *testing.T) {
	out := t.TempDir()
	attempt := func(cmd string, state driver.State) *pb.Report {
		e := start(t, nil)
		e.run(&pb.Launch{OutputDir: out, Env: map[string]string{"OUT": out}, Cmd: cmd})
		return e.last(state)
	}
	const write = `echo '{"loss": 9}' >"$OUT/metrics.json"`
	assert.Len(t, attempt(write+"; false", driver.Failed).Metrics, 1)
	retry := attempt("true", driver.Finished)
	assert.Empty(t, retry.Metrics)
	require.Len(t, retry.Outcome.Warnings, 1)
	assert.Contains(t, retry.Outcome.Warnings[0], "from before it started")
	assert.Len(t, attempt(write, driver.Finished).Metrics, 1, "the same values, written again")
}

func TestAMissingInputFailsTheTask(t *testing.T) {
	e, gone := start(t, nil), filepath.Join(t.TempDir(), "gone")
	e.launch(&pb.Launch{Cmd: "true", InputDirs: []string{t.TempDir(), gone}})
	outcome := e.expect(driver.Failed).Outcome
	assert.Equal(t, "missing-path", outcome.Cause)
	assert.Contains(t, outcome.Reason, gone)
}

func TestAnEmptyFolderIsNoSourceForAReadOnlyVolume(t *testing.T) {
	e := start(t, nil)
	fixture.WriteFile(t, filepath.Join(e.sandbox, "fetched/file"), "")
	require.NoError(t, os.Mkdir(filepath.Join(e.sandbox, "data"), 0o755))
	e.launch(&pb.Launch{Cmd: "true", SandboxInputs: []string{"fetched", "fetched/file", "data"}})
	outcome := e.expect(driver.Failed).Outcome
	assert.Equal(t, "missing-path", outcome.Cause)
	assert.Contains(t, outcome.Reason, `"data"`)
}

func TestAnErrorThatAPipelineHidesIsNamed(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: "python3 -c '1/0' 2>&1 | tee log"})
	warnings := e.expect(driver.Finished).Outcome.Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "ZeroDivisionError")
}
