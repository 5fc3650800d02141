package spec_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/api/marathon"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// recorder is a cluster of one large agent, whose tasks run for ever. It keeps each launch.
type recorder struct {
	engine.Cluster
	calls    chan msg.Call
	mu       sync.Mutex
	launches []msg.Launch
}

func (r *recorder) Send(calls []msg.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, call := range calls {
		if accept, ok := call.(msg.Accept); ok {
			r.launches = append(r.launches, accept.Launches...)
		}
		r.calls <- call
	}
}

// first returns the launch of the first task of a role, or nil.
func (r *recorder) first(role string) *msg.Launch {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, launch := range r.launches {
		if launch.System == "" && launch.Role.Name == role {
			return &launch
		}
	}
	return nil
}

func (r *recorder) Run(ctx context.Context, _ string, deliver func(msg.Event)) error {
	var gpus []string
	for i := range 4 {
		gpus = append(gpus, fmt.Sprintf("GPU-00000000-0000-4000-8000-%012d", i))
	}
	offer := func() {
		deliver(msg.Offers{Offers: []*placement.Offer{{
			ID:    "offer",
			Agent: &placement.Agent{ID: "agent", Hostname: "box", URL: "http://127.0.0.1:1"},
			Free:  placement.Resources{CPUs: 64_000, Mem: 64_000_000, Disk: 64_000_000, GPUItems: gpus, Ports: []placement.PortRange{{Begin: 1, End: 2000}}},
		}}})
	}
	deliver(msg.Subscribed{FrameworkID: "framework"})
	offer()
	for {
		select {
		case <-ctx.Done():
			return nil
		case call := <-r.calls:
			switch call := call.(type) {
			case msg.Revive:
				offer()
			case msg.Accept:
				for _, launch := range call.Launches {
					status := msg.Status{TaskID: launch.TaskID, AgentID: "agent", State: job.TaskRunning}
					if launch.System != "" { // such as a forced pull
						status.State = job.TaskFinished
					}
					deliver(status)
				}
			}
		}
	}
}

// server is a real scheduler, store and API on a recorder.
type server struct {
	*control.Control
	cluster *recorder
	engine  *engine.Engine
	handler http.Handler
	stop    func()
}

func startServer(t require.TestingT, dir string) *server {
	log := logrus.New()
	log.Out = io.Discard
	records, stored, err := store.Open(dir + "/data")
	require.NoError(t, err)
	s := &server{cluster: &recorder{calls: make(chan msg.Call, 1<<12)}}
	s.engine = engine.New(scheduler.New(scheduler.Config{UnreachableTimeout: time.Hour}, stored), records, s.cluster, log)
	s.Control = control.New(control.Config{Outputs: control.Folders{Dir: dir + "/output"}}, s.engine, stored)
	ctx, cancel := context.WithCancel(context.Background())
	events := marathon.NewEvents(stored, ctx.Done())
	s.engine.Watch(events.Observe)
	s.handler = (&api.Server{Control: s.Control, Mounts: (&marathon.Server{Control: s.Control, Events: events, Log: log}).Mounts()}).Handler()
	var running sync.WaitGroup
	running.Go(func() { _ = s.engine.Run(ctx) })
	s.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		require.NoError(t, records.Close())
	})
	return s
}

func (s *server) await(t require.TestingT, holds func(*scheduler.Scheduler) bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	require.NoError(t, s.engine.Await(ctx, holds))
}

func (s *server) request(method, path, body string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, "http://127.0.0.1"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	s.handler.ServeHTTP(answer, request)
	return answer
}
