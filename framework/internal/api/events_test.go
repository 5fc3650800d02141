package api_test

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// batches returns a function that gives the next events, up to a bookmark.
func batches(t *testing.T, c *client.Client, request client.EventRequest) func() []client.Event {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(c.Events(ctx, request))
	t.Cleanup(func() { stop(); cancel() })
	return func() (batch []client.Event) {
		for {
			event, err, _ := next()
			require.NoError(t, err)
			if event.Kind == client.BookmarkEvent && len(batch) > 0 {
				return batch
			} else if event.Kind != client.BookmarkEvent {
				batch = append(batch, event)
			}
		}
	}
}

// firstBatch returns the text of a stream up to its first bookmark, and that cursor.
func firstBatch(t *testing.T, c *client.Client, query, cursor string) (text, next string) {
	req, err := http.NewRequest(http.MethodGet, c.URL()+"/v1/events"+query, nil)
	require.NoError(t, err)
	req.Header.Set("Last-Event-ID", cursor)
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer res.Body.Close()
	require.Equal(t, http.StatusOK, res.StatusCode)
	for lines := bufio.NewScanner(res.Body); lines.Scan(); text += lines.Text() + "\n" {
		if next, found := strings.CutPrefix(lines.Text(), "id: "); found {
			return text, next
		}
	}
	require.Fail(t, "no bookmark", text)
	return "", ""
}

func TestAStreamResumesFromItsCursorOrElseFromASnapshot(t *testing.T) {
	c, _ := serve(t, "")
	request(t, c, "POST /v1/jobs", `[{"id": "before", "cmd": "x"}, {"id": "after", "cmd": "x"}, {"id": "live", "cmd": "x"}]`)
	request(t, c, "DELETE /v1/jobs/before", "")
	text, cursor := firstBatch(t, c, "", "")
	assert.Regexp(t, `(?s)^event: snapshot\n.*"/before","state":"killed".*"/after","state":"queued","reason":"\w.*"/live"`, text)

	request(t, c, "DELETE /v1/jobs/after", "")
	request(t, c, "POST /v1/jobs", `{"id": "after", "cmd": "x"}`)
	text, _ = firstBatch(t, c, "", cursor)
	assert.Regexp(t, `(?s)^event: job\n.*"/after","state":"killed".*"/live".*"/after","state":"queued"`, text, "the end of a run is not skipped")
	assert.NotContains(t, text, "/before")

	restarted, _ := serve(t, "")
	request(t, restarted, "POST /v1/jobs", `{"id": "live", "cmd": "x"}`)
	for _, cursor := range []string{cursor, "nonsense", cursor + "0000"} {
		text, _ = firstBatch(t, restarted, "?job=live&job=/after@0123", cursor)
		assert.Regexp(t, `(?s)^event: snapshot\n.*event: removed\ndata: {"id":"/after","run":"0123"}.*"/live"`, text)
	}
}

func TestASweepsEventsHaveOnlyWhatChangedAndAddUpToIt(t *testing.T) {
	const experiments = 30
	server := &api.Server{}
	ctl, e := start(t, control.Config{Outputs: control.Folders{Dir: t.TempDir()}})
	server.Control = ctl
	c := listenTo(t, server)
	request(t, c, fmt.Sprint("POST /v1/jobs?array=", experiments), `{"id": "s", "cmd": "x", "instances": 2}`)
	all, last := batches(t, c, client.EventRequest{}), batches(t, c, client.EventRequest{Jobs: []client.JobRef{{ID: "s"}}, Experiment: new(experiments - 1)})
	var known client.Job
	known.Merge(all()[1])
	require.Len(t, known.Experiments, experiments)

	step := func(event msg.Event) {
		require.NoError(t, e.Update(func(s *scheduler.Scheduler, now time.Time) error { s.Step(now, event); return nil }))
	}
	step(msg.Subscribed{FrameworkID: "framework"}) // which changes the reason, and stores nothing of the job
	for reason := known.Reason; known.Reason == reason; {
		for _, event := range all() {
			assert.Len(t, event.Job.Experiments, 1)
			known.Merge(event)
		}
	}

	room := placement.Resources{CPUs: 1e6, Mem: 1e9, Ports: []placement.PortRange{{Begin: 1000, End: 2000}}}
	agent := &placement.Agent{ID: "agent", Hostname: "host", Total: room}
	step(msg.Agents{Agents: []*placement.Agent{agent}})
	step(msg.Offers{Offers: []*placement.Offer{{ID: "offer", Agent: agent, Free: room}}})
	for _, event := range all() {
		known.Merge(event)
	}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(experiments) {
		for known.Tasks[2*i].ID == "" {
			known.Merge(all()[0])
		}
		for _, task := range known.Tasks[2*i : 2*i+2] {
			step(msg.Status{TaskID: task.ID, State: job.TaskFinished})
		}
		for !known.Experiments[i].State.Ended() {
			for _, event := range all() {
				known.Merge(event)
			}
		}
	}
	whole, err := c.Job(t.Context(), "s", client.JobOptions{})
	require.NoError(t, err)
	assert.Equal(t, client.Succeeded, whole.State)
	assert.Equal(t, whole, known)

	for known = (client.Job{}); !known.State.Ended(); {
		for _, event := range last() {
			if event.Kind != client.SnapshotEvent {
				known.Merge(event)
				assert.Len(t, known.Tasks, 2)
			}
		}
	}
	assert.Equal(t, whole.Experiments[experiments-1:], known.Experiments)
}

