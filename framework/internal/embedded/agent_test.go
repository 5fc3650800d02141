package embedded

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	agentapi "github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// strays starts a child, an orphan, and an orphan in a session of its own, and
// prints their pids and the executor's.
const strays = `sh echo $PPID; exec 3>&1 >/dev/null 2>&1; ` +
	`(env -i sleep 600 3>&- & echo $! >&3); (setsid sleep 600 3>&- & echo $! >&3); sleep 600 3>&- & echo $! >&3`

func requireAlive(t *testing.T, want bool, pids string) {
	t.Helper()
	require.Len(t, strings.Fields(pids), 4)
	for pid := range strings.FieldsSeq(pids) {
		alive := false
		if proc, err := procfs.NewProc(must(strconv.Atoi(pid))); err == nil {
			stat, err := proc.Stat()
			alive = err == nil && stat.State != "Z"
		}
		require.Equal(t, want, alive, "process %s of %q", pid, pids)
	}
}

func TestTaskLifecycle(t *testing.T) {
	_, s, offer := setUp(t)
	task := newTask(offer, "t", "update TASK_RUNNING")
	s.launch(offer, task)
	status := s.update(mesos.TASK_RUNNING)
	assert.Equal(t, mesos.SOURCE_EXECUTOR, status.GetSource())
	assert.Equal(t, "t", status.ExecutorID.Value)
	assert.Equal(t, "update TASK_RUNNING", string(status.Data))
	s.reviveOffer()

	// The task's share is free when it ends, and the executor's when that exits.
	s.tell(task, "update TASK_FINISHED")
	s.peek(mesos.TASK_FINISHED)
	assert.Equal(t, "cpus:1; mem:512", offered(s.reviveOffer()))
	s.tell(task, "exit 0")
	assert.Zero(t, *s.next(scheduler.Event_FAILURE).Failure.Status)
	assert.Equal(t, "cpus:0.1; mem:32", offered(s.reviveOffer()))
	s.requireNo(scheduler.Event_UPDATE)
}

func TestEnvironment(t *testing.T) {
	t.Setenv("INHERITED", "yes")
	t.Setenv("MESOS_EXECUTOR_ID", "stale")
	_, s, offer := setUp(t)
	s.launch(offer, newTask(offer, "t",
		"say $INHERITED $MESOS_EXECUTOR_ID $MESOS_CHECKPOINT $MESOS_RECOVERY_TIMEOUT $MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD $MESOS_SLAVE_ID",
		"say $MESOS_SANDBOX", "sh pwd -P", "sh echo $PPID"))
	assert.Equal(t, "yes t 1 100ms 5secs "+offer.AgentID.Value, s.message())
	sandbox := s.message()
	assert.Equal(t, sandbox, s.message())
	assert.Equal(t, os.FileMode(0o750), must(os.Stat(sandbox)).Mode().Perm())
	stat := must(must(procfs.NewProc(must(strconv.Atoi(s.message())))).Stat())
	assert.Equal(t, stat.PID, stat.Session, "the executor leads its own session")
}

func TestUpdatesGoOneAtATime(t *testing.T) {
	_, s, offer := setUp(t)
	s.launch(offer, newTask(offer, "t",
		"update TASK_STARTING", "repeat", "update TASK_RUNNING", "update TASK_FINISHED", "update TASK_FAILED", "exit 0"))
	starting := s.peek(mesos.TASK_STARTING)
	s.next(scheduler.Event_FAILURE)

	wrong := starting
	wrong.UUID = append([]byte{^starting.UUID[0]}, starting.UUID[1:]...)
	s.ack(wrong)
	s.requireNo(scheduler.Event_UPDATE)
	assert.Equal(t, mesos.TASK_STARTING, *s.reconcile("t", "").State)

	// The next update brings news of the task's end, ahead of the terminal update.
	s.ack(starting)
	running := s.peek(mesos.TASK_RUNNING)
	assert.Equal(t, offered(offer), offered(s.reviveOffer()))
	s.ack(running)
	s.update(mesos.TASK_FINISHED)
	s.requireNo(scheduler.Event_UPDATE)
}

