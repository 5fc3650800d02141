package app

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
)

func TestAPanicInAHandlerIsAnswered(t *testing.T) {
	log, logged := logtest.NewNullLogger()
	serve := func(handler http.HandlerFunc) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		(&App{config: Config{Log: log}}).contain(handler).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		return w
	}
	assert.Equal(t, http.StatusInternalServerError, serve(func(http.ResponseWriter, *http.Request) { panic("bug") }).Code)
	assert.Equal(t, "internal error: bug", logged.LastEntry().Message)
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
		serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK); panic("bug") })
	}, "an answer that has begun must not look complete")
}

// unread is a client that reads nothing until the channel is closed.
type unread struct {
	http.ResponseWriter
	reads chan struct{}
}

func (w unread) Write(p []byte) (int, error) {
	<-w.reads
	return len(p), nil
}

func TestListsAreBuiltInTurnsThatNoSlowReaderHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int64
		built, reads := make(chan struct{}), make(chan struct{})
		defer close(reads)
		handler := new(App).contain(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			begun.Add(1)
			<-built
			_, _ = w.Write([]byte("[]"))
		}))
		for _, path := range append(slices.Repeat([]string{"/v1/jobs"}, 40), "/v1/jobs/one") {
			go handler.ServeHTTP(unread{httptest.NewRecorder(), reads}, httptest.NewRequest(http.MethodGet, path, nil))
		}
		synctest.Wait()
		assert.EqualValues(t, maxListings+1, begun.Load())
		close(built)
		synctest.Wait()
		assert.EqualValues(t, 41, begun.Load())
	})
}
