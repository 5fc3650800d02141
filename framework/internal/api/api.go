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
	"os"
	"sync"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/overview"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// Logs reads tasks' logs from their agents.
type Logs interface {
	ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) (data []byte, next int64, err error)
	TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (int64, error)
}

// Server holds what the routes need.
type Server struct {
	Engine *engine.Engine
	Logs   Logs
	// Files reads a sandbox, and ShowLaunch says what a launch would hand to Mesos.
	Files      func(msg.Sandbox) transfer.Sandbox
	ShowLaunch func(context.Context, msg.Launch) (client.Launch, error)
	// OutputRoot is the absolute path under which each run gets its output folder.
	OutputRoot string
	// PrivateOutput closes a new OutputRoot to other users, where every task outside a container is this process's user.
	PrivateOutput bool
	// Uploads holds the archives of code that jobs name.
	Uploads *upload.Store
	// Settings are the server's own, for every job.
	Settings spec.Settings
	// Fit, if set, fits a job to the cluster, with a warning for each change, or refuses it. It is Admit's last step.
	Fit func(*job.Spec) (warnings []string, err error)
	// Backup, if set, returns a copy of the store.
	Backup func() (*os.File, error)
	// Keyring holds the tokens. Without one, whoever addresses loopback is the operator.
	Keyring *auth.Keyring
	// Policy says what jobs may reach, and Secrets holds what they may ask for.
	Policy  policy.Policy
	Secrets secret.Store
	// MaxQueuedTasks, and MaxRequestRate for each user and second, are 0 for their defaults.
	MaxQueuedTasks, MaxRequestRate int
	// Mounts are served beside the /v1 routes.
	Mounts []Mount

	overview     *overview.Index
	overviewOnce sync.Once
	throttle     throttle
	backlog      backlog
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
	case errors.Is(err, refusal.Forbidden):
		answer.Status = http.StatusForbidden
	case errors.Is(err, refusal.NotFound):
		answer.Status = http.StatusNotFound
	case errors.Is(err, refusal.Conflict):
		answer.Status = http.StatusConflict
	case errors.Is(err, refusal.UnknownDependency):
		answer.Status = http.StatusUnprocessableEntity
	case errors.Is(err, refusal.Offline):
		answer.Status = http.StatusBadGateway
	case errors.Is(err, refusal.Stopped), errors.Is(err, context.Canceled):
		answer.Status, answer.Message = http.StatusServiceUnavailable, refusal.Stopped.Error()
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
