package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheListOfJobsIsFiltered(t *testing.T) {
	c, _ := serve(t, "")
	request(t, c, "POST /v1/jobs", `[{"id": "a", "cmd": "true"}, {"id": "b", "cmd": "true"}]`)
	request(t, c, "DELETE /v1/jobs/b", "")
	for query, want := range map[string][]any{"": {"/a", "/b"}, "state=killed": {"/b"}, "state=failed": nil, "id=a": {"/a"}, "q=B": {"/b"}, "owner=ada": nil} {
		var ids []any
		_, answer := request(t, c, "GET /v1/jobs?"+query, "")
		for _, job := range answer["jobs"].([]any) {
			ids = append(ids, job.(map[string]any)["id"])
		}
		assert.Equal(t, want, ids, query)
	}
	for _, query := range []string{"state=FAILED", "state=failed;owner=ada", "state=%zz"} {
		code, _ := request(t, c, "GET /v1/jobs?"+query, "")
		assert.Equal(t, http.StatusBadRequest, code, query)
	}
}

func TestEveryRouteWarnsOfAnUnknownParameter(t *testing.T) {
	send := exampleServer(t)
	endless := map[string]string{"getEvents": "&job=none"}
	for _, op := range operations {
		method, path, _ := strings.Cut(op.route, " ")
		reply := send(method, pathParameter.ReplaceAllString(path, "none")+"?bo%0D%0Agus=1"+endless[op.id])
		if assert.Len(t, reply.Header().Values("Warning"), 1, op.route) {
			assert.Contains(t, reply.Header().Get("Warning"), `299 - "the parameter \"bo\\r\\ngus\" is unknown`)
		}
	}
}

func TestWhatARequestSaysToNoEffectDrawsAWarning(t *testing.T) {
	send := exampleServer(t)
	reply := send("POST", `/v1/jobs?aray=3&set=A=1&set=A=2 {"id": "sweep", "cmd": "true"}`)
	require.Len(t, reply.Header().Values("Warning"), 1)
	assert.Contains(t, reply.Body.String(), "aray", "a submission also has it among its warnings")

	for line, says := range map[string]string{
		"GET /v1/jobs?state=failed&state=killed":                   "only the first counts",
		"GET /v1/results/sweep?sort=metrics.loss":                  "to sort by",
		`POST /v1/scales/team/web {"instances": 2, "force": true}`: `the field \"force\"`,
		`POST /v1/restarts/team/web {"upload": "x"}`:               `the field \"upload\"`,
	} {
		method, example, _ := strings.Cut(line, " ")
		assert.Contains(t, send(method, example).Header().Get("Warning"), says)
	}
	assert.Empty(t, send("GET", "/v1/results/sweep?sort=-params.A").Header().Get("Warning"))
	assert.Len(t, send("GET", "/v1/gpus?"+strings.Join(strings.Split("abcdefghijklmnop", ""), "&")).Header().Values("Warning"), 8)
}
