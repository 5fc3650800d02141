package api

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/overview"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const defaultPageSize, maxPageSize = 50, 500

// Overview returns the index behind /v1/summary.
func (s *Server) Overview() *overview.Index {
	s.overviewOnce.Do(func() {
		s.overview = overview.New(overview.Source{
			Engine: s.Engine, Agents: viewAgents, Now: time.Now,
			Reason: func(sched *scheduler.Scheduler, sub *job.Submission) string { return viewJobs(sched, sub)[0].Reason },
		})
	})
	return s.overview
}

func (s *Server) getSummary(w http.ResponseWriter, _ *http.Request) error {
	summary, _, err := s.Overview().Summary()
	if err == nil {
		writeJSON(w, http.StatusOK, summary)
	}
	return err
}

func (s *Server) pageJobs(w http.ResponseWriter, r *http.Request) (err error) {
	query := r.URL.Query()
	filter := client.JobFilter{State: client.JobState(query.Get("state")), Owner: query.Get("owner"), Text: query.Get("q")}
	if id := query.Get("id"); id != "" {
		filter.ID = "/" + strings.Trim(id, "/")
	}
	if !filter.State.Ended() && !slices.Contains([]client.JobState{"", client.Queued, client.Running, client.Waiting}, filter.State) {
		return failure(http.StatusBadRequest, "state is %q; give queued, running, succeeded, failed, killed or waiting", filter.State)
	}
	if filter.Offset, filter.Limit, err = readPage(r); err != nil {
		return err
	}
	page, err := s.Overview().Jobs(filter)
	if err == nil {
		writeJSON(w, http.StatusOK, page)
	}
	return err
}

func (s *Server) pageAgents(w http.ResponseWriter, r *http.Request) error {
	offset, limit, err := readPage(r)
	if err != nil {
		return err
	}
	page, err := s.Overview().Agents(r.URL.Query().Get("q"), offset, limit)
	if err == nil {
		writeJSON(w, http.StatusOK, page)
	}
	return err
}

func readPage(r *http.Request) (offset, limit int, err error) {
	query := r.URL.Query()
	if offset, err = strconv.Atoi(cmp.Or(query.Get("offset"), "0")); err != nil || offset < 0 {
		return 0, 0, failure(http.StatusBadRequest, "offset is %q; give a whole number, 0 or more", query.Get("offset"))
	}
	if limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPageSize))); err != nil || limit < 1 || limit > maxPageSize {
		return 0, 0, failure(http.StatusBadRequest, "limit is %q; give 1 to %d", query.Get("limit"), maxPageSize)
	}
	return offset, limit, nil
}

// getSession tells a page whether to ask for a token, without a failed request.
func (s *Server) getSession(w http.ResponseWriter, r *http.Request) error {
	who := auth.From(r.Context())
	writeJSON(w, http.StatusOK, client.Session{Tokens: s.Keyring.Required(), User: who.User, Role: string(who.Role)})
	return nil
}
