package embedded

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli"
	masterapi "github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
)

// post sends as protobuf a scheduler's or an operator's call that is written as JSON.
func post(t *testing.T, url, text string, headers ...string) reply {
	t.Helper()
	var call httpapi.Message = &masterapi.Call{}
	if strings.HasSuffix(url, "/scheduler") {
		call = &scheduler.Call{}
	}
	require.NoError(t, json.Unmarshal([]byte(text), call))
	return send(t, http.MethodPost, url, must(call.Marshal()), append([]string{"Content-Type", httpapi.Protobuf, "Accept", httpapi.Protobuf}, headers...)...)
}

func jsonCall(s *client, fields string) string {
	return fmt.Sprintf(`{"framework_id": {"value": %q}, %s}`, s.info.ID.Value, fields)
}

// awaitCallStatus waits until the master answers the framework's calls with this status.
func awaitCallStatus(t *testing.T, c *Cluster, s *client, status int, text string) {
	t.Helper()
	require.Eventually(t, func() bool {
		r := post(t, c.URL()+"/api/v1/scheduler", jsonCall(s, `"type": "REVIVE"`))
		return r.status == status && string(r.body) == text
	}, patience, time.Millisecond)
}

func TestRefusedRequests(t *testing.T) {
	c, s, _ := setUp(t)
	url := c.URL() + "/api/v1/scheduler"
	const subscription = `{"type": "SUBSCRIBE", "subscribe": {"framework_info": {"user": "u", "name": "n"}}}`
	revive := jsonCall(s, `"type": "REVIVE"`)

	for _, tc := range []struct {
		got    reply
		status int
		text   string
	}{
		{send(t, http.MethodGet, url, nil), 405, "Expecting one of { 'POST' }"},
		{send(t, http.MethodPost, url, []byte(revive)), 400, "'Content-Type' to be present"},
		{post(t, url, revive, "Content-Type", "application/x-protobuf; charset=utf-8"), 415, "Expecting 'Content-Type' of"},
		{send(t, http.MethodPost, url, []byte("\xff"), "Content-Type", "application/x-protobuf"), 400, "Failed to parse body into Call protobuf"},
		{post(t, url, revive, "Content-Type", "application/json"), 415, "Expecting 'Content-Type' of"},
		{post(t, url, subscription, "Accept", "text/html"), 406, "Expecting 'Accept'"},
		{post(t, url, subscription, "Accept", "application/*;q=0"), 406, "Expecting 'Accept'"},
		{post(t, url, subscription, "Mesos-Stream-Id", "x"), 400, "should not include"},
		{post(t, url, `{"type": "SUBSCRIBE"}`), 400, "Expecting 'subscribe'"},
		{post(t, url, jsonCall(s, subscription[1:len(subscription)-1])), 400, "'framework_id' differs"},
		{post(t, url, `{"type": "REVIVE"}`), 400, "Expecting 'framework_id'"},
		{post(t, url, jsonCall(s, `"type": "KILL"`)), 400, "Expecting 'kill'"},
		{post(t, url, jsonCall(s, `"type": "ACCEPT", "accept": {}`)), 400, "several offers, or of none"},
		{post(t, url, jsonCall(s, `"type": "REVIVE", "revive": {"roles": ["*"]}`)), 400, "single roles"},
		{post(t, url, jsonCall(s, `"type": "ACKNOWLEDGE", "acknowledge": {"uuid": "AAAAAAAAAAAAAAAAAAAAAA=="}`)), 400, "Not a valid UUID"},
		{post(t, url, `{"type": "REVIVE", "framework_id": {"value": "x"}}`), 400, "Framework cannot be found"},
		{post(t, url, revive), 400, "should include the 'Mesos-Stream-Id'"},
		{post(t, url, revive, "Mesos-Stream-Id", "stale"), 400, "didn't match the stream ID"},
		{post(t, c.URL()+"/api/v1", `{"type": "GET_QUOTA"}`), 501, "GET_QUOTA"},
	} {
		assert.Equal(t, tc.status, tc.got.status, tc.text)
		assert.Contains(t, string(tc.got.body), tc.text)
	}

	s.hangUp()
	awaitCallStatus(t, c, s, http.StatusForbidden, "Framework is not subscribed")
}

