package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestCpTakesTheSandboxOfTheExperimentThatItNames(t *testing.T) {
	inFolder(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer any = client.Error{Message: "asked for " + r.URL.Path}
		if strings.HasPrefix(r.URL.Path, "/v1/jobs/") {
			job := client.Job{ID: "/sweep", State: client.Succeeded}
			for _, number := range []string{"0", "1"} {
				if wanted := r.URL.Query().Get("experiment"); wanted == "" || wanted == number {
					job.Tasks = append(job.Tasks, client.Task{Attempt: client.Attempt{ID: "task-of-" + number, Number: 1}})
				}
			}
			answer = client.JobList{Jobs: []client.Job{job}}
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	defer server.Close()
	_, _, stderr := run("", "cp /sweep:model.keras - --experiment 1 --server "+server.URL)
	assert.Contains(t, stderr, "asked for /v1/files/task-of-1")
}
