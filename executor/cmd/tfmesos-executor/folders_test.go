package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestTheCheckAndTheCommandStartInTheWorkDir(t *testing.T) {
	e := start(t, nil)
	dir := filepath.Join(e.sandbox, "code")
	require.NoError(t, os.Mkdir(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train"), []byte("#!/bin/sh\npwd\n"), 0o755))
	e.launch(&pb.Launch{WorkDir: "code", Args: []string{"./train"}, Check: pb.Check_CHECK_REPORT, Python: []string{"sh", "-c", "touch checked"}})
	assert.True(t, e.expect(driver.Starting).Ready)
	e.expect(driver.Running)
	e.expect(driver.Finished)
	assert.Equal(t, dir, e.line())
	assert.FileExists(t, filepath.Join(dir, "checked"))
}

func TestAMissingWorkDirFailsTheTask(t *testing.T) {
	e := start(t, nil)
	e.launch(&pb.Launch{WorkDir: "code", Cmd: "true"})
	outcome := e.expect(driver.Failed).Outcome
	assert.Equal(t, "no-work-dir", outcome.Cause)
	assert.Contains(t, outcome.Reason, filepath.Join(e.sandbox, "code")+" (no such file or directory)")
}

func TestMetricsAreReportedHoweverTheCommandEnds(t *testing.T) {
	for state, ending := range map[driver.State]string{driver.Finished: "true", driver.Failed: "false", driver.Killed: "sleep 600"} {
		e := start(t, nil)
		e.run(&pb.Launch{OutputDir: filepath.Join(e.sandbox, "out"), Cmd: `echo '{"loss": 0.25}' >out/metrics.json; echo written; ` + ending})
		require.Equal(t, "written", e.line())
		if state == driver.Killed {
			e.kill()
		}
		metrics := e.expect(state).Metrics
		require.Len(t, metrics, 1)
		assert.Equal(t, "loss", metrics[0].Name)
		assert.InDelta(t, 0.25, metrics[0].GetNumber(), 0)
	}
}

func TestBadMetricsFailNoTask(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{OutputDir: filepath.Join(e.sandbox, "out"), Cmd: "mkfifo out/metrics.json"})
	assert.Empty(t, e.expect(driver.Finished).Metrics)
	assert.Regexp(t, `^tfmesos: .*metrics.json: it is not a regular file$`, strings.TrimSpace(e.stderr()))
}