func TestCredential(t *testing.T) {
	c := startCluster(t, Config{Principal: "alice", Secret: "right"}, quiet)
	s := subscribe(t, c, frameworkInfo(), httpcli.Do(httpcli.With(httpcli.BasicAuth("alice", "right"))))
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

	for url, emptyCall := range map[string]int{
		c.URL() + "/api/v1/scheduler":   http.StatusBadRequest,
		c.URL() + "/api/v1":             http.StatusNotImplemented,
		agentURL(s.offer()) + "/api/v1": http.StatusNotImplemented,
	} {
		for _, wrong := range []string{"", basic("alice:wrong"), basic("bob:right")} {
			r := post(t, url, "{}", "Authorization", wrong)
			assert.Equal(t, http.StatusUnauthorized, r.status, url)
			assert.Contains(t, r.header.Get("WWW-Authenticate"), "Basic realm=")
		}
		assert.Equal(t, emptyCall, post(t, url, "{}", "Authorization", basic("alice:right")).status, url)
	}

	r := post(t, c.URL()+"/api/v1/scheduler",
		`{"type": "SUBSCRIBE", "subscribe": {"framework_info": {"user": "u", "name": "n", "principal": "bob"}}}`,
		"Authorization", basic("alice:right"))
	assert.Equal(t, http.StatusBadRequest, r.status)
	assert.Contains(t, string(r.body), "does not match principal 'bob'")
}

func TestStreamAndHeartbeats(t *testing.T) {
	periods := quiet
	periods.heartbeat = 10 * time.Millisecond
	s := connect(t, startCluster(t, Config{}, periods), frameworkInfo())
	subscribed := s.next(scheduler.Event_SUBSCRIBED).Subscribed
	s.info.ID = subscribed.FrameworkID
	assert.Equal(t, 0.01, subscribed.GetHeartbeatIntervalSeconds())
	assert.EqualValues(t, 16777343, subscribed.MasterInfo.IP)
	for range 3 {
		s.next(scheduler.Event_HEARTBEAT)
	}
	offer := s.offer()
	s.launch(offer, newTask(offer, "t", "update TASK_FINISHED", "exit 0"))
	assert.Equal(t, "update TASK_FINISHED", string(s.update(mesos.TASK_FINISHED).Data))
}

func TestRefusedSubscriptions(t *testing.T) {
	c, first, _ := setUp(t)
	for text, spoil := range map[string]func(*mesos.FrameworkInfo){
		"'FrameworkInfo.role' must not be set":  func(f *mesos.FrameworkInfo) { f.Role = new("a") },
		"'FrameworkInfo.roles' must not be set": func(f *mesos.FrameworkInfo) { f.Capabilities = nil },
		"duplicate items":                       func(f *mesos.FrameworkInfo) { f.Roles = []string{"a", "a"} },
		"invalid role":                          func(f *mesos.FrameworkInfo) { f.Roles = []string{"a b"} },
		"invalid characters":                    func(f *mesos.FrameworkInfo) { f.ID = &mesos.FrameworkID{Value: "../x"} },
		"failover_timeout":                      func(f *mesos.FrameworkInfo) { f.FailoverTimeout = new(1e30) },
		"not MULTI_ROLE":                        func(f *mesos.FrameworkInfo) { f.Roles, f.Capabilities = nil, nil },
		"not PARTITION_AWARE":                   func(f *mesos.FrameworkInfo) { f.Capabilities = f.Capabilities[:1] },
		"offer filters":                         func(f *mesos.FrameworkInfo) { f.OfferFilters = map[string]mesos.OfferFilters{"*": {}} },
		"principal is not allowed":              func(f *mesos.FrameworkInfo) { f.ID, f.Principal = first.info.ID, new("new") },
	} {
		info := frameworkInfo()
		spoil(info)
		assert.Contains(t, connect(t, c, info).next(scheduler.Event_ERROR).Error.Message, text)
	}
	first.requireNo(scheduler.Event_ERROR)
}

func TestFailover(t *testing.T) {
	c, old, offer := setUp(t)
	old.launch(offer, newTask(offer, "t", "update TASK_RUNNING"))
	unacknowledged := old.peek(mesos.TASK_RUNNING)
	stale := old.reviveOffer()

	s := subscribe(t, c, old.info)
	assert.Equal(t, "Framework failed over", old.next(scheduler.Event_ERROR).Error.Message)
	assert.Equal(t, old.info.ID, s.info.ID)
	assert.Equal(t, &unacknowledged, s.update(mesos.TASK_RUNNING))
	assert.Equal(t, offered(stale), offered(s.offer()))
	s.launch(stale, newTask(stale, "late"))
	s.update(mesos.TASK_DROPPED)
}

