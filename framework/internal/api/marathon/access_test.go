package marathon_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

func serveUsers(t *testing.T) (admin, ann, bob, reader site) {
	file, keyring := auth.File(filepath.Join(t.TempDir(), "tokens")), auth.NewKeyring("operator")
	tokens := map[string]string{}
	for user, role := range map[string]auth.Role{"ann": auth.User, "bob": auth.User, "reader": auth.Reader} {
		var err error
		tokens[user], err = file.Create(&auth.Token{User: user, Role: role})
		require.NoError(t, err)
	}
	require.NoError(t, keyring.Follow(file, func(err error) { t.Error(err) }))
	s := serve(t, keyring)
	return s.as("operator"), s.as(tokens["ann"]), s.as(tokens["bob"]), s.as(tokens["reader"])
}

func TestOnlyItsOwnerOrAnAdminChangesAnApp(t *testing.T) {
	admin, ann, bob, reader := serveUsers(t)
	version := ann.deploy(201, "POST /v2/groups", `{"id": "g", "apps": [`+app("a", "run", 1)+`], "groups": [{"id": "empty"}]}`).get("version")
	task := ann.tasks("g/a")[0]
	stuck := ann.do(200, "PUT /v2/apps/g/a", `{"cpus": 1000}`).get("deploymentId")
	before := ann.get("/v2/groups").String()
	for _, c := range [][2]string{
		{"PUT /v2/apps/g/a?force=true", `{"instances": 0}`},
		{"PUT /v2/apps/g/a?force=true", `{"version": "` + version + `"}`},
		{"PATCH /v2/apps?force=true", `[{"id": "g/a", "cmd": "mine"}]`},
		{"PUT /v2/apps/g/a?force=true&partialUpdate=false", app("g/a", "mine", 1)},
		{"POST /v2/apps/g/a/restart?force=true"},
		{"DELETE /v2/apps/g/a"},
		{"DELETE /v2/apps/g/a/tasks"},
		{"DELETE /v2/apps/g/a/tasks/" + task + "?scale=true&force=true"},
		{"POST /v2/tasks/delete", `{"ids": ["` + task + `"]}`},
		{"PUT /v2/groups/g?force=true", `{"scaleBy": 0}`},
		{"PUT /v2/groups/g?force=true", `{"apps": []}`},
		{"PUT /v2/groups/g?force=true", `{"apps": [` + app("a", "mine", 1) + `]}`},
		{"DELETE /v2/groups?force=true"},
		{"DELETE /v2/groups/g/empty"},
		{"DELETE /v2/deployments/" + stuck},
		{"DELETE /v2/deployments/" + stuck + "?force=true"},
		{"DELETE /v2/queue/g/a/delay"},
		{"POST /v1/scales/g/a", `{"instances": 0}`},
		{"POST /v1/restarts/g/a"},
		{"POST /v1/jobs?replace=true", `{"id": "g/a", "cmd": "mine", "tfmesos": {"restart": "always"}}`},
	} {
		bob.do(403, c[0], c[1])
		reader.do(403, c[0], c[1])
		ann.as("wrong").do(401, c[0], c[1])
	}
	assert.Equal(t, before, ann.get("/v2/groups").String())
	for _, path := range []string{"/v2/apps", "/v2/events", "/v2/info", "/ping"} {
		assert.Contains(t, ann.as("").do(401, "GET "+path, "").get("message"), "token")
	}
	reader.do(403, "POST /v2/apps", app("b", "run", 1))
	bob.do(403, "POST /v2/apps", `{"id": "b", "cmd": "run", "container": {"docker": {"image": "i"},
		"volumes": [{"hostPath": "/dev", "containerPath": "/dev", "mode": "RW"}]}}`)

	admin.deploy(200, "PUT /v2/apps/g/a?force=true", `{"cpus": 2}`)
	assert.Equal(t, "ann", admin.get("/v1/jobs/g/a").get("jobs.0.owner"))
}

func TestOthersSeeNoCommandOrVariableAndNobodyASecret(t *testing.T) {
	admin, ann, bob, _ := serveUsers(t)
	secrets := admin.secrets
	require.NoError(t, os.Mkdir(filepath.Join(secrets, "shared"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "shared", "key"), []byte("top-secret"), 0o600))
	next := bob.listen("")
	version := ann.do(201, "POST /v2/apps", `{"id": "a", "cmd": "run private", "cpus": 1000, "env": {"A": "private", "KEY": {"secret": "k"}},
		"secrets": {"k": {"source": "key"}}, "fetch": [{"uri": "https://me:top-secret@files.invalid/private"}],
		"healthChecks": [{"protocol": "COMMAND", "command": {"value": "check private"}}], "tfmesos": {"python": ["private"]}}`).get("version")

	everything := func(s site) string {
		var replies []string
		for _, path := range []string{"/v2/apps?embed=apps.tfmesos", "/v2/apps/a", "/v2/apps/a/versions/" + version, "/v2/groups", "/v2/queue"} {
			replies = append(replies, s.get(path).String())
		}
		return strings.Join(replies, "\n")
	}
	assert.NotRegexp(t, "private|top-secret", everything(bob)+last(next("api_post_event")).String())
	assert.Equal(t, "[]", bob.get("/v2/apps?cmd=private").get("apps"))
	assert.NotContains(t, everything(ann), "top-secret")
	assert.JSONEq(t, `{"A": "private", "KEY": {"secret": "k"}}`, ann.get("/v2/apps/a").get("app.env"))
}

func TestARevokedTokenGetsNoMoreEvents(t *testing.T) {
	file, keyring := auth.File(filepath.Join(t.TempDir(), "tokens")), auth.NewKeyring("operator")
	token, err := file.Create(&auth.Token{User: "ann", Role: auth.Reader})
	require.NoError(t, err)
	require.NoError(t, keyring.Follow(file, func(err error) { t.Error(err) }))
	s := serve(t, keyring)
	stream := s.as(token).open("GET /v2/events?event_type=api_post_event", "")
	defer stream.Body.Close()
	require.Equal(t, 200, stream.StatusCode)

	_, err = file.Revoke("ann")
	require.NoError(t, err)
	s.as("operator").do(201, "POST /v2/apps", app("a", "run", 0))
	rest, err := io.ReadAll(stream.Body)
	require.NoError(t, err, "the server ends the stream")
	assert.NotContains(t, string(rest), "event:")
}

func TestARequestWithTooManyAppsIsRefusedBeforeTheyAreRead(t *testing.T) {
	s := serve(t, nil)
	list := func(apps int) string { return "[" + strings.Repeat(`{"id": "a"},`, apps-1) + `{"id": "a"}]` }
	for line, body := range map[string]string{
		"PUT /v2/apps":    list(25_001),
		"POST /v2/groups": `{"id": "g", "apps": ` + list(1) + `, "groups": [{"id": "h", "apps": ` + list(25_000) + `}]}`,
	} {
		assert.Contains(t, s.do(422, line, body).String(), "may list 25000 apps")
	}
}
