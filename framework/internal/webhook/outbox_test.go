package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/store"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// giveUp only keeps a broken test from hanging.
const giveUp = time.Minute

// request is one that has reached a receiver, which waits for its answer.
type request struct {
	id, host string
	answer   chan int
}

func listen(t *testing.T, name string, events ...string) (Receiver, <-chan request) {
	requests := make(chan request)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Data healthData }
		data, _ := io.ReadAll(r.Body)
		assert.NoError(t, json.Unmarshal(data, &body))
		next := request{r.Header.Get("webhook-id"), body.Data.Host, make(chan int, 1)}
		select {
		case requests <- next:
		case <-r.Context().Done():
		}
		select {
		case status := <-next.answer:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return Receiver{Name: name, URL: server.URL + "/hidden", Events: events, Keys: [][]byte{[]byte("key")}}, requests
}

func answer(t *testing.T, requests <-chan request, status int) request {
	t.Helper()
	select {
	case r := <-requests:
		if status != 0 {
			r.answer <- status
		}
		return r
	case <-time.After(giveUp):
		require.FailNow(t, "no request has come")
		return request{}
	}
}

func openStore(t testing.TB) *store.Store {
	db, _, err := store.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func newOutbox(t testing.TB, db Store, receivers ...Receiver) (*Outbox, *test.Hook) {
	log, lines := test.NewNullLogger()
	o := NewOutbox(db, log)
	o.Records = view.NewRecords(msg.Snapshot{})
	require.NoError(t, o.Configure(receivers))
	t.Cleanup(o.Close)
	return o, lines
}

func lost(hosts ...string) (changes msg.Changes) {
	for _, host := range hosts {
		changes.Health = append(changes.Health, msg.HealthChange{Host: host, Condition: msg.Condition{Health: msg.Lost}})
	}
	return changes
}

func awaitEmpty(t *testing.T, db Store) {
	t.Helper()
	require.Eventually(t, func() bool { backlogs, err := db.Backlogs(); return err == nil && len(backlogs) == 0 }, giveUp, 10*time.Millisecond)
}

func TestAReceiverThatHangsDelaysNeitherCommitsNorAnother(t *testing.T) {
	slow, toSlow := listen(t, "slow")
	quick, toQuick := listen(t, "quick", "host.*")
	other, _ := listen(t, "other", "job.*", "host.healthy")
	db := openStore(t)
	o, _ := newOutbox(t, db, slow, quick, other)
	require.NoError(t, o.Save(lost("a")))
	hanging := answer(t, toSlow, 0)
	require.NoError(t, o.Save(lost("b", "c")))
	assert.Equal(t, hanging.id, answer(t, toQuick, http.StatusOK).id)
	assert.Equal(t, "bc", answer(t, toQuick, http.StatusOK).host+answer(t, toQuick, http.StatusAccepted).host)
	assert.Equal(t, Stats{Waiting: 3}, o.Stats()["slow"])

	hanging.answer <- http.StatusOK
	assert.Equal(t, "bc", answer(t, toSlow, http.StatusOK).host+answer(t, toSlow, http.StatusOK).host)
	awaitEmpty(t, db)
	assert.Equal(t, map[string]Stats{"slow": {Delivered: 3}, "quick": {Delivered: 3}, "other": {}}, o.Stats())
}

func TestAWebhookIsTriedUnderOneIDThroughFailuresARestartAndAMove(t *testing.T) {
	receiver, requests := listen(t, "chat")
	db := openStore(t)
	o, lines := newOutbox(t, db, receiver)
	require.NoError(t, o.Save(lost("a", "b")))
	id := answer(t, requests, http.StatusInternalServerError).id
	assert.Equal(t, id, answer(t, requests, 0).id)
	assert.Equal(t, Stats{Waiting: 2, Failures: 1}, o.Stats()["chat"])
	assert.Contains(t, lines.LastEntry().Message, "it answered 500 Internal Server Error")
	o.Close()

	moved, requests := listen(t, "chat")
	newOutbox(t, db, moved)
	assert.Equal(t, id, answer(t, requests, http.StatusOK).id)
	assert.Equal(t, "b", answer(t, requests, http.StatusOK).host)
	awaitEmpty(t, db)
}

func TestAFullBacklogDropsItsOldestAndARemovedReceiverAll(t *testing.T) {
	receiver, requests := listen(t, "chat")
	db := openStore(t)
	o, lines := newOutbox(t, db, receiver)
	o.limit = 3
	require.NoError(t, o.Save(lost("a", "b", "c", "d", "e")))
	assert.Equal(t, "c", answer(t, requests, 0).host)
	assert.Equal(t, Stats{Waiting: 3, Dropped: 2}, o.Stats()["chat"])
	assert.Contains(t, lines.LastEntry().Message, "dropping the oldest webhooks, 2 so far")
	backlogs, err := db.Backlogs()
	require.NoError(t, err)
	assert.Equal(t, map[string]msg.Backlog{"chat": {First: 2, End: 5}}, backlogs)

	require.NoError(t, o.Configure(nil))
	assert.Equal(t, Stats{Dropped: 5}, o.Stats()["chat"])
	assert.Contains(t, lines.LastEntry().Message, "has left the config file: 3 were waiting")
	require.NoError(t, o.Save(lost("f")))
	awaitEmpty(t, db)
}

func TestAStartWithoutAReceiverKeepsItsBacklog(t *testing.T) {
	receiver, requests := listen(t, "chat")
	db := openStore(t)
	require.NoError(t, db.Save(msg.Changes{Webhooks: []msg.Webhook{{WebhookKey: msg.WebhookKey{Receiver: "chat"}, ID: "msg_1", Body: []byte(`{"data": {"host": "a"}}`)}}}))
	o, lines := newOutbox(t, db)
	assert.Contains(t, lines.LastEntry().Message, "1 webhooks wait for a receiver that the config file does not name")
	require.NoError(t, o.Configure([]Receiver{receiver}))
	assert.Equal(t, "a", answer(t, requests, http.StatusOK).host)
}

type fullDisk struct{ Store }

func (fullDisk) Save(msg.Changes) error { return errors.New("no space left") }

func TestACommitThatFailsSendsNothing(t *testing.T) {
	receiver, _ := listen(t, "chat")
	o, _ := newOutbox(t, fullDisk{openStore(t)}, receiver)
	require.Error(t, o.Save(lost("a")))
	assert.Zero(t, o.Stats()["chat"])
}

type noDisk struct{ Store }

func (noDisk) Save(msg.Changes) error { return nil }

func TestWithNoReceiverACommitCostsNoMore(t *testing.T) {
	o, _ := newOutbox(t, noDisk{openStore(t)})
	changes := lost("a")
	changes.Runs = sweep(3)
	assert.Zero(t, testing.AllocsPerRun(10, func() { _ = o.Save(changes) }))
}

func TestAFailureShowsNoPathAndFollowsNoRedirect(t *testing.T) {
	target, _ := listen(t, "never")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hidden/moved":
			http.Redirect(w, r, target.URL, http.StatusTemporaryRedirect)
		case "/hidden/busy":
			w.Header().Set("Retry-After", "30")
			http.Error(w, r.RequestURI, http.StatusTooManyRequests)
		default:
			connection, _, err := http.NewResponseController(w).Hijack()
			assert.NoError(t, err)
			fmt.Fprintf(connection, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			assert.NoError(t, connection.Close())
		}
	}))
	try := func(path string) (time.Duration, error) {
		return post(t.Context(), server.Client().Transport, &Receiver{URL: server.URL + "/hidden/" + path + "?key=hidden"}, msg.Webhook{})
	}
	_, err := try("moved")
	require.ErrorContains(t, err, "307 Temporary Redirect, and no redirect is followed")
	wait, err := try("busy")
	require.EqualError(t, err, "it answered 429 Too Many Requests")
	assert.Equal(t, 30*time.Second, wait)
	_, err = try("echo")
	require.EqualError(t, err, "its answer is not HTTP")
	server.Close()
	_, err = try("gone")
	require.ErrorContains(t, err, "connection refused")
	assert.NotContains(t, err.Error(), "hidden")
}

