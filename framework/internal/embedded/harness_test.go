package embedded

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/user"
	"slices"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	agentapi "github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli/httpsched"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

const (
	// patience only turns a hang into a failure that says what was awaited.
	patience = time.Minute
	never    = time.Hour

	defaultResources = "cpus:4;mem:4096;ports:[31000-31009];gpu_ids:{a,b,c}"
)

// quiet timing makes nothing happen unless a test causes it.
var quiet = timing{allocation: never, heartbeat: never, registration: never, updateRetry: never}

var silent = &logrus.Logger{Out: io.Discard}

func startCluster(t *testing.T, cfg Config, periods timing) *Cluster {
	t.Helper()
	if cfg.WorkDir == "" {
		cfg.WorkDir = t.TempDir()
	}
	if cfg.Agents == nil {
		cfg.Agents = []AgentConfig{{Hostname: "one", Resources: defaultResources}}
	}
	cfg.Log = silent
	c, err := start(cfg, periods)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func frameworkInfo(capabilities ...mesos.FrameworkInfo_Capability_Type) *mesos.FrameworkInfo {
	info := &mesos.FrameworkInfo{
		Name: "test", User: must(user.Current()).Username, Roles: []string{"*"},
		Checkpoint: new(true), FailoverTimeout: new(never.Seconds()),
	}
	for _, c := range append(capabilities, mesos.FrameworkInfo_Capability_MULTI_ROLE, mesos.FrameworkInfo_Capability_PARTITION_AWARE) {
		info.Capabilities = append(info.Capabilities, mesos.FrameworkInfo_Capability{Type: c})
	}
	return info
}

// A client is a scheduler built on mesos-go.
type client struct {
	*testing.T
	caller  calls.Caller
	info    *mesos.FrameworkInfo
	hangUp  context.CancelFunc
	events  chan *scheduler.Event
	backlog []*scheduler.Event // received, and not yet asked for
}

func connect(t *testing.T, c *Cluster, info *mesos.FrameworkInfo, options ...httpcli.Opt) *client {
	t.Helper()
	ctx, hangUp := context.WithCancel(t.Context())
	s := &client{T: t, info: new(*info), hangUp: hangUp, events: make(chan *scheduler.Event, 1000)}
	s.caller = httpsched.NewCaller(httpcli.New(append(options, httpcli.Endpoint(c.URL()+"/api/v1/scheduler"))...))
	response, err := s.caller.Call(ctx, calls.Subscribe(s.info))
	require.NoError(t, err)
	go func() {
		defer close(s.events)
		for {
			event := &scheduler.Event{}
			if response.Decode(event) != nil {
				return
			}
			s.events <- event
		}
	}()
	return s
}

func subscribe(t *testing.T, c *Cluster, info *mesos.FrameworkInfo, options ...httpcli.Opt) *client {
	t.Helper()
	s := connect(t, c, info, options...)
	s.info.ID = s.next(scheduler.Event_SUBSCRIBED).Subscribed.FrameworkID
	return s
}

// setUp starts a cluster with one agent, and a scheduler that holds its offer.
func setUp(t *testing.T) (*Cluster, *client, mesos.Offer) {
	t.Helper()
	c := startCluster(t, Config{}, quiet)
	s := subscribe(t, c, frameworkInfo())
	return c, s, s.offer()
}

func (s *client) call(call *scheduler.Call) {
	s.Helper()
	call.FrameworkID = s.info.ID
	require.NoError(s, calls.CallNoData(s.Context(), s.caller, call))
}

// await returns the earliest event that matches, and keeps the others.
func (s *client) await(what string, match func(*scheduler.Event) bool) *scheduler.Event {
	s.Helper()
	for {
		if i := slices.IndexFunc(s.backlog, match); i >= 0 {
			event := s.backlog[i]
			s.backlog = slices.Delete(s.backlog, i, i+1)
			return event
		}
		select {
		case event, open := <-s.events:
			require.True(s, open, "the stream ended before %s; unread: %v", what, s.backlog)
			s.backlog = append(s.backlog, event)
		case <-time.After(patience):
			s.Fatalf("no %s; unread: %v", what, s.backlog)
		}
	}
}

func (s *client) next(kind scheduler.Event_Type) *scheduler.Event {
	s.Helper()
	return s.await(kind.String(), func(e *scheduler.Event) bool { return e.Type == kind })
}

// requireNo checks that the master has so far sent no unread event of this
// kind. The answer to a reconciliation marks "so far".
func (s *client) requireNo(kind scheduler.Event_Type) {
	s.Helper()
	s.reconcile("marker", "")
	for _, event := range s.backlog {
		require.NotEqual(s, kind, event.Type, "%v", event)
	}
}

func (s *client) reconcile(task, agent string) mesos.TaskStatus {
	s.Helper()
	s.call(calls.Reconcile(calls.ReconcileTasks(map[string]string{task: agent})))
	return s.await("reconciliation", func(e *scheduler.Event) bool {
		return e.Update != nil && e.Update.Status.TaskID.Value == task && e.Update.Status.GetReason() == mesos.REASON_RECONCILIATION
	}).Update.Status
}

func (s *client) offer() mesos.Offer {
	s.Helper()
	offers := s.next(scheduler.Event_OFFERS).Offers.Offers
	require.Len(s, offers, 1)
	return offers[0]
}

// reviveOffer asks for an offer of whatever is free now.
func (s *client) reviveOffer() mesos.Offer {
	s.Helper()
	s.call(calls.Revive())
	return s.offer()
}

func (s *client) message() string {
	s.Helper()
	return string(s.next(scheduler.Event_MESSAGE).Message.Data)
}

func (s *client) tell(task mesos.TaskInfo, script string) {
	s.Helper()
	s.call(calls.Message(task.AgentID.Value, task.Executor.ExecutorID.Value, []byte(script)))
}

// peek returns the next update, which must be in this state, unacknowledged.
func (s *client) peek(state mesos.TaskState) mesos.TaskStatus {
	s.Helper()
	status := s.next(scheduler.Event_UPDATE).Update.Status
	require.Equal(s, state, status.GetState(), "%v", &status)
	return status
}

func (s *client) ack(status mesos.TaskStatus) {
	s.Helper()
	s.call(calls.Acknowledge(status.AgentID.Value, status.TaskID.Value, status.UUID))
}

// update is peek, and acknowledges the update if that is due.
func (s *client) update(state mesos.TaskState) *mesos.TaskStatus {
	s.Helper()
	status := s.peek(state)
	if status.UUID != nil {
		s.ack(status)
	}
	return &status
}

func (s *client) accept(offers []mesos.OfferID, tasks ...mesos.TaskInfo) {
	s.Helper()
	s.call(&scheduler.Call{Type: scheduler.Call_ACCEPT, Accept: &scheduler.Call_Accept{
		OfferIDs: offers, Operations: []mesos.Offer_Operation{calls.OpLaunch(tasks...)},
	}})
}

func (s *client) launch(offer mesos.Offer, tasks ...mesos.TaskInfo) {
	s.Helper()
	s.accept([]mesos.OfferID{offer.ID}, tasks...)
}

func resources(text string) []mesos.Resource {
	return must(resource.Parse(text)).Proto()
}

// offered returns an offer's resources as text, with no allocation role.
func offered(offer mesos.Offer) string {
	return must(resource.FromProto(offer.Resources)).Unallocate().String()
}

// newTask returns a task for the fake executor, which obeys the script.
func newTask(offer mesos.Offer, id string, script ...string) mesos.TaskInfo {
	return mesos.TaskInfo{
		Name: id, TaskID: mesos.TaskID{Value: id}, AgentID: offer.AgentID,
		Resources: resources("cpus:1;mem:512"),
		Data:      []byte(strings.Join(script, "\n")),
		Executor: &mesos.ExecutorInfo{
			ExecutorID: mesos.ExecutorID{Value: id},
			Resources:  resources("cpus:0.1;mem:32"),
			Command: &mesos.CommandInfo{
				Shell: new(false), Value: new("./executor"),
				URIs: []mesos.CommandInfo_URI{{Value: must(os.Executable()), Executable: new(true), Cache: new(true), OutputFile: new("executor")}},
				Environment: &mesos.Environment{Variables: []mesos.Environment_Variable{
					{Name: fakeExecutorVariable, Value: new("1")},
					{Name: "GORACE", Value: new("atexit_sleep_ms=0")},
				}},
			},
		},
	}
}

// shellTask returns a task whose executor is a shell command, and so never registers.
func shellTask(offer mesos.Offer, id, command string) mesos.TaskInfo {
	task := newTask(offer, id)
	task.Executor.Command = &mesos.CommandInfo{Value: &command}
	return task
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// send makes a request with headers given as name, value, name, value.
func send(t *testing.T, method, url string, body []byte, headers ...string) reply {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, must(io.ReadAll(response.Body))}
}

// operate makes an operator call, and returns the HTTP status.
func operate(t *testing.T, base string, call, response httpapi.Message) int {
	t.Helper()
	const protobuf = httpapi.Protobuf
	r := send(t, http.MethodPost, base+"/api/v1", must(call.Marshal()), "Content-Type", protobuf, "Accept", protobuf)
	if r.status == http.StatusOK {
		require.NoError(t, response.Unmarshal(r.body))
	}
	return r.status
}

func agentURL(offer mesos.Offer) string {
	return fmt.Sprintf("http://%s:%d", offer.URL.Address.GetIP(), offer.URL.Address.Port)
}

func sandboxPath(offer mesos.Offer, executor, name string) string {
	return fmt.Sprintf("/frameworks/%s/executors/%s/runs/latest/%s", offer.FrameworkID.Value, executor, name)
}

func readFile(t *testing.T, offer mesos.Offer, call agentapi.Call_ReadFile) (*agentapi.Response_ReadFile, int) {
	t.Helper()
	var response agentapi.Response
	status := operate(t, agentURL(offer), &agentapi.Call{Type: agentapi.Call_READ_FILE, ReadFile: &call}, &response)
	return response.ReadFile, status
}

func sandboxFile(t *testing.T, offer mesos.Offer, executor, name string) string {
	t.Helper()
	file, status := readFile(t, offer, agentapi.Call_ReadFile{Path: sandboxPath(offer, executor, name)})
	require.Equal(t, http.StatusOK, status)
	return string(file.Data)
}
