package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

const webhookKey = "a key of at least twenty-four bytes"

func webhookSignature(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(webhookKey))
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// delivery is a webhook as its receiver gets it.
type delivery struct {
	ID, Body string `json:"-"`
	Type     string
	Data     struct {
		ID, GPU, Reason, RolledBackTo string
		Simulated                     bool
	}
}

// receiver takes signed webhooks, unless it is down, and drops the repeats.
type receiver struct {
	*httptest.Server
	down atomic.Bool

	mu      sync.Mutex
	taken   []delivery
	repeats int
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || r.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		d := delivery{ID: request.Header.Get("webhook-id"), Body: string(body)}
		assert.Equal(t, webhookSignature(d.ID, request.Header.Get("webhook-timestamp"), body), request.Header.Get("webhook-signature"))
		assert.NoError(t, json.Unmarshal(body, &d))
		r.mu.Lock()
		defer r.mu.Unlock()
		if slices.Contains(r.taken, d) {
			r.repeats++
		} else {
			r.taken = append(r.taken, d)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) deliveries() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.taken)
}

// await returns the first delivery of that type about a job or a GPU.
func (r *receiver) await(t testing.TB, eventType, name string) (found delivery) {
	t.Helper()
	await(t, eventType+" of "+name, func() bool {
		return slices.ContainsFunc(r.deliveries(), func(d delivery) bool { found = d; return d.Type == eventType && d.Data.ID+d.Data.GPU == name })
	}, func() string { return fmt.Sprint(r.deliveries()) })
	return found
}

// webhook returns an entry for the config file, whose secret was saved on Windows.
func (c *cluster) webhook(url string) app {
	c.write("webhook-secret", "\ufeffwhsec_"+base64.StdEncoding.EncodeToString([]byte(webhookKey))+"\r\n")
	return app{"url": url, "secretFile": "webhook-secret"}
}

func TestNoWebhookIsLostOverTwentyKills(t *testing.T) {
	t.Parallel()
	const kills, jobsPerKill = 20, 6
	c, up, down := newCluster(t, onProcesses, agentGPUs{}), newReceiver(t), newReceiver(t)
	down.down.Store(true)
	s := c.serve("--config", c.config("config.json", app{"webhooks": []app{c.webhook(up.URL), c.webhook(down.URL + "/hidden?key=hidden")}}))
	for kill := range kills {
		var batch []app
		for i := range jobsPerKill {
			batch = append(batch, c.strictApp(fmt.Sprintf("/job-%d-%d", kill, i), fmt.Sprintf("sleep 0.0%d; exit %d", 2*i, i%2), 0).with("mem", 64))
		}
		s.submit(batch...)
		// The kill follows one job's end, while the others are ending too.
		s.awaitJob(batch[kill%3]["id"].(string), "to end", func(job client.Job) bool { return job.State.Ended() })
		s.stop(syscall.SIGKILL)
		assert.NotContains(t, s.stderr.String(), "hidden")
		if kill == kills-1 {
			down.down.Store(false)
		}
		s.restart()
	}

	var jobs []client.Job
	await(t, "every job to end", func() bool {
		list, err := s.api.Jobs(t.Context())
		require.NoError(t, err)
		jobs = list.Jobs
		return !slices.ContainsFunc(jobs, func(job client.Job) bool { return !job.State.Ended() })
	})
	require.Len(t, jobs, kills*jobsPerKill)
	want, got := map[string][]string{}, map[string][]string{}
	for _, job := range jobs {
		if !job.Tasks[0].StartedAt.IsZero() {
			want[job.ID] = []string{"job.started"}
		}
		want[job.ID] = append(want[job.ID], "job."+string(job.State))
		up.await(t, "job."+string(job.State), job.ID)
		down.await(t, "job."+string(job.State), job.ID)
	}
	for _, d := range up.deliveries() {
		got[d.Data.ID] = append(got[d.Data.ID], d.Type)
	}
	assert.Equal(t, want, got, "each event, under one id")
	assert.Equal(t, up.deliveries(), down.deliveries(), "in one order")
	up.Close()
	t.Logf("%d webhooks of %d jobs; %d came again", len(up.deliveries()), len(jobs), up.repeats)
}

