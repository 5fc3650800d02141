// Package api serves the /v1 routes. Their JSON types are in package client.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// Logs reads tasks' logs from their agents.
type Logs interface {
	ReadLog(ctx context.Context, sandbox scheduler.Sandbox, stream string, offset, length int64) (data []byte, next int64, err error)
	TailOffset(ctx context.Context, sandbox scheduler.Sandbox, stream string, lines int) (int64, error)
}

// Server holds what the routes need.
type Server struct {
	Engine *engine.Engine
	Logs   Logs
	// OutputRoot is the absolute path under which each run gets its output folder.
	OutputRoot string
	// PrivateOutput closes a new OutputRoot to other users, where every task outside a container is this process's user.
	PrivateOutput bool
	// Uploads holds the archives of code that jobs name.
	Uploads *upload.Store
	// Settings are the server's own, for every job.
	Settings spec.Settings
	// Admit fits a job to the cluster, with a warning for each change, or refuses it.
	Admit func(*job.Spec) (warnings []string, err error)
}

// Handler returns the routes, open to anyone: see Guard.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, methods := range map[string]route{
		"/v1/jobs":             {http.MethodPost: s.submit, http.MethodGet: s.listJobs},
		"/v1/jobs/{$}":         {http.MethodPost: s.submit, http.MethodGet: s.listJobs},
		"/v1/jobs/{id...}":     {http.MethodGet: s.getJob, http.MethodDelete: s.killJob},
		"/v1/logs/{task}":      {http.MethodGet: s.getLog},
		"/v1/retries/{id...}":  {http.MethodPost: s.retry},
		"/v1/uploads":          {http.MethodPost: s.putUpload},
		"/v1/gpus":             {http.MethodGet: s.listGPUs},
		"/v1/claims/{id...}":   {http.MethodDelete: s.releaseGPU},
		"/v1/disabled/{id...}": {http.MethodPut: s.disableGPU, http.MethodDelete: s.enableGPU},
		"/v1/drained/{host}":   {http.MethodPut: s.drain, http.MethodDelete: s.undrain},
		"/v1/pulls":            {http.MethodPost: s.pull},
		"/v1/examinations":     {http.MethodPost: s.examine},
		"/v1/operations/{id}":  {http.MethodGet: s.getOperation},
		"/v1/images":           {http.MethodGet: s.listImages, http.MethodDelete: s.forgetImage},
		"/":                    nil,
	} {
		mux.Handle(pattern, methods)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A job's id starts with a slash, and people append it to the route as it is.
		if id, ok := strings.CutPrefix(r.URL.Path, "/v1/jobs//"); ok {
			r.URL.Path, r.URL.RawPath = "/v1/jobs/"+id, ""
		}
		mux.ServeHTTP(w, r)
	})
}

// route maps methods to handlers, so that every error is in JSON.
type route map[string]func(http.ResponseWriter, *http.Request) error

func (methods route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	var err error
	switch handle := methods[r.Method]; {
	case methods == nil:
		err = failure(http.StatusNotFound, "there is no route %q; jobs are under /v1/jobs", r.URL.Path)
	case handle == nil:
		for method := range methods {
			w.Header().Add("Allow", method)
		}
		err = failure(http.StatusMethodNotAllowed, "%q does not take %s", r.URL.Path, r.Method)
	default:
		err = handle(w, r)
	}
	if err != nil {
		writeError(w, err)
	}
}

func failure(status int, format string, args ...any) error {
	return &client.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// ToError returns an error as the API reports it.
func ToError(err error) *client.Error {
	answer := &client.Error{Status: http.StatusInternalServerError, Message: err.Error()}
	var invalid *spec.Error
	switch {
	case errors.As(err, &answer):
	case errors.As(err, &invalid):
		answer.Status = http.StatusBadRequest
		for _, p := range invalid.Problems {
			answer.Problems = append(answer.Problems,
				client.Problem{File: p.File, Line: p.Line, Field: p.Field, Message: p.Message, Fix: p.Fix})
		}
	case errors.Is(err, scheduler.ErrNotFound):
		answer.Status = http.StatusNotFound
	case errors.Is(err, scheduler.ErrConflict):
		answer.Status = http.StatusConflict
	case errors.Is(err, scheduler.ErrUnknownDependency):
		answer.Status = http.StatusUnprocessableEntity
	case errors.Is(err, scheduler.ErrOffline):
		answer.Status = http.StatusBadGateway
	case errors.Is(err, engine.ErrStopped), errors.Is(err, context.Canceled):
		answer.Status, answer.Message = http.StatusServiceUnavailable, engine.ErrStopped.Error()
	}
	return answer
}

// answer replies with a view of the scheduler's stored state.
func answer[T any](s *Server, w http.ResponseWriter, view func(*scheduler.Scheduler) (T, error)) error {
	var value T
	err := s.Engine.View(func(sched *scheduler.Scheduler) (err error) {
		value, err = view(sched)
		return err
	})
	if err == nil {
		writeJSON(w, http.StatusOK, value)
	}
	return err
}

// readJSON reads a body of at most one byte more than a job file may have.
// Insisting on its type keeps other sites' forms out.
func readJSON(r *http.Request) ([]byte, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, failure(http.StatusUnsupportedMediaType, "send the body with Content-Type: application/json")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, spec.MaxFileSize+1))
	if err != nil {
		return nil, failure(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return body, nil
}

func writeError(w http.ResponseWriter, err error) {
	answer := ToError(err)
	writeJSON(w, answer.Status, answer)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}
