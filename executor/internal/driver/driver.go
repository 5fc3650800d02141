package driver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
)

// partingTime is how long a shutdown lingers for an acknowledgement that may
// never come, and the part of the shutdown grace that is kept for it.
const partingTime = time.Second

type driver struct {
	config  Config
	newTask func(data []byte) Task
	inbox   *inbox
	link    *link // nil while the agent is gone

	registered bool
	task       Task
	info       *mesos.TaskInfo
	early      []byte                // the latest framework message that overtook the task
	taskAcked  bool                  // the agent knows that the task arrived
	unacked    []*mesos.StatusUpdate // oldest first
	ended      bool                  // the last status exists
	leaving    bool                  // the exit no longer depends on an acknowledgement
	err        error                 // what Run will return

	progress   chan Status
	result     chan Status
	messages   <-chan []byte
	recovery   <-chan time.Time // fires when a lost agent is overdue
	ackOverdue <-chan time.Time // fires when a shutdown has waited enough for the last acknowledgement
	deadline   <-chan time.Time // fires when a shutdown has had its time

	disowned <-chan struct{} // closed when a lost agent has returned without calling back
	unwatch  context.CancelFunc
}

// Run registers with the agent, runs the one task that it sends, and returns
// when the executor should exit. The end of ctx is a request to shut down.
func Run(ctx context.Context, config Config, newTask func(data []byte) Task) error {
	link, err := dial(config.Agent)
	if err != nil {
		return fmt.Errorf("cannot reach the agent %s: %w", config.Agent, err)
	}
	d := &driver{config: config, newTask: newTask, link: link, progress: make(chan Status), result: make(chan Status, 1)}
	defer d.unlink()
	defer d.stopWatching()

	// The inbox outlives ctx: a shutdown still hears acknowledgements.
	listening, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	defer stopListening()
	if d.inbox, err = listen(listening, link.conn.LocalAddr().(*net.TCPAddr).IP, config.Agent); err != nil {
		return fmt.Errorf("cannot listen for the agent: %w", err)
	}
	d.send("RegisterExecutorMessage", &mesos.RegisterExecutorMessage{FrameworkId: d.frameworkID(), ExecutorId: d.executorID()})
	return d.loop(ctx.Done())
}

func (d *driver) loop(signalled <-chan struct{}) error {
	for !d.done() {
		var broken <-chan struct{}
		if d.link != nil {
			broken = d.link.ctx.Done()
		}
		select {
		case m := <-d.inbox.messages:
			if err := d.receive(m); err != nil {
				d.err = fmt.Errorf("cannot read the agent's %s: %w", m.name, err)
				d.leave(Shutdown)
			}
		case status := <-d.progress:
			d.update(d.info.TaskId, status)
		case status := <-d.result:
			d.end(d.info.TaskId, status)
		case data := <-d.messages:
			d.tell(data)
		case <-signalled:
			signalled = nil
			d.leave(Signal)
		case <-broken:
			d.agentLost()
		case <-d.recovery:
			d.err = fmt.Errorf("the agent did not return within %v", d.config.RecoveryTimeout)
			d.leave(AgentLost)
		case <-d.disowned:
			d.stopWatching()
			d.err = errors.New("the agent has restarted without this task")
			d.leave(AgentLost)
		case <-d.ackOverdue:
			return d.err
		case <-d.deadline:
			if !d.ended {
				return errors.Join(d.err, errors.New("the task's processes outlasted the shutdown"))
			}
			return d.err
		}
	}
	return d.err
}

func (d *driver) done() bool {
	if !d.ended {
		return d.leaving && d.task == nil
	}
	return len(d.unacked) == 0 || d.leaving && d.link == nil
}

func (d *driver) receive(m message) error {
	switch m.name {
	case "ExecutorRegisteredMessage", "ExecutorReregisteredMessage":
		d.registered = true
		if d.link != nil {
			d.recovery = nil
		}
	case "ReconnectExecutorMessage":
		return handle(m, d.reconnect)
	case "RunTaskMessage":
		return handle(m, d.launch)
	case "KillTaskMessage":
		return handle(m, d.kill)
	case "FrameworkToExecutorMessage":
		return handle(m, d.forward)
	case "StatusUpdateAcknowledgementMessage":
		return handle(m, d.acknowledged)
	case "ShutdownExecutorMessage":
		d.leave(Shutdown)
	}
	return nil
}

// handle decodes m as the type that f takes, and calls f.
func handle[T any, M interface {
	*T
	Unmarshal([]byte) error
}](m message, f func(M)) error {
	decoded := M(new(T))
	if err := decoded.Unmarshal(m.body); err != nil {
		return err
	}
	f(decoded)
	return nil
}

func (d *driver) launch(m *runTask) {
	switch {
	case d.isOurs(m.task.TaskId): // a repeat
	case d.task != nil || d.ended:
		d.update(m.task.TaskId, Status{State: Failed, Message: "A tfmesos executor runs one task only; give each task an executor of its own."})
	default:
		d.info, d.task = &m.task, d.newTask(m.task.Data)
		d.messages = d.task.Messages()
		if d.early != nil {
			d.task.Receive(d.early)
		}
		go func(task Task) {
			d.result <- task.Run(func(s Status) { d.progress <- s })
		}(d.task)
	}
}

func (d *driver) forward(m *mesos.FrameworkToExecutorMessage) {
	if d.task == nil {
		d.early = m.Data
	} else {
		d.task.Receive(m.Data)
	}
}

func (d *driver) kill(m *mesos.KillTaskMessage) {
	switch {
	case d.isOurs(m.TaskId):
		d.task.Stop(Stop{Origin: Kill, Grace: graceOverride(m)})
	case d.task == nil && !d.ended:
		d.end(m.TaskId, Status{State: Killed, Message: "The task was killed before it reached its executor."})
	}
}