func TestUnacknowledgedUpdateIsRetried(t *testing.T) {
	periods := quiet
	periods.updateRetry = time.Millisecond
	s := subscribe(t, startCluster(t, Config{}, periods), frameworkInfo())
	offer := s.offer()
	s.launch(offer, newTask(offer, "t", "update TASK_RUNNING", "update TASK_FINISHED"))
	first := s.peek(mesos.TASK_RUNNING)
	for range 3 {
		assert.Equal(t, first, s.peek(mesos.TASK_RUNNING))
	}
}

func TestKill(t *testing.T) {
	_, s, offer := setUp(t)
	task := newTask(offer, "t", "update TASK_RUNNING")
	s.launch(offer, task)
	s.update(mesos.TASK_RUNNING)

	s.call(calls.Kill("t", "wrong-agent"))
	s.tell(task, "say alive")
	assert.Equal(t, "alive", s.message())

	s.call(calls.Kill("t", offer.AgentID.Value))
	s.update(mesos.TASK_KILLED)
}

func TestKillDuringLaunch(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)

	_, s, offer := setUp(t)
	task := newTask(offer, "t", "say delivered")
	task.Executor.Command.URIs = append(task.Executor.Command.URIs, mesos.CommandInfo_URI{Value: server.URL + "/slow"})
	s.launch(offer, task)
	assert.Equal(t, mesos.TASK_STAGING, *s.reconcile("t", "").State)
	s.tell(task, "say early")
	s.call(calls.Kill("t", ""))
	assert.Equal(t, mesos.REASON_TASK_KILLED_DURING_LAUNCH, s.update(mesos.TASK_KILLED).GetReason())

	close(release)
	s.next(scheduler.Event_FAILURE)
	assert.Equal(t, "asked to shut down\n", sandboxFile(t, offer, "t", "stdout"))
	s.requireNo(scheduler.Event_MESSAGE)
}

func TestRegistrationTimeout(t *testing.T) {
	periods := quiet
	periods.registration = 20 * time.Millisecond
	s := subscribe(t, startCluster(t, Config{}, periods), frameworkInfo())
	offer := s.offer()
	s.launch(offer, shellTask(offer, "t", "sleep 600"))
	status := s.update(mesos.TASK_FAILED)
	assert.Equal(t, mesos.REASON_EXECUTOR_REGISTRATION_TIMEOUT, status.GetReason())
	assert.Contains(t, status.GetMessage(), "Executor did not register within 20ms")
}

func TestFailedLaunches(t *testing.T) {
	missing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(missing.Close)
	type executor = mesos.ExecutorInfo

	for name, tc := range map[string]struct {
		spoil           func(*executor)
		state           mesos.TaskState
		reason          mesos.TaskStatus_Reason
		message, stderr string
	}{
		"fetch": {
			func(e *executor) { e.Command.URIs[0].Value = missing.URL + "/executor" },
			mesos.TASK_FAILED, mesos.REASON_CONTAINER_LAUNCH_FAILED,
			`^Failed to launch container: Failed to fetch all URIs for container '[-0-9a-f]+': exited with status 1$`, "return code 404",
		},
		"exec": {
			func(e *executor) { e.Command.Value = new("./none") },
			mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED, "^Executor terminated$", "Failed to execute './none'",
		},
		"docker not enabled": {
			func(e *executor) {
				e.Container = &mesos.ContainerInfo{Type: mesos.ContainerInfo_DOCKER.Enum(), Docker: &mesos.ContainerInfo_DockerInfo{Image: "x"}}
			},
			mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED, "^Abnormal executor termination: unknown container$", "DOCKER",
		},
		"image without docker": {
			func(e *executor) {
				image := &mesos.Image{Type: mesos.Image_DOCKER.Enum()}
				e.Container = &mesos.ContainerInfo{Type: mesos.ContainerInfo_MESOS.Enum(), Mesos: &mesos.ContainerInfo_MesosInfo{Image: image}}
			},
			mesos.TASK_FAILED, mesos.REASON_CONTAINER_LAUNCH_FAILED, "Unsupported container image type", "",
		},
		"unknown user": {
			func(e *executor) { e.Command.User = new("embedded-test-stranger") },
			mesos.TASK_DROPPED, mesos.REASON_EXECUTOR_TERMINATED, "No such user 'embedded-test-stranger'", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, s, offer := setUp(t)
			task := newTask(offer, "t")
			tc.spoil(task.Executor)
			s.launch(offer, task)
			status := s.update(tc.state)
			assert.Equal(t, tc.reason, status.GetReason())
			assert.Equal(t, mesos.SOURCE_AGENT, status.GetSource())
			assert.Regexp(t, tc.message, status.GetMessage())
			if tc.stderr != "" {
				assert.Contains(t, sandboxFile(t, offer, "t", "stderr"), tc.stderr)
			}
			s.next(scheduler.Event_FAILURE)
			assert.Equal(t, offered(offer), offered(s.reviveOffer()))
		})
	}
}

