package marathon_test

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The bodies are go-marathon's, with its nulls and its empty strings.
func TestAnAppsLifeAsGoMarathonSendsIt(t *testing.T) {
	s := serve(t, nil)
	created := s.deploy(201, "POST /v2/apps", `{"id": "team/web", "cmd": "serve", "instances": 2, "cpus": 0.1, "gpus": 0.0, "ports": null,
		"dependencies": null, "env": {"A": "b"}, "healthChecks": [{"protocol": "HTTP", "path": "/", "portIndex": 0}]}`)
	assert.Equal(t, "/team/web", created.get("id"))
	assert.Equal(t, "/v2/apps/team/web", created.header.Get("Location"))
	assert.Equal(t, created.header.Get("Marathon-Deployment-Id"), created.get("deployments.0.id"))
	assert.Equal(t, "0", created.get("tasksRunning"))
	assert.Equal(t, "1.15", created.get("backoffFactor"))
	assert.Empty(t, created.header.Values("Warning"))
	assert.Equal(t, "An app with id [/team/web] already exists.", s.do(409, "POST /v2/apps", app("team/web", "other", 1)).get("message"))

	assert.Empty(t, s.do(422, "PUT /v2/apps/bad", `{"cmd": "serve", "dependencies": ["/bad"]}`).header.Get("Location"))
	assert.Empty(t, s.do(422, "POST /v2/groups", `{"id": "g", "apps": [{"id": "a", "cpus": -1}]}`).header.Get("Location"))

	got := s.get("/v2/apps//team/web").at("app")
	assert.Equal(t, []string{"2", "2", "[]"}, []string{got.get("tasksRunning"), got.get("tasksHealthy"), got.get("deployments")})
	assert.Equal(t, []string{"true", "true"}, got.at("tasks").each("healthCheckResults.0.alive"))
	assert.Equal(t, created.get("version"), got.get("tasks.0.version"))
	assert.Regexp(t, `^\[10\d\d\]$`, got.get("tasks.0.ports"))
	first := s.tasks("team/web")

	scaled := s.deploy(200, "PUT /v2/apps/team/web?force=true", `{"id": "/team/web", "instances": 3, "ports": null, "dependencies": null}`)
	assert.Equal(t, scaled.header.Get("Marathon-Deployment-Id"), scaled.get("deploymentId"))
	assert.Equal(t, first, s.tasks("team/web")[:2])
	assert.Equal(t, `{"A":"b"}`, s.get("/v2/apps/team/web").get("app.env"))

	derived := strings.ReplaceAll(first[0][:strings.LastIndex(first[0], ".")], "_", "/")
	assert.Equal(t, first[0], s.do(200, "DELETE /v2/apps/"+derived+"/tasks/"+first[0], "").get("task.id"))
	s.deploy(200, "DELETE /v2/apps/team/web/tasks/"+first[1]+"?scale=true", "")
	assert.Len(t, s.tasks("team/web"), 2)
	assert.NotContains(t, s.tasks("team/web"), first[1])

	before := s.tasks("team/web")
	s.deploy(200, "POST /v2/apps/team/web/restart", `{}`)
	assert.Len(t, s.tasks("team/web"), 2)
	assert.NotSubset(t, s.tasks("team/web"), before[:1])
	assert.Equal(t, "/team/web", s.do(200, "GET /v2/groups/team", `""`).get("apps.0.id"))
	folders, _ := os.ReadDir(s.outputRoot)
	assert.Len(t, folders, 1, "a service keeps its output folder")

	s.deploy(200, "DELETE /v2/apps/team/web", "")
	assert.Equal(t, "App '/team/web' does not exist", s.do(404, "GET /v2/apps/team/web", "").get("message"))
	assert.Equal(t, "[]", s.get("/v2/tasks").get("tasks"))
	assert.Equal(t, "pong", s.get("/ping").String())
	s.do(200, "HEAD /ping", "")
	assert.Equal(t, "framework", s.get("/v2/info").get("frameworkId"))
	assert.Equal(t, "http://"+s.get("/v2/leader").get("leader"), s.url)
}