func TestAReaderSeesOnlyWhatItsTokenMay(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs?set=KEY=hunter2", `{"id": "s", "cmd": "x", "tfmesos": {"sweep": {"LR": [1, 2, 3]}}}`)
	for user, want := range map[string]map[string]string{"ada": {"LR": "2", "KEY": "hunter2"}, "bob": {"LR": "2"}} {
		s.client.Token = s.tokens[user]
		batch := batches(t, s.client, client.EventRequest{Jobs: []client.JobRef{{ID: "s"}}, Experiment: new(1)})()
		assert.Equal(t, want, batch[1].Job.Experiments[0].Params, user)
	}
	s.expect(401, "", "GET /v1/events", "")
	s.expect(403, "bob", "GET /v1/events?job=s&topic=logs", "")

	s.client.Token = s.tokens["bob"]
	var err error
	var event client.Event
	for event, err = range s.client.Events(t.Context(), client.EventRequest{}) {
		require.NotEqual(t, "/later", event.Job.ID)
		if event.Kind == client.SnapshotEvent {
			_, err = s.file.Revoke("bob")
			s.expect(201, "ada", "POST /v1/jobs", `{"id": "later", "cmd": "x"}`)
		}
		if err != nil {
			break
		}
	}
	assert.ErrorContains(t, err, "revoked")
}

func TestAReadOnlyTokenFollowsMoreJobsThanAURLHolds(t *testing.T) {
	const count = 500
	s := serveUsers(t, &api.Server{})
	var apps []string
	var request client.EventRequest
	for i := range count + 1 {
		apps = append(apps, fmt.Sprintf(`{"id": "job-%d", "cmd": "x"}`, i))
		request.Jobs = append(request.Jobs, client.JobRef{ID: fmt.Sprint("job-", i)})
	}
	s.expect(201, "ada", "POST /v1/jobs", "["+strings.Join(apps, ",")+"]")
	s.client.Token, request.Jobs = s.tokens["ada-ro"], request.Jobs[1:]
	next := batches(t, s.client, request)
	assert.Len(t, next(), 1+count)

	s.expect(200, "ada", "POST /v1/kills", `{"jobs": [{"id": "job-0"}, {"id": "job-7"}]}`)
	batch := next()
	require.Len(t, batch, 1)
	assert.Equal(t, "/job-7", batch[0].Job.ID)
}

func TestBadRequestsForEvents(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs?array=2", `{"id": "s", "cmd": "x"}`)
	s.expect(201, "ada", "POST /v1/jobs", `{"id": "a", "cmd": "x"}`)
	for query, says := range map[string]string{"topic=job": "no topic", "topic=logs": "name the jobs", "job=s&experiment=x": "give its index"} {
		assert.Contains(t, s.expect(400, "ada", "GET /v1/events?"+query, ""), says)
	}
	for query, says := range map[string]string{
		"job=b": "no job", "job=a@x": "no run", "job=s&experiment=2": "from 0 to 1", "job=s&experiment=-1": "from 0 to 1",
		"job=a&experiment=0": "no sweep", "operation=x": "operation",
	} {
		assert.Contains(t, s.expect(404, "ada", "GET /v1/events?"+query, ""), says)
	}
	assert.Contains(t, s.expect(400, "ada", "POST /v1/events", `{"job": "a"}`), "unknown field")
}

func listenTo(t *testing.T, server *api.Server) *client.Client {
	listener := httptest.NewServer(server.Handler())
	t.Cleanup(listener.Close)
	c, err := client.New(listener.URL)
	require.NoError(t, err)
	return c
}

func TestANewReasonOfAReplacedRunDoesNotPassForItsServices(t *testing.T) {
	c, e := start(t, control.Config{Outputs: control.Folders{Dir: t.TempDir()}})
	server := listenTo(t, &api.Server{Control: c})
	next := batches(t, server, client.EventRequest{})
	for _, cmd := range []string{"old", "new"} {
		request(t, server, "POST /v1/jobs?replace=true", `{"id": "s", "cmd": "`+cmd+`", "tfmesos": {"restart": "always"}}`)
		next()
	}
	require.NoError(t, e.Update(func(s *scheduler.Scheduler, now time.Time) error {
		s.Step(now, msg.Disconnected{Why: "a new reason"})
		return nil
	}))
	events := next()
	require.Len(t, events, 1)
	assert.Contains(t, events[0].Job.Reason, "a new reason")
	assert.Empty(t, events[0].Job.Service.ReplacedBy)
}