// The secret, the request and its signature are the example with which the libraries of Standard Webhooks are tested.
func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+secretPrefix+"MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\r\n\r\nplain text\r\n"), 0o600))
	keys, err := ReadKeys(path)
	require.NoError(t, err)
	assert.Equal(t, "plain text", string(keys[1]))
	assert.Regexp(t, `^\Qv1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=\E v1,\S{44}$`,
		sign(keys, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)))

	for _, bad := range []string{"", "not base64"} {
		require.NoError(t, os.WriteFile(path, []byte("good\n"+secretPrefix+bad), 0o600))
		_, err = ReadKeys(path)
		require.EqualError(t, err, path+":2: what follows whsec_ is not base64; "+SecretFix)
	}
}

// BenchmarkDelivery measures a backlog's way to a receiver on loopback, through a store on disk.
func BenchmarkDelivery(b *testing.B) {
	taken := make(chan struct{}, b.N)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { taken <- struct{}{} }))
	defer server.Close()
	o, _ := newOutbox(b, openStore(b), Receiver{Name: "chat", URL: server.URL, Keys: [][]byte{[]byte("key")}})
	o.limit = uint64(b.N)
	b.ResetTimer()
	require.NoError(b, o.Save(lost(make([]string, b.N)...)))
	for range b.N {
		<-taken
	}
}
