package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func (s *Server) listGPUs(*http.Request) (client.GPUList, error) { return s.Control.GPUs() }

// gpusAfter answers with the GPUs as a change has left them, or with its refusal.
func (s *Server) gpusAfter(err error) (client.GPUList, error) {
	if err != nil {
		return client.GPUList{}, err
	}
	return s.Control.GPUs()
}

func (s *Server) releaseGPU(r *http.Request) (client.GPUList, error) {
	return s.gpusAfter(s.Control.ReleaseGPU(sender(r), r.PathValue("gpu")))
}

func (s *Server) disableGPU(r *http.Request) (client.GPUList, error) {
	return s.gpusAfter(s.Control.DisableGPU(sender(r), r.PathValue("gpu"), r.URL.Query().Get("reason")))
}

func (s *Server) enableGPU(r *http.Request) (client.GPUList, error) {
	return s.gpusAfter(s.Control.EnableGPU(sender(r), r.PathValue("gpu")))
}

func (s *Server) drain(r *http.Request) (client.GPUList, error) {
	evict, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("evict"), "true"))
	if err != nil {
		return client.GPUList{}, failure(http.StatusBadRequest, "evict must be true or false")
	}
	return s.gpusAfter(s.Control.Drain(sender(r), r.PathValue("host"), evict))
}

func (s *Server) undrain(r *http.Request) (client.GPUList, error) {
	return s.gpusAfter(s.Control.Undrain(sender(r), r.PathValue("host")))
}

func (s *Server) pull(r *http.Request) (client.Operation, error) {
	body, err := readJSON(r)
	if err != nil {
		return client.Operation{}, err
	}
	var request client.PullRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return client.Operation{}, failure(http.StatusBadRequest, `the body must be like {"images": ["tf:2"], "constraints": [], "keep": false}: %v`, err)
	}
	return s.Control.Pull(sender(r), request)
}

func (s *Server) examine(r *http.Request) (client.Operation, error) {
	body, err := readSubmission(r)
	if err != nil {
		return client.Operation{}, err
	}
	var checked *job.Spec
	if len(body.Data) > 0 {
		parsed, err := s.parse(r, body)
		if err != nil {
			return client.Operation{}, err
		}
		if len(parsed.Jobs) != 1 {
			return client.Operation{}, failure(http.StatusBadRequest, "the file has %d jobs; give one whose check to run", len(parsed.Jobs))
		}
		checked = &parsed.Jobs[0]
	}
	return s.Control.Examine(sender(r), checked, strings.HasSuffix(r.Pattern, "/full"))
}

func (s *Server) getOperation(r *http.Request) (client.Operation, error) {
	return s.Control.Operation(r.PathValue("operation"))
}

func (s *Server) checkAgentAccess(r *http.Request) (client.AccessList, error) {
	const atOnce = 64
	urls, err := s.Control.AgentURLs()
	list := client.AccessList{Agents: make([]client.AgentAccess, len(urls))}
	var checks errgroup.Group
	checks.SetLimit(atOnce)
	for i, id := range slices.Sorted(maps.Keys(urls)) {
		checks.Go(func() error {
			open, err := s.AgentAccess(r.Context(), urls[id])
			if list.Agents[i] = (client.AgentAccess{Agent: id, Open: open}); err != nil {
				list.Agents[i].Problem = err.Error()
			}
			return nil
		})
	}
	return list, cmp.Or(err, checks.Wait())
}

func (s *Server) listImages(*http.Request) (client.StandingList, error) { return s.Control.Images() }

func (s *Server) forgetImage(r *http.Request) (client.StandingList, error) {
	if err := s.Control.ForgetImage(sender(r), r.URL.Query().Get("image")); err != nil {
		return client.StandingList{}, err
	}
	return s.Control.Images()
}
