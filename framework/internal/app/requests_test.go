package app

import (
	"net/http"
	"net/http/httptest"
	"testing"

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
