package mesos

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// pipelined is a backlog that is long enough for a connection of its own.
const pipelined = 16

// sendBacklog returns the calls that a master got. Answer is called with the number of each, from 1.
func sendBacklog(t *testing.T, secure bool, backlog []msg.Call, answer func(w http.ResponseWriter, number int)) ([]api.Call, error) {
	got := make(chan api.Call, len(backlog))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var call api.Call
		assert.NoError(t, call.Unmarshal(body))
		if call.Type == api.Call_SUBSCRIBE {
			w.Header().Set(streamIDHeader, "stream")
			return
		}
		user, secret, _ := r.BasicAuth()
		assert.Equal(t, "tf:s3 stream f", fmt.Sprintf("%s:%s %s %s", user, secret, r.Header.Get(streamIDHeader), call.FrameworkID.Value))
		got <- call
		answer(w, len(got))
	}))
	config := Config{Principal: "tf", Secret: "s3"}
	if secure {
		server.StartTLS()
		config.TLS = server.Client().Transport.(*http.Transport).TLSClientConfig
	} else {
		server.Start()
	}
	c := NewClient(config)
	sub := &subscription{ctx: t.Context(), Stream: transport.Stream{Client: c.http, Master: server.URL, FrameworkID: "f"}}
	require.NoError(t, sub.Open(sub.ctx, c.frameworkInfo("f")))
	err := c.send(sub, backlog)
	server.Close()
	close(got)
	var calls []api.Call
	for call := range got {
		calls = append(calls, call)
	}
	return calls, err
}

func kills(count int) (backlog []msg.Call) {
	for i := range count {
		backlog = append(backlog, msg.Kill{TaskRef: msg.TaskRef{TaskID: fmt.Sprint(i), AgentID: "a"}})
	}
	return backlog
}

func TestABacklogArrivesOnceAndInOrder(t *testing.T) {
	for _, secure := range []bool{false, true} {
		calls, err := sendBacklog(t, secure, kills(maxBatchCalls+pipelined+3), func(w http.ResponseWriter, number int) {
			if number == maxBatchCalls-1 { // as a proxy does that allows a connection so many requests
				w.Header().Set("Connection", "close")
			}
			w.WriteHeader(http.StatusAccepted)
		})
		require.NoError(t, err)
		require.Len(t, calls, maxBatchCalls+pipelined+3)
		for i, call := range calls {
			require.Equal(t, fmt.Sprint(i), call.Kill.TaskID.Value)
		}
	}
}

func TestARefusedCallOfABacklogIsAnError(t *testing.T) {
	_, err := sendBacklog(t, false, kills(40), func(w http.ResponseWriter, number int) {
		if number == 30 {
			http.Error(w, "Framework is not subscribed", http.StatusForbidden)
		}
	})
	assert.ErrorContains(t, err, "KILL failed: 403 Forbidden: Framework is not subscribed")
}

func TestDeclinesInARowShareACall(t *testing.T) {
	decline := func(id string, refuse time.Duration) msg.Call {
		return msg.Accept{OfferID: id, Refuse: refuse}
	}
	calls, err := sendBacklog(t, false, []msg.Call{
		decline("a", time.Second), decline("b", time.Second), decline("c", time.Minute), msg.Revive{}, decline("d", time.Minute),
	}, func(w http.ResponseWriter, _ int) { w.WriteHeader(http.StatusAccepted) })
	require.NoError(t, err)
	var offers []int
	for _, call := range calls {
		offers = append(offers, len(call.GetDecline().GetOfferIDs()))
	}
	assert.Equal(t, []int{2, 1, 0, 1}, offers)
}

func TestCallsQueuedWhileOthersAreSentKeepTheirOrder(t *testing.T) {
	m := healthyMaster(t)
	c := run(t, "", m.URL)
	<-c.events
	<-m.calls
	backlog := kills(500) // more than the master takes before they are read
	for i := range backlog {
		c.Send(backlog[i : i+1])
	}
	for i := range backlog {
		require.Equal(t, fmt.Sprint(i), (<-m.calls).Kill.TaskID.Value)
	}
}

func TestEventsWaitWhileManyCallsAreUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sub := &subscription{ctx: t.Context(), sent: make(chan struct{}, 1)}
		sub.unsent.Store(maxUnsent + 1)
		var resumed atomic.Bool
		go func() { sub.awaitSender(); resumed.Store(true) }()
		synctest.Wait()
		assert.False(t, resumed.Load())

		sub.unsent.Add(-1)
		sub.sent <- struct{}{}
		synctest.Wait()
		assert.True(t, resumed.Load())
	})
}
