package marathon_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADependencyMayBeALiveGroup(t *testing.T) {
	s := serve(t, nil)
	s.deploy(201, "POST /v2/groups", `{"id": "shop/db", "apps": [`+app("a", "run", 1)+`, `+app("b", "run", 1)+`]}`)
	s.deploy(200, "PUT /v2/groups/shop/front", `{"dependencies": ["/shop/db"], "apps": [`+app("web", "run", 1)+`]}`)
	assert.Equal(t, `["/shop/db/a","/shop/db/b"]`, s.get("/v2/apps/shop/front/web").get("app.dependencies"))
}

func TestNothingIsLeftWaitingForADeletedDependency(t *testing.T) {
	s := serve(t, nil)
	s.deploy(200, "PUT /v2/apps", `[`+app("db", "run", 1)+`, `+app("web", "run", 1)+`]`)
	s.deploy(200, "PUT /v2/apps/web", `{"dependencies": ["/db"]}`)
	late := `{"id": "late", "cmd": "run", "dependencies": ["/db"]}`
	s.do(422, "PUT /v2/groups", `{"apps": [`+late+`]}`)
	s.deploy(200, "DELETE /v2/apps/db", "")

	for line, body := range map[string]string{"POST /v2/apps": late, "PUT /v2/apps/web": `{"cmd": "other"}`, "POST /v2/apps/web/restart": ""} {
		assert.Contains(t, s.do(422, line, body).get("details.0.errors.0"), "depends on /db, which is deleted", line)
	}
	s.deploy(200, "PUT /v2/apps/web", `{"cmd": "run", "instances": 2}`)
	s.deploy(200, "PUT /v2/apps", `[`+app("db", "run", 1)+`, `+late+`]`)
	s.deploy(200, "POST /v2/apps/web/restart", "")
	assert.Len(t, s.get("/v2/tasks?status=RUNNING").at("tasks").each("id"), 4)
}

// pick runs a job that a service depends on to its end, and returns its run.
func (s site) pick(cmd string) string {
	s.do(201, "POST /v1/jobs", `{"id": "pick", "cmd": "`+cmd+`"}`)
	return s.get("/v1/jobs/pick?wait=30s").get("jobs.0.run")
}

func TestOnlyAWholeDefinitionTakesNewInputs(t *testing.T) {
	s := serve(t, nil)
	input := func() string {
		web, err := s.records.Job("/web", "")
		require.NoError(t, err)
		return web.Runs[0].After[0].Run
	}
	whole := `{"dependencies": ["/pick"], ` + app("web", "run", 1)[1:]
	first := s.pick("finish")
	version := s.deploy(201, "POST /v2/apps", whole).get("version")
	second := s.pick("finish")
	require.NotEqual(t, first, second)

	s.deploy(200, "PUT /v2/apps/web", `{"env": {"A": "b"}}`)
	assert.Equal(t, first, input(), "a partial update")
	s.deploy(200, "POST /v2/apps/web/restart", "")
	assert.Equal(t, first, input(), "a restart")
	s.deploy(200, "PUT /v2/apps/web?partialUpdate=false", whole)
	assert.Equal(t, second, input(), "a whole definition")
	s.deploy(200, "PUT /v2/apps/web", `{"version": "`+version+`"}`)
	assert.Equal(t, first, input(), "a rollback")
}

func TestADeploymentFailsWithItsDependency(t *testing.T) {
	s := serve(t, nil)
	s.pick("finish")
	whole := `{"dependencies": ["/pick"], ` + app("web", "run", 1)[1:]
	s.deploy(201, "POST /v2/apps", whole)
	serving := s.tasks("web")

	s.do(201, "POST /v1/jobs", `{"id": "pick", "cmd": "run"}`)
	until := s.listen("")
	deployment := s.do(200, "PUT /v2/apps/web?partialUpdate=false", whole).get("deploymentId")
	assert.Equal(t, []string{deployment}, s.get("/v2/deployments").each("id"))
	s.do(200, "DELETE /v1/jobs/pick", "")
	events := until("deployment_failed")
	assert.Equal(t, deployment, events[len(events)-1].get("id"))
	assert.Empty(t, s.get("/v2/deployments").each("id"))
	assert.Equal(t, serving, s.tasks("web"))

	s.deploy(200, "PUT /v2/apps/web", `{"instances": 2}`)
	for _, event := range append(events, until("deployment_success")...) {
		assert.NotEqual(t, "app_terminated_event", event.get("eventType"))
	}
}
