package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

const (
	maxWait = 30 * time.Second
	// A job or a file with more than manyTasks takes a turn.
	manyTasks = 100
)

func jobID(r *http.Request) string { return fullID(r.PathValue("id")) }

func fullID(id string) string { return "/" + strings.Trim(id, "/") }

func sender(r *http.Request) auth.Identity { return auth.From(r.Context()) }

func (s *Server) submit(r *http.Request) (client.JobList, error) {
	contents := sha256.New()
	body, err := readSubmissionWith(r, contents)
	if err != nil {
		return client.JobList{}, err
	}
	request, err := s.keyedUpload(r, contents.Sum(nil))
	if err != nil {
		return client.JobList{}, err
	}
	parsed, err := s.parse(r, body)
	if err != nil {
		return client.JobList{}, err
	}
	mode, err := readMode(r.URL.Query())
	if err != nil {
		return client.JobList{}, err
	}
	ids := make([]string, len(parsed.Jobs))
	for i := range ids {
		ids[i] = parsed.Jobs[i].ID
	}
	list, err := s.Control.Once(sender(r), request, ids, func() (client.JobList, error) {
		return s.Control.Submit(sender(r), fileName(r), parsed.Jobs, mode, request)
	})
	list.Warnings = slices.Concat(headerWarnings(r), parsed.Warnings, list.Warnings)
	return list, err
}

// validate says what submit would. A file that would be refused is an answer, not an error.
func (s *Server) validate(r *http.Request) (client.Validation, error) {
	body, err := readSubmission(r)
	if err != nil {
		return client.Validation{}, err
	}
	parsed, err := s.parse(r, body)
	result := client.Validation{Jobs: []client.ValidJob{}, Warnings: append(headerWarnings(r), parsed.Warnings...)}
	mode, _ := readMode(r.URL.Query()) // parse has refused what is wrong with it
	if err == nil && r.URL.Query().Get("fit") == "false" {
		var admitted *control.Admitted
		if admitted, err = s.Control.Admit(sender(r), control.Change{Define: parsed.Jobs, Extend: mode.Extend}); err == nil {
			result.Warnings = append(result.Warnings, admitted.Warnings...)
		}
	} else if err == nil {
		err = s.Control.Validate(sender(r), parsed.Jobs, mode.Extend, &result)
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
	parsed, err := s.parseInTurn(r, body)
	if err != nil {
		return preview, err
	}
	for i := range parsed.Jobs {
		if r.URL.Query().Has("upload") {
			parsed.Jobs[i].Upload = "UPLOAD-ID"
		}
	}
	after := r.URL.Query()["after"]
	for i, id := range after {
		after[i] = s.Control.PlaceID(sender(r), id, control.Mode{})
	}
	launches, warnings, err := s.Control.Preview(sender(r), parsed.Jobs, after...)
	if err != nil {
		return preview, fmt.Errorf("%s: %w", fileName(r), err)
	}
	preview = client.Preview{Launches: make([]client.Launch, len(launches)), Warnings: append(append(headerWarnings(r), parsed.Warnings...), warnings...)}
	for i, launch := range launches {
		if preview.Launches[i], err = s.ShowLaunch(r.Context(), launch); err != nil {
			return preview, failure(http.StatusUnprocessableEntity, "%s: job %s could not be launched: %v", fileName(r), launch.JobID, err)
		}
	}
	return preview, nil
}

func (s *Server) listJobs(r *http.Request) (client.JobList, error) {
	filter, err := readJobFilter(r)
	if err = cmp.Or(err, stall.TakeTurn(r, stall.Listing)); err != nil {
		return client.JobList{}, err
	}
	return s.Control.Jobs(sender(r), filter)
}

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
	return s.showJob(r)
}

// showJob returns the job that a request names. Only a large one waits for a turn.
func (s *Server) showJob(r *http.Request) (client.JobList, error) {
	id, runID := jobID(r), r.URL.Query().Get("run")
	if index, err := readExperiment(r); err != nil {
		return client.JobList{}, err
	} else if index != nil {
		return s.Control.Experiment(sender(r), id, runID, *index)
	}
	if j, err := s.Control.Records.Job(id, runID); err == nil && len(j.Runs)*len(j.Runs[0].Tasks) > manyTasks {
		if err := stall.TakeTurn(r, stall.Listing); err != nil {
			return client.JobList{}, err
		}
	}
	return s.Control.Job(sender(r), id, runID)
}

func (s *Server) why(r *http.Request) (client.Standing, error) { return s.Control.Standing(jobID(r)) }

// action returns a handler for a POST that names a job and says nothing more. It must still be JSON, which no other site's form can send.
func (s *Server) action(do func(who auth.Identity, id string, request *job.Request) (client.JobList, error)) func(*http.Request) (client.JobList, error) {
	return func(r *http.Request) (client.JobList, error) {
		body, err := readJSON(r)
		if err != nil {
			return client.JobList{}, err
		}
		warnOfFields(r, body)
		request, err := keyedRequest(r, []byte(jobID(r)))
		if err != nil {
			return client.JobList{}, err
		}
		return s.Control.Once(sender(r), request, []string{jobID(r)}, func() (client.JobList, error) { return do(sender(r), jobID(r), request) })
	}
}

func (s *Server) rollback(r *http.Request) (client.JobList, error) {
	return s.action(func(who auth.Identity, id string, request *job.Request) (client.JobList, error) {
		return s.Control.Rollback(who, id, r.URL.Query().Get("run"), request)
	})(r)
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
	warnOfFields(r, body, "instances")
	keyed, err := keyedRequest(r, fmt.Appendf(nil, "%s %d", jobID(r), *request.Instances))
	if err != nil {
		return client.JobList{}, err
	}
	return s.Control.Once(sender(r), keyed, []string{jobID(r)}, func() (client.JobList, error) {
		return s.Control.Scale(sender(r), jobID(r), *request.Instances, keyed)
	})
}
