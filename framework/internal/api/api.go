// Package api serves the /v1 routes: it decodes each request for package control, and
// encodes the answer. The JSON types are in package client.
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

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/curves"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// Logs reads tasks' logs from their agents.
type Logs interface {
	ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) (data []byte, next int64, err error)
	TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (int64, error)
}

// Server has what the routes need.
type Server struct {
	Control *control.Control
	Logs    Logs
	// Files reads a sandbox, and ShowLaunch says what a launch would hand to Mesos.
	Files      func(msg.Sandbox) transfer.Sandbox
	ShowLaunch func(context.Context, msg.Launch) (client.Launch, error)
	// Tunnels reaches into running tasks.
	Tunnels *relay.Relay
	// AgentAccess reports whether an agent serves sandboxes to anyone, and why it does not to this server.
	AgentAccess func(ctx context.Context, agentURL string) (open bool, err error)
	// Uploads stores the archives of code that jobs name.
	Uploads *upload.Store
	// Backup, if set, returns a copy of the store.
	Backup func() (*os.File, error)
	// Keyring has the tokens. Without any, root and this account are the operator.
	Keyring *auth.Keyring
	// Mounts are served beside the /v1 routes.
	Mounts []Mount

	throttle throttle
	readers  readers
	curves   curves.Reader
}

func failure(status int, format string, args ...any) error {
	return &client.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// ToError returns an error as the API reports it.
func ToError(err error) *client.Error {
	answer := &client.Error{Status: http.StatusInternalServerError, Message: err.Error()}
	var invalid *spec.Error
	var kind refusal.Kind
	switch {
	case errors.As(err, &answer):
	case errors.As(err, &invalid):
		answer.Status = http.StatusBadRequest
		for _, p := range invalid.Problems {
			answer.Problems = append(answer.Problems,
				client.Problem{File: p.File, Line: p.Line, Field: p.Field, Message: p.Message, Fix: p.Fix})
		}
	case errors.Is(err, refusal.Stopped), errors.Is(err, context.Canceled):
		answer.Status, answer.Message = http.StatusServiceUnavailable, refusal.Stopped.Error()
	case errors.As(err, &kind):
		answer.Status = statuses[kind]
	}
	return answer
}

var statuses = map[refusal.Kind]int{
	refusal.Invalid:           http.StatusBadRequest,
	refusal.Forbidden:         http.StatusForbidden,
	refusal.NotFound:          http.StatusNotFound,
	refusal.Conflict:          http.StatusConflict,
	refusal.Unsuitable:        http.StatusUnprocessableEntity,
	refusal.UnknownDependency: http.StatusUnprocessableEntity,
	refusal.QueueFull:         http.StatusTooManyRequests,
	refusal.CannotStore:       http.StatusInsufficientStorage,
	refusal.Offline:           http.StatusBadGateway,
}

// readJSON reads a body of at most one byte more than a job file may have.
// Insisting on its type keeps other sites' forms out.
func readJSON(r *http.Request) ([]byte, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, failure(http.StatusUnsupportedMediaType, "send the body with Content-Type: application/json")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, spec.MaxFileSize+1))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, failure(http.StatusRequestTimeout, "the body arrived too slowly")
	} else if err != nil {
		return nil, failure(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return body, nil
}

func writeError(w http.ResponseWriter, err error) {
	answer := ToError(err)
	WriteJSON(w, answer.Status, answer)
}

// WriteJSON answers with a value.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}