func TestAnotherUser(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if err != nil || nobody.Uid == strconv.Itoa(os.Geteuid()) {
		t.Skip("needs a user nobody other than the current one")
	}
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	s := subscribe(t, startCluster(t, Config{WorkDir: dir}, quiet), frameworkInfo())
	offer := s.offer()
	task := newTask(offer, "t", "sh touch writable && id -u")
	task.Executor.Command.User = &nobody.Username
	self := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(must(os.Executable()))))) // that user may not read the file itself
	t.Cleanup(self.Close)
	task.Executor.Command.URIs[0].Value = self.URL + "/" + filepath.Base(must(os.Executable()))
	s.launch(offer, task)
	if os.Geteuid() == 0 {
		assert.Equal(t, nobody.Uid, s.message())
	} else {
		assert.Contains(t, s.update(mesos.TASK_DROPPED).GetMessage(), "only root")
	}
}

func TestExecutorMayNotSendStaging(t *testing.T) {
	_, s, offer := setUp(t)
	s.launch(offer, newTask(offer, "t", "update TASK_STAGING"))
	assert.Equal(t, mesos.REASON_EXECUTOR_TERMINATED, s.update(mesos.TASK_FAILED).GetReason())
}

func TestExecutorLeavesNoProcess(t *testing.T) {
	for name, tc := range map[string]struct {
		end    func(*client, mesos.TaskInfo)
		status int32
	}{
		"exit": {func(s *client, task mesos.TaskInfo) { s.tell(task, "exit 3") }, 3 << 8},
		"shutdown ignored": {
			func(s *client, task mesos.TaskInfo) { s.call(calls.Shutdown("t", task.AgentID.Value)) }, int32(syscall.SIGKILL),
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, s, offer := setUp(t)
			task := newTask(offer, "t", "stubborn", strays)
			task.Executor.ShutdownGracePeriod = &mesos.DurationInfo{Nanoseconds: 1e7}
			s.launch(offer, task)
			pids := s.message()
			requireAlive(t, true, pids)

			tc.end(s, task)
			assert.Equal(t, mesos.REASON_EXECUTOR_TERMINATED, s.update(mesos.TASK_FAILED).GetReason())
			assert.Equal(t, tc.status, s.next(scheduler.Event_FAILURE).Failure.GetStatus())
			requireAlive(t, false, pids)
		})
	}
}

