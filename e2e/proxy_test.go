package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// behind returns what runs commands through a proxy. Its handler is given the one that passes a request on to the server.
func (s *server) behind(proxy func(w http.ResponseWriter, r *http.Request, pass http.Handler)) func(args ...string) *process {
	target, err := url.Parse(s.api.URL())
	require.NoError(s.t, err)
	pass := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { proxy(w, r, pass) }))
	s.t.Cleanup(front.Close)
	return func(args ...string) *process {
		return tfmesos(s.t, s.cluster.dir, []string{"TFMESOS_SERVER=" + front.URL}, args...)
	}
}

func TestARedirectNeverTurnsAChangeIntoARead(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	s.submit(c.app("/live", "sleep 1000", 0).with("tfmesos.check", "off"))
	var status atomic.Int64
	run := s.behind(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, s.api.URL()+r.URL.RequestURI(), int(status.Load()))
	})

	status.Store(http.StatusMovedPermanently)
	assert.Contains(t, run("run", "--", "false").expect(3).stderr.String(), "a redirect to "+s.api.URL())
	assert.Contains(t, run("kill", "/live").expect(3).stderr.String(), "a redirect to "+s.api.URL())
	assert.Len(t, run("ls", "--output", "json").expect(0).jobs(), 1)

	status.Store(http.StatusPermanentRedirect)
	assert.Contains(t, run("kill", "/live").expect(0).stdout.String(), "/live killed")
}

func TestAJobWhoseAnswerIsLostRunsOnceThoughTheServerRestarts(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	var lost atomic.Bool
	accepted, restarted := make(chan struct{}), make(chan struct{})
	run := s.behind(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodPost || lost.Swap(true) {
			pass.ServeHTTP(w, r)
			return
		}
		pass.ServeHTTP(httptest.NewRecorder(), r)
		close(accepted)
		select {
		case <-restarted:
		case <-t.Context().Done():
		}
		http.Error(w, "<html>Gateway Time-out</html>", http.StatusGatewayTimeout)
	})

	starts := filepath.Join(c.dir, "starts")
	submit := run(append([]string{"submit", "--wait", "--output", "json"}, c.files(c.app("/once", "echo start >> "+starts, 0).with("tfmesos.check", "off"))...)...)
	<-accepted
	first := s.result("/once", client.Succeeded) // so its id is free again
	s.stop(syscall.SIGKILL)
	s.restart()
	close(restarted)

	assert.Equal(t, first.Run, submit.expect(0).jobs()[0].Run)
	assert.Contains(t, submit.stderr.String(), "/once: ")
	assert.Equal(t, "start\n", read(t, starts))
}

func TestKillLaunchesNoneOfTheJobsThatItNames(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 1})
	s := c.serve()
	var apps []app
	kill := []string{"kill", "--output", "json"}
	for i := range 20 {
		id := fmt.Sprint("/job", i)
		apps, kill = append(apps, c.app(id, "exec sleep 1000", 1).with("tfmesos.check", "off")), append(kill, id)
	}
	s.submit(apps...)
	s.awaitRunning("/job0")
	for i, job := range s.run(kill...).expect(0).jobs() {
		assert.Equal(t, client.Killed, job.State)
		assert.Equal(t, i == 0, job.Tasks[0].ID != "", "whether %s was launched", job.ID)
	}
}

func TestLogsFollowAServiceThroughARestartAndAScaling(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	const script = `trap 'echo "bye $MESOS_TASK_ID"; exit' TERM; echo "hello $MESOS_TASK_ID"; while :; do sleep 0.05; done`
	s.submit(c.app("/web", script, 0).with("tfmesos", app{"restart": "always", "check": "off"}))
	first := runningIDs(s.ready("wait", "--ready", "/web"), false)[0]
	logs, wait := s.run("logs", "/web", "-f"), s.run("wait", "/web")
	logs.awaitOutput("hello " + first)
	wait.awaitOutput("started on")

	second := runningIDs(s.ready("restart", "/web", "--wait"), false)[0]
	logs.awaitOutput("hello " + second)
	third := runningIDs(s.ready("scale", "/web", "2", "--wait"), false)[1]
	logs.awaitOutput(`\[worker:1\] hello ` + third)
	s.ready("scale", "/web", "1", "--wait")
	assert.False(t, wait.ended(), "a restart does not end the service")
	s.run("kill", "/web").expect(0)

	wait.expect(1)
	logs.expect(0)
	for _, id := range []string{first, second, third} {
		assert.Equal(t, 1, strings.Count(logs.stdout.String(), "bye "+id+"\n"), logs.stdout.String())
	}
	assert.Regexp(t, `(?s)/web was restarted or updated.*following the new task of /web worker:0, `+second+`.*/web killed`, logs.stderr.String())
}
