package master

import (
	"context"
	"net/http"

	"github.com/google/uuid"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/mailbox"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/validation"
)

const streamHeader = "Mesos-Stream-Id"

// Handler returns the master's HTTP endpoints.
func (m *Master) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/api/v1/scheduler", m.cfg.Credential.Guard("mesos-master-scheduler", m.serveScheduler))
	mux.Handle("/api/v1", m.cfg.Credential.Guard("mesos-master-readwrite", m.serveOperator))
	return mux
}

func (m *Master) serveScheduler(w http.ResponseWriter, r *http.Request) error {
	var call scheduler.Call
	if err := httpapi.ReadCall(w, r, &call); err != nil {
		return err
	}
	if err := validation.Call(&call, m.cfg.Credential.Principal); err != nil {
		return httpapi.Refuse(http.StatusBadRequest, "Failed to validate scheduler::Call: %v", err)
	}
	if call.Type == scheduler.Call_SUBSCRIBE {
		return m.serveSubscription(w, r, call.Subscribe)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	f, streamID := m.frameworks[call.FrameworkID.Value], r.Header.Get(streamHeader)
	switch {
	case f == nil:
		return httpapi.Refuse(http.StatusBadRequest, "Framework cannot be found")
	case f.stream == nil:
		return httpapi.Refuse(http.StatusForbidden, "Framework is not subscribed")
	case streamID == "":
		return httpapi.Refuse(http.StatusBadRequest, "All non-subscribe calls should include the '%s' header", streamHeader)
	case streamID != f.stream.id:
		return httpapi.Refuse(http.StatusBadRequest,
			"The stream ID '%s' included in this request didn't match the stream ID currently associated with framework ID %s", streamID, f.id)
	}
	if err := m.dispatch(f, &call); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// dispatch carries out a well-formed call. One that names an unknown agent is dropped without a word, as in Mesos.
func (m *Master) dispatch(f *framework, call *scheduler.Call) error {
	switch call.Type {
	case scheduler.Call_TEARDOWN:
		m.remove(f)
	case scheduler.Call_ACCEPT:
		return m.accept(f, call.Accept)
	case scheduler.Call_DECLINE:
		m.decline(f, call.Decline)
	case scheduler.Call_REVIVE:
		m.allocator.Revive(f.id)
		m.allocate()
	case scheduler.Call_SUPPRESS:
		m.allocator.Suppress(f.id)
	case scheduler.Call_KILL:
		return m.kill(f, call.Kill)
	case scheduler.Call_SHUTDOWN:
		if a := m.agents[call.Shutdown.AgentID.Value]; a != nil {
			a.ShutdownExecutor(f.id, call.Shutdown.ExecutorID.Value)
		}
	case scheduler.Call_ACKNOWLEDGE:
		m.acknowledge(f, call.Acknowledge)
	case scheduler.Call_RECONCILE:
		m.reconcile(f, call.Reconcile)
	case scheduler.Call_MESSAGE:
		if a := m.agents[call.Message.AgentID.Value]; a != nil {
			a.SendMessage(f.id, call.Message.ExecutorID.Value, call.Message.Data)
		}
	default:
		return httpapi.Unimplemented(call.Type)
	}
	return nil
}

func (m *Master) serveSubscription(w http.ResponseWriter, r *http.Request, call *scheduler.Call_Subscribe) error {
	if len(r.Header.Values(streamHeader)) > 0 {
		return httpapi.Refuse(http.StatusBadRequest, "Subscribe calls should not include the '%s' header", streamHeader)
	}
	if principal := m.cfg.Credential.Principal; principal != "" {
		call.FrameworkInfo.Principal = &principal
	}

	s := &stream{id: uuid.NewString(), events: mailbox.New[*scheduler.Event]()}
	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return httpapi.Refuse(http.StatusServiceUnavailable, "The master is shutting down")
	}
	f, refused := m.subscribe(call, s)
	m.mu.Unlock()
	if refused != nil {
		s.fail(refused.Error()) // a refused subscription is still a 200
	}

	if err := m.writeEvents(r.Context(), w, s); err != nil {
		m.cfg.Log.WithError(err).Debug("Event stream broke")
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if f != nil && f.stream == s {
		m.awaitFailover(f)
	}
	return nil
}

// writeEvents streams events and heartbeats until either side ends the stream.
func (m *Master) writeEvents(ctx context.Context, w http.ResponseWriter, s *stream) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go every(ctx, m.cfg.HeartbeatInterval, func() { s.events.Put(&scheduler.Event{Type: scheduler.Event_HEARTBEAT}) })

	w.Header().Set("Content-Type", httpapi.Protobuf)
	w.Header().Set(streamHeader, s.id)
	frames := recordio.NewWriter(w)
	for event := range s.events.Receive(ctx) {
		frame, err := event.Marshal()
		if err != nil {
			return err
		}
		if err := frames.WriteFrame(frame); err != nil {
			return err
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
	}
	return nil
}
