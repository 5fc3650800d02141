package app

import (
	"net/http"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// contain keeps requests from harming one another. It bounds the memory of their answers,
// and answers a request whose handler panics with a 500, unless the answer has begun.
func (a *App) contain(handler http.Handler) http.Handler {
	return stall.LimitAnswers(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &trackedAnswer{ResponseWriter: w}
		defer func() {
			if value := recover(); value != nil {
				a.answerPanic(answer, value)
			}
		}()
		handler.ServeHTTP(answer, r)
	}))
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
}

func (w *trackedAnswer) WriteHeader(status int) {
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *trackedAnswer) Write(p []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w *trackedAnswer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
