package app

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/api"
)

// maxListings is how many lists of all jobs are built at once. Until it is encoded, one takes several times its size.
const maxListings = 4

var listings = []string{"/v1/jobs", "/v2/apps", "/v2/groups", "/v2/tasks", "/v2/queue"}

// contain keeps requests from harming one another. It has long lists take turns, and
// answers a request whose handler panics with a 500, unless the answer has begun.
func (a *App) contain(handler http.Handler) http.Handler {
	turns := make(chan struct{}, maxListings)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &trackedAnswer{ResponseWriter: w}
		if r.Method == http.MethodGet && r.ContentLength == 0 && slices.Contains(listings, strings.TrimSuffix(r.URL.Path, "/")) {
			select {
			case turns <- struct{}{}:
				answer.turn = turns
				defer answer.endTurn()
			case <-r.Context().Done():
				api.WriteJSON(w, http.StatusServiceUnavailable, api.ToError(r.Context().Err()))
				return
			}
		}
		defer func() {
			if value := recover(); value != nil {
				a.answerPanic(answer, value)
			}
		}()
		handler.ServeHTTP(answer, r)
	})
}

func (a *App) answerPanic(w *trackedAnswer, value any) {
	if value == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
		panic(value)
	}
	if a.logPanic(value); w.begun {
		panic(http.ErrAbortHandler)
	}
	const message = "internal error; the server's log has the details"
	api.WriteJSON(w, http.StatusInternalServerError, map[string]string{"error": message, "message": message}) // for /v1 and /v2
}

type trackedAnswer struct {
	http.ResponseWriter
	begun bool
	// turn, if set, is given up before the first write, so that a client who reads nothing holds none.
	turn <-chan struct{}
}

func (w *trackedAnswer) endTurn() {
	if w.turn != nil {
		<-w.turn
		w.turn = nil
	}
}

func (w *trackedAnswer) WriteHeader(status int) {
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *trackedAnswer) Write(p []byte) (int, error) {
	w.begun = true
	w.endTurn()
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w *trackedAnswer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
