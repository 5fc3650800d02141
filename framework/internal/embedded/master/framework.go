package master

import (
	"fmt"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/allocator"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/mailbox"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/validation"
)

type framework struct {
	id        string
	info      *mesos.FrameworkInfo // replaced, never changed
	stream    *stream              // nil while disconnected
	failover  *time.Timer          // set while disconnected
	tasks     map[string]*task
	executors map[executorKey]*allocator.Allocation
}

// A stream is the response to one SUBSCRIBE.
type stream struct {
	id     string
	events *mailbox.Mailbox[*scheduler.Event]
}

// fail ends the stream with an ERROR event.
func (s *stream) fail(message string) {
	s.events.Put(&scheduler.Event{Type: scheduler.Event_ERROR, Error: &scheduler.Event_Error{Message: message}})
	s.events.Close()
}

// send drops the event if the framework is disconnected.
func (f *framework) send(event *scheduler.Event) {
	if f.stream != nil {
		f.stream.events.Put(event)
	}
}

// subscribe attaches a stream to the framework that the call names or creates.
func (m *Master) subscribe(call *scheduler.Call_Subscribe, s *stream) (*framework, error) {
	if err := validation.Subscription(call); err != nil {
		return nil, err
	}
	f, err := m.admit(call.FrameworkInfo)
	if err != nil {
		return nil, err
	}
	if f.stream != nil {
		f.stream.fail("Framework failed over")
	}
	m.disconnect(f)
	f.stream = s
	m.cfg.Log.WithField("framework", f.id).Debug("Framework subscribed")

	f.send(&scheduler.Event{Type: scheduler.Event_SUBSCRIBED, Subscribed: &scheduler.Event_Subscribed{
		FrameworkID:              f.info.ID,
		HeartbeatIntervalSeconds: new(m.cfg.HeartbeatInterval.Seconds()),
		MasterInfo:               m.info,
	}})
	f.send(&scheduler.Event{Type: scheduler.Event_HEARTBEAT})
	m.allocator.Activate(f.id, allocator.Subscription{Roles: f.info.Roles, GPUAware: protocol.Capable(f.info, mesos.FrameworkInfo_Capability_GPU_RESOURCES)})
	m.allocate()
	for _, a := range m.agents {
		a.ResendUpdates(f.id)
	}
	return f, nil
}

// admit finds or creates a framework. An id that this master has never seen is
// taken to come from an earlier master.
func (m *Master) admit(info *mesos.FrameworkInfo) (*framework, error) {
	id := info.GetID().GetValue()
	if m.removed[id] {
		return nil, protocol.Errorf("Framework has been removed")
	}
	if f := m.frameworks[id]; f != nil {
		if info.GetPrincipal() != f.info.GetPrincipal() {
			return nil, protocol.Errorf("Changing framework's principal is not allowed.")
		}
		info.User, info.Checkpoint = f.info.User, f.info.Checkpoint
		f.info = info
		return f, nil
	}
	if id == "" {
		id = fmt.Sprintf("%s-%04d", m.info.ID, m.nextFramework)
		m.nextFramework++
		info.ID = &mesos.FrameworkID{Value: id}
	}
	f := &framework{id: id, info: info, tasks: map[string]*task{}, executors: map[executorKey]*allocator.Allocation{}}
	m.frameworks[id] = f
	return f, nil
}

// disconnect ends a framework's stream and failover timer, and takes back its offers.
func (m *Master) disconnect(f *framework) {
	if f.stream != nil {
		f.stream.events.Close()
		f.stream = nil
	}
	if f.failover != nil {
		f.failover.Stop()
		f.failover = nil
	}
	m.allocator.Deactivate(f.id)
	for id, offer := range m.offers {
		if offer.Framework == f.id {
			delete(m.offers, id)
			m.allocator.Recover(offer)
		}
	}
}

// awaitFailover removes a framework whose connection broke, unless it returns in time.
func (m *Master) awaitFailover(f *framework) {
	m.cfg.Log.WithField("framework", f.id).Debug("Framework disconnected")
	m.disconnect(f)
	timeout := time.Duration(f.info.GetFailoverTimeout() * float64(time.Second))
	if timeout <= 0 {
		m.remove(f)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(timeout, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if f.failover == timer {
			m.remove(f)
		}
	})
	f.failover = timer
}

// remove forgets a framework. As in Mesos, its resources are free at once,
// while its executors are still shutting down.
func (m *Master) remove(f *framework) {
	m.cfg.Log.WithField("framework", f.id).Debug("Framework removed")
	m.disconnect(f)
	for _, t := range f.tasks {
		m.allocator.Recover(t.allocated)
	}
	for _, e := range f.executors {
		m.allocator.Recover(*e)
	}
	delete(m.frameworks, f.id)
	m.removed[f.id] = true
	for _, a := range m.agents {
		a.ShutdownFramework(f.id)
	}
}