func TestCloseAndRestart(t *testing.T) {
	cfg := Config{WorkDir: t.TempDir(), Log: silent}
	c := startCluster(t, cfg, quiet)
	s := subscribe(t, c, frameworkInfo())
	offer := s.offer()
	polite, stubborn := newTask(offer, "polite", strays), newTask(offer, "stubborn", "stubborn", strays)
	polite.Executor.ShutdownGracePeriod = &mesos.DurationInfo{Nanoseconds: int64(patience)}
	stubborn.Executor.ShutdownGracePeriod = &mesos.DurationInfo{Nanoseconds: 1e7}
	s.launch(offer, polite, stubborn, shellTask(offer, "unregistered", "sleep 600"))
	pids := []string{s.message(), s.message()}

	_, err := Start(cfg)
	require.ErrorContains(t, err, "another embedded cluster is using")
	require.NoError(t, c.Close())
	requireAlive(t, false, pids[0])
	requireAlive(t, false, pids[1])

	returned := subscribe(t, startCluster(t, cfg, quiet), s.info)
	assert.Equal(t, s.info.ID, returned.info.ID)
	assert.Equal(t, mesos.TASK_GONE, *returned.reconcile("polite", offer.AgentID.Value).State)
	assert.Equal(t, "asked to shut down\n", sandboxFile(t, returned.offer(), "polite", "stdout"))
}

func TestFailedStartReleasesTheWorkDir(t *testing.T) {
	dir := t.TempDir()
	_, err := Start(Config{Log: silent, WorkDir: dir, Agents: []AgentConfig{{Resources: "cpus:1"}, {Hostname: "two", Resources: "cpus:many"}}})
	require.ErrorContains(t, err, `agent two: resource "cpus:many"`)
	_, err = Start(Config{Log: silent, WorkDir: dir, Agents: []AgentConfig{{Attributes: "ids:{a}"}}})
	require.ErrorContains(t, err, "cannot be a set")
}

func TestReadFile(t *testing.T) {
	limit := 16 * os.Getpagesize()
	outside := filepath.Join(t.TempDir(), "outside")
	require.NoError(t, os.WriteFile(outside, []byte("private"), 0o644))
	_, s, offer := setUp(t)
	s.launch(offer, shellTask(offer, "t",
		fmt.Sprintf("printf 0123456789; head -c %d /dev/zero >big; mkfifo pipe; ln -s stdout in; ln -s %s out", 2*limit, outside)))
	s.update(mesos.TASK_FAILED)
	path := func(name string) string { return sandboxPath(offer, "t", name) }

	for _, tc := range []struct {
		call agentapi.Call_ReadFile
		data string
		size int
	}{
		{agentapi.Call_ReadFile{Path: path("in")}, "0123456789", 10},
		{agentapi.Call_ReadFile{Path: path("stdout"), Offset: 2, Length: new(uint64(3))}, "234", 10},
		{agentapi.Call_ReadFile{Path: path("stdout"), Length: new(uint64(0))}, "", 10},
		{agentapi.Call_ReadFile{Path: path("stdout"), Offset: 1 << 63}, "", 10},
		{agentapi.Call_ReadFile{Path: path("big")}, strings.Repeat("\x00", limit), 2 * limit},
	} {
		file, status := readFile(t, offer, tc.call)
		require.Equal(t, http.StatusOK, status)
		assert.Equal(t, tc.data, string(file.Data))
		assert.EqualValues(t, tc.size, file.Size_)
	}
	for path, want := range map[string]int{
		path("none"): 404, sandboxPath(offer, "none", "stdout"): 404, outside: 404, "/frameworks/../executors/../runs/../cluster-id": 404,
		path(""): 400, path("pipe"): 400, path("out"): 400, path("../../../../../../../../cluster-id"): 400,
	} {
		_, status := readFile(t, offer, agentapi.Call_ReadFile{Path: path})
		assert.Equal(t, want, status, path)
	}
}

func TestALaunchForWhichTheMachineHasNoRoomIsTurnedBack(t *testing.T) {
	c, s, offer := setUp(t)
	for range cap(c.executors) {
		c.executors <- struct{}{}
	}
	assert.Contains(t, c.Unavailable(), "ulimit -n")
	s.launch(offer, newTask(offer, "t"))
	assert.Equal(t, mesos.REASON_INVALID_OFFERS, s.update(mesos.TASK_DROPPED).GetReason())
	s.next(scheduler.Event_FAILURE)
	assert.Equal(t, offered(offer), offered(s.reviveOffer()))
}
