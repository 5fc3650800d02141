package stall

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// pacedClient takes a while for each write, which a deadline cuts short.
type pacedClient struct {
	http.ResponseWriter
	takes time.Duration
	cut   chan struct{}
}

func (c pacedClient) Write(p []byte) (int, error) {
	select {
	case <-time.After(c.takes):
		return len(p), nil
	case <-c.cut:
		return 0, os.ErrDeadlineExceeded
	}
}

func (c pacedClient) SetWriteDeadline(time.Time) error { close(c.cut); return nil }

func TestUnreadAnswersAreBoundedInBytes(t *testing.T) {
	const fit = 6
	long := make([]byte, maxUnsent/fit)
	synctest.Test(t, func(t *testing.T) {
		var built atomic.Int64
		get := func(handler http.Handler, takes time.Duration) {
			handler.ServeHTTP(pacedClient{httptest.NewRecorder(), takes, make(chan struct{})}, httptest.NewRequest(http.MethodGet, "/", nil))
		}
		results := make(chan error, 41)
		handler := LimitAnswers(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, TakeTurn(r, Listing))
			built.Add(1)
			_, err := w.Write(long)
			results <- err
		}))
		failures := func(n int) (failed int) {
			for range n {
				if <-results != nil {
					failed++
				}
			}
			return failed
		}

		for range 40 {
			go get(handler, time.Minute)
		}
		synctest.Wait()
		assert.EqualValues(t, fit+maxTurns, built.Load())
		start := time.Now()
		get(handler, 0)
		assert.Less(t, time.Since(start), 10*step, "a client that reads is served")
		assert.GreaterOrEqual(t, failures(41), 40-fit)

		for range 40 {
			go get(handler, step/2)
		}
		assert.Zero(t, failures(40), "those that keep pace take turns")
		go get(handler, time.Minute)
		assert.Zero(t, failures(1), "a slow one is in nobody's way")
	})
}

func TestEachKindOfWorkHasItsOwnTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int64
		small, done := make(chan struct{}), make(chan struct{})
		defer close(done)
		handler := LimitAnswers(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			assert.NoError(t, TakeTurn(r, map[string]Work{http.MethodGet: Listing, http.MethodPost: Parsing}[r.Method]))
			begun.Add(1)
			<-small
			EndTurn(r)
			<-done
		}))
		for range 10 {
			go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
			go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil))
		}
		synctest.Wait()
		assert.EqualValues(t, 2*maxTurns, begun.Load())
		close(small)
		synctest.Wait()
		assert.EqualValues(t, 20, begun.Load())
	})
}
