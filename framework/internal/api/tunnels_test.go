package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
)

func TestATunnelIsForTheOwnerAndNoOtherSite(t *testing.T) {
	const line = "GET /v1/tunnels/a.run-0-1"
	ended := &job.Run{
		ID: "run", Spec: job.Spec{ID: "/a", Owner: "ada", Roles: []job.Role{{Name: "worker", Instances: 1}}}, Result: &job.Result{State: job.Succeeded},
		Tasks: []*job.Task{{Role: "worker", State: job.TaskFinished, Attempts: []*job.Attempt{{ID: "a.run-0-1", State: job.TaskFinished}}}},
	}
	s := serveUsers(t, &api.Server{Tunnels: &relay.Relay{}}, ended)
	s.expect(401, "nobody", line, "")
	assert.Contains(t, s.expect(403, "bob", line, ""), "belongs to ada")
	assert.Contains(t, s.expect(403, "ada-ro", line, ""), "read-only")
	assert.Contains(t, s.expect(426, "ada", line, ""), "proxy")
	s.expect(404, "root", "GET /v1/tunnels/other", "")

	for origin, want := range map[string]int{"https://example.com": 403, "http://127.0.0.1:1": 403, "null": 403, s.client.URL(): 409} {
		status, _ := request(t, s.client, line, "", "Authorization", "Bearer "+s.tokens["ada"], "Upgrade", "websocket", "Origin", origin)
		assert.Equal(t, want, status, origin)
	}
}