func (d *driver) acknowledged(m *mesos.StatusUpdateAcknowledgementMessage) {
	d.unacked = slices.DeleteFunc(d.unacked, func(u *mesos.StatusUpdate) bool { return bytes.Equal(u.Uuid, m.Uuid) })
	d.taskAcked = d.taskAcked || d.isOurs(m.TaskId)
}

func (d *driver) agentLost() {
	cause := context.Cause(d.link.ctx)
	d.unlink()
	var watching context.Context
	watching, d.unwatch = context.WithCancel(context.Background())
	d.disowned = watchDisowned(watching, d.config.Agent, disownedAfter)
	switch {
	case d.leaving:
	case !d.registered:
		d.err = fmt.Errorf("the agent %s hung up before it had registered the executor (%w); "+
			"if it speaks TLS, it needs LIBPROCESS_SSL_SUPPORT_DOWNGRADE=true, since executors do not", d.config.Agent, cause)
		d.leave(AgentLost)
	case d.config.RecoveryTimeout == 0:
		d.err = fmt.Errorf("lost the agent %s: %w", d.config.Agent, cause)
		d.leave(AgentLost)
	case d.recovery == nil:
		d.recovery = time.After(d.config.RecoveryTimeout)
	}
}

// reconnect answers a restarted agent, which by default waits only two seconds.
func (d *driver) reconnect(m *mesos.ReconnectExecutorMessage) {
	if m.SlaveId.GetValue() != d.config.AgentID {
		return
	}
	// A link that still looks whole may lead to the agent that died.
	fresh, err := dial(d.config.Agent)
	if err != nil {
		return // it died again, and its successor will ask again
	}
	d.unlink()
	d.stopWatching()
	d.link = fresh

	answer := &mesos.ReregisterExecutorMessage{FrameworkId: d.frameworkID(), ExecutorId: d.executorID(), Updates: d.unacked}
	if d.info != nil && !d.taskAcked {
		answer.Tasks = []*mesos.TaskInfo{d.info}
	}
	d.send("ReregisterExecutorMessage", answer)
}

// leave stops the task, early enough to report it within the shutdown grace.
func (d *driver) leave(origin Origin) {
	if d.leaving {
		return
	}
	d.leaving, d.recovery = true, nil
	grace := d.config.ShutdownGrace
	d.deadline = time.After(max(grace, partingTime))
	d.awaitLastAck()
	if d.task != nil {
		d.task.Stop(Stop{Origin: origin, Limit: new(grace - min(partingTime, grace/2))})
	}
}

func (d *driver) end(id *mesos.TaskID, status Status) {
	d.ended = true
	d.update(id, status)
	d.awaitLastAck()
}

// awaitLastAck bounds a shutdown's wait after the last status. Otherwise the executor waits for as long as it
// is connected: a frozen agent that saw the exit before the status would report the task as lost.
func (d *driver) awaitLastAck() {
	if d.ended && d.leaving {
		d.ackOverdue = time.After(partingTime)
	}
}

// update sends a status, and keeps it for the next agent until it is acknowledged.
func (d *driver) update(id *mesos.TaskID, s Status) {
	key := uuid.New()
	now := float64(time.Now().UnixMicro()) / 1e6
	agentID := &mesos.SlaveID{Value: &d.config.AgentID}
	status := &mesos.TaskStatus{
		TaskId: id, State: &s.State, Data: s.Data, Healthy: s.Healthy, Source: mesos.TaskStatus_SOURCE_EXECUTOR.Enum(),
		SlaveId: agentID, ExecutorId: d.executorID(), Timestamp: &now, Uuid: key[:],
	}
	if s.Message != "" {
		status.Message = &s.Message
	}
	update := &mesos.StatusUpdate{
		FrameworkId: d.frameworkID(), ExecutorId: d.executorID(), SlaveId: agentID,
		Status: status, Timestamp: &now, Uuid: key[:],
	}
	d.unacked = append(d.unacked, update)
	d.send("StatusUpdateMessage", &mesos.StatusUpdateMessage{Update: update, Pid: new(d.inbox.self.String())})
}

// tell sends the scheduler a message, unless it would have to wait for the agent.
func (d *driver) tell(data []byte) {
	if d.link != nil && len(d.link.queue) == 0 && !d.ended {
		d.send("ExecutorToFrameworkMessage", &mesos.ExecutorToFrameworkMessage{
			SlaveId: &mesos.SlaveID{Value: &d.config.AgentID}, FrameworkId: d.frameworkID(), ExecutorId: d.executorID(), Data: data,
		})
	}
}

func (d *driver) send(name string, m interface{ Marshal() ([]byte, error) }) {
	if d.link == nil {
		return
	}
	body, err := m.Marshal()
	if err != nil {
		d.link.close(fmt.Errorf("cannot encode %s: %w", name, err))
		return
	}
	d.link.send(d.inbox.self, name, body)
}

func (d *driver) stopWatching() {
	if d.unwatch != nil {
		d.unwatch()
	}
	d.disowned, d.unwatch = nil, nil
}

func (d *driver) unlink() {
	if d.link != nil {
		d.link.close(net.ErrClosed)
		d.link = nil
	}
}

func (d *driver) isOurs(id *mesos.TaskID) bool {
	return d.info != nil && id.GetValue() == d.info.TaskId.GetValue()
}

func (d *driver) frameworkID() *mesos.FrameworkID {
	return &mesos.FrameworkID{Value: &d.config.FrameworkID}
}

func (d *driver) executorID() *mesos.ExecutorID {
	return &mesos.ExecutorID{Value: &d.config.ExecutorID}
}
