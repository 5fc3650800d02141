package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func (s *Server) submit(w http.ResponseWriter, r *http.Request) error {
	body, err := readSubmission(r)
	if err != nil {
		return err
	}
	parsed, err := s.parse(r, body)
	if err != nil {
		return err
	}

	if replace, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("replace"), "false")); err != nil {
		return failure(http.StatusBadRequest, "replace must be true or false")
	} else if replace {
		return s.replace(w, r, parsed.Jobs, parsed.Warnings, false)
	}

	list := client.JobList{Jobs: []client.Job{}, Warnings: parsed.Warnings}
	var runs []*job.Run
	for _, jobSpec := range parsed.Jobs {
		warnings, err := s.Admit(auth.From(r.Context()), &jobSpec)
		if err != nil {
			return failure(ToError(err).Status, "%s: %v", fileName(r), err)
		}
		list.Warnings = append(list.Warnings, warnings...)
		runs = append(runs, s.newRuns(jobSpec)...)
	}

	return s.queue(w, r, list, runs)
}

func fileName(r *http.Request) string { return cmp.Or(r.URL.Query().Get("name"), "request") }

// parse reads the job file of a request.
func (s *Server) parse(r *http.Request, body spec.Submission) (spec.Result, error) {
	parsed, err := s.parseJobs(body, r.URL.RawQuery)
	if err != nil {
		answer := ToError(err)
		if len(body.Data) > spec.MaxFileSize {
			answer.Status = http.StatusRequestEntityTooLarge
		}
		return parsed, answer
	}
	return parsed, s.attachUpload(r, parsed.Jobs)
}
