package agent

import (
	"bytes"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

const maxUpdateRetry = 10 * time.Minute

func (t *task) stopRetry() {
	if t.retry != nil {
		t.retry.Stop()
		t.retry = nil
	}
}

// record applies a status to its task and queues it. The first terminal status wins.
func (a *Agent) record(f *framework, t *task, status mesos.TaskStatus) {
	if protocol.Terminal(t.state) || t.seen[string(status.UUID)] {
		return
	}
	a.Log.WithField("task", status.TaskID.Value).Debugf("Task is %v", status.GetState())
	t.state = status.GetState()
	t.seen[string(status.UUID)] = true
	t.pending = append(t.pending, status)
	if len(t.pending) == 1 {
		a.forward(f, t, a.UpdateRetry)
	}
}

// forward sends the oldest pending update, if any, and again after wait.
func (a *Agent) forward(f *framework, t *task, wait time.Duration) {
	t.stopRetry()
	if len(t.pending) == 0 {
		return
	}
	status, latest := t.pending[0], t.state
	a.reports.Put(func(m Master) { m.StatusUpdate(f.id, status, latest) })

	var timer *time.Timer
	timer = a.after(wait, func() {
		if t.retry == timer {
			a.forward(f, t, min(2*wait, maxUpdateRetry))
		}
	})
	t.retry = timer
}

// Acknowledge retires the update in flight, if uuid is its own, and sends the next.
func (a *Agent) Acknowledge(frameworkID, taskID string, uuid []byte) {
	a.withFramework(frameworkID, func(f *framework) {
		t := f.tasks[taskID]
		if t == nil || len(t.pending) == 0 || !bytes.Equal(t.pending[0].UUID, uuid) {
			return
		}
		if protocol.Terminal(t.pending[0].GetState()) {
			delete(f.tasks, taskID)
		}
		t.pending = t.pending[1:]
		a.forward(f, t, a.UpdateRetry)
	})
}

// ResendUpdates repeats a framework's updates in flight, for a scheduler that has subscribed anew.
func (a *Agent) ResendUpdates(frameworkID string) {
	a.withFramework(frameworkID, func(f *framework) {
		for _, t := range f.tasks {
			a.forward(f, t, a.UpdateRetry)
		}
	})
}
