package pull

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

const retries, throttledRetries = 2, 5

var digest = "sha256:" + strings.Repeat("ab", 32)

func newPuller(env run.Env, request *pb.Pull) *puller {
	return &puller{engine: docker.New(env), request: request,
		pace: pace{report: time.Millisecond, stall: fixture.Patience, backoff: make([]time.Duration, retries), throttled: make([]time.Duration, throttledRetries)}}
}

func ignore(*pb.PullProgress) {}

// A fakeEngine has the image once a pull has returned true.
type fakeEngine struct {
	has   atomic.Bool
	pulls atomic.Int32
}

func (e *fakeEngine) puller(t *testing.T, request *pb.Pull, pull func(http.ResponseWriter, *http.Request) bool) *puller {
	return newPuller(run.Env{"DOCKER_HOST": fixture.Engine(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/images/create" {
			e.pulls.Add(1)
			e.has.Store(pull(w, r))
		} else if !e.has.Load() {
			http.NotFound(w, r)
		}
	})}, request)
}

func send(w http.ResponseWriter, id, status string, current, total int) {
	fmt.Fprintf(w, `{"id": %q, "status": %q, "progressDetail": {"current": %d, "total": %d}}`+"\r\n", id, status, current, total)
	w.(http.Flusher).Flush()
}

func failing(status int, message string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(status)
		key := map[bool]string{true: "error", false: "message"}[status == http.StatusOK]
		_ = json.NewEncoder(w).Encode(map[string]string{key: message})
		return false
	}
}

func assertCause(t *testing.T, outcome *pb.Outcome, cause cause.Code, words string) {
	t.Helper()
	require.NotNil(t, outcome)
	assert.Equal(t, string(cause), outcome.Cause, outcome.Reason)
	assert.Contains(t, outcome.Reason, words)
	assert.Contains(t, outcome.Reason, "; ", "a reason ends with its fix")
	assert.NotContains(t, outcome.Reason, "\n")
}

func TestExactlyOneVersionIsPulled(t *testing.T) {
	for name, want := range map[string][2]string{
		"tf":                      {"tf", "latest"},
		"reg.test:5000/a/tf":      {"reg.test:5000/a/tf", "latest"},
		"docker.io/library/tf:2":  {"tf", "2"},
		"reg.test/tf@" + digest:   {"reg.test/tf", digest},
		"reg.test/tf:2@" + digest: {"reg.test/tf", digest},
	} {
		var e fakeEngine
		assert.Nil(t, e.puller(t, &pb.Pull{Image: name, Login: &pb.Login{}}, func(_ http.ResponseWriter, r *http.Request) bool {
			assert.Equal(t, url.Values{"fromImage": {want[0]}, "tag": {want[1]}}, r.URL.Query())
			assert.Empty(t, r.Header.Get("X-Registry-Auth"))
			return true
		}).run(t.Context(), ignore))
		assert.EqualValues(t, 1, e.pulls.Load())
	}
}

func TestWhatCannotBePulled(t *testing.T) {
	var e fakeEngine
	pull := func(name string) *pb.Outcome {
		return e.puller(t, &pb.Pull{Image: name, Force: true}, nil).run(t.Context(), ignore)
	}
	for _, name := range []string{"", "Upper", "a b", "../info", "a?tag=b"} {
		assertCause(t, pull(name), cause.ImageNotPulled, "is not the name of an image")
	}
	assertCause(t, pull(digest), cause.ImageNotFound, "an id cannot be pulled")
	e.has.Store(true)
	assert.Nil(t, pull(digest))
	assert.Zero(t, e.pulls.Load())
}

