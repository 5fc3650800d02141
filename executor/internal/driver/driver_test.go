package driver

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
	v1 "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

// A puppet is a task that reports what the test tells it to.
type puppet struct {
	data     chan string
	progress chan Status
	reported chan struct{}
	last     chan Status
	stops    chan Stop
}

func (p *puppet) Run(progress func(Status)) Status {
	for {
		select {
		case s := <-p.progress:
			progress(s)
			p.reported <- struct{}{}
		case s := <-p.last:
			return s
		}
	}
}

func (p *puppet) Stop(s Stop) { p.stops <- s }

func (p *puppet) Receive([]byte) {}

func (p *puppet) Messages() <-chan []byte { return nil }

type rig struct {
	*fixture.Agent
	t    *testing.T
	task *puppet
	exit chan error
}

func start(t *testing.T, adjust func(*Config)) *rig {
	t.Parallel()
	r := &rig{Agent: fixture.NewAgent(t), t: t, exit: make(chan error, 1), task: &puppet{
		data: make(chan string, 2), progress: make(chan Status), reported: make(chan struct{}),
		last: make(chan Status, 1), stops: make(chan Stop, 8),
	}}
	config, err := ConfigFromEnv(func(name string) string { return r.Env()[name] })
	require.NoError(t, err)
	if adjust != nil {
		adjust(&config)
	}
	go func() {
		r.exit <- Run(t.Context(), config, func(data []byte) Task {
			r.task.data <- string(data)
			return r.task
		})
	}()
	r.Register()
	return r
}

func launched(t *testing.T, adjust func(*Config)) *rig {
	r := start(t, adjust)
	r.Send("RunTaskMessage", fixture.RunTask(fixture.TaskID, []byte("data")))
	require.Equal(t, "data", fixture.Await(t, r.task.data, "the launch"))
	return r
}

func (r *rig) report(state State) {
	r.task.progress <- Status{State: state}
	<-r.task.reported
}

func (r *rig) stop() Stop  { return fixture.Await(r.t, r.task.stops, "a stop") }
func (r *rig) wait() error { return fixture.Await(r.t, r.exit, "the exit") }

func killMessage(id *mesos.TaskID) *mesos.KillTaskMessage {
	return &mesos.KillTaskMessage{FrameworkId: fixture.FrameworkID, TaskId: id}
}

func TestRestartedAgentGetsWhatItHasNotAcknowledged(t *testing.T) {
	r := launched(t, nil)
	r.report(Starting)
	starting := r.Update()

	r.Stop()
	r.report(Running)
	r.Start()
	answer := r.Reregister()
	require.Len(t, answer.Tasks, 1, "or the agent takes the task for lost")
	assert.Equal(t, fixture.TaskID, answer.Tasks[0].TaskId)
	require.Len(t, answer.Updates, 2)
	assert.Equal(t, starting, answer.Updates[0])
	assert.Equal(t, Running, answer.Updates[1].Status.GetState())
	r.Ack(starting)

	r.task.last <- Status{State: Finished}
	finished := r.Update()
	r.Stop()
	r.Start()
	second := r.Reregister()
	assert.Empty(t, second.Tasks)
	assert.Equal(t, []*mesos.StatusUpdate{answer.Updates[1], finished}, second.Updates)

	r.Ack(second.Updates[0])
	r.Ack(finished)
	assert.NoError(t, r.wait())
	assert.Empty(t, r.task.stops)
}

func TestReconnectReplacesALinkThatLooksWhole(t *testing.T) {
	r := launched(t, nil)
	r.Reregister()
	r.task.last <- Status{State: Finished}
	r.Ack(r.Update())
	assert.NoError(t, r.wait())
}

func TestShutdownDoesNotWaitForATaskForEver(t *testing.T) {
	r := launched(t, func(c *Config) { c.ShutdownGrace = 100 * time.Millisecond })
	r.Send("ShutdownExecutorMessage", &mesos.ShutdownExecutorMessage{})
	assert.Equal(t, Stop{Origin: Shutdown, Limit: new(50 * time.Millisecond)}, r.stop())
	assert.ErrorContains(t, r.wait(), "outlasted")
}

