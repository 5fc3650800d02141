package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

func serviceRun(run string, state client.JobState, replacedBy string) client.Job {
	return client.Job{ID: "/a", Run: run, State: state, Service: &client.Service{Instances: 1, ReplacedBy: replacedBy}}
}

// serveInTurn answers each request with the next job. It returns the runs that were asked for.
func serveInTurn(t *testing.T, jobs ...client.Job) *[]string {
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked = append(asked, r.URL.Query().Get("run")); len(asked) > len(jobs) {
			http.Error(w, `{"error": "one request too many"}`, http.StatusConflict)
			return
		}
		assert.NoError(t, json.NewEncoder(w).Encode(client.JobList{Jobs: jobs[len(asked)-1 : len(asked)]}))
	}))
	t.Cleanup(server.Close)
	t.Setenv(cmdutil.ServerEnv, server.URL)
	return &asked
}

func TestLogsGoBackToTheOldRunWhenItsReplacementFails(t *testing.T) {
	inFolder(t)
	replaced, failed := serviceRun("old", client.Running, "new"), serviceRun("new", client.Failed, "")
	asked := serveInTurn(t, replaced, failed, serviceRun("old", client.Running, ""), serviceRun("old", client.Killed, ""))
	code, _, stderr := run("", "logs a -f")
	assert.Zero(t, code)
	assert.Equal(t, []string{"", "new", "", "old"}, *asked)
	assert.Contains(t, stderr, "/a failed; following the run that it was to replace")

	serveInTurn(t, replaced, failed)
	code, _, _ = run("", "wait --ready a")
	assert.Equal(t, cmdutil.ExitJobFailed, code, "what it waited for has failed")
}

func TestKillSaysSoIfARestartCameFirst(t *testing.T) {
	inFolder(t)
	serveInTurn(t, serviceRun("old", client.Running, ""), serviceRun("old", client.Running, "new"))
	code, _, stderr := run("", "kill a")
	assert.Equal(t, cmdutil.ExitBadInput, code)
	assert.Contains(t, stderr, "its new run goes on")
}

func TestAReplacementThatChangesNothingSaysSo(t *testing.T) {
	inFolder(t)
	serveInTurn(t, client.Job{ID: "/a", Unchanged: true})
	_, stdout, _ := run("", "submit good.json --replace")
	assert.Equal(t, "/a unchanged\n", stdout)
}
