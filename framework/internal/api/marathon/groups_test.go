package marathon_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGroupsLife(t *testing.T) {
	s := serve(t, nil)
	group := `{"id": "shop", "apps": [` + app("db", "db", 1) + `],
		"groups": [{"id": "front", "dependencies": ["/shop/db"], "apps": [` + app("web", "web", 2) + `]}, {"id": "empty"}]}`
	next := s.listen("?event_type=status_update_event&event_type=deployment_success")
	s.deploy(201, "POST /v2/groups", group)
	var order []string
	for _, event := range next("deployment_success") {
		if event.get("taskStatus") != "null" {
			order = append(order, event.get("appId"))
		}
	}
	assert.IsNonDecreasing(t, order, "the database is up before its dependants are launched")
	assert.Contains(t, s.do(409, "POST /v2/groups", group).get("message"), "already created")

	got := s.get("/v2/groups/shop")
	assert.Equal(t, []string{"/shop/empty", "/shop/front"}, got.at("groups").each("id"))
	assert.Equal(t, `["/shop/db"]`, got.get("groups.1.apps.0.dependencies"))
	assert.Equal(t, "[]", s.get("/v2/groups/shop?embed=group.groups").get("apps"))
	db := s.tasks("shop/db")

	s.deploy(200, "PUT /v2/groups/shop", group)
	s.deploy(200, "PUT /v2/groups/shop/front", `{"scaleBy": 1.5}`)
	assert.Len(t, s.tasks("shop/front/web"), 3)

	update := `{"groups": [{"id": "back", "apps": [` + app("cron", "cron", 1) + `]}]}`
	assert.JSONEq(t, `[{"action": "StartApplication", "app": "/shop/back/cron"}, {"action": "StopApplication", "app": "/shop/front/web"}]`,
		s.do(200, "PUT /v2/groups/shop?dryRun=true", update).get("steps.0.actions"))
	s.get("/v2/apps/shop/front/web")
	s.deploy(200, "PUT /v2/groups/shop", update)
	assert.Equal(t, []string{"/shop/back/cron", "/shop/db"}, s.get("/v2/apps").at("apps").each("id"))
	assert.Equal(t, db, s.tasks("shop/db"), "what did not change was not disturbed")

	s.deploy(200, "DELETE /v2/apps/shop/back/cron", "")
	s.get("/v2/groups/shop/back")
	s.deploy(200, "DELETE /v2/groups/shop", "")
	assert.Equal(t, "[]", s.get("/v2/groups").get("groups"))
}

func TestAGroupWithoutAppsDropsNothingInSilence(t *testing.T) {
	s := serve(t, nil)
	warnings := func(line, body string) []string { return s.deploy(200, line, body).header.Values("Warning") }
	refusal := func(body string) string { return s.do(422, "PUT /v2/groups/g", body).get("details.0.errors.0") }
	assert.Contains(t, refusal(`{"app": [`+app("a", "run", 1)+`]}`), `did you mean "apps"`)
	assert.Contains(t, refusal(`{"scaleby": 2}`), `did you mean "scaleBy"`)
	assert.Contains(t, refusal(`{"scaleBy": 2, "dryRun": true}`), "unknown key")
	assert.Contains(t, refusal(`{"env": {"A": "b"}}`), "each of the group's apps")
	assert.Regexp(t, `dependencies: ignored`, warnings("PUT /v2/groups/g", `{"dependencies": ["/db"]}`))
	nothingScaled := s.try("PUT /v2/groups/g", `{"scaleBy": 2}`)
	assert.Equal(t, 200, nothingScaled.status)
	assert.Empty(t, nothingScaled.header.Values("Warning"))
	assert.Empty(t, warnings("PUT /v2/groups", s.get("/v2/groups").String()))

	s.deploy(201, "POST /v2/apps", app("g/a", "run", 1))
	assert.Equal(t, "/dependencies", s.do(422, "PUT /v2/groups/g", `{"dependencies": ["/db"], "groups": []}`).get("details.0.path"))
}
