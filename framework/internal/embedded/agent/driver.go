package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	v0 "github.com/mesos/mesos-go/api/v0/mesosproto"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/libprocess"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/validation"
)

const replyTimeout = 5 * time.Second

var shutdownMessage = libprocess.Message{Type: "ShutdownExecutorMessage"}

// convert copies between a v0 type and its v1 twin, which are the same on the
// wire. The v0 types carry the fields that they do not know.
func convert(from, to httpapi.Message) error {
	wire, err := from.Marshal()
	if err != nil {
		return err
	}
	return to.Unmarshal(wire)
}

// receive handles a message from an executor. A bad one is only logged: the
// protocol has no way to refuse it.
func (a *Agent) receive(sender *executor, from libprocess.PID, message libprocess.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var err error
	switch message.Type {
	case "RegisterExecutorMessage":
		err = a.receiveRegistration(sender, from, message.Body)
	case "ReregisterExecutorMessage": // valid only while an agent recovers
		a.reject(sender, from)
	case "StatusUpdateMessage":
		err = a.receiveUpdate(sender, message.Body)
	case "ExecutorToFrameworkMessage":
		err = a.receiveMessage(sender, message.Body)
	default:
		err = errors.New("unknown message")
	}
	if err != nil {
		a.Log.WithError(err).Warnf("Ignoring a %s from %v", message.Type, from)
	}
}

// reject answers an unexpected registration with an order to shut down.
func (a *Agent) reject(e *executor, pid libprocess.PID) {
	link := libprocess.NewLink(e.agent, pid)
	link.Send(shutdownMessage)
	link.Close()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
		defer cancel()
		link.Run(ctx, a.Log)
	}()
}

func (a *Agent) receiveRegistration(e *executor, from libprocess.PID, body []byte) error {
	var m v0.RegisterExecutorMessage
	if err := m.Unmarshal(body); err != nil {
		return err
	}
	if !e.is(m.FrameworkId.GetValue(), m.ExecutorId.GetValue()) || e.state != registering {
		a.reject(e, from)
		return nil
	}
	e.state = running
	e.deadline.Stop()
	e.link = libprocess.NewLink(e.agent, from)
	a.running.Go(func() { e.link.Run(e.lifetime, a.Log) })
	if protocol.Terminal(e.task.state) { // killed during the launch
		a.shutdown(e)
		return nil
	}

	reply := &v0.ExecutorRegisteredMessage{
		FrameworkId: m.FrameworkId, SlaveId: a.slaveID(),
		ExecutorInfo: &v0.ExecutorInfo{}, FrameworkInfo: &v0.FrameworkInfo{}, SlaveInfo: &v0.SlaveInfo{},
	}
	a.send(e, "ExecutorRegisteredMessage", reply,
		convert(e.task.info.Executor, reply.ExecutorInfo), convert(&e.framework.info, reply.FrameworkInfo), convert(a.Info(), reply.SlaveInfo))

	// An HTTP scheduler has no pid, and Mesos writes the empty one like this.
	run := &v0.RunTaskMessage{Framework: reply.FrameworkInfo, Task: &v0.TaskInfo{}, Pid: new("@0.0.0.0:0")}
	a.send(e, "RunTaskMessage", run, convert(&e.task.info, run.Task))
	return nil
}

func (a *Agent) receiveUpdate(e *executor, body []byte) error {
	var m v0.StatusUpdateMessage
	if err := m.Unmarshal(body); err != nil {
		return err
	}
	update := m.Update
	if err := validation.UUID(update.Uuid); err != nil {
		return err
	}
	if update.SlaveId.GetValue() != a.ID || update.Status.SlaveId.GetValue() != a.ID {
		return fmt.Errorf("both the update and its status must name agent %s", a.ID)
	}
	var status mesos.TaskStatus
	if err := convert(update.Status, &status); err != nil {
		return err
	}
	f := e.framework
	switch {
	case update.FrameworkId.GetValue() != f.id || status.TaskID != e.task.info.TaskID:
		return errNotItsOwn
	case a.frameworks[f.id] != f:
		return nil // it is shutting down, and the executor gets no acknowledgement
	case status.GetState() == mesos.TASK_STAGING:
		a.shutdown(e)
		return errors.New("an executor may not send TASK_STAGING")
	}
	status.UUID, status.Source, status.ExecutorID = update.Uuid, mesos.SOURCE_EXECUTOR.Enum(), &e.task.info.Executor.ExecutorID
	a.record(f, e.task, status) // it ignores a repeat, which is acknowledged all the same

	// Mesos acknowledges to the pid in the message, so an executor that leaves it out hears nothing.
	if _, err := libprocess.ParsePID(m.GetPid()); err == nil && e.link != nil {
		a.send(e, "StatusUpdateAcknowledgementMessage", &v0.StatusUpdateAcknowledgementMessage{
			SlaveId: a.slaveID(), FrameworkId: update.FrameworkId, TaskId: update.Status.TaskId, Uuid: update.Uuid,
		})
	}
	return nil
}

func (a *Agent) receiveMessage(sender *executor, body []byte) error {
	var m v0.ExecutorToFrameworkMessage
	if err := m.Unmarshal(body); err != nil {
		return err
	}
	if !sender.is(m.FrameworkId.GetValue(), m.ExecutorId.GetValue()) {
		return errNotItsOwn
	}
	if f := a.frameworks[m.FrameworkId.GetValue()]; f != nil {
		a.reports.Put(func(master Master) { master.ExecutorMessage(a.ID, f.id, m.ExecutorId.GetValue(), m.Data) })
	}
	return nil
}

// SendMessage passes a scheduler's message on, or drops it if the executor is not running.
func (a *Agent) SendMessage(frameworkID, executorID string, data []byte) {
	a.withFramework(frameworkID, func(f *framework) {
		if e := f.executors[executorID]; e != nil && e.state == running {
			a.send(e, "FrameworkToExecutorMessage", &v0.FrameworkToExecutorMessage{
				SlaveId: a.slaveID(), FrameworkId: &v0.FrameworkID{Value: &frameworkID}, ExecutorId: &v0.ExecutorID{Value: &executorID},
				Data: append([]byte{}, data...), // a required field, so never nil
			})
		}
	})
}

// send queues a message for an executor. If the message could not be built or
// encoded, the executor is shut down, so that its tasks fail rather than hang.
func (a *Agent) send(e *executor, name string, message httpapi.Message, buildErrs ...error) {
	body, err := message.Marshal()
	if err := errors.Join(append(buildErrs, err)...); err != nil {
		a.Log.WithError(err).WithField("executor", e.id()).Errorf("Could not encode a %s", name)
		a.shutdown(e)
		return
	}
	e.link.Send(libprocess.Message{Type: name, Body: body})
}

func (a *Agent) slaveID() *v0.SlaveID { return &v0.SlaveID{Value: &a.ID} }
