package marathon_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/api/marathon"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// obliging is a store that keeps nothing, and a cluster that does everything at once. A task whose
// cmd is "sick" fails its health check, one whose cmd is "crash" fails, and one whose cmd is "finish" succeeds.
type obliging struct {
	engine.Cluster
	calls chan msg.Call
}

func (obliging) Save(msg.Changes) error { return nil }

func (o obliging) Send(calls []msg.Call) {
	for _, call := range calls {
		o.calls <- call
	}
}

func (o obliging) Run(ctx context.Context, _ string, deliver func(msg.Event)) error {
	deliver(msg.Subscribed{FrameworkID: "framework"})
	for {
		select {
		case <-ctx.Done():
			return nil
		case call := <-o.calls:
			oblige(call, deliver)
		}
	}
}

func oblige(call msg.Call, deliver func(msg.Event)) {
	switch call := call.(type) {
	case msg.Revive:
		deliver(msg.Offers{Offers: []*placement.Offer{{
			ID: "offer", Agent: &placement.Agent{ID: "agent", Hostname: "box", URL: "http://127.0.0.1:1"},
			Free: placement.Resources{CPUs: 64_000, Mem: 64_000_000, Ports: []placement.PortRange{{Begin: 1000, End: 1099}}},
		}}})
	case msg.Kill:
		deliver(msg.Status{TaskID: call.TaskID, AgentID: "agent", State: job.TaskKilled})
	case msg.Accept:
		for _, launch := range call.Launches {
			status := msg.Status{TaskID: launch.TaskID, AgentID: "agent", State: job.TaskRunning}
			if launch.Role.Checked() {
				status.Healthy = new(launch.Role.Cmd != "sick")
			}
			if launch.Role.Cmd == "crash" {
				status.State, status.Outcome = job.TaskFailed, job.Outcome{ExitCode: new(1), Reason: "exited with code 1"}
			}
			deliver(status)
			if launch.Role.Cmd == "finish" {
				status.State = job.TaskFinished
				deliver(status)
			}
		}
	}
}

// site is a server, as one user sees it.
type site struct {
	t       testing.TB
	url     string
	token   string
	engine  *engine.Engine
	records *view.Records
	control *control.Control
	// audited counts the records of the audit log.
	audited             *atomic.Int64
	outputRoot, secrets string
}

func serve(t testing.TB, keyring *auth.Keyring) site {
	log := logrus.New()
	log.Out = io.Discard
	cluster, events := obliging{calls: make(chan msg.Call, 1<<16)}, marathon.NewEvents(msg.Snapshot{}, t.Context().Done())
	s := site{t: t, engine: engine.New(scheduler.New(scheduler.Config{}, msg.Snapshot{}), cluster, cluster, log), outputRoot: t.TempDir(), secrets: t.TempDir()}
	s.engine.Watch(events.Observe)
	s.audited = new(atomic.Int64)
	s.engine.Watch(func(changes msg.Changes, _ time.Duration) { s.audited.Add(int64(len(changes.Audit))) })
	c := control.New(control.Config{Keyring: keyring, Rules: control.Rules{Secrets: secret.Store(s.secrets)}, Outputs: control.Folders{Dir: s.outputRoot}}, s.engine, msg.Snapshot{})
	server := &api.Server{Control: c, Keyring: keyring, Mounts: (&marathon.Server{Control: c, Events: events, Name: "tfmesos", Log: log}).Mounts()}
	go s.engine.Run(t.Context()) //nolint:errcheck // it ends with the test
	listener := httptest.NewServer(server.Handler())
	t.Cleanup(listener.Close)
	s.url, s.records, s.control = listener.URL, c.Records, c
	return s
}

func (s site) as(token string) site {
	s.token = token
	return s
}

// value is any JSON.
type value struct{ any }