func TestCauses(t *testing.T) {
	const (
		head   = `Head "https://reg.test/v2/unauthorized/manifests/1": `
		hub    = "pull access denied for reg.test/unauthorized, repository does not exist or may require 'docker login': denied: requested access to the resource is denied"
		stream = http.StatusOK
	)
	login := &pb.Login{Username: "user", Password: "secret"}
	for _, c := range []struct {
		status   int
		message  string
		request  *pb.Pull
		cause    cause.Code
		words    string
		attempts int
	}{
		{500, head + "no basic auth credentials", &pb.Pull{}, cause.LoginRequired, "`registries` or `dockerConfig`", 1},
		{500, head + "unauthorized: <html>\n401</html>", &pb.Pull{LoginProblem: "the helper is missing"}, cause.LoginRequired, "the helper is missing", 1},
		{500, head + "unauthorized: incorrect username or password", &pb.Pull{Login: login}, cause.WrongPassword, "reg.test rejected", 1},
		{500, head + "denied: denied", &pb.Pull{Login: login}, cause.WrongPassword, "rejected", 1},
		{500, "failed to authorize: failed to fetch oauth token: unexpected status: 401 Unauthorized", &pb.Pull{Login: login}, cause.WrongPassword, "rejected", 1},
		{404, hub, &pb.Pull{}, cause.ImageNotFound, "or keeps it private", 1},
		{404, hub, &pb.Pull{Login: login}, cause.ImageNotFound, "a login that may read it", 1},
		{404, hub, &pb.Pull{LoginProblem: "the helper is missing"}, cause.LoginRequired, "the helper is missing", 1},
		{404, "manifest for reg.test/unauthorized:1 not found: manifest unknown", &pb.Pull{}, cause.ImageNotFound, "correct the name and tag", 1},
		{404, `failed to resolve reference "reg.test/unauthorized:1": reg.test/unauthorized:1: not found`, &pb.Pull{}, cause.ImageNotFound, "correct the name", 1},
		{404, "no matching manifest for linux/arm64 in the manifest list entries: not found", &pb.Pull{}, cause.ImageNotPulled, "architecture", 1},
		{500, head + "dial tcp: connect: connection refused", &pb.Pull{}, cause.ImageNotPulled, "that it is up", 1},
		{500, head + "x509: certificate signed by unknown authority", &pb.Pull{}, cause.ImageNotPulled, "certs.d", 1},
		{stream, "write /var/lib/docker/tmp/x: no space left on device", &pb.Pull{}, cause.ImageNotPulled, "disk", 1},
		{stream, "failed to register layer: open /etc/x: permission denied", &pb.Pull{Login: login}, cause.ImageNotPulled, "Docker's log", 1},
		{500, head + "received unexpected HTTP status: 503 Service Unavailable", &pb.Pull{}, cause.ImageNotPulled, "503", 1 + retries},
		{stream, "unexpected EOF", &pb.Pull{}, cause.ImageNotPulled, "connection", 1 + retries},
		{500, "toomanyrequests: Rate exceeded", &pb.Pull{}, cause.ImageNotPulled, "fewer agents", 1 + throttledRetries},
		{stream, "TOOMANYREQUESTS: retry-after: 801µs, allowed: 44000/minute", &pb.Pull{}, cause.ImageNotPulled, "fewer agents", 1 + throttledRetries},
		{429, head + "unexpected status: 429 Too Many Requests", &pb.Pull{}, cause.ImageNotPulled, "fewer agents", 1 + throttledRetries},
		{500, "toomanyrequests: You have reached your unauthenticated pull rate limit.", &pb.Pull{}, cause.ImageNotPulled, "quota", 1},
		{500, "429 Too Many Requests - Server message: toomanyrequests: Data limit exceeded", &pb.Pull{}, cause.ImageNotPulled, "quota", 1},
		{502, "something new", &pb.Pull{}, cause.ImageNotPulled, "something new", 1 + retries},
	} {
		var e fakeEngine
		c.request.Image = "reg.test/unauthorized:1"
		assertCause(t, e.puller(t, c.request, failing(c.status, c.message)).run(t.Context(), ignore), c.cause, c.words)
		assert.EqualValues(t, c.attempts, e.pulls.Load(), c.message)
	}
}

func TestNoEngine(t *testing.T) {
	for _, force := range []bool{false, true} {
		p := newPuller(run.Env{"DOCKER_HOST": "unix://" + fixture.SocketPath(t)}, &pb.Pull{Image: "tf", Force: force})
		assertCause(t, p.run(t.Context(), ignore), cause.NoDocker, "Docker is not")
	}
}

func TestABrokenPullIsRetried(t *testing.T) {
	var e fakeEngine
	assert.Nil(t, e.puller(t, &pb.Pull{Image: "tf"}, func(w http.ResponseWriter, _ *http.Request) bool {
		send(w, "a", "Downloading", 1, 2)
		if e.pulls.Load() == 1 {
			panic(http.ErrAbortHandler)
		}
		return e.pulls.Load() > 2 // the second ends well, with no image
	}).run(t.Context(), ignore))
	assert.EqualValues(t, 3, e.pulls.Load())
}

