package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/store"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

const operatorToken = "the operator's token"

// pretend is a cluster that runs nothing, and whose agent has no address. It says that a task runs, or has failed if its cmd is "false".
type pretend struct {
	engine.Cluster
	calls chan []msg.Call
}

func (p pretend) Send(calls []msg.Call) {
	select {
	case p.calls <- calls:
	default: // as if the connection had broken
	}
}

func (p pretend) Run(ctx context.Context, _ string, deliver func(msg.Event)) error {
	deliver(msg.Subscribed{FrameworkID: "f"})
	deliver(msg.Agents{Refused: true})
	for offers := 20; ; {
		select {
		case <-ctx.Done():
			return nil
		case calls := <-p.calls:
			for _, call := range calls {
				switch call := call.(type) {
				case msg.Revive:
					if offers--; offers > 0 { // a job may restart for ever
						free := placement.Resources{CPUs: 8000, Mem: 8_000_000, Ports: []placement.PortRange{{Begin: 1000, End: 1099}}}
						deliver(msg.Offers{Offers: []*placement.Offer{{ID: "o", Agent: &placement.Agent{ID: "agent", Hostname: "box"}, Free: free}}})
					}
				case msg.Kill:
					deliver(msg.Status{TaskID: call.TaskID, AgentID: "agent", State: job.TaskKilled})
				case msg.Accept:
					for _, launch := range call.Launches {
						status := msg.Status{TaskID: launch.TaskID, AgentID: "agent", State: job.TaskRunning}
						if launch.Role.Cmd == "false" {
							status.State, status.Outcome = job.TaskFailed, job.Outcome{ExitCode: new(1), Reason: "exited with code 1"}
						}
						deliver(status)
					}
				}
			}
		}
	}
}

// site is all that a server serves, over a pretended cluster.
type site struct {
	*App
	t      *testing.T
	logged *logtest.Hook
}

func newSite(t *testing.T, backups *store.Store, stored msg.Snapshot) site {
	log, logged := logtest.NewNullLogger()
	log.Level = logrus.ErrorLevel
	a := &App{config: Config{Log: log, Keyring: auth.NewKeyring(operatorToken)}, store: backups, done: make(chan struct{})}
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	a.mesos = mesos.NewClient(mesos.Config{
		Log: log, Executor: func(map[string]string) (url, digest string) { return "", "" }, UploadURL: uploads.URLPath, UploadKey: uploads.Key,
	})
	a.engine = engine.New(scheduler.New(scheduler.Config{}, stored), noStore{}, pretend{calls: make(chan []msg.Call, 1000)}, log)
	a.control = control.New(control.Config{Keyring: a.config.Keyring, Uploads: uploads, Outputs: control.Folders{Dir: t.TempDir()}, Rules: control.Rules{MaxQueuedTasks: 200}}, a.engine, stored)
	tunnels := &relay.Relay{AddressFor: func(string) (string, error) { return "", errors.ErrUnsupported }}
	a.Handler = a.contain(a.routes(stored, uploads, tunnels))
	a.run()
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return site{a, t, logged}
}

// send returns nil for what is no request. One that waits or streams is given up after a few seconds of the test's clock.
func (s site) send(line, kind string, body []byte) *httptest.ResponseRecorder {
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Second)
	defer cancel()
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(ctx, method, "http://localhost/"+strings.TrimPrefix(target, "/"), bytes.NewReader(body))
	if err != nil {
		return nil
	}
	r.Header.Set("Authorization", "Bearer "+operatorToken)
	r.Header.Set("Content-Type", kind)
	w := httptest.NewRecorder()
	s.Handler.ServeHTTP(w, r)
	synctest.Wait()
	return w
}