func TestPutMergesUnlessToldNotToAndPatchNeverCreates(t *testing.T) {
	s := serve(t, nil)
	s.do(404, "PATCH /v2/apps/a", app("a", "one", 1))
	s.deploy(201, "PUT /v2/apps/a", app("a", "one", 2))
	s.deploy(200, "PATCH /v2/apps/a", `{"args": ["two"], "labels": {"k": "v"}, "cmd": null}`)
	got := s.get("/v2/apps/a").at("app")
	assert.Equal(t, []string{"null", `["two"]`, "2", "TCP"}, []string{got.get("cmd"), got.get("args"), got.get("instances"), got.get("healthChecks.0.protocol")})

	s.deploy(200, "PUT /v2/apps/a?partialUpdate=false", app("/a", "three", 1))
	assert.Equal(t, "{}", s.get("/v2/apps/a").get("app.labels"))

	s.do(422, "PUT /v2/apps", `[{"id": "a", "instances": 5}, {"id": "b", "cmd": "x", "gpus": 0.5}]`)
	assert.Len(t, s.tasks("a"), 1, "a request is carried out whole or not at all")
	s.deploy(200, "PUT /v2/apps", `[{"id": "a", "instances": 3}, `+app("b", "x", 1)+`]`)
	assert.Equal(t, []string{"3", "1"}, s.get("/v2/apps").at("apps").each("tasksRunning"))

	killed := s.do(200, "POST /v2/tasks/delete", `{"ids": ["nothing", "`+s.tasks("b")[0]+`"]}`)
	assert.Equal(t, []string{"/b"}, killed.at("tasks").each("appId"))
	s.deploy(200, "DELETE /v2/apps/a/tasks?scale=True&host=box", "")
	assert.Equal(t, "0", s.get("/v2/apps/a").get("app.instances"))
}

const loose = `{"id": "loose", "cmd": "run", "cpus": "0.5", "instances": 0, "env": {"N": 3, "B": true}, "labels": {"n": 1}, "envv": {}, "tty": true,
	"uris": ["https://me:hunter2@files.invalid/a.tgz?a=1&b=2"], "constraints": [["hostname", "unique"]], "taskKillGracePeriodSeconds": "5",
	"container": {"docker": {"image": "i", "network": "bridge", "forcePullImage": "yes", "portMappings": [{"containerPort": "+80"}]}},
	"healthChecks": [{"path": "/up", "intervalSeconds": 5.0}], "upgradeStrategy": {"maximumOverCapacity": "0"}, "tfmesos": {"check": "off"}}`

func TestAnAppThatIsReadAndSentBackDoesNotChange(t *testing.T) {
	s := serve(t, nil)
	created := s.deploy(201, "POST /v2/apps", loose)
	assert.Contains(t, strings.Join(created.header.Values("Warning"), "\n"), "tty: ignored")
	s.deploy(201, "POST /v2/apps", app("plain", "run", 1))

	got := s.get("/v2/apps/loose").at("app")
	assert.JSONEq(t, `{"type": "DOCKER", "volumes": [], "docker": {"image": "i", "network": "BRIDGE", "forcePullImage": true, "privileged": false,
		"portMappings": [{"containerPort": 80, "protocol": "tcp"}]}}`, got.get("container"))
	assert.JSONEq(t, `{"N": "3", "B": "true"}`, got.get("env"))
	assert.NotRegexp(t, "hunter2|tfmesos|envv", got.String())

	for _, id := range []string{"loose", "plain"} {
		before := s.get("/v2/apps/" + id).get("app")
		s.deploy(200, "PUT /v2/apps/"+id, before)
		s.deploy(200, "PUT /v2/apps/"+id+"?partialUpdate=false", before)
		s.deploy(200, "PUT /v2/groups", s.get("/v2/groups").String())
		assert.Equal(t, before, s.get("/v2/apps/"+id).get("app"))
	}
	assert.Equal(t, "off", s.get("/v2/apps/loose?embed=app.tfmesos").get("app.tfmesos.check"))
}

