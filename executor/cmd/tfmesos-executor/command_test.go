package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestAHealthyExecutorIsSilent(t *testing.T) {
	e := start(t, map[string]string{"http_proxy": "http://127.0.0.1:1"})
	e.run(&pb.Launch{Cmd: "echo out; echo err >&2"})
	outcome := e.expect(driver.Finished).Outcome
	assert.Empty(t, outcome.Cause)
	assert.Equal(t, new(int32(0)), outcome.ExitCode)
	assert.Zero(t, e.wait())
	assert.Equal(t, []string{"out", ""}, []string{e.line(), e.line()})
	assert.Equal(t, "err\n", e.stderr())
}

func TestWhichCommandRuns(t *testing.T) {
	bin := t.TempDir()
	fixture.WriteFile(t, filepath.Join(bin, "say"), "#!/bin/sh\necho \"$@\"\n")
	for want, launch := range map[string]*pb.Launch{
		"cmd":                     {Cmd: "say cmd", Args: []string{"say", "args"}},
		"args $HOME":              {Args: []string{"say", "args", "$HOME"}},
		"entrypoint -- --version": {},
	} {
		e := start(t, nil, "--", "say", "entrypoint", "--", "--version")
		launch.Env = map[string]string{"PATH": bin}
		e.run(launch)
		assert.Equal(t, want, e.line())
		e.expect(driver.Finished)
	}
}

func TestEnvironment(t *testing.T) {
	e := start(t, map[string]string{
		"MESOS_EXECUTOR_AUTHENTICATION_TOKEN": "secret", "NVIDIA_VISIBLE_DEVICES": "all", "A": "image", "B": "image",
	})
	output := filepath.Join(t.TempDir(), "runs/1")
	e.run(&pb.Launch{
		Args: []string{"env"}, OutputDir: output, DriverDir: "/driver",
		Env: map[string]string{"B": "job", "CUDA_VISIBLE_DEVICES": "0", "PATH": "/usr/bin:/bin"},
	})
	e.expect(driver.Finished)
	var env []string
	for line := range e.lines {
		env = append(env, line)
	}
	assert.Subset(t, env, []string{
		"A=image", "B=job", "CUDA_VISIBLE_DEVICES=", "NV_GPU=", "NVIDIA_VISIBLE_DEVICES=void",
		"PATH=/usr/bin:/bin:/driver/bin", "LD_LIBRARY_PATH=/driver/lib:/driver/lib64",
	})
	assert.NotContains(t, strings.Join(env, "\n"), "secret")
	assert.DirExists(t, output)
}

func TestAnUnwritableOutputFolderIsMentioned(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: "true", OutputDir: filepath.Join(os.DevNull, "out")})
	e.expect(driver.Finished)
	assert.Regexp(t, "^tfmesos: the output folder is not writable.*\n$", e.stderr())
}

func TestTheCommandIsTheLikelierOOMVictim(t *testing.T) {
	e := start(t, nil)
	gate, open := e.gate()
	e.run(&pb.Launch{Cmd: "read x <" + gate + "; cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj"})
	open()
	command, executor := e.number(), e.number()
	assert.GreaterOrEqual(t, command, min(executor+500, 1000))
}

func TestFailures(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: `seq 5000 >&2; printf 'bad \377 byte' >&2; exit 3`})
	outcome := e.expect(driver.Failed).Outcome
	assert.Equal(t, "exit-code", outcome.Cause)
	assert.EqualValues(t, 3, outcome.GetExitCode())
	assert.InDelta(t, 4096, len(outcome.StderrTail), 4)
	assert.True(t, strings.HasSuffix(outcome.StderrTail, "5000\nbad � byte"))
	assert.True(t, strings.HasPrefix(e.stderr(), "1\n2\n"))

	e = start(t, nil)
	e.run(&pb.Launch{Cmd: "kill -TERM 0"}) // its own group, which the executor is not in
	outcome = e.expect(driver.Failed).Outcome
	assert.Equal(t, "signal", outcome.Cause)
	assert.Equal(t, "SIGTERM", outcome.Signal)
	assert.EqualValues(t, 143, outcome.GetExitCode())
}

func TestCommandsThatCannotStart(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data"), nil, 0o644))
	for _, c := range []struct {
		args         []string
		cause, words string
	}{
		{nil, "no-command", "nothing to run"},
		{[]string{"no-such-program"}, "command-not-found", "PATH"},
		{[]string{filepath.Join(dir, "absent")}, "command-not-found", "does not exist"},
		{[]string{filepath.Join(dir, "data")}, "cannot-start", "chmod +x"},
		{[]string{fixture.WriteFile(t, filepath.Join(dir, "a"), "echo")}, "cannot-start", "#!"},
		{[]string{fixture.WriteFile(t, filepath.Join(dir, "b"), "#!/no/such/shell\n")}, "cannot-start", "correct a script's #! line"},
		{[]string{fixture.WriteFile(t, filepath.Join(dir, "c"), "\uFEFF#!/bin/sh\n")}, "cannot-start", "byte-order mark"},
	} {
		e := start(t, nil)
		e.launch(&pb.Launch{Args: c.args, Check: pb.Check_CHECK_OFF})
		e.expect(driver.Starting)
		outcome := e.expect(driver.Failed).Outcome
		assert.Equal(t, c.cause, outcome.Cause)
		assert.Contains(t, outcome.Reason, c.words)
		assert.Nil(t, outcome.ExitCode)
	}

	e := start(t, nil)
	e.Send("RunTaskMessage", fixture.RunTask(fixture.TaskID, []byte("\xffnot a launch")))
	assert.Equal(t, "bad-launch", e.expect(driver.Failed).Outcome.Cause)
}
