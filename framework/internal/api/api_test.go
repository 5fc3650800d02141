package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/engine/enginetest"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// start runs an engine on a cluster that never answers.
func start(t *testing.T, config control.Config, stored ...*job.Run) (*control.Control, *engine.Engine) {
	return startWatched(t, config, func(msg.Changes) {}, stored...)
}

// startWatched also tells watch of each commit, and keeps an audit log.
func startWatched(t *testing.T, config control.Config, watch func(msg.Changes), stored ...*job.Run) (*control.Control, *engine.Engine) {
	snapshot, log := msg.Snapshot{Runs: stored}, &auditLog{}
	e := enginetest.New(snapshot)
	e.Watch(func(changes msg.Changes, _ time.Duration) { log.add(changes.Audit); watch(changes) })
	config.ReadAudit = log.read
	c := control.New(config, e, snapshot)
	go e.Run(t.Context()) //nolint:errcheck // it ends with the test
	return c, e
}

func serve(t *testing.T, token string) (c *client.Client, outputRoot string) {
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	server, outputRoot := &api.Server{Uploads: uploads, Keyring: auth.NewKeyring(token)}, t.TempDir()
	server.Control, _ = start(t, control.Config{Uploads: uploads, Outputs: control.Folders{Dir: outputRoot}})
	listener := httptest.NewServer(server.Handler())
	t.Cleanup(listener.Close)
	c, err = client.New(listener.URL)
	require.NoError(t, err)
	return c, outputRoot
}

func request(t *testing.T, c *client.Client, line, body string, headers ...string) (int, map[string]any) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequest(method, c.URL()+path, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer res.Body.Close()
	var answer map[string]any
	require.NoError(t, json.NewDecoder(res.Body).Decode(&answer), "every answer is JSON")
	return res.StatusCode, answer
}

const aJob = `{"id": "team/a", "cmd": "true", "env": {"KEY": "hunter2"}}`

func TestAJobsLifeThroughTheClient(t *testing.T) {
	c, _ := serve(t, "")
	list, err := c.Submit(t.Context(), "a.json", []byte(`{"id": "team/a", "cmd": "true", "tty": true}`))
	require.NoError(t, err)
	assert.Contains(t, list.Warnings[0], "a.json:1: tty")
	assert.Equal(t, client.Queued, list.Jobs[0].State)
	assert.DirExists(t, list.Jobs[0].OutputDir)

	waited := make(chan client.Job)
	go func() {
		job, err := c.Wait(t.Context(), "/team/a")
		assert.NoError(t, err)
		waited <- job
	}()
	killed, err := c.Kill(t.Context(), "team/a/")
	require.NoError(t, err)
	assert.Equal(t, client.Killed, killed.State)
	assert.Equal(t, killed, <-waited)

	_, err = c.Job(t.Context(), "x/../team/a", client.JobOptions{})
	require.ErrorContains(t, err, "is not a job's id")
	_, err = c.Job(t.Context(), "team/a?run=x", client.JobOptions{})
	require.ErrorContains(t, err, `there is no job "/team/a?run=x"`)
}

func TestAQueuedTaskHasEveryKeyOfTheContractAndNoEnv(t *testing.T) {
	c, _ := serve(t, "")
	_, answer := request(t, c, "POST /v1/jobs", aJob)
	text, err := json.Marshal(answer)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hunter2")
	assert.Equal(t, []any{map[string]any{
		"id": "", "role": "worker", "index": 0.0, "attempt": 1.0, "host": "", "state": "queued", "exitCode": nil,
		"reason": "", "message": "", "gpus": []any{}, "simulated": false, "report": nil, "gpusUsed": nil, "warnings": []any{},
	}}, answer["jobs"].([]any)[0].(map[string]any)["tasks"])
}

func TestBadRequests(t *testing.T) {
	c, outputRoot := serve(t, "")
	code, _ := request(t, c, "POST /v1/jobs", aJob)
	require.Equal(t, http.StatusCreated, code)
	for _, test := range []struct {
		line, body string
		headers    []string
		code       int
		says       string
	}{
		{"POST /v1/jobs", aJob, nil, 409, "job /team/a is still queued"},
		{"POST /v1/jobs?name=b.json", "{\n" + `"id": "b", "cmd": "true", "gpus": 0.5}`, nil, 400, "b.json:2: gpus"},
		{"POST /v1/jobs", strings.Repeat(" ", spec.MaxFileSize+1), nil, 413, "MiB"},
		{"POST /v1/previews", strings.Repeat(" ", spec.MaxFileSize+1), nil, 413, "MiB"},
		{"POST /v1/jobs", aJob, []string{"Content-Type", "text/plain"}, 415, "application/json"},
		{"GET /v1/jobs", "", []string{"Host", "rebound.example"}, 403, "loopback"},
		{"PUT /v1/jobs", aJob, nil, 405, "PUT"},
		{"GET /v2/apps", "", nil, 404, "/v1/jobs"},
		{"DELETE /v1/jobs/b", "", nil, 404, `no job "/b"`},
		{"GET /v1/jobs/team/a?run=x", "", nil, 404, `no run "x"`},
		{"GET /v1/jobs/team/a?wait=soon", "", nil, 400, "duration"},
		{"GET /v1/logs/x", "", nil, 404, `no task "x"`},
		{"GET /v1/logs/x?stream=../secret", "", nil, 400, "stdout or stderr"},
		{"GET /v1/logs/x?offset=-1", "", nil, 400, "whole numbers"},
		{"DELETE /v1/claims/GPU-1", "", nil, 404, "no task claims"},
	} {
		code, answer := request(t, c, test.line, test.body, test.headers...)
		assert.Equal(t, test.code, code, test.line)
		assert.Contains(t, answer["error"], test.says)
	}
	folders, err := os.ReadDir(outputRoot)
	require.NoError(t, err)
	assert.Len(t, folders, 1, "a refused job leaves no folder")
}

func TestATokenIsRequiredIfThereIsOne(t *testing.T) {
	c, _ := serve(t, "right")
	for _, c.Token = range []string{"", "wrong"} {
		_, err := c.Jobs(t.Context())
		require.ErrorContains(t, err, "TFMESOS_TOKEN")
	}
	code, answer := request(t, c, "GET /v1/jobs", "", "Authorization", "Bearer right", "Host", "scheduler.example")
	assert.Equal(t, http.StatusOK, code)
	assert.Equal(t, map[string]any{"jobs": []any{}}, answer)
}

func TestAKillByAnExperimentsRunIsRefused(t *testing.T) {
	c, _ := serve(t, "")
	list, err := c.SubmitWith(t.Context(), "a.json", []byte(aJob), client.SubmitOptions{Array: 2})
	require.NoError(t, err)
	_, err = c.KillAll(t.Context(), []client.JobRef{{ID: list.Jobs[0].ID, Run: list.Jobs[0].Experiments[1].Run}})
	assert.ErrorContains(t, err, "stop that one with kill --experiment 1")
}