func openStore(t testing.TB) *store.Store {
	s, _, err := store.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

const jsonType = "application/json"

var (
	// existing are the jobs that each request meets: one of each kind.
	existing = []string{
		`{"id": "/team/web", "cmd": "serve", "instances": 2, "tfmesos": {"restart": "always"}}`,
		`{"id": "/db", "cmd": "true", "gpus": 1}`,
		`{"id": "/sweep", "cmd": "false", "tfmesos": {"sweep": {"LR": [1, 2]}}}`,
	}
	views = []string{
		"/v1/jobs", "/v1/summary", "/v1/summary/jobs", "/v1/gpus", "/v1/usage", "/v2/apps?embed=apps.tasks&embed=apps.counts",
		"/v2/groups", "/v2/tasks", "/v2/queue", "/v2/deployments", "/metrics", "/healthz",
	}
	anApp            = `{"id": "/team/new", "cmd": "true", "instances": 1, "dependencies": ["/db"], "env": {"A": "b"}, "tfmesos": {"check": "off"}}`
	marathonRequests = map[string]string{
		"GET /ping": "", "GET /v2/info": "", "GET /v2/leader": "", "GET /v2/events?event_type=status_update_event": "",
		"GET /v2/apps?label=a==b&id=web&cmd=s": "", "POST /v2/apps": anApp, "PUT /v2/apps": "[" + anApp + "]", "PATCH /v2/apps": `[{"id": "/team/web", "mem": 64}]`,
		"POST /v2/apps?force=true": `{"id": "/bad", "cmd": "true", "dependencies": ["/db"], "tfmesos": {"roles": [{}]}}`,
		"GET /v2/apps/team/web":    "", "PUT /v2/apps/team/web?force=true": `{"instances": 3}`, "PATCH /v2/apps/team/web": `{"cmd": "false"}`,
		"DELETE /v2/apps/team/web": "", "GET /v2/apps/team/*": "", "POST /v2/apps/team/web/restart": "", "GET /v2/apps/team/web/tasks": "",
		"DELETE /v2/apps/team/web/tasks?scale=true&host=box": "", "DELETE /v2/apps/team/web/tasks/TASK": "",
		"GET /v2/apps/team/web/versions": "", "GET /v2/apps/team/web/versions/2000-01-01T00:00:00.000Z": "",
		"GET /v2/groups/team": "", "POST /v2/groups": `{"id": "/g", "groups": [{"id": "h", "apps": [{"id": "a", "cmd": "true"}]}]}`,
		"PUT /v2/groups/team?force=true": `{"scaleBy": 2}`, "PUT /v2/groups/team?dryRun=true": `{"apps": [` + anApp + `]}`, "DELETE /v2/groups/team?force=true": "",
		"GET /v2/tasks?status=running": "", "POST /v2/tasks/delete?scale=true": `{"ids": ["TASK"]}`,
		"DELETE /v2/deployments/DEPLOYMENT": "", "DELETE /v2/queue/team/web/delay": "",
	}
)

// addRoutes seeds a request for each operation of the OpenAPI file, on each existing job, with each of its parameters.
func addRoutes(f *testing.F) {
	data, err := os.ReadFile("../../../docs/openapi.json")
	require.NoError(f, err)
	var file struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name, In string } }
	}
	require.NoError(f, json.Unmarshal(data, &file))
	require.NotEmpty(f, file.Paths)
	bodies := map[string]string{
		"scales": `{"instances": 3}`, "pulls": `{"images": ["tf"]}`, "drained": `{"evict": true}`, "disabled": `{"reason": "hot"}`, "examinations": `{}`,
	}
	for _, path := range slices.Sorted(maps.Keys(file.Paths)) {
		body, found := bodies[strings.Split(path+"/", "/")[2]]
		if !found {
			body = anApp
		}
		for _, method := range slices.Sorted(maps.Keys(file.Paths[path])) {
			line := strings.ToUpper(method) + " " + strings.NewReplacer("{task}", "TASK", "{host}", "box").Replace(path)
			on := func(id string) string { return regexp.MustCompile(`\{.*\}`).ReplaceAllString(line, id) }
			for _, line := range slices.Compact([]string{on("team/web"), on("db"), on("sweep")}) {
				f.Add(line, jsonType, []byte(body))
			}
			for _, parameter := range file.Paths[path][method].Parameters {
				if parameter.In == "query" {
					f.Add(on("sweep")+"?"+parameter.Name+"=1", jsonType, []byte(body))
				}
			}
		}
	}
}

// FuzzRoutes holds that no request is an internal error, and that none leaves a job which a view cannot show.
func FuzzRoutes(f *testing.F) {
	addRoutes(f)
	for _, line := range slices.Sorted(maps.Keys(marathonRequests)) {
		f.Add(line, jsonType, []byte(marathonRequests[line]))
	}
	f.Add("POST /v1/uploads", client.UploadType, []byte("\x1f\x8b"))
	backups := openStore(f)

	f.Fuzz(func(t *testing.T, line, kind string, body []byte) {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, backups, msg.Snapshot{})
			for _, file := range existing {
				require.Equal(t, http.StatusCreated, s.send("POST /v1/jobs", jsonType, []byte(file)).Code)
			}
			time.Sleep(2 * time.Second)
			web, err := s.control.Records.Job("/team/web", "")
			require.NoError(t, err)
			ids := strings.NewReplacer("TASK", web.Runs[0].Tasks[0].Last().ID, "DEPLOYMENT", web.Runs[0].Service.Deployment.ID)

			if w := s.send(ids.Replace(line), kind, []byte(ids.Replace(string(body)))); w != nil {
				assert.NotEqual(t, http.StatusInternalServerError, w.Code, w.Body)
			}
			time.Sleep(2 * time.Second)
			for _, view := range views {
				w := s.send("GET "+view, "", nil)
				assert.Equal(t, http.StatusOK, w.Code, "%s: %s", view, w.Body)
			}
			for _, entry := range s.logged.AllEntries() {
				t.Error(entry.Message, entry.Data["stack"])
			}
		})
	})
}

func TestAJobThatWasStoredWithNoRoleHasFailed(t *testing.T) {
	db := openStore(t)
	waits := job.Spec{ID: "/next", Dependencies: []string{"/bad"}, Roles: []job.Role{{Name: "worker"}}}
	require.NoError(t, db.Save(msg.Changes{Runs: []*job.Run{
		{ID: "b", Seq: 1, Submission: "b", Spec: job.Spec{ID: "/bad", Gang: true}},
		{ID: "n", Seq: 2, Submission: "n", Spec: waits, After: []job.Input{{Run: "b"}}},
	}}))
	stored, err := db.Load()
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, db, stored)
		for _, view := range views {
			assert.Equal(t, http.StatusOK, s.send("GET "+view, "", nil).Code, view)
		}
		assert.Contains(t, s.send("GET /v1/jobs/bad", "", nil).Body.String(), "names no role")
		assert.Contains(t, s.send("GET /v1/jobs/next", "", nil).Body.String(), "its dependency /bad ended failed")
	})
}