// at follows keys and indexes, with dots between them.
func (v value) at(path string) value {
	for key := range strings.SplitSeq(path, ".") {
		index, _ := strconv.Atoi(key)
		if list, ok := v.any.([]any); ok && index < len(list) {
			v = value{list[index]}
		} else {
			object, _ := v.any.(map[string]any)
			v = value{object[key]}
		}
	}
	return v
}

// String returns a text as it is, and anything else as JSON.
func (v value) String() string {
	if text, ok := v.any.(string); ok {
		return text
	}
	data, _ := json.Marshal(v.any)
	return string(data)
}

func (v value) get(path string) string { return v.at(path).String() }

// each returns what the path holds in each item of a list.
func (v value) each(path string) (found []string) {
	list, _ := v.any.([]any)
	for _, item := range list {
		found = append(found, value{item}.get(path))
	}
	return found
}

type reply struct {
	value
	status int
	header http.Header
}

func (s site) open(line, body string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	require.NoError(s.t, err)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Authorization": {"token=" + s.token}}
	res, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(s.t, err)
	return res
}

func (s site) try(line, body string) reply {
	res := s.open(line, body)
	defer res.Body.Close()
	answer := reply{status: res.StatusCode, header: res.Header}
	_ = json.NewDecoder(res.Body).Decode(&answer.any) // some have no body
	return answer
}

// do also requires a record in the audit log of each change that succeeds, so a new route's first test fails without one.
func (s site) do(status int, line, body string) reply {
	s.t.Helper()
	before := s.audited.Load()
	answer := s.try(line, body)
	if !strings.HasPrefix(line, "GET ") && !strings.HasPrefix(line, "HEAD ") && !strings.Contains(line, "dryRun=true") && answer.status < 300 {
		require.Greater(s.t, s.audited.Load(), before, "%s %.200s has left no record in the audit log", line, body)
	}
	require.Equal(s.t, status, answer.status, "%s %.200s: %s", line, body, answer)
	return answer
}

func (s site) get(path string) reply {
	s.t.Helper()
	return s.do(http.StatusOK, "GET "+path, "")
}

func (s site) await(holds func() bool) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	require.NoError(s.t, s.engine.Await(ctx, func(*scheduler.Scheduler) bool { return holds() }))
}

// settle waits until no deployment is under way.
func (s site) settle() {
	s.t.Helper()
	s.await(func() bool {
		for _, j := range s.records.Jobs() {
			if run := j.Runs[0]; run.Service != nil && run.Service.Deployment.State == job.Deploying {
				return false
			}
		}
		return true
	})
}

// deploy makes a change, and waits until it has been carried out.
func (s site) deploy(status int, line, body string) reply {
	s.t.Helper()
	answer := s.do(status, line, body)
	s.settle()
	return answer
}

func (s site) tasks(id string) []string {
	return s.get("/v2/apps/" + id + "/tasks").at("tasks").each("id")
}

// listen returns a function that gives the events up to and including the next of a type.
func (s site) listen(query string) func(kind string) []value {
	res := s.open("GET /v2/events"+query, "")
	s.t.Cleanup(func() { res.Body.Close() })
	require.Contains(s.t, res.Header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewScanner(res.Body)
	return func(kind string) (events []value) {
		for name := ""; lines.Scan(); {
			switch field, text, _ := strings.Cut(lines.Text(), ": "); field {
			case "event":
				name = text
			case "data":
				var event value
				require.NoError(s.t, json.Unmarshal([]byte(text), &event.any))
				require.Equal(s.t, name, event.get("eventType"))
				if events = append(events, event); name == kind {
					return events
				}
			}
		}
		require.FailNow(s.t, "the stream ended before "+kind, "%v", events)
		return nil
	}
}

// app has a health check, so that it counts as ready at once.
func app(id, cmd string, instances int) string {
	return fmt.Sprintf(`{"id": %q, "cmd": %q, "instances": %d, "healthChecks": [{"protocol": "TCP"}]}`, id, cmd, instances)
}
