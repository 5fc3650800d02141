package api

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

var rerunOptions = []string{"run", "experiment", "set", "image", "upload", "commit", "dirty", "resume"}

func (s *Server) listRuns(r *http.Request) (client.RunList, error) {
	if err := stall.TakeTurn(r, stall.Listing); err != nil {
		return client.RunList{}, err
	}
	return s.Control.Runs(sender(r), jobID(r))
}

func (s *Server) getDefinition(r *http.Request) (client.Definition, error) {
	if err := stall.TakeTurn(r, stall.Listing); err != nil {
		return client.Definition{}, err
	}
	return s.Control.Definition(sender(r), jobID(r), r.URL.Query().Get("run"))
}

func (s *Server) rerun(r *http.Request) (list client.JobList, err error) {
	body, err := readJSON(r) // which no other site's form can send
	if err != nil {
		return list, err
	}
	// To pass over a field would run something other than what was meant.
	if text := bytes.Join(bytes.Fields(body), nil); len(text) > 0 && string(text) != "{}" {
		return list, failure(http.StatusBadRequest, "send the body {}, and give %s in the query", strings.Join(rerunOptions, ", "))
	}
	rerun, err := s.readRerun(r)
	if err != nil {
		return list, err
	}
	request, err := s.keyedUpload(r, []byte(rerun.JobID))
	if err = cmp.Or(err, stall.TakeTurn(r, stall.Parsing)); err != nil {
		return list, err
	}
	list, err = s.Control.Once(sender(r), request, []string{rerun.JobID}, func() (client.JobList, error) {
		return s.Control.Rerun(sender(r), rerun, request)
	})
	list.Warnings = append(headerWarnings(r), list.Warnings...)
	return list, err
}

func (s *Server) readRerun(r *http.Request) (rerun control.Rerun, err error) {
	query := r.URL.Query()
	rerun = control.Rerun{JobID: jobID(r), Run: query.Get("run"), Set: query["set"], Image: query.Get("image")}
	if rerun.Resume, err = readBool(query, "resume"); err != nil {
		return rerun, err
	}
	if rerun.Experiment, err = readExperiment(r); err != nil {
		return rerun, err
	}
	if err := spec.CheckImage(rerun.Image); err != nil && query.Has("image") {
		return rerun, failure(http.StatusBadRequest, "the image %v", err)
	}
	rerun.Upload, rerun.Git, err = s.namedUpload(r)
	return rerun, err
}