func TestRemovedFrameworkCannotReturn(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout float64
		leave   func(*client)
	}{
		"teardown": {never.Seconds(), func(s *client) {
			// The end of the stream can cancel the call before its answer is read.
			_ = calls.CallNoData(s.Context(), s.caller, &scheduler.Call{Type: scheduler.Call_TEARDOWN, FrameworkID: s.info.ID})
		}},
		"no timeout":      {0, func(s *client) { s.hangUp() }},
		"timeout expired": {0.01, func(s *client) { s.hangUp() }},
	} {
		t.Run(name, func(t *testing.T) {
			c, info := startCluster(t, Config{}, quiet), frameworkInfo()
			info.FailoverTimeout = &tc.timeout
			s := subscribe(t, c, info)
			offer := s.offer()
			s.launch(offer, newTask(offer, "t", "update TASK_RUNNING"))
			s.update(mesos.TASK_RUNNING)

			tc.leave(s)
			awaitCallStatus(t, c, s, http.StatusBadRequest, "Framework cannot be found")
			assert.Equal(t, "Framework has been removed", connect(t, c, s.info).next(scheduler.Event_ERROR).Error.Message)
			assert.Equal(t, offered(offer), offered(subscribe(t, c, info).offer()))
			require.Eventually(t, func() bool { return sandboxFile(t, offer, "t", "stdout") == "asked to shut down\n" }, patience, time.Millisecond)
		})
	}
}

func TestOffersAndAgents(t *testing.T) {
	c := startCluster(t, Config{Agents: []AgentConfig{{
		Hostname: "gpu-1", Resources: "cpus:2;mem:1024;gpu_ids:{a,b}", Attributes: "rack:r1;floor:2",
	}}}, quiet)
	info := frameworkInfo()
	info.Roles = []string{"ml/vision"}
	s := subscribe(t, c, info)
	offer := s.offer()
	assert.Equal(t, "gpu-1", offer.Hostname)
	assert.Equal(t, "/slave(1)", offer.URL.GetPath())
	assert.Equal(t, "ml/vision", offer.AllocationInfo.GetRole())
	require.Len(t, offer.Resources, 3)
	assert.Equal(t, "*", *offer.Resources[0].Role)
	assert.Equal(t, mesos.Resource{
		Name: "gpu_ids", Type: mesos.SET.Enum(), Set: &mesos.Value_Set{Item: []string{"a", "b"}},
		Role: new("*"), AllocationInfo: offer.AllocationInfo,
	}, offer.Resources[2])

	reserved, unreserved := newTask(offer, "reserved"), newTask(offer, "unreserved", "update TASK_RUNNING")
	reserved.Resources, unreserved.Resources = resources("gpu_ids:{a}"), resources("gpu_ids:{a}")
	reserved.Resources[0].Role = new("ml")
	s.launch(offer, reserved, unreserved)
	assert.Equal(t, "reserved", s.update(mesos.TASK_ERROR).TaskID.Value)
	s.update(mesos.TASK_RUNNING)

	var response masterapi.Response
	require.Equal(t, http.StatusOK, operate(t, c.URL(), &masterapi.Call{Type: masterapi.Call_GET_AGENTS}, &response))
	require.Len(t, response.GetAgents.Agents, 1)
	agent := response.GetAgents.Agents[0]
	assert.Equal(t, "slave(1)@"+strings.TrimPrefix(agentURL(offer), "http://"), agent.GetPID())
	assert.Equal(t, offer.Attributes, agent.AgentInfo.Attributes)
	assert.Len(t, agent.AgentInfo.Attributes, 2)
	assert.Len(t, agent.TotalResources, 3)
}

func TestScalarGPUAgentsNeedTheCapability(t *testing.T) {
	c := startCluster(t, Config{Agents: []AgentConfig{
		{Hostname: "scalar", Resources: "cpus:1;gpus:2"}, {Hostname: "set", Resources: "cpus:1;gpus:{0,1}"},
	}}, quiet)
	assert.Equal(t, "set", subscribe(t, c, frameworkInfo()).offer().Hostname)
	assert.Equal(t, "scalar", subscribe(t, c, frameworkInfo(mesos.FrameworkInfo_Capability_GPU_RESOURCES)).offer().Hostname)
}

