package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const maxWait = 30 * time.Second

func jobID(r *http.Request) string { return "/" + strings.Trim(r.PathValue("id"), "/") }

func sender(r *http.Request) auth.Identity { return auth.From(r.Context()) }

func (s *Server) submit(r *http.Request) (client.JobList, error) {
	body, err := readSubmission(r)
	if err != nil {
		return client.JobList{}, err
	}
	parsed, err := s.parse(r, body)
	if err != nil {
		return client.JobList{}, err
	}
	replace, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("replace"), "false"))
	if err != nil {
		return client.JobList{}, failure(http.StatusBadRequest, "replace must be true or false")
	}
	list, err := s.Control.Submit(sender(r), fileName(r), parsed.Jobs, replace, nil)
	list.Warnings = append(parsed.Warnings, list.Warnings...)
	return list, err
}

// validate says what submit would. A file that would be refused is an answer, not an error.
func (s *Server) validate(r *http.Request) (client.Validation, error) {
	body, err := readSubmission(r)
	if err != nil {
		return client.Validation{}, err
	}
	parsed, err := s.parse(r, body)
	result := client.Validation{Jobs: []client.ValidJob{}, Warnings: append([]string{}, parsed.Warnings...)}
	if err == nil {
		err = s.Control.Validate(sender(r), parsed.Jobs, &result)
	}
	if err != nil && ToError(err).Status < http.StatusInternalServerError {
		result.Refusal, err = ToError(err), nil
	}
	return result, err
}

// preview has a route of its own: a server that did not know a parameter of submit's would run the jobs.
func (s *Server) preview(r *http.Request) (preview client.Preview, err error) {
	body, err := readSubmission(r)
	if err != nil {
		return preview, err
	}
	parsed, err := s.parseJobs(body, r.URL.RawQuery)
	if err != nil {
		return preview, err
	}
	for i := range parsed.Jobs {
		if r.URL.Query().Has("upload") {
			parsed.Jobs[i].Upload = "UPLOAD-ID"
		}
	}
	launches, warnings, err := s.Control.Preview(sender(r), parsed.Jobs)
	if err != nil {
		return preview, fmt.Errorf("%s: %w", fileName(r), err)
	}
	preview = client.Preview{Launches: make([]client.Launch, len(launches)), Warnings: append(append([]string{}, parsed.Warnings...), warnings...)}
	for i, launch := range launches {
		if preview.Launches[i], err = s.ShowLaunch(r.Context(), launch); err != nil {
			return preview, failure(http.StatusUnprocessableEntity, "%s: job %s could not be launched: %v", fileName(r), launch.JobID, err)
		}
	}
	return preview, nil
}

func (s *Server) listJobs(r *http.Request) (client.JobList, error) { return s.Control.Jobs(sender(r)) }

func (s *Server) getJob(r *http.Request) (client.JobList, error) {
	id, runID := jobID(r), r.URL.Query().Get("run")
	if text := r.URL.Query().Get("wait"); text != "" {
		wait, err := time.ParseDuration(text)
		if err != nil {
			return client.JobList{}, failure(http.StatusBadRequest, "wait is %q; give a duration such as 10s", text)
		}
		ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxWait))
		defer cancel()
		if err := s.Control.Wait(ctx, id, runID); err != nil {
			return client.JobList{}, err
		}
	}
	return s.Control.Job(sender(r), id, runID)
}

func (s *Server) why(r *http.Request) (client.Standing, error) { return s.Control.Standing(jobID(r)) }

func (s *Server) killJob(r *http.Request) (client.JobList, error) {
	return s.Control.Kill(sender(r), jobID(r))
}

// action returns a handler for a POST that names a job and says nothing more. It must still be JSON, which no other site's form can send.
func action(do func(who auth.Identity, id string, request *job.Request) (client.JobList, error)) func(*http.Request) (client.JobList, error) {
	return func(r *http.Request) (client.JobList, error) {
		if _, err := readJSON(r); err != nil {
			return client.JobList{}, err
		}
		return do(sender(r), jobID(r), nil)
	}
}

func (s *Server) scale(r *http.Request) (client.JobList, error) {
	body, err := readJSON(r)
	if err != nil {
		return client.JobList{}, err
	}
	var request client.ScaleRequest
	if json.Unmarshal(body, &request) != nil || request.Instances == nil {
		return client.JobList{}, failure(http.StatusBadRequest, `send a whole number of instances, such as {"instances": 3}`)
	}
	return s.Control.Scale(sender(r), jobID(r), *request.Instances)
}
