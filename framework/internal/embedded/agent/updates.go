package agent

import (
	"bytes"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

const maxUpdateRetry = 10 * time.Minute

// An updateStream holds one task's unacknowledged updates. Only the oldest is
// in flight, and it is resent until the scheduler acknowledges it.
type updateStream struct {
	task    *task
	pending []mesos.TaskStatus
	seen    map[string]bool // uuids, since an executor may repeat itself
	retry   *time.Timer
}

func (s *updateStream) stopRetry() {
	if s.retry != nil {
		s.retry.Stop()
		s.retry = nil
	}
}

// record applies a status to its task and queues it. The first terminal status wins.
func (a *Agent) record(f *framework, t *task, status mesos.TaskStatus) {
	s := f.updates[status.TaskID.Value]
	if s == nil {
		s = &updateStream{task: t, seen: map[string]bool{}}
		f.updates[status.TaskID.Value] = s
	}
	if protocol.Terminal(t.state) || s.seen[string(status.UUID)] {
		return
	}
	a.cfg.Log.WithField("task", status.TaskID.Value).Debugf("Task is %v", status.GetState())
	t.state = status.GetState()
	s.seen[string(status.UUID)] = true
	s.pending = append(s.pending, status)
	if len(s.pending) == 1 {
		a.forward(f, s, a.cfg.UpdateRetry)
	}
}

// forward sends the oldest pending update, if any, and again after wait.
func (a *Agent) forward(f *framework, s *updateStream, wait time.Duration) {
	s.stopRetry()
	if len(s.pending) == 0 {
		return
	}
	status, latest := s.pending[0], s.task.state
	a.reports.Put(func(m Master) { m.StatusUpdate(f.id, status, latest) })

	var timer *time.Timer
	timer = a.after(wait, func() {
		if s.retry == timer {
			a.forward(f, s, min(2*wait, maxUpdateRetry))
		}
	})
	s.retry = timer
}

// Acknowledge retires the update in flight, if uuid is its own, and sends the next.
func (a *Agent) Acknowledge(frameworkID, taskID string, uuid []byte) {
	a.withFramework(frameworkID, func(f *framework) {
		s := f.updates[taskID]
		if s == nil || len(s.pending) == 0 || !bytes.Equal(s.pending[0].UUID, uuid) {
			return
		}
		if protocol.Terminal(s.pending[0].GetState()) {
			delete(f.updates, taskID)
			delete(f.tasks, taskID)
		}
		s.pending = s.pending[1:]
		a.forward(f, s, a.cfg.UpdateRetry)
	})
}

// ResendUpdates repeats a framework's updates in flight, for a scheduler that has subscribed anew.
func (a *Agent) ResendUpdates(frameworkID string) {
	a.withFramework(frameworkID, func(f *framework) {
		for _, s := range f.updates {
			a.forward(f, s, a.cfg.UpdateRetry)
		}
	})
}
