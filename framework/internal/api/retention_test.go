package api_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// endedAs is an endedRun whose results can be removed.
func endedAs(t *testing.T, state job.State, id string, seq uint64, file string) *job.Run {
	run := endedRun(t, id, seq, file)
	run.Result = &job.Result{State: state, At: time.Now().Add(-time.Hour)}
	return run
}

func TestARetryNeedsTheResultsOfTheRunThatItWillRead(t *testing.T) {
	for removed, status := range map[string]int{"failed": 201, "mended": 409} {
		reader := endedAs(t, job.Failed, "reader", 2, `{"id": "b", "cmd": "true", "dependencies": ["/a"]}`)
		reader.After = []job.Input{{Run: "failed"}}
		s := serveUsers(t, &api.Server{}, endedAs(t, job.Failed, "failed", 1, inImage), reader, endedAs(t, job.Succeeded, "mended", 3, inImage))
		s.expect(200, "ada", "DELETE /v1/outputs/a?run="+removed, "")
		s.expect(status, "ada", "POST /v1/retries/b", "")
	}
}

func TestARetryWhoseUploadHasGoneIsRefused(t *testing.T) {
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	run := endedAs(t, job.Failed, "r", 1, inImage)
	run.Spec.Upload = "gone"
	s := serveUsersUnder(t, control.Config{Uploads: uploads}, &api.Server{}, run)
	assert.Contains(t, s.expect(409, "ada", "POST /v1/retries/a", ""), "no longer kept")
}

func TestAReaderOfEventsLearnsThatResultsWereRemoved(t *testing.T) {
	for _, remove := range []func(shared){
		func(s shared) { s.expect(200, "ada", "DELETE /v1/outputs/a", "") },
		func(s shared) { _, _ = s.Control.ExpireResults() },
	} {
		config := control.Config{Results: results.New(results.Limits{KeepFor: time.Minute})}
		s := serveUsersUnder(t, config, &api.Server{}, endedAs(t, job.Failed, "r", 1, inImage))
		s.client.Token = s.tokens["ada"]
		next := batches(t, s.client, client.EventRequest{})
		assert.NotZero(t, next()[1].Job.Results.ExpiresAt)
		remove(s)
		s.expect(201, "ada", "POST /v1/jobs", aJob)
		shown, err := s.client.Job(t.Context(), "a", client.JobOptions{})
		require.NoError(t, err)
		assert.NotZero(t, shown.Results.RemovedAt)
		assert.Equal(t, shown, next()[0].Job)
	}
}

func TestEachRouteToARunIsForItsOwnerThoughTheIDHasPassedOn(t *testing.T) {
	adas, bobs := endedRun(t, "adas", 1, inImage, ""), endedAs(t, job.Failed, "bobs", 2, inImage)
	adas.Result.At, adas.Tasks[0].Attempts[0].ID, bobs.Spec.Owner = time.Now(), "a.adas-0-1", "bob"
	require.NoError(t, os.WriteFile(adas.OutputDir+"/model", nil, 0o600))
	s := serveUsers(t, &api.Server{}, adas, bobs)
	const board = `{"jobs": [{"id": "/a", "run": "ad"}]}`
	for line, body := range map[string]string{
		"GET /v1/outputs/a?run=ad": "", "GET /v1/output-files/a?run=ad&path=model": "", "GET /v1/output-archives/a?run=ad": "", "DELETE /v1/outputs/a?run=ad": "",
		"GET /v1/metrics/a?run=ad": "", "GET /v1/definitions/a?run=ad": "", "POST /v1/reruns/a?run=ad&resume=true": "", "POST /v1/boards": board,
		"GET /v1/events?job=a@ad&topic=logs": "", "POST /v1/events": `{"jobs": [{"id": "a", "run": "ad"}], "topics": ["logs"]}`,
		"GET /v1/files/a.adas-0-1": "", "GET /v1/file-lists/a.adas-0-1": "", "GET /v1/logs/a.adas-0-1?stream=stdout.timed": "", "GET /v1/tunnels/a.adas-0-1": "",
	} {
		s.expect(401, "nobody", line, body)
		assert.Contains(t, s.expect(403, "bob", line, body), "belongs to ada")
	}
	assert.Contains(t, s.expect(403, "bob", "POST /v1/boards", `{"jobs": [{"id": "/a"}], "task": "a.adas-0-1"}`), "belongs to ada")
	assert.NotContains(t, s.expect(200, "bob", "GET /v1/outputs", ""), "adas")
	assert.Contains(t, s.expect(403, "ada", "POST /v1/reruns/a?run=ad", ""), "belongs to bob")
	for _, line := range []string{"DELETE /v1/outputs/a?run=ad", "POST /v1/reruns/a?run=ad", "POST /v1/boards"} {
		assert.Contains(t, s.expect(403, "ada-ro", line, board), "read-only")
	}
	assert.Contains(t, s.expect(200, "ada-ro", "GET /v1/outputs/a?run=ad", ""), "model")
}

func TestASecretInAFilesNameReachesNoWarning(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/key", []byte("hunter2\n"), 0o600))
	run := endedRun(t, "r", 1, aJob, "")
	a := run.Tasks[0].Last()
	run.Result, run.CopyOutputs, a.ID, a.Copying, run.Spec.Roles[0].Secrets = nil, true, "a.r-0-1", true, []job.Secret{{File: "key"}}
	s := serveUsersUnder(t, control.Config{Rules: control.Rules{Secrets: secret.Store(dir)}}, &api.Server{}, run)
	require.NoError(t, s.Control.Copied(a, `"a?key=hunter2" has gone`, []string{`"b?key=hunter2" was open`}))
	assert.Contains(t, s.expect(200, "bob", "GET /v1/jobs/team/a", ""), `"b?key=[secret]" was open "a?key=[secret]" has gone`)
}
