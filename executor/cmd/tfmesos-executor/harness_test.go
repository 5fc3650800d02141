package main

import (
	"bufio"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// binary is the executor, built as for a release.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tfmesos-executor-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "tfmesos-executor")
	build := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags", "-s -w", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

// An executor is a running executor process and its agent.
type executor struct {
	*fixture.Agent
	t       *testing.T
	process *os.Process
	sandbox string
	lines   chan string // of standard output; closed when no process has it open
	exit    chan int
}

// start runs an executor as Mesos does on the host: no HOME, and an empty argv[0].
func start(t *testing.T, env map[string]string, args ...string) *executor {
	t.Helper()
	e := &executor{Agent: fixture.NewAgent(t), t: t, sandbox: t.TempDir(), lines: make(chan string, 1000), exit: make(chan int, 1)}
	vars := run.Env(e.Env())
	vars["MESOS_SANDBOX"], vars["PATH"] = e.sandbox, os.Getenv("PATH")
	maps.Copy(vars, env)

	stderr, err := os.Create(filepath.Join(e.sandbox, "stderr"))
	require.NoError(t, err)
	defer stderr.Close()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	cmd := &exec.Cmd{Path: binary, Args: append([]string{""}, args...), Env: vars.List(), Dir: e.sandbox, Stdout: w, Stderr: stderr}
	require.NoError(t, cmd.Start())
	e.process = cmd.Process
	t.Cleanup(func() { _ = e.process.Kill() })

	go func() {
		defer close(e.lines)
		defer r.Close()
		for lines := bufio.NewScanner(r); lines.Scan(); {
			e.lines <- lines.Text()
		}
	}()
	go func() {
		_ = cmd.Wait()
		e.exit <- cmd.ProcessState.ExitCode()
	}()
	e.Register()
	return e
}

func (e *executor) launch(launch *pb.Launch) {
	e.t.Helper()
	data, err := proto.Marshal(launch)
	require.NoError(e.t, err)
	e.Send("RunTaskMessage", fixture.RunTask(fixture.TaskID, data))
}

// run launches a task without a check, and waits until its command has started.
func (e *executor) run(launch *pb.Launch) {
	e.t.Helper()
	launch.Check = pb.Check_CHECK_OFF
	e.launch(launch)
	e.expect(driver.Starting)
	e.expect(driver.Running)
}

// expect acknowledges the next update, which must have this state, and returns its report.
func (e *executor) expect(state driver.State) *pb.Report {
	e.t.Helper()
	update := e.Update()
	defer e.Ack(update)
	return e.decode(update, state)
}

func (e *executor) decode(update *mesos.StatusUpdate, state driver.State) *pb.Report {
	e.t.Helper()
	require.Equal(e.t, state.String(), update.Status.GetState().String(), update.Status.GetMessage())
	report := &pb.Report{}
	require.NoError(e.t, proto.Unmarshal(update.Status.Data, report))
	assert.Equal(e.t, report.GetOutcome().GetReason(), update.Status.GetMessage())
	return report
}

func (e *executor) kill() {
	e.Send("KillTaskMessage", &mesos.KillTaskMessage{FrameworkId: fixture.FrameworkID, TaskId: fixture.TaskID})
}

func (e *executor) line() string {
	e.t.Helper()
	return fixture.Await(e.t, e.lines, "a line of output")
}

func (e *executor) number() int {
	e.t.Helper()
	n, err := strconv.Atoi(e.line())
	require.NoError(e.t, err)
	return n
}

func (e *executor) wait() int {
	e.t.Helper()
	return fixture.Await(e.t, e.exit, "the executor's exit")
}

func (e *executor) stderr() string {
	text, err := os.ReadFile(filepath.Join(e.sandbox, "stderr"))
	require.NoError(e.t, err)
	return string(text)
}

// gate returns a FIFO in the sandbox, and a function that lets a command which reads it go on.
func (e *executor) gate() (name string, open func()) {
	path := filepath.Join(e.sandbox, "gate")
	require.NoError(e.t, syscall.Mkfifo(path, 0o600))
	return "gate", func() { require.NoError(e.t, os.WriteFile(path, []byte("\n"), 0)) }
}

func lockedGPUs(t *testing.T, minors ...int) []*pb.GPU {
	dir := t.TempDir()
	var gpus []*pb.GPU
	for _, minor := range minors {
		gpus = append(gpus, &pb.GPU{Id: fixture.UUID(minor), LockPath: filepath.Join(dir, fixture.UUID(minor))})
	}
	return gpus
}

func busy(t *testing.T, gpus []*pb.GPU) []string {
	t.Helper()
	locks, busy, err := gpu.Lock(gpus)
	require.NoError(t, err)
	locks.Release()
	return busy
}

func assertGone(t *testing.T, pid int) {
	t.Helper()
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH, "process %d is still there", pid)
}
