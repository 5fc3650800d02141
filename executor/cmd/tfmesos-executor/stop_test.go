package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

// trainer needs its workers and its output for a while after SIGTERM.
const trainer = `
import concurrent.futures, signal, time
asked = []
signal.signal(signal.SIGTERM, lambda *_: (asked.append(1), print("asked", flush=True)))
with concurrent.futures.ProcessPoolExecutor(2, initializer=signal.signal, initargs=(signal.SIGTERM, signal.SIG_DFL)) as pool:
    list(pool.map(time.sleep, [0.05] * 4))
    print("ready", flush=True)
    while not asked:
        time.sleep(0.01)
    list(pool.map(time.sleep, [0.1] * 6))
print("saved after", len(asked), flush=True)
`

// last returns the last status, which must have this state, and passes over signs of life before it.
func (e *executor) last(state driver.State) *pb.Report {
	e.t.Helper()
	for {
		update, report := e.Update(), &pb.Report{}
		e.Ack(update)
		require.NoError(e.t, proto.Unmarshal(update.Status.Data, report))
		if !report.Stopping && !report.Keeping {
			return e.decode(update, state)
		}
	}
}

func TestAStopReachesTheProgramOnceAndSparesWhatItNeeds(t *testing.T) {
	for name, launch := range map[string]*pb.Launch{
		"args":                       {Args: []string{"python3", "fit.py"}},
		"cmd":                        {Cmd: "python3 fit.py; echo unreachable"},
		"filters":                    {Cmd: "python3 fit.py 2>&1 | tee log | while read -r line; do echo \"$line\"; done"},
		"process substitution":       {Args: []string{"bash", "-c", "exec > >(tee log); python3 fit.py"}},
		"a named pipe":               {Cmd: "mkfifo out; cat <out & python3 fit.py >out"},
		"a program that reads":       {Cmd: "yes | python3 fit.py | cat"},
		"a script with a trap":       {Cmd: `printf '#!/bin/bash\ntrap : TERM\npython3 fit.py\n' >go; chmod +x go; ./go | cat`},
		"a launcher that dies":       {Args: []string{"python3", "-c", "import subprocess; subprocess.run(['python3', 'fit.py'])"}},
		"a launcher that ignores it": {Args: []string{"python3", "-c", "import signal, subprocess; signal.signal(15, signal.SIG_IGN); subprocess.run(['python3', 'fit.py'])"}},
		"behind timeout":             {Cmd: "timeout 1h python3 fit.py | cat"},
		"another session":            {Cmd: "setsid python3 fit.py & wait"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := start(t, nil)
			fixture.WriteFile(t, filepath.Join(e.sandbox, "fit.py"), trainer)
			launch.KillGraceSeconds = forever
			e.run(launch)
			require.Equal(t, "ready", e.line())
			e.kill()
			outcome := e.last(driver.Killed).Outcome
			assert.Equal(t, []string{"asked", "saved after 1", ""}, []string{e.line(), e.line(), e.line()}, e.stderr())
			assert.Empty(t, outcome.Warnings)
		})
	}
}

func TestTheJobsStopSignalOrElseItsImagesTakesThePlaceOfSIGTERM(t *testing.T) {
	const program = `python3 -c '
import signal, sys, time
for number in 2, 10, 15, 37: signal.signal(number, lambda got, _: (print(got), sys.exit()))
print("ready"); time.sleep(600)'`
	for _, c := range []struct{ job, image, want string }{
		{"", "SIGINT", "2"}, {"usr1", "SIGINT", "10"}, {"15", "SIGINT", "15"}, {"", "SIGRTMIN+3", "37"}, {"", "SIGNONE", "15"},
	} {
		t.Run(c.job+" over "+c.image, func(t *testing.T) {
			t.Parallel()
			e := start(t, map[string]string{pb.ImageSignalVariable: c.image})
			// A shell's background job ignores SIGINT.
			e.run(&pb.Launch{Container: true, StopSignal: c.job, KillGraceSeconds: forever, Cmd: "sleep 600 & " + program + " | cat"})
			require.Equal(t, "ready", e.line())
			e.kill()
			e.last(driver.Killed)
			assert.Equal(t, c.want, e.line())
		})
	}
}

func TestWhatATrapStartsIsLeftToFinish(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{KillGraceSeconds: forever, Cmd: `trap 'sleep 0.3 && echo copied; exit' TERM; echo ready; while :; do sleep 0.1; done`})
	require.Equal(t, "ready", e.line())
	e.kill()
	e.last(driver.Killed)
	assert.Equal(t, "copied", e.line())
}

func TestAReaderThatOutlastsItsPipeIsStoppedToo(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{KillGraceSeconds: forever, Cmd: `yes | sh -c 'echo $$; exec sleep 600'`})
	pid := e.number()
	e.kill()
	e.last(driver.Killed)
	assertGone(t, pid)
}

func TestAKillIsAnsweredWhileTheCommandSaves(t *testing.T) {
	e := start(t, nil)
	gate, open := e.gate()
	e.run(&pb.Launch{KillGraceSeconds: forever, Cmd: `trap "" TERM; echo ready; read x <` + gate})
	require.Equal(t, "ready", e.line())
	e.kill()
	assert.True(t, e.expect(driver.Running).Stopping)
	open()
	e.last(driver.Killed)
}

func TestAProgramThatTheCommandLeavesRunningIsNamed(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{KillGraceSeconds: forever, Cmd: `sleep 600 & until [ "$(cat /proc/$!/comm)" = sleep ]; do :; done`})
	warnings := e.expect(driver.Finished).Outcome.Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "ended while sleep still ran")

	// A filter gets the time to finish.
	e = start(t, nil)
	e.run(&pb.Launch{KillGraceSeconds: forever, Args: []string{"bash", "-c", "echo last > >(sleep 0.1; cat >log)"}})
	assert.Empty(t, e.expect(driver.Finished).Outcome.Warnings)
	log, err := os.ReadFile(filepath.Join(e.sandbox, "log"))
	require.NoError(t, err)
	assert.Equal(t, "last\n", string(log))
}