func TestDeclineSuppressRevive(t *testing.T) {
	c, s, offer := setUp(t)
	bystander := frameworkInfo()
	bystander.Roles = nil
	allocate := func() { subscribe(t, c, bystander) } // a subscription starts an allocation

	s.call(calls.Decline(offer.ID).With(calls.RefuseSeconds(never)))
	allocate()
	s.requireNo(scheduler.Event_OFFERS)

	offer = s.reviveOffer()
	s.call(calls.Suppress())
	s.call(calls.Decline(offer.ID).With(calls.RefuseSeconds(0)))
	allocate()
	s.requireNo(scheduler.Event_OFFERS)

	s.call(calls.Decline(s.reviveOffer().ID).With(calls.RefuseSeconds(0)))
	s.requireNo(scheduler.Event_OFFERS)
	allocate()
	assert.Equal(t, offered(offer), offered(s.offer()))
}

func TestDeclinedOfferPassesToAnotherFramework(t *testing.T) {
	periods := quiet
	periods.allocation = time.Millisecond
	c := startCluster(t, Config{}, periods)
	first := subscribe(t, c, frameworkInfo())
	offer := first.offer()
	second := subscribe(t, c, frameworkInfo())
	second.launch(offer, newTask(offer, "theft"))
	assert.Contains(t, second.update(mesos.TASK_DROPPED).GetMessage(), "no longer valid")
	second.requireNo(scheduler.Event_OFFERS)

	first.call(calls.Decline(offer.ID).With(calls.RefuseSeconds(0)))
	assert.Equal(t, offered(offer), offered(second.offer()))
}

func TestAnOfferCanBeUsedOnlyOnce(t *testing.T) {
	_, s, offer := setUp(t)
	s.call(calls.Decline(offer.ID).With(calls.RefuseSeconds(never)))
	s.launch(offer, newTask(offer, "t"))
	status := s.peek(mesos.TASK_DROPPED)
	assert.Equal(t, mesos.REASON_INVALID_OFFERS, status.GetReason())
	assert.Contains(t, status.GetMessage(), "no longer valid")
}

func TestInvalidTasks(t *testing.T) {
	_, s, offer := setUp(t)
	live := newTask(offer, "live", "update TASK_RUNNING")
	live.Resources = resources("cpus:1;gpu_ids:{a};ports:[31000-31001]")
	s.launch(offer, live)
	s.update(mesos.TASK_RUNNING)
	const rest = "cpus:2.9; mem:4064; ports:[31002-31009]; gpu_ids:{b, c}"

	type task = mesos.TaskInfo
	wants := func(text string) func(*task) { return func(t *task) { t.Resources = resources(text) } }
	docker := func(info *mesos.ContainerInfo_DockerInfo, volumes ...mesos.Volume) func(*task) {
		return func(t *task) {
			t.Executor.Container = &mesos.ContainerInfo{Type: mesos.ContainerInfo_DOCKER.Enum(), Docker: info, Volumes: volumes}
		}
	}
	for _, tc := range []struct {
		text  string
		spoil func(*task)
	}{
		{"ID must not be empty", func(t *task) { t.TaskID.Value = "" }},
		{"greater than 255", func(t *task) { t.TaskID.Value = strings.Repeat("x", 256) }},
		{"invalid characters", func(t *task) { t.TaskID.Value = "a/b" }},
		{"'..' is disallowed", func(t *task) { t.Executor.ExecutorID.Value = ".." }},
		{"duplicate ID", func(t *task) { t.TaskID = live.TaskID }},
		{"invalid agent", func(t *task) { t.AgentID.Value = "other" }},
		{"does not implement resource limits, kill policies", func(t *task) {
			t.KillPolicy = &mesos.KillPolicy{GracePeriod: &mesos.DurationInfo{Nanoseconds: -1}}
		}},
		{"uses no resources", wants("")},
		{"more than available", wants("cpus:2.801")},
		{"more than available", wants("gpu_ids:{a}")},
		{"more than available", wants("ports:[31001-31002]")},
		{"more than available", wants("gpu_ids:1")},
		{"more than available", func(t *task) { t.Resources[0].Revocable = &mesos.Resource_RevocableInfo{} }},
		{"Invalid scalar", func(t *task) { t.Resources[0].Scalar.Value = -1 }},
		{"unsigned integer", func(t *task) { t.Resources[0].Name, t.Resources[0].Scalar.Value = "gpus", 0.5 }},
		{"duplicated elements", func(t *task) { wants("gpu_ids:{b}")(t); t.Resources[0].Set.Item = []string{"b", "b"} }},
		{"multiple allocation roles", func(t *task) { t.Resources[0].Allocate("ml") }},
		{"overlapping resources", func(t *task) { wants("gpu_ids:{b,c}")(t); t.Executor.Resources = resources("gpu_ids:{b}") }},
		{"does not implement resource limits", func(t *task) { t.Limits = map[string]mesos.Value_Scalar{"mem": {Value: 1}} }},
		{"but not both", func(t *task) { t.Command = &mesos.CommandInfo{} }},
		{"but not both", func(t *task) { t.Executor = nil }},
		{"must be 'CUSTOM'", func(t *task) { t.Executor.Type = mesos.ExecutorInfo_DEFAULT }},
		{"'ExecutorInfo.command' must be set", func(t *task) { t.Executor.Command = nil }},
		{"invalid FrameworkID", func(t *task) { t.Executor.FrameworkID = &mesos.FrameworkID{Value: "other"} }},
		{"a second task for an executor", func(t *task) { t.Executor = live.Executor }},
		{"command or container of their own", func(t *task) { t.Executor, t.Command = nil, &mesos.CommandInfo{} }},
		{"other than plain values", func(t *task) { t.Executor.Command.Environment.Variables[0].Secret = &mesos.Secret{} }},
		{"must have a value set", func(t *task) { t.Executor.Command.Environment.Variables[0].Value = nil }},
		{"'docker' is not set", docker(nil)},
		{"must not be 'name'", docker(&mesos.ContainerInfo_DockerInfo{Parameters: []mesos.Parameter{{Key: "name"}}})},
		{"Invalid volume", docker(&mesos.ContainerInfo_DockerInfo{}, mesos.Volume{Mode: mesos.RO.Enum()})},
	} {
		offer = s.reviveOffer()
		require.Equal(t, rest, offered(offer))
		bad := newTask(offer, "bad")
		tc.spoil(&bad)
		s.launch(offer, bad)
		status := s.peek(mesos.TASK_ERROR)
		assert.Contains(t, status.GetMessage(), tc.text)
		assert.Equal(t, mesos.REASON_TASK_INVALID, status.GetReason())
		assert.Equal(t, mesos.SOURCE_MASTER, status.GetSource())
		assert.Nil(t, status.UUID)
	}
}