func TestKillCarriesItsPolicy(t *testing.T) {
	r := launched(t, nil)
	r.Send("KillTaskMessage", killMessage(&mesos.TaskID{Value: new("another")}))
	r.Send("KillTaskMessage", killMessage(fixture.TaskID))
	assert.Equal(t, Stop{Origin: Kill}, r.stop())

	for _, grace := range []time.Duration{0, 90 * time.Second} {
		policy, err := (&v1.KillPolicy{GracePeriod: &v1.DurationInfo{Nanoseconds: int64(grace)}}).Marshal()
		require.NoError(t, err)
		kill := killMessage(fixture.TaskID)
		kill.XXX_unrecognized = protowire.AppendBytes(protowire.AppendTag(nil, 3, protowire.BytesType), policy)
		r.Send("KillTaskMessage", kill)
		assert.Equal(t, Stop{Origin: Kill, Grace: &grace}, r.stop())
	}
}

func TestATaskNewerThanTheMessageTypes(t *testing.T) {
	r := start(t, nil)
	reserved, err := (&v1.Resource{Name: "cpus", Type: v1.SCALAR.Enum(), Reservation: &v1.Resource_ReservationInfo{}}).Marshal()
	require.NoError(t, err)
	require.Error(t, new(mesos.Resource).Unmarshal(reserved), "a reservation once needed a principal")

	m := fixture.RunTask(fixture.TaskID, []byte("data"))
	m.Task.XXX_unrecognized = protowire.AppendBytes(protowire.AppendTag(nil, 4, protowire.BytesType), reserved)
	r.Send("RunTaskMessage", m)
	assert.Equal(t, "data", fixture.Await(t, r.task.data, "the launch"))
}

func TestKillBeforeTheTask(t *testing.T) {
	r := start(t, nil)
	r.Send("KillTaskMessage", killMessage(fixture.TaskID))
	update := r.Update()
	assert.Equal(t, Killed, update.Status.GetState())
	r.Ack(update)
	assert.NoError(t, r.wait())
}

func TestOnlyOneTaskRuns(t *testing.T) {
	r := launched(t, nil)
	second := &mesos.TaskID{Value: new("second")}
	r.Send("RunTaskMessage", fixture.RunTask(fixture.TaskID, nil))
	r.Send("RunTaskMessage", fixture.RunTask(second, nil))
	status := r.Update().Status
	assert.Equal(t, second, status.TaskId)
	assert.Equal(t, Failed, status.GetState())
	assert.Empty(t, r.task.data)
}

func TestStrangersAreIgnored(t *testing.T) {
	r := launched(t, nil)
	id, addr, _ := strings.Cut(r.Executor, "@")
	assert.Regexp(t, `^executor-\w{26}$`, id)
	assert.Regexp(t, `^127\.0\.0\.1:`, addr)

	for from, to := range map[string]string{"slave(2)@127.0.0.1:1": r.Executor, "": r.Executor, r.PID(): "executor(1)@" + addr} {
		status, err := r.Post(from, to, "ShutdownExecutorMessage", &mesos.ShutdownExecutorMessage{})
		require.NoError(t, err)
		assert.Equal(t, http.StatusNotFound, status)
	}
	r.Send("KillTaskMessage", killMessage(fixture.TaskID))
	assert.Equal(t, Kill, r.stop().Origin, "no shutdown came first")
}

// libprocess pipelines chunked requests and may hang up without reading a
// reply. Its Host header has been absent, empty and set over the years.
func TestLibprocessDialect(t *testing.T) {
	r := start(t, nil)
	id, addr, _ := strings.Cut(r.Executor, "@")
	encode := func(name, headers string, m fixture.Message) string {
		body, err := m.Marshal()
		require.NoError(t, err)
		head := fmt.Sprintf("POST /%s/mesos.internal.%s HTTP/1.1\r\nUser-Agent: libprocess/%s\r\nConnection: Keep-Alive\r\n%s", id, name, r.PID(), headers)
		if len(body) == 0 {
			return head + "\r\n"
		}
		return fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head, len(body), body)
	}
	from := "Libprocess-From: " + r.PID() + "\r\n"
	data := strings.Repeat("x", 2*maxHeaderBytes)

	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	_, err = conn.Write([]byte(encode("RunTaskMessage", from+"Host: "+addr+"\r\n", fixture.RunTask(fixture.TaskID, []byte(data))) +
		encode("KillTaskMessage", from+"Host: \r\n", killMessage(fixture.TaskID)) +
		encode("ShutdownExecutorMessage", "", &mesos.ShutdownExecutorMessage{})))
	require.NoError(t, err)
	require.NoError(t, conn.Close())

	assert.Equal(t, data, fixture.Await(t, r.task.data, "the launch"))
	assert.Equal(t, Kill, r.stop().Origin)
	assert.Equal(t, Shutdown, r.stop().Origin)
}