func TestAThrottledPullGoesOnAfterOtherRetriesWouldHaveEnded(t *testing.T) {
	var e fakeEngine
	assert.Nil(t, e.puller(t, &pb.Pull{Image: "tf"}, func(w http.ResponseWriter, r *http.Request) bool {
		return e.pulls.Load() > throttledRetries || failing(http.StatusInternalServerError, "toomanyrequests: Rate exceeded")(w, r)
	}).run(t.Context(), ignore))

	pauses := map[time.Duration]bool{}
	for range 20 {
		pause := jitter(time.Minute)
		assert.InDelta(t, time.Minute, pause, float64(30*time.Second))
		pauses[pause] = true
	}
	assert.Greater(t, len(pauses), 1, "agents do not retry in step")
}

func TestProgressIsReportedWhenItChanges(t *testing.T) {
	reports := make(chan string, 100)
	var e fakeEngine
	p := e.puller(t, &pb.Pull{Image: "tf"}, func(w http.ResponseWriter, _ *http.Request) bool {
		assert.Equal(t, "0/0", <-reports)
		send(w, "old", "Already exists", 0, 0)
		send(w, "a", "Downloading", 10, 100)
		assert.Equal(t, "10/100", <-reports)
		send(w, "b", "Waiting", 0, 0)
		send(w, "b", "Downloading", 5, 50)
		assert.Equal(t, "15/150", <-reports)
		send(w, "a", "Download complete", 0, 0)
		assert.Equal(t, "105/150", <-reports)
		send(w, "a", "Extracting", 1, 100)
		return true
	})
	assert.Nil(t, p.run(t.Context(), func(p *pb.PullProgress) { reports <- fmt.Sprint(p.DoneBytes, "/", p.TotalBytes) }))
	assert.Empty(t, reports)
}

func TestProgressWaitsForItsPause(t *testing.T) {
	var e fakeEngine
	p := e.puller(t, &pb.Pull{Image: "tf"}, func(w http.ResponseWriter, _ *http.Request) bool {
		for i := range 1000 {
			send(w, "a", "Downloading", i, 1000)
		}
		return true
	})
	p.pace.report = time.Hour
	reports := 0
	assert.Nil(t, p.run(t.Context(), func(*pb.PullProgress) { reports++ }))
	assert.Equal(t, 1, reports)
}

func TestAStallFailsEvenIfTheEngineRepeatsItself(t *testing.T) {
	var e fakeEngine
	p := e.puller(t, &pb.Pull{Image: "tf", Force: true}, func(w http.ResponseWriter, r *http.Request) bool {
		for r.Context().Err() == nil {
			send(w, "a", "Downloading", 1, 2)
		}
		return false
	})
	p.pace.stall = 200 * time.Millisecond
	assertCause(t, p.run(t.Context(), ignore), cause.ImageNotPulled, "no progress for 200ms")
	assert.LessOrEqual(t, e.pulls.Load(), int32(1))
}

func TestStoppingCutsABackoffShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var e fakeEngine
	p := e.puller(t, &pb.Pull{Image: "tf"}, func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.WriteString(w, `{"error": "unexpected EOF"}`)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		cancel()
		return false
	})
	p.pace.backoff = []time.Duration{time.Hour}
	assertCause(t, p.run(ctx, ignore), cause.ImageNotPulled, "unexpected EOF")
}

func TestNoSecretIsEchoed(t *testing.T) {
	login := &pb.Login{Server: "reg.test", Username: "$oauthtoken", Password: `s3cr3t "<&>?~ é`, IdentityToken: "t0ken/+"}
	asJSON, err := json.Marshal(login.Password)
	require.NoError(t, err)
	basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
	var e fakeEngine
	outcome := e.puller(t, &pb.Pull{Image: "reg.test/tf", Login: login}, func(w http.ResponseWriter, r *http.Request) bool {
		header := r.Header.Get("X-Registry-Auth")
		text, _ := base64.URLEncoding.DecodeString(header)
		assert.JSONEq(t, `{"serveraddress": "reg.test", "username": "$oauthtoken", "identitytoken": "t0ken/+", "password": `+string(asJSON)+`}`, string(text))
		return failing(500, fmt.Sprintf(`unauthorized: %s %q %s %s %s %s %s Bearer b3arer "https://cdn.test/blob?sig=s1gned" end`,
			login.Password, login.Password, asJSON, url.QueryEscape(login.Password), login.IdentityToken, basic, header))(w, r)
	}).run(t.Context(), ignore)
	assertCause(t, outcome, cause.WrongPassword, `https://cdn.test/blob?[hidden]" end`)
	for _, secret := range []string{"s3cr3t", "t0ken", "b3arer", basic[:20], docker.AuthHeader(login)[:20]} {
		assert.NotContains(t, outcome.String(), secret)
	}
}
