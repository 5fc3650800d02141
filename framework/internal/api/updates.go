package api

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// This file has the routes that stop or change live jobs.

func (s *Server) killJob(r *http.Request) (client.JobList, error) {
	target := control.Target{JobID: jobID(r), Submission: r.URL.Query().Get("run")}
	if index, err := readExperiment(r); err != nil {
		return client.JobList{}, err
	} else if index != nil {
		return s.Control.KillExperiments(sender(r), target, []int{*index})
	}
	return s.Control.KillAll(sender(r), []control.Target{target})
}

func (s *Server) killJobs(r *http.Request) (client.JobList, error) {
	const shape = `send the jobs to kill, such as {"jobs": [{"id": "/a"}, {"id": "/b", "run": "82f05419e31a"}]}`
	var request client.KillRequest
	targets, err := s.readTargets(r, &request, &request.Jobs, shape)
	switch {
	case err != nil:
		return client.JobList{}, err
	case request.Experiments == nil:
		return s.Control.KillAll(sender(r), targets)
	case len(request.Experiments) == 0 || len(targets) > 1:
		return client.JobList{}, failure(http.StatusBadRequest, `send one sweep with one or more experiments, such as {"jobs": [{"id": "/a"}], "experiments": [3]}`)
	}
	return s.Control.KillExperiments(sender(r), targets[0], request.Experiments)
}

func (s *Server) updateJobs(r *http.Request) (client.JobList, error) {
	const shape = `send the jobs and the change, such as {"jobs": [{"id": "/a"}], "deferred": true} or {"jobs": [{"id": "/a"}], "priority": 5, "timeoutSeconds": 3600}`
	var request client.UpdateRequest
	targets, err := s.readTargets(r, &request, &request.Jobs, shape)
	if err != nil {
		return client.JobList{}, err
	}
	return s.Control.UpdateJobs(sender(r), targets, request.JobUpdate)
}

// readTargets decodes a body into request, of which refs is a part, and returns the jobs that those name. Shape is the refusal of any other body.
func (s *Server) readTargets(r *http.Request, request any, refs *[]client.JobRef, shape string) (targets []control.Target, _ error) {
	body, err := readJSON(r)
	if err != nil {
		return nil, err
	}
	if len(body) > spec.MaxFileSize {
		return nil, failure(http.StatusRequestEntityTooLarge, "the list of jobs is over %d MiB; send them in several requests", spec.MaxFileSize>>20)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields() // a misspelt "run" would touch more than was meant
	if err := decoder.Decode(request); err != nil || len(*refs) == 0 {
		return nil, failure(http.StatusBadRequest, "%s", shape)
	}
	// A sweep that is named a thousand times would be shown a thousand times.
	named := map[control.Target]bool{}
	for _, ref := range *refs {
		target := control.Target{JobID: s.Control.ResolveJob(sender(r), ref.ID, ref.Run), Submission: ref.Run}
		if _, err := s.Control.Records.Job(target.JobID, target.Submission); err != nil {
			return nil, err
		}
		if !named[target] {
			named[target], targets = true, append(targets, target)
		}
	}
	return targets, nil
}