func TestVersionsAndRollbacks(t *testing.T) {
	s := serve(t, nil)
	first := s.deploy(201, "POST /v2/apps", app("a", "one", 1)).get("version")
	second := s.deploy(200, "PUT /v2/apps/a", `{"instances": 2}`).get("version")
	third := s.deploy(200, "PUT /v2/apps/a", `{"cmd": "two"}`).get("version")
	assert.JSONEq(t, `["`+third+`", "`+second+`", "`+first+`"]`, s.get("/v2/apps/a/versions").get("versions"))
	then := s.get("/v2/apps/a/versions/" + second)
	assert.Equal(t, []string{"one", "2", first}, []string{then.get("cmd"), then.get("instances"), then.get("versionInfo.lastConfigChangeAt")})
	s.do(404, "GET /v2/apps/a/versions/2001-01-01T00:00:00.000Z", "")
	s.do(422, "PUT /v2/apps/a", `{"version": "`+first+`", "cmd": "more"}`)

	s.deploy(200, "PUT /v2/apps/a", `{"version": "`+first+`"}`)
	assert.Equal(t, "one", s.get("/v2/apps/a").get("app.cmd"))
	assert.Len(t, s.tasks("a"), 1)

	stuck := s.do(200, "PUT /v2/apps/a", `{"cmd": "sick"}`).get("deploymentId")
	listed := s.get("/v2/deployments").at("0")
	assert.Equal(t, stuck, listed.get("id"))
	assert.JSONEq(t, `[{"actions": [{"action": "RestartApplication", "app": "/a"}]}]`, listed.get("steps"))
	assert.Equal(t, stuck, s.do(409, "PUT /v2/apps/a", `{"instances": 5}`).get("deployments.0.id"))
	s.do(409, "DELETE /v2/apps/a?force=false", "")
	s.deploy(200, "DELETE /v2/deployments/"+stuck, "")
	assert.Equal(t, "one", s.get("/v2/apps/a").get("app.cmd"))
	s.do(404, "DELETE /v2/deployments/"+stuck, "")

	s.deploy(200, "DELETE /v2/deployments/"+s.do(201, "POST /v2/apps", app("b", "sick", 1)).get("deployments.0.id"), "")
	s.do(404, "GET /v2/apps/b", "")
	s.do(202, "DELETE /v2/deployments/"+s.do(201, "POST /v2/apps", app("b", "sick", 1)).get("deployments.0.id")+"?force=true", "")
	assert.Equal(t, "[]", s.get("/v2/deployments").String())
	assert.Equal(t, "sick", s.get("/v2/apps/b").get("app.cmd"))
}

func TestTheQueueSaysWhatWaitsAndWhy(t *testing.T) {
	s := serve(t, nil)
	attempts := func(count int) {
		s.await(func() bool {
			crashing, _ := s.records.Job("/crash", "")
			run := crashing.Runs[0]
			return run.Tasks[0].Launches == count && run.Tasks[0].Last().State.Ended()
		})
	}
	s.do(201, "POST /v2/apps", `{"id": "huge", "cmd": "run", "cpus": 100, "instances": 2}`)
	s.do(201, "POST /v2/apps", `{"id": "crash", "cmd": "crash", "backoffSeconds": 200}`)
	attempts(1)
	queue := s.get("/v2/queue").at("queue")
	assert.Equal(t, []string{"/crash", "/huge"}, queue.each("app.id"))
	assert.Equal(t, []string{"1", "2"}, queue.each("count"))
	assert.Equal(t, []string{"false", "true"}, queue.each("delay.overdue"))
	assert.Contains(t, queue.get("1.processedOffersSummary.reason"), "100")
	assert.Equal(t, "exited with code 1", s.get("/v2/apps/crash").get("app.lastTaskFailure.message"))

	s.do(204, "DELETE /v2/queue/crash/delay", "")
	attempts(2)
	s.do(404, "DELETE /v2/queue/nothing/delay", "")
}

func TestFiltersAndEmbeds(t *testing.T) {
	s := serve(t, nil)
	s.deploy(200, "PUT /v2/apps", `[{"id": "x/tasks/a", "cmd": "Serve", "labels": {"team": "vision", "a b": "c,d"}},
		{"id": "x/b", "cmd": "board", "labels": {"team": "speech"}}, {"id": "c", "cmd": "serve"}]`)
	for query, want := range map[string]string{
		"id=X/": "/x/b /x/tasks/a", "cmd=sERV": "/c /x/tasks/a", "label=team": "/x/b /x/tasks/a", "label=team==vision": "/x/tasks/a",
		"label=team != vision": "/x/b", "label=team in (speech, text)": "/x/b", "label=team notin (speech),team": "/x/tasks/a",
		`label=a\ b==c\,d`: "/x/tasks/a",
	} {
		key, text, _ := strings.Cut(query, "=")
		assert.Equal(t, want, strings.Join(s.get("/v2/apps?"+key+"="+url.QueryEscape(text)).at("apps").each("id"), " "), query)
	}
	assert.Len(t, s.get("/v2/apps/x/*").at("apps").each("id"), 2)
	assert.Equal(t, "Serve", s.get("/v2/apps/x/tasks/a").get("app.cmd"))
	assert.Equal(t, "null", s.get("/v2/apps").get("apps.0.tasks"))
	embedded := s.get("/v2/apps?embed=apps.tasks&embed=apps.taskStats").at("apps.0")
	assert.Equal(t, "TASK_RUNNING", embedded.get("tasks.0.state"))
	assert.Equal(t, "1", embedded.get("taskStats.withLatestConfig.stats.counts.running"))
	assert.Len(t, s.get("/v2/tasks?status=running").at("tasks").each("id"), 3)
	assert.Empty(t, s.get("/v2/tasks?status=staging").at("tasks").each("id"))
}

