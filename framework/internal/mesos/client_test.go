package mesos

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const schedulerPath, streamIDHeader = "/api/v1/scheduler", "Mesos-Stream-Id"

// fakeMaster opens each subscription with the events that script returns for its framework id.
type fakeMaster struct {
	*httptest.Server
	calls chan api.Call
	// operator, if set, answers the operator API, which is otherwise forbidden.
	operator atomic.Pointer[master.Response]
}

func newFakeMaster(t *testing.T, script func(frameworkID string) []api.Event) *fakeMaster {
	m := unstartedMaster(t, script)
	m.Start()
	return m
}

func unstartedMaster(t *testing.T, script func(frameworkID string) []api.Event) *fakeMaster {
	m := &fakeMaster{calls: make(chan api.Call, 100)}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reply := m.operator.Load(); reply != nil && r.URL.Path != schedulerPath {
			data, _ := reply.Marshal()
			w.Header().Set("Content-Type", "application/x-protobuf")
			_, _ = w.Write(data)
			return
		} else if r.URL.Path != schedulerPath {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		var call api.Call
		assert.NoError(t, call.Unmarshal(body))
		m.calls <- call
		switch {
		case call.Type == api.Call_SUPPRESS:
			w.WriteHeader(http.StatusServiceUnavailable)
		case call.Type != api.Call_SUBSCRIBE:
			assert.Equal(t, "stream", r.Header.Get(streamIDHeader))
			w.WriteHeader(http.StatusAccepted)
		default:
			w.Header().Set("Content-Type", "application/x-protobuf")
			w.Header().Set(streamIDHeader, "stream")
			for _, event := range script(call.GetFrameworkID().GetValue()) {
				frame, _ := event.Marshal()
				_ = recordio.NewWriter(w).WriteFrame(frame) // the client may have gone
			}
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(m.Close)
	return m
}

func subscribed(id string, heartbeat float64) []api.Event {
	return []api.Event{{Type: api.Event_SUBSCRIBED, Subscribed: &api.Event_Subscribed{
		FrameworkID: &mesos.FrameworkID{Value: id}, HeartbeatIntervalSeconds: &heartbeat,
	}}}
}

func refused(message string) []api.Event {
	return []api.Event{{Type: api.Event_ERROR, Error: &api.Event_Error{Message: message}}}
}

type running struct {
	*Client
	events chan msg.Event
	ended  chan error
	// listings has the first list of agents, which may come at any point among the events.
	listings chan msg.Agents
	logged   *logtest.Hook
}

func run(t *testing.T, frameworkID string, masters ...string) running {
	return runWith(t, frameworkID, Config{Masters: masters})
}

func runWith(t *testing.T, frameworkID string, config Config) running {
	log, logged := logtest.NewNullLogger()
	config.Name, config.User, config.Roles, config.GiveUpAtFirst, config.Log = "test", "root", []string{"*"}, time.Nanosecond, log
	c := running{NewClient(config), make(chan msg.Event, 100), make(chan error, 1), make(chan msg.Agents, 1), logged}
	ctx, cancel := context.WithCancel(t.Context())
	var runner sync.WaitGroup
	runner.Go(func() {
		c.ended <- c.Run(ctx, frameworkID, func(e msg.Event) {
			if list, ok := e.(msg.Agents); !ok {
				c.events <- e
			} else if len(c.listings) == 0 {
				c.listings <- list
			}
		})
	})
	t.Cleanup(func() { cancel(); runner.Wait() })
	return c
}

func answering(t *testing.T, code int, location string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", location)
		w.WriteHeader(code)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestCallsGoToTheLeaderThatAFollowerNames(t *testing.T) {
	leader := newFakeMaster(t, func(string) []api.Event { return subscribed("f", 3600) })
	follower := answering(t, http.StatusTemporaryRedirect, strings.TrimPrefix(leader.URL, "http:")+schedulerPath)
	c := run(t, "", answering(t, http.StatusServiceUnavailable, ""), follower)
	assert.IsType(t, msg.Disconnected{}, <-c.events)
	assert.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)

	info := (<-leader.calls).Subscribe.FrameworkInfo
	assert.True(t, info.GetCheckpoint())
	assert.Contains(t, info.Capabilities, mesos.FrameworkInfo_Capability{Type: mesos.FrameworkInfo_Capability_GPU_RESOURCES})
	c.Send([]msg.Call{msg.Revive{}})
	revive := <-leader.calls
	assert.Equal(t, api.Call_REVIVE, revive.Type)
	assert.Equal(t, "f", revive.GetFrameworkID().GetValue())
}

func TestASilentStreamIsOpenedAnewUnderTheSameID(t *testing.T) {
	master := newFakeMaster(t, func(id string) []api.Event { return subscribed(id+"f", 0.001) })
	c := run(t, "", master.URL)
	assert.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
	assert.Contains(t, (<-c.events).(msg.Disconnected).Why, "no heartbeat for 5ms")
	assert.Equal(t, msg.Subscribed{FrameworkID: "ff"}, <-c.events)
}

func TestAFailedCallOpensTheSubscriptionAnew(t *testing.T) {
	c := run(t, "", newFakeMaster(t, func(string) []api.Event { return subscribed("f", 3600) }).URL)
	<-c.events
	c.Send([]msg.Call{msg.Suppress{}})
	assert.Contains(t, (<-c.events).(msg.Disconnected).Why, "SUPPRESS failed: 503")
	assert.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
}

func TestARemovedIDIsDropped(t *testing.T) {
	c := run(t, "old", newFakeMaster(t, func(id string) []api.Event {
		if id != "" {
			return refused("Framework has been removed")
		}
		return subscribed("new", 3600)
	}).URL)
	assert.IsType(t, msg.Disconnected{}, <-c.events)
	assert.Equal(t, msg.FrameworkRemoved{}, <-c.events)
	assert.Equal(t, msg.Subscribed{FrameworkID: "new"}, <-c.events)
}

func TestWhatRetryingCannotMendEndsTheRun(t *testing.T) {
	saying := func(events ...api.Event) string {
		return newFakeMaster(t, func(string) []api.Event { return events }).URL
	}
	for master, want := range map[string]string{
		saying(append(subscribed("f", 3600), refused("Framework failed over")...)...): "another scheduler has subscribed",
		saying(refused("Role 'x' is not present")...):                                 "Role 'x' is not present; check --role",
		answering(t, http.StatusUnauthorized, ""):                                     "check --principal",
	} {
		assert.ErrorContains(t, <-run(t, "f", master).ended, want)
	}
	assert.ErrorAs(t, <-run(t, "", answering(t, http.StatusNotFound, "")).ended, new(*UnreachableError))
}