func TestAFaultyCardIsToldOnceAcrossRestartsAndSoIsItsRepair(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t, onProcesses, agentGPUs{count: 2}), newReceiver(t)
	s := c.serve("--config", c.config("config.json", app{"webhooks": c.webhook(r.URL).with("events", "gpu.*,host.*")}))
	s.onlyAgent()
	card := c.changeGPUs("--fault", "0=lost")[0]
	s.submit(c.strictApp("/trips", "true", 1).with("instances", 2))
	faulty := r.await(t, "gpu.faulty", card)
	assert.True(t, faulty.Data.Simulated)
	assert.Contains(t, faulty.Data.Reason, "Unable to determine the device handle")

	s.stop(syscall.SIGKILL)
	s.restart()
	s.awaitConditions("faulty", "")
	s.stop(syscall.SIGKILL)
	c.changeGPUs("--repair", "0")
	s.restart()
	healthy := r.await(t, "gpu.healthy", card)
	assert.Equal(t, []delivery{faulty, healthy}, r.deliveries())
}

func TestAFailedRolloutIsToldOnceAndEndsNoJob(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t, onProcesses, agentGPUs{}), newReceiver(t)
	s := c.serve("--config", c.config("config.json", app{"webhooks": c.webhook(r.URL).with("events", []string{"rollout.failed", "job.failed", "job.killed"})}))
	first := s.submit(c.service("one", 1, 0))[0]
	letPass(t, first, "one")
	s.ready("wait", "--ready", "/serving")
	s.send(c.service("two", 1, 0).with("tfmesos.rolloutTimeout", "1s"), "--replace", "--wait").expect(1)
	s.awaitJob("/serving", "to have one instance", func(job client.Job) bool { return len(job.Tasks) == 1 })
	s.run("kill", "/serving").expect(0)

	killed, failed := r.await(t, "job.killed", "/serving"), r.await(t, "rollout.failed", "/serving")
	assert.Equal(t, []delivery{failed, killed}, r.deliveries())
	assert.Equal(t, first.Run, failed.Data.RolledBackTo)
	assert.Contains(t, failed.Data.Reason, "not ready within its tfmesos.rolloutTimeout of 1s")
}

// newChat returns a mock of an incoming webhook. It refuses its first message.
func newChat(t *testing.T) (url string, messages <-chan string) {
	taken, tries := make(chan string, 10), atomic.Int32{}
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var message struct{ Text string }
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&message))
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		} else {
			taken <- message.Text
		}
	}))
	t.Cleanup(chat.Close)
	return chat.URL + "/hidden", taken
}

func TestTheExampleReceiverTellsAChatChannel(t *testing.T) {
	t.Parallel()
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("there is no python3 on PATH")
	}
	c := newCluster(t, onProcesses, agentGPUs{})
	chatURL, messages := newChat(t)
	c.write("chat-url", chatURL+"\r\n")
	address := "127.0.0.1:" + freePort(t)
	config := c.config("config.json", app{"webhooks": c.webhook("http://" + address)})
	listen := func() *process {
		p := start(t, exec.Command(python, "../examples/webhook/receiver.py", "--port", address[len("127.0.0.1:"):],
			"--secret-file", c.dir+"/webhook-secret", "--chat-url-file", c.dir+"/chat-url", "--state", c.dir+"/seen.db"))
		p.awaitOutput("listening on")
		return p
	}
	example, s := listen(), c.serve("--config", config)
	s.submit(c.app("/fine", "true", 0), c.app("/broken", "exit 3", 0))
	await(t, "a message", func() bool { return len(messages) > 0 })
	assert.Regexp(t, "^A job has failed\n```\nid: /broken\nrun: \\w+\nreason: the command exited with code 3\n```$", <-messages)
	assert.NotContains(t, example.stderr.String(), "hidden")

	body := []byte(`{"type": "gpu.faulty", "data": {"host": "gpu-1", "simulated": true, "reason": "<!channel> @all ` + "```" + ` [a](b) &"}}`)
	post := func(at time.Time, sent []byte) int {
		request, err := http.NewRequest(http.MethodPost, "http://"+address, bytes.NewReader(sent))
		require.NoError(t, err)
		timestamp := fmt.Sprint(at.Unix())
		request.Header = http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {"v1,old " + webhookSignature("msg_1", timestamp, body)}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	assert.Equal(t, http.StatusUnauthorized, post(time.Now(), bytes.ToUpper(body)))
	assert.Equal(t, http.StatusUnauthorized, post(time.Now().Add(-time.Hour), body))
	assert.Equal(t, http.StatusNoContent, post(time.Now(), body))
	example.stop(syscall.SIGKILL)
	listen()
	assert.Equal(t, http.StatusNoContent, post(time.Now(), body))
	require.Len(t, messages, 1)
	assert.Equal(t, "A GPU is faulty (simulated GPUs)\n```\nhost: gpu-1\nreason: &lt;!channel&gt; @\u200ball ''' [a](b) &amp;\n```", <-messages)
}