func TestJobFilesAreSafeFromMarathonsClients(t *testing.T) {
	s := serve(t, nil)
	s.deploy(201, "POST /v1/jobs", `[{"id": "train", "cmd": "train"},
		{"id": "board", "cmd": "board hunter2", "env": {"KEY": "hunter2"}, "tfmesos": {"restart": "always"}}]`)
	assert.Equal(t, []string{"/board"}, s.get("/v2/apps").at("apps").each("id"))
	shown := s.get("/v2/apps/board").get("app")
	assert.NotContains(t, shown, "hunter2")
	s.do(409, "PUT /v2/apps/board", shown)
	s.do(409, "PUT /v2/apps/board?partialUpdate=false", shown)
	s.do(409, "PUT /v2/groups", s.get("/v2/groups").String())
	s.deploy(200, "PUT /v2/apps/board", `{"instances": 2}`)
	s.do(409, "PUT /v2/apps/train", app("train", "other", 1))
	s.deploy(200, "DELETE /v2/groups", "")
	assert.Equal(t, []string{"running", "killed"}, s.get("/v1/jobs").at("jobs").each("state"))
}

func TestBadInputGetsMarathonsErrors(t *testing.T) {
	s := serve(t, nil)
	s.deploy(201, "POST /v2/apps", app("a", "run", 1))
	for _, c := range []struct {
		line, body    string
		status        int
		message, path string
	}{
		{"POST /v2/apps", `{"id": `, 400, "Invalid JSON", ""},
		{"POST /v2/apps", strings.Repeat("[", 200_000), 400, "Invalid JSON", ""},
		{"POST /v2/apps", `"` + strings.Repeat("a", 5<<20) + `"`, 413, "larger than", ""},
		{"POST /v2/apps", `[]`, 422, "Invalid JSON", "/"},
		{"POST /v2/apps", `{"id": "b", "cmd": "x", "cpus": "many"}`, 422, "Invalid JSON", "/cpus"},
		{"POST /v2/apps", `{"id": "b", "cmd": "x", "gpus": 1, "gpus": 2}`, 422, "Invalid JSON", "/gpus"},
		{"POST /v2/apps", `{"id": "B_", "cmd": "x"}`, 422, "Object is not valid", "/id"},
		{"POST /v2/apps", `{"id": "b", "cmd": "x", "constraints": [["hostname", "NEAR"]]}`, 422, "Object is not valid", "/constraints(0)"},
		{"POST /v2/apps", `{"id": "b", "cmd": "x", "dependencies": ["/none"]}`, 422, "Object is not valid", "/dependencies"},
		{"POST /v2/apps", `{"id": "g", "apps": [{"id": "b", "cmd": "x"}]}`, 422, "Object is not valid", "/"},
		{"PUT /v2/apps/a", `{"instances": 2000000000000}`, 422, "Object is not valid", "/"},
		{"PUT /v2/apps/a", `{"instances": 1.5}`, 422, "Invalid JSON", "/instances"},
		{"PUT /v2/apps/a", `{"id": "b"}`, 422, "Object is not valid", "/id"},
		{"PUT /v2/apps/a", `{"upgradeStrategy": {"minimumHealthCapacity": 2}}`, 422, "Invalid JSON", "/upgradeStrategy/minimumHealthCapacity"},
		{"PUT /v2/apps/a", `{"tfmesos": {"restart": "never"}}`, 409, "only a service", ""},
		{"PUT /v2/apps/a?force=perhaps", `{}`, 400, "true or false", ""},
		{"DELETE /v2/apps/a/tasks?scale=true&wipe=true", "", 400, "scale and wipe", ""},
		{"DELETE /v2/apps/a/tasks/a.none", "", 404, "Task 'a.none' does not exist", ""},
		{"POST /v2/tasks/delete", `{"ids": 1}`, 422, "Invalid JSON", "/ids"},
		{"GET /v2/apps?label=a=b", "", 400, "label selector", ""},
		{"POST /v2/groups", `{"id": "Bad"}`, 422, "Object is not valid", "/id"},
		{"POST /v2/groups", `{"id": "a"}`, 409, "An app with the path", ""},
		{"POST /v2/groups", `{"id": "g", "apps": [{"id": "/elsewhere", "cmd": "x"}]}`, 422, "Object is not valid", "/apps(0)/id"},
		{"POST /v2/groups", strings.Repeat(`{"id": "g", "groups": [`, 1000) + strings.Repeat("]}", 1000), 422, "Object is not valid", "/groups(0)"},
		{"GET /v2/groups/none", "", 404, "Group '/none' does not exist", ""},
		{"DELETE /v2/leader", "", 405, "does not take", ""},
		{"GET /v2/eventSubscriptions", "", 404, "/v2/events", ""},
	} {
		answer := s.do(c.status, c.line, c.body)
		assert.Contains(t, answer.get("message"), c.message, "%.80s", c.body)
		if c.path != "" {
			assert.True(t, strings.HasPrefix(answer.get("details.0.path"), c.path), "%.300s", answer)
			assert.NotEqual(t, "null", answer.get("details.0.errors.0"))
		}
	}
	assert.Equal(t, []string{"/a"}, s.get("/v2/apps").at("apps").each("id"))
}

