package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	v0 "github.com/mesos/mesos-go/api/v0/mesosproto"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/libprocess"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/validation"
)

const (
	// killPolicyField is KillTaskMessage.kill_policy, which is newer than mesos-go's v0 types.
	killPolicyField = 3
	replyTimeout    = 5 * time.Second
)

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
		a.turnAway(sender, from)
	case "StatusUpdateMessage":
		err = a.receiveUpdate(sender, message.Body)
	case "ExecutorToFrameworkMessage":
		err = a.receiveMessage(sender, message.Body)
	default:
		err = errors.New("unknown message")
	}
	if err != nil {
		a.cfg.Log.WithError(err).Warnf("Ignoring a %s from %v", message.Type, from)
	}
}

// turnAway tells an executor that the agent does not expect to shut down.
func (a *Agent) turnAway(e *executor, pid libprocess.PID) {
	link := libprocess.NewLink(e.agent, pid)
	link.Send(shutdownMessage)
	link.Close()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
		defer cancel()
		link.Run(ctx, a.cfg.Log)
	}()
}

func (a *Agent) receiveRegistration(e *executor, from libprocess.PID, body []byte) error {
	var m v0.RegisterExecutorMessage
	if err := m.Unmarshal(body); err != nil {
		return err
	}
	if !e.is(m.FrameworkId.GetValue(), m.ExecutorId.GetValue()) || e.state != registering {
		a.turnAway(e, from)
		return nil
	}
	e.state = running
	e.deadline.Stop()
	close(e.registered)
	e.link = libprocess.NewLink(e.agent, from)
	a.running.Go(func() { e.link.Run(e.lifetime, a.cfg.Log) })
	if len(e.queued) == 0 { // killed during the launch
		a.shutdown(e)
		return nil
	}

	reply := &v0.ExecutorRegisteredMessage{
		FrameworkId: m.FrameworkId, SlaveId: a.slaveID(),
		ExecutorInfo: &v0.ExecutorInfo{}, FrameworkInfo: &v0.FrameworkInfo{}, SlaveInfo: &v0.SlaveInfo{},
	}
	a.send(e, "ExecutorRegisteredMessage", reply,
		convert(e.info, reply.ExecutorInfo), convert(&e.framework.info, reply.FrameworkInfo), convert(a.info(), reply.SlaveInfo))
	a.deliverQueued(e)
	return nil
}

func (a *Agent) receiveUpdate(sender *executor, body []byte) error {
	var m v0.StatusUpdateMessage
	if err := m.Unmarshal(body); err != nil {
		return err
	}
	update := m.Update
	if err := validation.UUID(update.Uuid); err != nil {
		return err
	}
	if update.SlaveId.GetValue() != a.cfg.ID || update.Status.SlaveId.GetValue() != a.cfg.ID {
		return fmt.Errorf("both the update and its status must name agent %s", a.cfg.ID)
	}
	var status mesos.TaskStatus
	if err := convert(update.Status, &status); err != nil {
		return err
	}
	f := a.frameworks[update.FrameworkId.GetValue()]
	if f == nil {
		return nil // it is shutting down, and the executor gets no acknowledgement
	}

	// A repeat of a terminal update can arrive after its task has been forgotten.
	// It is acknowledged all the same.
	e := f.executors[update.ExecutorId.GetValue()]
	if t := f.tasks[status.TaskID.Value]; t != nil && t.executor != nil {
		if e = t.executor; e != sender {
			return errNotItsOwn
		}
		if status.GetState() == mesos.TASK_STAGING {
			a.shutdown(e)
			return errors.New("an executor may not send TASK_STAGING")
		}
		status.UUID, status.Source, status.ExecutorID = update.Uuid, mesos.SOURCE_EXECUTOR.Enum(), &e.info.ExecutorID
		a.addContainerStatus(&status, e)
		a.record(f, t, status)
	}
	// Mesos acknowledges to the pid in the message, so an executor that leaves it out hears nothing.
	if _, err := libprocess.ParsePID(m.GetPid()); err == nil && e != nil && e.link != nil {
		a.send(e, "StatusUpdateAcknowledgementMessage", &v0.StatusUpdateAcknowledgementMessage{
			SlaveId: a.slaveID(), FrameworkId: update.FrameworkId, TaskId: update.Status.TaskId, Uuid: update.Uuid,
		})
	}
	return nil
}

func (a *Agent) addContainerStatus(status *mesos.TaskStatus, e *executor) {
	if status.ContainerStatus == nil {
		status.ContainerStatus = &mesos.ContainerStatus{}
	}
	status.ContainerStatus.ContainerID = &mesos.ContainerID{Value: e.containerID}
	if len(status.ContainerStatus.NetworkInfos) == 0 {
		status.ContainerStatus.NetworkInfos = []mesos.NetworkInfo{{IPAddresses: []mesos.NetworkInfo_IPAddress{
			{Protocol: mesos.IPv4.Enum(), IPAddress: new(a.cfg.Address.Addr().String())},
		}}}
	}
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
		a.reports.Put(func(master Master) { master.ExecutorMessage(a.cfg.ID, f.id, m.ExecutorId.GetValue(), m.Data) })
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

func (a *Agent) deliverQueued(e *executor) {
	for _, t := range e.queued {
		// An HTTP scheduler has no pid, and Mesos writes the empty one like this.
		m := &v0.RunTaskMessage{Framework: &v0.FrameworkInfo{}, Task: &v0.TaskInfo{}, Pid: new("@0.0.0.0:0")}
		a.send(e, "RunTaskMessage", m, convert(&e.framework.info, m.Framework), convert(&t.info, m.Task))
	}
	e.queued = nil
}

func (a *Agent) sendKill(e *executor, taskID string, policy *mesos.KillPolicy) {
	m := &v0.KillTaskMessage{FrameworkId: &v0.FrameworkID{Value: &e.framework.id}, TaskId: &v0.TaskID{Value: &taskID}}
	var err error
	if policy != nil {
		var wire []byte
		wire, err = policy.Marshal()
		m.XXX_unrecognized = protowire.AppendBytes(protowire.AppendTag(nil, killPolicyField, protowire.BytesType), wire)
	}
	a.send(e, "KillTaskMessage", m, err)
}

// send queues a message for an executor. If the message could not be built or
// encoded, the executor is shut down, so that its tasks fail rather than hang.
func (a *Agent) send(e *executor, name string, message httpapi.Message, buildErrs ...error) {
	body, err := message.Marshal()
	if err := errors.Join(append(buildErrs, err)...); err != nil {
		a.cfg.Log.WithError(err).WithField("executor", e.id()).Errorf("Could not encode a %s", name)
		a.shutdown(e)
		return
	}
	e.link.Send(libprocess.Message{Type: name, Body: body})
}

func (a *Agent) slaveID() *v0.SlaveID { return &v0.SlaveID{Value: &a.cfg.ID} }