func TestOneGPUCannotGoToTwoTasksOfOneCall(t *testing.T) {
	_, s, offer := setUp(t)
	first, second := newTask(offer, "first", "update TASK_RUNNING"), newTask(offer, "second")
	first.Resources, second.Resources = resources("gpu_ids:{a,b}"), resources("gpu_ids:{b,c}")
	s.launch(offer, first, second)
	assert.Equal(t, "second", s.update(mesos.TASK_ERROR).TaskID.Value)
	assert.Equal(t, "first", s.update(mesos.TASK_RUNNING).TaskID.Value)
}

func TestReconciliation(t *testing.T) {
	_, s, offer := setUp(t)
	agent := offer.AgentID.Value
	task := newTask(offer, "t", "update TASK_RUNNING")
	s.launch(offer, task)
	running := s.update(mesos.TASK_RUNNING)

	s.call(calls.Reconcile())
	for _, status := range []mesos.TaskStatus{s.peek(mesos.TASK_RUNNING), s.reconcile("t", "")} {
		assert.Equal(t, mesos.TASK_RUNNING, status.GetState())
		assert.Equal(t, mesos.SOURCE_MASTER, status.GetSource())
		assert.Equal(t, running.ExecutorID, status.ExecutorID)
		assert.Nil(t, status.Data)
		assert.Nil(t, status.UUID)
	}

	s.tell(task, "update TASK_FINISHED")
	finished := s.peek(mesos.TASK_FINISHED)
	assert.Equal(t, mesos.TASK_FINISHED, *s.reconcile("t", agent).State)
	s.ack(finished)
	assert.Equal(t, mesos.TASK_GONE, *s.reconcile("t", agent).State)
	assert.Equal(t, mesos.TASK_UNKNOWN, *s.reconcile("t", "").State)
	assert.Equal(t, mesos.TASK_UNKNOWN, *s.reconcile("t", "stranger").State)
	s.call(calls.Kill("t", agent))
	assert.Equal(t, mesos.REASON_RECONCILIATION, s.update(mesos.TASK_GONE).GetReason())
}