var writes = []string{
	"POST /v2/apps", "PUT /v2/apps", "PATCH /v2/apps", "PUT /v2/apps/g/a?force=true", "PATCH /v2/apps/g/a?force=true",
	"POST /v2/groups", "PUT /v2/groups/g?force=true", "PUT /v2/groups?dryRun=true", "POST /v2/tasks/delete?scale=true",
}

func FuzzNoBodyGetsA5xx(f *testing.F) {
	for _, body := range []string{
		loose, app("g/a", "run", 1), "[" + app("b", "run", 0) + "]", `{"id": "g", "apps": [` + app("a", "run", 1) + `], "groups": [{"id": "h"}]}`,
		`{"scaleBy": 1e300}`, `{"version": 1}`, `{"ids": []}`, `{"tfmesos": 3}`, `{"id": {}}`, `{"id": "..", "apps": [null]}`, `null`, ``,
		`{"id": "g/gang", "cmd": "run", "tfmesos": {"roles": {"chief": {}, "ps": {}}}}`, `{"id": "s", "cmd": "run", "tfmesos": {"sweep": {"A": [1, 2]}}}`,
	} {
		f.Add(body)
	}
	s := serve(f, nil)
	f.Fuzz(func(t *testing.T, body string) {
		s.t = t
		s.try("PUT /v2/groups?force=true", `{"apps": [], "groups": [{"id": "g", "groups": [], "apps": [`+app("a", "run", 0)+`]}]}`)
		for _, line := range writes {
			require.Less(t, s.try(line, body).status, http.StatusInternalServerError, line)
			s.get("/v2/groups?embed=group.groups&embed=group.apps.tasks")
		}
		s.get("/v2/queue")
	})
}

func TestAnEmptyListClearsEitherSpelling(t *testing.T) {
	s := serve(t, nil)
	s.deploy(201, "POST /v2/apps", `{"id": "a", "cmd": "run", "instances": 0, "uris": ["file:///a"], "ports": [0, 0], "container": {}}`)
	s.deploy(200, "PUT /v2/apps/a", s.get("/v2/apps/a").get("app"))
	s.deploy(200, "PUT /v2/apps/a?partialUpdate=false", `{"cmd": "run", "instances": 0, "uris": ["file:///a"], "ports": [0, 0]}`)
	s.deploy(200, "PUT /v2/apps/a", `{"fetch": [], "portDefinitions": []}`)
	got := s.get("/v2/apps/a").at("app")
	assert.Equal(t, []string{"[]", "[]", "null"}, []string{got.get("fetch"), got.get("portDefinitions"), got.get("ports")})
}

func TestAnArraysExperimentsDoNotRestart(t *testing.T) {
	s := serve(t, nil)
	s.do(201, "POST /v2/apps", `{"id": "a", "cmd": "run", "tfmesos": {"array": 3, "maxParallel": 1}}`)
	assert.JSONEq(t, `{"array": 3, "maxParallel": 1}`, s.get("/v2/apps/a?embed=app.tfmesos").get("app.tfmesos"))
}

func TestAnAppWithAListOfEmptyRolesIsRefused(t *testing.T) {
	s := serve(t, nil)
	assert.Equal(t, "/tfmesos/roles", s.do(422, "POST /v2/apps", `{"id": "/bad", "cmd": "true", "tfmesos": {"roles": [{}]}}`).get("details.0.path"))
	s.do(422, "POST /v2/apps", `{"id": "/bad", "cmd": "true", "tfmesos": {"restart": ""}}`)
	assert.Equal(t, "[]", s.get("/v2/apps").get("apps"))
}
