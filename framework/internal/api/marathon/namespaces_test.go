package marathon_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func (s site) turnOnNamespaces(teams ...sharing.Team) {
	rules := *s.control.Rules()
	rules.Namespaces, rules.Sharing.Teams = true, teams
	require.NoError(s.t, s.control.Reconfigure(rules))
}

func TestAClientThatKnowsNoNamespacesWorksInItsUsers(t *testing.T) {
	admin, ann, bob, _ := serveUsers(t)
	ann.deploy(201, "POST /v2/groups", `{"id": "old", "apps": [`+app("a", "run", 1)+`]}`)
	admin.turnOnNamespaces()
	for name, user := range map[string]site{"/ann": ann, "/bob": bob} {
		assert.Equal(t, "/v2/apps"+name+"/web", user.deploy(201, "POST /v2/apps", app("/web", "run", 1)).header.Get("Location"))
		user.deploy(200, "PUT /v2/apps/web", `{"id": "/web", "instances": 2}`)
		user.deploy(200, "PUT /v2/apps", `[{"id": "web", "cmd": "other"}]`)
		user.deploy(200, "PUT /v2/apps/web", user.get("/v2/apps/web").get("app"))
		user.deploy(200, "DELETE /v2/apps/web/tasks/"+user.tasks("web")[0]+"?scale=true", "")
		assert.Equal(t, "1", admin.get("/v2/apps"+name+"/web").get("app.instances"))

		group := `{"id": "/g", "groups": [{"id": "/g/h", "apps": [` + app("/g/h/a", "run", 1) + `, {"id": "b", "cmd": "run", "dependencies": ["/g/h/a", "/web"]}]}]}`
		user.deploy(201, "POST /v2/groups", group)
		user.deploy(200, "PUT /v2/groups/g", group)
		user.deploy(200, "PUT /v2/groups/g", user.get("/v2/groups/g").String())
		assert.Equal(t, `["`+name+`/g/h/a","`+name+`/web"]`, user.get("/v2/apps/g/h/b").get("app.dependencies"))
		user.deploy(200, "DELETE /v2/groups/g", "")
	}
	for line, body := range map[string]string{
		"POST /v2/apps": app("/ann/new", "run", 1), "PUT /v2/apps/ann/web": `{"instances": 0}`, "POST /v2/groups": `{"id": "/ann/new", "apps": []}`,
	} {
		bob.do(403, line, body)
	}

	ann.deploy(200, "PUT /v2/groups/old", `{"apps": [`+app("a", "run", 2)+","+app("b", "run", 1)+`]}`)
	bob.deploy(201, "PUT /v2/apps/old/a", app("/old/a", "run", 1))
	assert.Equal(t, []string{"/ann/web", "/bob/old/a", "/bob/web", "/old/a", "/old/b"}, admin.get("/v2/apps").at("apps").each("id"))
}

func TestATeamMemberChangesAnAppAndTakesItOver(t *testing.T) {
	admin, ann, bob, _ := serveUsers(t)
	admin.turnOnNamespaces(sharing.Team{Name: "vision", Members: []string{"ann", "bob"}})
	private := ann.deploy(201, "POST /v2/apps", `{"id": "web", "cmd": "private"}`).get("version")
	ann.deploy(200, "PUT /v2/apps/web", `{"cmd": "run", "tfmesos": {"team": "vision"}}`)
	bob.do(403, "PUT /v2/apps/ann/web", `{"version": "`+private+`"}`)
	owner := func() string { return admin.records.Jobs()[0].Spec().Owner }
	bob.deploy(200, "PUT /v2/apps/ann/web", `{"instances": 2}`)
	assert.Equal(t, "ann", owner())
	bob.deploy(200, "PUT /v2/apps/ann/web", `{"cmd": "other"}`)
	assert.Equal(t, "bob", owner())
	ann.deploy(200, "DELETE /v2/apps/web", "")
}
