package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

var retryOptions = []string{"upload", "commit", "dirty", "downstream"}

func (s *Server) getGroup(r *http.Request) (client.Group, error) {
	if err := stall.TakeTurn(r, stall.Listing); err != nil {
		return client.Group{}, err
	}
	return s.Control.Group(sender(r), fullID(r.PathValue("group")))
}

func (s *Server) killGroup(r *http.Request) (client.Group, error) {
	return s.Control.KillGroup(sender(r), fullID(r.PathValue("group")))
}

// retry takes a job's id or a group's. The body must still be JSON, which no other site's form can send.
func (s *Server) retry(r *http.Request) (client.JobList, error) {
	body, err := readJSON(r)
	if err != nil {
		return client.JobList{}, err
	}
	warnOfFields(r, body)
	return s.retryIDs(r, []string{"/" + strings.TrimLeft(r.PathValue("id"), "/")})
}

func (s *Server) retryAll(r *http.Request) (client.JobList, error) {
	const most = 10_000
	body, err := readJSON(r)
	if err != nil {
		return client.JobList{}, err
	}
	var request client.RetryRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields() // "downstream" or "upload" here would be passed over
	if decoder.Decode(&request) != nil || len(request.IDs) == 0 || len(request.IDs) > most {
		return client.JobList{}, failure(http.StatusBadRequest, `send 1 to %d ids of jobs or groups, such as {"ids": ["/a", "/b/"]}, and give %s in the query`,
			most, strings.Join(retryOptions, ", "))
	}
	return s.retryIDs(r, request.IDs)
}

func (s *Server) retryIDs(r *http.Request, ids []string) (list client.JobList, err error) {
	retry := control.Retry{IDs: ids}
	if retry.Downstream, err = readBool(r.URL.Query(), "downstream"); err != nil {
		return list, err
	}
	if retry.Upload, retry.Git, err = s.namedUpload(r); err != nil {
		return list, err
	}
	request, err := s.keyedUpload(r, []byte(strings.Join(ids, "\n")))
	if err != nil {
		return list, err
	}
	return s.Control.Once(sender(r), request, nil, func() (client.JobList, error) { return s.Control.Retry(sender(r), retry, request) })
}
