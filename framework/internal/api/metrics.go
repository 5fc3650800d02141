package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

func (s *Server) getSeries(r *http.Request) (none client.SeriesList, _ error) {
	query := r.URL.Query()
	j, err := s.Control.Records.Job(jobID(r), query.Get("run"))
	if err != nil {
		return none, err
	}
	switch index, err := readExperiment(r); {
	case err != nil:
		return none, err
	case index != nil:
		if j, err = j.Experiment(*index); err != nil {
			return none, err
		}
	case len(j.Runs) > 1:
		return none, failure(http.StatusBadRequest, "job %s is a sweep; choose an experiment from 0 to %d", j.Spec().ID, len(j.Runs)-1)
	}
	run := j.Runs[0]
	tasks := run.Tasks
	if name := query.Get("task"); name != "" {
		if tasks = slices.DeleteFunc(slices.Clone(tasks), func(task *job.Task) bool { return task.Name() != name }); len(tasks) == 0 {
			return none, failure(http.StatusNotFound, "job %s has no task %.40q; give ROLE:INDEX, as tfmesos status shows it", run.Spec.ID, name)
		}
	}
	limit := client.MaxPoints
	if given := query.Get("points"); given != "" {
		if limit, err = strconv.Atoi(given); err != nil || limit < scalars.MinPoints || limit > client.MaxPoints {
			return none, failure(http.StatusBadRequest, "points is %.40q; give a number from %d to %d", given, scalars.MinPoints, client.MaxPoints)
		}
	}
	if err := s.checkKept(run); err != nil {
		return none, err
	}
	return s.curves.Series(r.Context(), s.sandboxFiles, run, tasks, query.Get("name"), limit)
}

func (s *Server) checkKept(run *job.Run) error {
	if results := s.Control.ResultsOf(run); results.Removed() {
		return failure(http.StatusGone, "%s", results.Removal())
	}
	return nil
}

func (s *Server) sandboxFiles(taskID string) (transfer.Sandbox, error) {
	sandbox, err := s.Control.Sandbox(taskID)
	if err != nil {
		return nil, err
	}
	return s.Files(sandbox), nil
}
