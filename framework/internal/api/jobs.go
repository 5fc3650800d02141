package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const maxWait = 30 * time.Second

func jobID(r *http.Request) string { return "/" + strings.Trim(r.PathValue("id"), "/") }

// answerJobs answers with the runs that find returns.
func (s *Server) answerJobs(w http.ResponseWriter, find func(*scheduler.Scheduler) ([]*job.Run, error)) error {
	var list client.JobList
	err := s.Engine.View(func(sched *scheduler.Scheduler) error {
		runs, err := find(sched)
		if err == nil {
			list.Jobs = viewJobs(sched, runs...)
		}
		return err
	})
	if err == nil {
		writeJSON(w, http.StatusOK, list)
	}
	return err
}

func (s *Server) answerJob(w http.ResponseWriter, id, runID string) error {
	return s.answerJobs(w, func(sched *scheduler.Scheduler) ([]*job.Run, error) {
		run, err := sched.Run(id, runID)
		return []*job.Run{run}, err
	})
}

func (s *Server) listJobs(w http.ResponseWriter, _ *http.Request) error {
	return s.answerJobs(w, func(sched *scheduler.Scheduler) ([]*job.Run, error) { return sched.Latest(), nil })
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
			run, err := sched.Run(id, runID)
			return err != nil || run.Result != nil
		})
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return s.answerJob(w, id, runID)
}

func (s *Server) killJob(w http.ResponseWriter, r *http.Request) error {
	var runID string
	err := s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		run, err := sched.Run(jobID(r), "")
		if err != nil {
			return err
		}
		runID = run.ID
		return sched.Kill(now, jobID(r))
	})
	if err != nil {
		return err
	}
	return s.answerJob(w, jobID(r), runID)
}
