package api_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

// shared is a server with users, on a cluster that never answers.
type shared struct {
	*api.Server
	t          *testing.T
	client     *client.Client
	tokens     map[string]string
	file       auth.File
	outputRoot string
}

var adasAccount = &job.Account{Name: "ada", IDs: "1000:100"}

func serveUsers(t *testing.T, server *api.Server, stored ...*job.Run) shared {
	return serveUsersUnder(t, control.Config{}, server, stored...)
}

func serveUsersUnder(t *testing.T, config control.Config, server *api.Server, stored ...*job.Run) shared {
	s, file := shared{Server: server, t: t, tokens: map[string]string{}}, auth.File(filepath.Join(t.TempDir(), auth.FileName))
	for name, record := range map[string]auth.Token{
		"ada": {User: "ada", Role: auth.User, RunAs: adasAccount}, "ada-ro": {User: "ada", Role: auth.Reader},
		"bob": {User: "bob", Role: auth.User}, "cy": {User: "Cy_D", Role: auth.User}, "root": {User: "root", Role: auth.Admin},
	} {
		var err error
		s.tokens[name], err = file.Create(&record)
		require.NoError(t, err)
	}
	s.Keyring, s.outputRoot, s.file = auth.NewKeyring(""), t.TempDir(), file
	config.Keyring, config.Outputs, config.Rules.Policy.OutputRoot = s.Keyring, control.Folders{Dir: s.outputRoot}, s.outputRoot
	require.NoError(t, s.Keyring.Follow(file, func(err error) { t.Error(err) }))
	s.Control, _ = start(t, config, stored...)
	listener := httptest.NewServer(s.Handler())
	t.Cleanup(listener.Close)
	var err error
	s.client, err = client.New(listener.URL)
	require.NoError(t, err)
	return s
}

// expect sends a request as a user, and returns the answer as text.
func (s shared) expect(status int, user, line, body string) string {
	s.t.Helper()
	code, answer := request(s.t, s.client, line, body, "Authorization", "Bearer "+s.tokens[user])
	assert.Equal(s.t, status, code, "%s as %q: %v", line, user, answer)
	return fmt.Sprint(answer)
}

func (s shared) stored(id string) job.Submission {
	found, err := s.Control.Records.Job(id, "")
	require.NoError(s.t, err)
	return found.Submission
}

func TestEachRouteAsksForItsRight(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	for _, line := range []string{"GET /v1/jobs", "GET /v1/jobs/a", "GET /v1/gpus", "GET /v1/logs/a", "POST /v1/jobs", "PUT /v1/jobs", "GET /no/such/route"} {
		s.expect(401, "nobody", line, aJob)
	}
	for _, line := range []string{"POST /v1/jobs", "DELETE /v1/jobs/a", "POST /v1/retries/a", "POST /v1/uploads", "POST /v1/pulls", "POST /v1/examinations", "POST /v1/examinations/full"} {
		assert.Contains(t, s.expect(403, "ada-ro", line, aJob), "read-only")
	}
	for _, line := range []string{
		"DELETE /v1/claims/g", "PUT /v1/disabled/g", "DELETE /v1/disabled/g", "PUT /v1/drained/h", "DELETE /v1/drained/h", "DELETE /v1/images", "POST /v1/pulls",
		"GET /v1/backup",
	} {
		assert.Contains(t, s.expect(403, "ada", line, `{"images": ["tf"], "keep": true}`), "only an admin")
	}
	s.expect(404, "root", "DELETE /v1/claims/g", "")
}

