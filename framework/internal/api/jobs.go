package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const maxWait = 30 * time.Second

func jobID(r *http.Request) string { return "/" + strings.Trim(r.PathValue("id"), "/") }

func (s *Server) answerJob(w http.ResponseWriter, r *http.Request, id, runID string) error {
	return answer(s, w, func(sched *scheduler.Scheduler) (client.JobList, error) {
		sub, err := sched.Job(id, runID)
		if err != nil {
			return client.JobList{}, err
		}
		return client.JobList{Jobs: withoutOthersLogs(r, viewJobs(sched, sub))}, nil
	})
}

func (s *Server) listJobs(w http.ResponseWriter, r *http.Request) error {
	return answer(s, w, func(sched *scheduler.Scheduler) (client.JobList, error) {
		return client.JobList{Jobs: withoutOthersLogs(r, viewJobs(sched, sched.Jobs()...))}, nil
	})
}

func (s *Server) getJob(w http.ResponseWriter, r *http.Request) error {
	id, runID := jobID(r), r.URL.Query().Get("run")
	if text := r.URL.Query().Get("wait"); text != "" {
		wait, err := time.ParseDuration(text)
		if err != nil {
			return failure(http.StatusBadRequest, "wait is %q; give a duration such as 10s", text)
		}
		ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxWait))
		defer cancel()
		err = s.Engine.Await(ctx, func(sched *scheduler.Scheduler) bool {
			sub, err := sched.Job(id, runID)
			return err != nil || sched.Ended(sub)
		})
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return s.answerJob(w, r, id, runID)
}

func (s *Server) killJob(w http.ResponseWriter, r *http.Request) error {
	var runID string
	err := s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		sub, err := sched.Job(jobID(r), "")
		if err != nil {
			return err
		}
		if err := auth.From(r.Context()).CheckOwner(jobID(r), sub.Spec().Owner); err != nil {
			return err
		}
		runID = sub.ID
		return sched.Kill(now, jobID(r))
	})
	if err != nil {
		return err
	}
	return s.answerJob(w, r, jobID(r), runID)
}
