package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// runBehind runs a launch to its end, under an executor that a Python program becomes once it has
// run the setup. The executor's output is a file, as on an agent, and runBehind returns that.
func runBehind(t *testing.T, setup string, launch *pb.Launch) string {
	e := &executor{Agent: fixture.NewAgent(t), t: t, sandbox: t.TempDir()}
	env := run.Env(e.Env())
	env["MESOS_SANDBOX"], env["PATH"] = e.sandbox, os.Getenv("PATH")
	stdout, err := os.OpenFile(filepath.Join(e.sandbox, "stdout"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	require.NoError(t, err)
	defer stdout.Close()
	cmd := exec.Command("python3", "-c", "import os, resource, signal, sys\n"+setup+"\nos.execv(sys.argv[1], ['executor'])", binary)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = env.List(), e.sandbox, stdout, os.Stderr
	require.NoError(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	e.Register()
	e.run(launch)
	e.expect(driver.Finished)
	text, err := os.ReadFile(stdout.Name())
	require.NoError(t, err)
	return string(text)
}

func TestATaskInheritsNoStateOfItsAgent(t *testing.T) {
	const setup = `
for s in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR2, signal.SIGTSTP, signal.SIGTTOU, signal.SIGTTIN:
    signal.signal(s, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGALRM])
os.umask(0o077)
os.dup2(os.open("/dev/null", os.O_RDONLY), 77)
for limit, soft in (resource.RLIMIT_NOFILE, 256), (resource.RLIMIT_CPU, 1000), (resource.RLIMIT_FSIZE, 1 << 20), (resource.RLIMIT_STACK, 1 << 20):
    resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
`
	signals := runBehind(t, setup, &pb.Launch{Args: []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}})
	// Signals 32 and 33 are glibc's own, and its posix_spawn leaves them ignored, as under make.
	assert.Regexp(t, `^SigBlk:\t0{16}\nSigIgn:\t0{7}[01][08]0{7}\n$`, signals)

	state := &pb.Launch{Cmd: `umask; [ -e /proc/$$/fd/77 ] && echo inherited; ulimit -a`}
	inherited := runBehind(t, setup, state)
	assert.Equal(t, runBehind(t, "", state), inherited)
	assert.Regexp(t, `^0022\n`, inherited)
}

func TestWritingToDevStdoutAppendsToTheLog(t *testing.T) {
	assert.Equal(t, "1\n2\nsummary\nend\n", runBehind(t, "", &pb.Launch{Cmd: "seq 2; echo summary >/dev/stdout; echo end"}))
}

func TestPythonsOutputArrivesAtOnce(t *testing.T) {
	e := start(t, map[string]string{"PYTHONUNBUFFERED": ""})
	e.run(&pb.Launch{Args: []string{"python3", "-c", "import time; print('step 1'); time.sleep(600)"}})
	assert.Equal(t, "step 1", e.line())
	e.kill()
	e.last(driver.Killed)
}

func TestAnEndlessLogIsCappedAndKeepsItsEnd(t *testing.T) {
	e := start(t, nil)
	gate, open := e.gate()
	e.run(&pb.Launch{Cmd: "yes 'a line of the log' | head -c 130000000 >&2; echo written; read x <" + gate + "; echo the end >&2"})
	require.Equal(t, "written", e.line())
	e.assertSmall()
	open()
	warnings := e.last(driver.Finished).Outcome.Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "stderr passed its limit of 100 MiB")

	log := e.stderr()
	require.InDelta(t, 101<<20, len(log), 1<<20)
	assert.Contains(t, log[100<<20:], " bytes of stderr were dropped here")
	assert.Equal(t, "the end\n", log[len(log)-8:])
}

func TestAStatusHasNoColours(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: `printf '1%%\r99%%\r\n\033]8;;file:///a\007\033[1mInput 0\033[0m\033(B is wrong\n' >&2; exit 1`})
	assert.Equal(t, "99%\nInput 0 is wrong\n", e.expect(driver.Failed).Outcome.StderrTail)
	assert.Contains(t, e.stderr(), "\x1b[1mInput 0", "the log stays as it was written")
}

func TestWindowsLineEndsAreNamed(t *testing.T) {
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "direct"), "#!/bin/sh\r\ntrue\r\n")
	fixture.WriteFile(t, filepath.Join(dir, "env.py"), "#!/usr/bin/env python3\r\nexit(3)\r\n")
	fixture.WriteFile(t, filepath.Join(dir, "plain"), "cd /\r\nexit 3\r\n")
	for _, c := range []struct {
		launch *pb.Launch
		named  bool
	}{
		{&pb.Launch{Args: []string{filepath.Join(dir, "direct")}}, true},
		{&pb.Launch{Args: []string{filepath.Join(dir, "env.py")}}, true},
		{&pb.Launch{Cmd: `true && "$DIR/direct"`}, true},
		{&pb.Launch{Cmd: `sh $DIR/plain`}, true},
		{&pb.Launch{Cmd: `python3 $DIR/env.py`}, false},
	} {
		e := start(t, map[string]string{"DIR": dir})
		c.launch.Check = pb.Check_CHECK_OFF
		e.launch(c.launch)
		update := e.Update()
		for ; update.Status.GetState() != driver.Failed; update = e.Update() {
			e.Ack(update)
		}
		if c.named {
			assert.Contains(t, update.Status.GetMessage(), "carriage return", c.launch)
		} else {
			assert.Equal(t, "The command exited with code 3.", update.Status.GetMessage())
		}
	}
}

func TestADriverThatHangsFailsTheTaskAndLocksNothing(t *testing.T) {
	e, driverDir, gpus := start(t, nil), t.TempDir(), lockedGPUs(t, 0)
	information := filepath.Join(driverDir, "gpus", "0000:01:00.0", "information")
	require.NoError(t, os.MkdirAll(filepath.Dir(information), 0o755))
	require.NoError(t, syscall.Mkfifo(information, 0o600))
	e.launch(&pb.Launch{Cmd: "true", Gpus: gpus, CheckTimeoutSeconds: 1, Simulation: &pb.Simulation{DriverDir: driverDir}})
	reading, err := os.OpenFile(information, os.O_WRONLY, 0) // returns once the executor has the other end
	require.NoError(t, err)
	defer reading.Close()
	assert.Empty(t, busy(t, gpus))
	assert.Equal(t, "check-timeout", e.expect(driver.Failed).Outcome.Cause)
}