func TestMountsAndTheWaysToSendAToken(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"user": %q}`, auth.From(r.Context()).User)
	})
	s := serveUsers(t, &api.Server{Mounts: []api.Mount{
		{Pattern: "/open", Right: auth.None, Handler: echo}, {Pattern: "/read/", Right: auth.Read, Handler: echo}, {Pattern: "/unset", Handler: echo},
	}})
	s.expect(200, "nobody", "GET /open", "")
	s.expect(401, "nobody", "GET /read/a", "")
	s.expect(403, "ada-ro", "PUT /read/a", "")
	s.expect(403, "ada", "GET /unset", "")

	token, basic := s.tokens["bob"], func(text string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, header := range []string{"Bearer " + token, "bearer " + token, "token=" + token, basic("root:" + token), basic(token + ":")} {
		_, answer := request(t, s.client, "GET /read/a", "", "Authorization", header)
		assert.Equal(t, "bob", answer["user"], header)
	}
}

func TestOnlyItsOwnerOrAnAdminTouchesAJob(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	assert.Contains(t, s.expect(201, "ada", "POST /v1/jobs", aJob), "owner:ada")
	s.expect(200, "bob", "GET /v1/jobs/team/a", "")
	assert.Contains(t, s.expect(403, "bob", "DELETE /v1/jobs/team/a", ""), "belongs to ada")
	s.expect(403, "bob", "POST /v1/jobs", `{"id": "b", "cmd": "true", "dependencies": ["/team/a"]}`)
	s.expect(200, "ada", "DELETE /v1/jobs/team/a", "")

	s.expect(403, "bob", "POST /v1/jobs", aJob)
	s.expect(403, "bob", "POST /v1/retries/team/a", "{}")
	assert.Contains(t, s.expect(201, "root", "POST /v1/retries/team/a", "{}"), "owner:ada")
	again := s.stored("/team/a")
	assert.Equal(t, adasAccount, again.Spec().Roles[0].Account, "an admin's retry gives the job no more than it had")
	s.expect(200, "root", "DELETE /v1/jobs/team/a", "")

	mounting := fmt.Sprintf(`{"id": "m", "container": {"docker": {"image": "tf"}, "volumes": [{"hostPath": %q, "containerPath": "/o"}]}}`, again.OutputDir())
	s.expect(403, "bob", "POST /v1/jobs", mounting)
	s.expect(201, "ada", "POST /v1/jobs", mounting)
}

func TestOthersSeeNeitherALogNorItsEnd(t *testing.T) {
	attempt := &job.Attempt{ID: "a.1", State: job.TaskFailed, Outcome: job.Outcome{Message: "the end of stderr"}}
	s := serveUsers(t, &api.Server{}, &job.Run{
		ID: "1", Spec: job.Spec{ID: "/a", Owner: "ada", Roles: []job.Role{{Name: job.DefaultRole, Instances: 1}}}, Result: &job.Result{State: job.Failed},
		Tasks: []*job.Task{{Role: job.DefaultRole, State: job.TaskFailed, Attempts: []*job.Attempt{attempt}}},
	})
	s.expect(403, "bob", "GET /v1/logs/a.1", "")
	for _, line := range []string{"GET /v1/jobs", "GET /v1/jobs/a"} {
		for user, sees := range map[string]bool{"ada-ro": true, "root": true, "bob": false} {
			assert.Equal(t, sees, strings.Contains(s.expect(200, user, line, ""), attempt.Message), "%s as %s", line, user)
		}
	}
}

func TestEveryWayInPassesThePolicy(t *testing.T) {
	const plain, device = `{"id": "a", "container": {"docker": {"image": "tf"}}}`, `{"key": "device", "value": "/dev/nvidia0"}`
	s := serveUsers(t, &api.Server{}, &job.Run{
		ID: "1", Result: &job.Result{State: job.Failed},
		Spec: job.Spec{ID: "/old", Owner: "bob", Roles: []job.Role{{Container: &job.Container{Image: "tf", Privileged: true}}}},
	})
	for line, body := range map[string]string{
		"POST /v1/jobs": `{"id": "a", "cmd": "true", "tfmesos": {"roles": {"ps": {"container": {"docker": {"image": "tf", "parameters": [` + device + `]}}}}}}`,
		"POST /v1/jobs?dockerParameter=device=/dev/nvidia0": plain,
		"POST /v1/jobs?volume=/dev:/d":                      plain,
		"POST /v1/examinations?volume=/dev:/d":              plain,
		"POST /v1/retries/old":                              "{}",
	} {
		assert.Contains(t, s.expect(403, "bob", line, body), "GPU")
	}
	s.expect(403, "ada", "POST /v1/jobs", `{"id": "a", "cmd": "true", "user": "root"}`)
}

func TestAJobGetsOnlyItsOwnersSecrets(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"users/ada/key", "users/ada/both", "shared/both", "operator/key"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("hunter2"), 0o600))
	}
	s := serveUsersUnder(t, control.Config{Rules: control.Rules{Secrets: secret.Store(dir)}}, &api.Server{})
	wanting := func(id, source string) string {
		return fmt.Sprintf(`{"id": %q, "cmd": "true", "secrets": {"s": {"source": %q}}, "env": {"KEY": {"secret": "s"}}}`, id, source)
	}
	assert.Contains(t, s.expect(422, "bob", "POST /v1/jobs", wanting("b", "key")), "users/bob/key or shared/key")
	s.expect(422, "bob", "POST /v1/jobs", wanting("b", "users/ada/key"))
	s.expect(400, "bob", "POST /v1/jobs", wanting("b", "../ada/key"))
	for user, file := range map[string]string{"ada": "users/ada/both", "bob": "shared/both"} {
		s.expect(201, user, "POST /v1/jobs", wanting(user, "/both"))
		sub := s.stored("/" + user)
		assert.Equal(t, []job.Secret{{Source: "both", File: file, Variable: "KEY"}}, sub.Spec().Roles[0].Secrets)
	}
}

func TestOnlyItsOwnPageSubmitsToALoopbackServer(t *testing.T) {
	c, _ := serve(t, "")
	for _, headers := range [][]string{
		{"Origin", "https://other.test"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Host", "rebound.test", "Origin", "http://rebound.test", "Sec-Fetch-Site", "same-origin"}, {"Host", "localhost.rebound.test"},
	} {
		for _, line := range []string{"POST /v1/jobs", "DELETE /v1/jobs/team/a", "OPTIONS /v1/jobs"} {
			code, _ := request(t, c, line, aJob, headers...)
			assert.Contains(t, []int{403, 405}, code, "%s with %q", line, headers)
		}
	}
	for _, kind := range []string{"text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=a"} { // what a form can send
		code, _ := request(t, c, "POST /v1/jobs", aJob, "Content-Type", kind)
		assert.Equal(t, 415, code, kind)
	}
	code, _ := request(t, c, "POST /v1/jobs", aJob, "Origin", c.URL(), "Sec-Fetch-Site", "same-origin")
	assert.Equal(t, 201, code)
}

func TestAFullQueueTakesJobsAgainWhenSomeEnd(t *testing.T) {
	s := serveUsersUnder(t, control.Config{Rules: control.Rules{MaxQueuedTasks: 5}}, &api.Server{})
	const sweep = `{"id": "b", "cmd": "true", "tfmesos": {"sweep": {"A": [1, 2, 3]}}}`
	s.expect(201, "bob", "POST /v1/jobs", `{"id": "a", "cmd": "true", "instances": 3}`)
	assert.Contains(t, s.expect(429, "bob", "POST /v1/jobs", sweep), "3 tasks wait or run, these would add 3, and the server takes 5")
	s.expect(200, "bob", "DELETE /v1/jobs/a", "")
	s.expect(201, "bob", "POST /v1/jobs", sweep)
}

func TestAFloodSlowsOnlyItsSender(t *testing.T) {
	s := serveUsersUnder(t, control.Config{Rules: control.Rules{MaxRequestRate: 1}}, &api.Server{})
	for _, user := range []string{"nobody", "bob"} {
		codes := map[int]bool{}
		for i := 0; i < 1000 && !codes[429]; i++ {
			code, _ := request(t, s.client, "GET /v1/gpus", "", "Authorization", "Bearer "+s.tokens[user])
			codes[code] = true
		}
		assert.Contains(t, [][]int{{200, 429}, {401, 429}}, slices.Sorted(maps.Keys(codes)))
		s.expect(200, "ada", "GET /v1/gpus", "")
	}
	s.client.Token = s.tokens["bob"]
	_, err := s.client.Submit(t.Context(), "a.json", []byte(aJob))
	assert.NoError(t, err, "the client waits its turn, and sends the body again")
}

const aService = `{"id": "s", "cmd": "true", "tfmesos": {"restart": "always"}}`

func TestAnAdminTakesOverNoJobOfTheOperators(t *testing.T) {
	s := serveUsers(t, &api.Server{}, &job.Run{
		ID: "1", Result: &job.Result{State: job.Failed}, Spec: job.Spec{ID: "/old", Roles: []job.Role{{Cmd: "true"}}},
	}, storedService(t, ""))
	for line, id := range map[string]string{"POST /v1/retries/old": "/old", "POST /v1/restarts/s": "/s", "POST /v1/jobs?replace=true": "/s"} {
		s.expect(201, "root", line, aService)
		sub := s.stored(id)
		assert.Empty(t, sub.Spec().Owner, line)
	}
}

// storedService runs as no fixed account.
func storedService(t *testing.T, owner string) *job.Run {
	return &job.Run{ID: "2", Seq: 2, OutputDir: t.TempDir(), Spec: job.Spec{
		ID: "/s", Owner: owner, Restart: job.RestartAlways, Retries: job.Unlimited, Roles: []job.Role{{Name: job.DefaultRole, Cmd: "true"}},
	}}
}

func TestNoChangeToAServiceEscapesItsOwnersAccount(t *testing.T) {
	s := serveUsers(t, &api.Server{}, storedService(t, "ada"))
	for _, user := range []string{"ada", "root"} {
		assert.Contains(t, s.expect(409, user, "POST /v1/scales/s", `{"instances": 2}`), "restart it")
	}
	s.expect(201, "ada", "POST /v1/restarts/s", "{}")
	s.expect(200, "ada", "POST /v1/scales/s", `{"instances": 2}`)

	_, err := s.file.Revoke("ada")
	require.NoError(t, err)
	s.expect(201, "root", "POST /v1/jobs?replace=true", aService)
	sub := s.stored("/s")
	assert.Equal(t, adasAccount, sub.Spec().Roles[0].Account)
}

// late is a body that does something before it gives its text.
type late struct {
	io.Reader
	first func()
}

func (l late) Read(p []byte) (int, error) {
	l.first()
	return l.Reader.Read(p)
}

func TestABodyThatComesAfterItsTokenWasRevokedIsRefused(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	r := httptest.NewRequest(http.MethodPost, "/v1/jobs", late{strings.NewReader(aJob), func() { _, _ = s.file.Revoke("bob") }})
	r.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + s.tokens["bob"]}}
	reply := httptest.NewRecorder()
	s.Handler().ServeHTTP(reply, r)
	assert.Contains(t, reply.Body.String(), "revoked")
	s.expect(404, "root", "GET /v1/jobs/team/a", "")
}
