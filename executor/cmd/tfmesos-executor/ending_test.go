package main

import (
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	// stubborn prints its id once it ignores SIGTERM.
	stubborn = `trap "" TERM; echo $$; exec sleep 600`
	// forever is a grace period that no test outlasts.
	forever = 3600
)

func TestKillLetsTheCommandFinishUp(t *testing.T) {
	e := start(t, nil)
	// The shell in front passes no signal on, and dies at once.
	e.run(&pb.Launch{KillGraceSeconds: forever, Cmd: `sh -c 'trap "echo saved; exit" TERM; echo ready; while :; do sleep 0.1; done'; echo unreachable`})
	require.Equal(t, "ready", e.line())
	e.kill()
	assert.Equal(t, "killed", e.last(driver.Killed).Outcome.Cause)
	assert.Equal(t, "saved", e.line())
	assert.Zero(t, e.wait())
}

func TestKillEscalates(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: stubborn, KillGraceSeconds: 1})
	pid := e.number()
	e.kill()
	assert.Equal(t, "SIGKILL", e.last(driver.Killed).Outcome.Signal)
	assertGone(t, pid)
}

func TestASecondKillShortensTheGrace(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: stubborn, KillGraceSeconds: forever})
	e.number()
	e.kill()
	zeroGrace := []byte{0x1a, 4, 0x0a, 2, 0x08, 0} // kill_policy { grace_period { nanoseconds: 0 } }
	e.Send("KillTaskMessage", &mesos.KillTaskMessage{FrameworkId: fixture.FrameworkID, TaskId: fixture.TaskID, XXX_unrecognized: zeroGrace})
	assert.Equal(t, "SIGKILL", e.last(driver.Killed).Outcome.Signal)
}

func TestShutdownNeedsNoAcknowledgement(t *testing.T) {
	for name, shutDown := range map[string]func(*executor){
		"agent":   func(e *executor) { e.Send("ShutdownExecutorMessage", &mesos.ShutdownExecutorMessage{}) },
		"SIGTERM": func(e *executor) { require.NoError(e.t, e.process.Signal(syscall.SIGTERM)) },
		"SIGINT":  func(e *executor) { require.NoError(e.t, e.process.Signal(syscall.SIGINT)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := start(t, map[string]string{"MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": "2secs"})
			e.run(&pb.Launch{Cmd: stubborn, KillGraceSeconds: forever})
			pid := e.number()
			shutDown(e)
			assert.Equal(t, "shutdown", e.decode(e.Update(), driver.Killed).Outcome.Cause)
			assertGone(t, pid)
			assert.Zero(t, e.wait())
		})
	}
}

func TestDescendantsAndLocksGoBeforeTheLastStatus(t *testing.T) {
	e := start(t, nil)
	gpus := lockedGPUs(t, 0, 1)
	gate, open := e.gate()
	e.run(&pb.Launch{Gpus: gpus, Cmd: `(setsid sh -c '` + stubborn + `' &); sh -c '` + stubborn + `' & read x <` + gate})
	pids := []int{e.number(), e.number()}
	assert.Len(t, busy(t, gpus), 2)

	open()
	e.decode(e.Update(), driver.Finished) // unacknowledged, so the executor is still there
	assertGone(t, pids[0])
	assertGone(t, pids[1])
	assert.Empty(t, busy(t, gpus))
}

func TestOrphansAreReapedWhileTheCommandRuns(t *testing.T) {
	e := start(t, nil)
	gate, open := e.gate()
	e.run(&pb.Launch{Cmd: `(sh -c 'read x <` + gate + `; echo $$' &); echo orphaned; exec sleep 600`})
	require.Equal(t, "orphaned", e.line())
	open()
	orphan := e.number()
	assert.Eventually(t, func() bool { return syscall.Kill(orphan, 0) != nil }, fixture.Patience, time.Millisecond)
	e.kill()
	e.last(driver.Killed)
}

func TestTheCommandDiesWithTheExecutor(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: `sh -c '` + stubborn + `'; echo unreachable`})
	e.number()
	require.NoError(t, e.process.Kill())
	assert.Empty(t, e.line(), "output ends when the last process that has it is gone")
}

func TestASurvivorKeepsItsGPULocked(t *testing.T) {
	e := start(t, nil)
	gpus := lockedGPUs(t, 0)
	e.run(&pb.Launch{Gpus: gpus, Cmd: `exec 3>&- 4>&-; setsid sh -c '` + stubborn + `' & wait`})
	survivor := e.number()
	require.NoError(t, e.process.Kill())
	e.wait()
	assert.Len(t, busy(t, gpus), 1)

	require.NoError(t, syscall.Kill(survivor, syscall.SIGKILL))
	require.Empty(t, e.line())
	assert.Empty(t, busy(t, gpus))
}

func TestAResultOutlivesAnOutage(t *testing.T) {
	e := start(t, nil)
	gpus := lockedGPUs(t, 0)
	gate, open := e.gate()
	e.run(&pb.Launch{Gpus: gpus, Cmd: "read x <" + gate + "; exit 7"})
	e.Stop()
	open()
	for len(busy(t, gpus)) > 0 { // the command has ended once its lock is free
		require.Empty(t, e.exit)
	}

	e.Start()
	updates := e.Reregister().Updates
	if len(updates) == 0 { // the status comes a moment after the lock's release
		updates = append(updates, e.Update())
	}
	require.Len(t, updates, 1)
	assert.EqualValues(t, 7, e.decode(updates[0], driver.Failed).Outcome.GetExitCode())
	e.Ack(updates[0])
	assert.Zero(t, e.wait())
}

func TestAnAgentThatStaysAwayEndsTheCommand(t *testing.T) {
	for words, env := range map[string]map[string]string{
		"did not return within 50ms": {"MESOS_RECOVERY_TIMEOUT": "50ms"},
		"lost the agent":             {"MESOS_CHECKPOINT": "0"},
	} {
		e := start(t, env)
		e.run(&pb.Launch{Cmd: stubborn})
		pid := e.number()
		e.Stop()
		assert.Equal(t, 1, e.wait())
		assertGone(t, pid)
		assert.Contains(t, e.stderr(), words)
	}
}
