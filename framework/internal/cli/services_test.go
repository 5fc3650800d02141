package cli

import (
	"encoding/json"
	"fmt"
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

// serveInTurn answers each request with the next job. It returns what each asked for events of.
func serveInTurn(t *testing.T, jobs ...client.Job) *[]string {
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked = append(asked, r.URL.Query().Get("job")); len(asked) > len(jobs) {
			http.Error(w, `{"error": "one request too many"}`, http.StatusConflict)
			return
		}
		job, err := json.Marshal(jobs[len(asked)-1])
		assert.NoError(t, err)
		if r.URL.Path == "/v1/events" {
			w.Header().Set("Content-Type", client.EventsType)
			fmt.Fprintf(w, "event: job\ndata: %s\n\nevent: bookmark\ndata: {}\n\n", job)
		} else {
			fmt.Fprintf(w, `{"jobs": [%s]}`, job)
		}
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
	assert.Equal(t, []string{"", "/a@new", "", "/a@old"}, *asked)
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
