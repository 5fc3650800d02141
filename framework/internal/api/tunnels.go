package api

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
)

// openTunnel reaches the executor before it upgrades, so that a failure is an ordinary error.
func (s *Server) openTunnel(w http.ResponseWriter, r *http.Request) error {
	// A WebSocket opens with a GET, which the guard takes for a read.
	who, asChange := auth.From(r.Context()), r.Clone(r.Context())
	asChange.Method = http.MethodPost
	if sameOrigin.Check(asChange) != nil {
		return failure(http.StatusForbidden, "a page of another site may not connect to a task; use the tfmesos command")
	}
	if err := who.Check(auth.Submit); err != nil {
		return err
	}
	attempt := s.attempt(r.PathValue("task"))
	if attempt == nil {
		return failure(http.StatusNotFound, "there is no task %q; see tfmesos status", r.PathValue("task"))
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return failure(http.StatusUpgradeRequired, "this route is a WebSocket; have any proxy in front of the server pass on the headers Upgrade and Connection")
	}

	run := s.Control.Records.RunOfTask(attempt.ID)
	if run != nil { // or else it has just been pruned, and cannot be reached
		record := audit.Record{Action: "connect", Kind: audit.Job, Name: run.Spec.ID, Run: run.Submission, Owner: run.Spec.Owner, Detail: "task " + attempt.ID}
		if err := s.record(r, record); err != nil {
			return err
		}
	}
	task, err := s.reach(r.Context(), attempt)
	if err != nil {
		return err
	}
	// On a failure, Accept has answered. Its own check of the origin is the one above.
	if user, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}); err == nil {
		relay.Join(user, task, func() bool { return s.Keyring.Required() && s.Keyring.Identify(token(r)).Role != who.Role })
	}
	return nil
}

// reach returns a connection to the attempt's executor, which closes when ctx ends.
func (s *Server) reach(ctx context.Context, attempt *job.Attempt) (net.Conn, error) {
	return s.Tunnels.Open(ctx, func() *job.Attempt { return cmp.Or(s.attempt(attempt.ID), attempt) })
}

func (s *Server) attempt(id string) *job.Attempt {
	if run := s.Control.Records.RunOfTask(id); run != nil {
		return run.TaskOf(id).Attempt(id)
	}
	return nil
}
