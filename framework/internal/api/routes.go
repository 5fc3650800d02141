package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Mount is another package's handler. The identity of a request is auth.From(r.Context()).
type Mount struct {
	// Pattern is an http.ServeMux pattern without a method, such as "/v2/" or "/{$}".
	Pattern string
	// Right is what a request needs. Any method but GET and HEAD needs auth.Submit too, unless Right is auth.None.
	Right   auth.Right
	Handler http.Handler
	// Refuse, if set, writes the guard's refusals in the handler's own format. ToError gives their status.
	Refuse func(http.ResponseWriter, error)
	// Parameters are those of the query that the handler reads. Any other draws a Warning header.
	Parameters []string
}

// route maps methods to endpoints, so that every error is in JSON.
type route map[string]endpoint

type endpoint struct {
	right  auth.Right
	handle func(http.ResponseWriter, *http.Request) error
	// parameters are those of the query that handle reads.
	parameters []string
}

// streams returns an endpoint that writes its own answer.
func streams(right auth.Right, handle func(http.ResponseWriter, *http.Request) error) endpoint {
	return endpoint{right: right, handle: handle}
}

func (e endpoint) takes(parameters ...string) endpoint {
	e.parameters = slices.Concat(e.parameters, parameters)
	return e
}

// replies returns an endpoint that answers with what handle returns, as JSON.
func replies[T any](right auth.Right, status int, handle func(*http.Request) (T, error)) endpoint {
	return streams(right, func(w http.ResponseWriter, r *http.Request) error {
		value, err := handle(r)
		if err == nil {
			WriteJSON(w, status, value)
		}
		return err
	})
}

func (s *Server) routes() map[string]route {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	const ok, created, accepted = http.StatusOK, http.StatusCreated, http.StatusAccepted
	jobs := route{
		post: replies(auth.Submit, created, s.submit).takes(jobOptions...).takes("replace", "extend"),
		get:  replies(auth.Read, ok, s.listJobs).takes(jobFilters...),
	}
	return map[string]route{
		"/v1/jobs":                     jobs,
		"/v1/jobs/{$}":                 jobs,
		"/v1/jobs/{id...}":             {get: replies(auth.Read, ok, s.getJob).takes("run", "experiment", "wait"), del: replies(auth.Change, ok, s.killJob).takes("run", "experiment")},
		eventsRoute:                    {get: streams(auth.Read, s.getEvents).takes("job", "experiment", "operation", "topic"), post: streams(auth.Read, s.postEvents)},
		"/v1/kills":                    {post: replies(auth.Submit, ok, s.killJobs)},
		"/v1/updates":                  {post: replies(auth.Submit, ok, s.updateJobs)},
		"/v1/quotas":                   {get: replies(auth.Read, ok, s.getQuotas)},
		"/v1/audit":                    {get: replies(auth.Read, ok, s.getAudit).takes(auditFilters...)},
		"/v1/logs/{task}":              {get: streams(auth.Results, s.getLog).takes("stream", "offset", "tail")},
		"/v1/files/{task}":             {get: streams(auth.Results, s.getFiles).takes(archiveParameters...)},
		"/v1/file-lists/{task}":        {get: replies(auth.Results, ok, s.listFiles).takes("path", "after")},
		"/v1/outputs":                  {get: replies(auth.Read, ok, s.listKeptOutputs)},
		"/v1/outputs/{job...}":         {get: replies(auth.Results, ok, s.listOutputs).takes("run", "experiment", "path", "after"), del: replies(auth.Own, ok, s.deleteOutputs).takes("run")},
		"/v1/output-files/{job...}":    {get: streams(auth.Results, s.getOutputFile).takes("run", "experiment", "path")},
		"/v1/output-archives/{job...}": {get: streams(auth.Results, s.getOutputArchive).takes("run", "experiment").takes(archiveParameters...)},
		"/v1/tunnels/{task}":           {get: streams(auth.Own, s.openTunnel)},
		"/v1/previews":                 {post: replies(auth.Submit, ok, s.preview).takes(jobOptions...).takes("after")},
		"/v1/why/{id...}":              {get: replies(auth.Read, ok, s.why)},
		"/v1/results/{id...}":          {get: streams(auth.Read, s.getResults).takes("run", "sort")},
		"/v1/metrics/{id...}":          {get: replies(auth.Results, ok, s.getSeries).takes("run", "experiment", "task", "name", "points")},
		"/v1/boards":                   {post: replies(auth.Submit, ok, s.refreshBoard)},
		"/v1/usage":                    {get: replies(auth.Read, ok, s.getUsage).takes("since", "until")},
		"/v1/groups/{group...}":        {get: replies(auth.Read, ok, s.getGroup), del: replies(auth.Submit, ok, s.killGroup)},
		"/v1/retries":                  {post: replies(auth.Submit, created, s.retryAll).takes(retryOptions...)},
		"/v1/retries/{id...}":          {post: replies(auth.Submit, created, s.retry).takes(retryOptions...)},
		"/v1/runs/{id...}":             {get: replies(auth.Read, ok, s.listRuns)},
		"/v1/definitions/{id...}":      {get: replies(auth.Own, ok, s.getDefinition).takes("run")},
		"/v1/reruns/{id...}":           {post: replies(auth.Change, created, s.rerun).takes(rerunOptions...)},
		"/v1/scales/{id...}":           {post: replies(auth.Change, ok, s.scale)},
		"/v1/restarts/{id...}":         {post: replies(auth.Change, created, s.action(s.Control.Restart))},
		"/v1/rollbacks/{id...}":        {post: replies(auth.Change, created, s.rollback).takes("run")},
		"/v1/uploads":                  {post: replies(auth.Submit, created, s.putUpload)},
		"/v1/backup":                   {get: streams(auth.Administer, s.getBackup)},
		"/v1/agent-access":             {get: replies(auth.Submit, ok, s.checkAgentAccess)},
		"/v1/gpus":                     {get: replies(auth.Read, ok, s.listGPUs)},
		"/v1/claims/{gpu...}":          {del: replies(auth.Administer, ok, s.releaseGPU)},
		"/v1/disabled/{gpu...}":        {put: replies(auth.Administer, ok, s.disableGPU).takes("reason"), del: replies(auth.Administer, ok, s.enableGPU)},
		"/v1/drained/{host}":           {put: replies(auth.Administer, ok, s.drain).takes("evict"), del: replies(auth.Administer, ok, s.undrain)},
		"/v1/pulls":                    {post: replies(auth.Submit, accepted, s.pull)},
		"/v1/examinations":             {post: replies(auth.Submit, accepted, s.examine).takes(jobOptions...)},
		"/v1/examinations/full":        {post: replies(auth.Submit, accepted, s.examine).takes(jobOptions...)},
		"/v1/operations/{operation}":   {get: replies(auth.Read, ok, s.getOperation)},
		"/v1/summary":                  {get: replies(auth.Read, ok, s.getSummary)},
		"/v1/summary/jobs":             {get: replies(auth.Read, ok, s.pageJobs).takes(jobFilters...).takes("offset", "limit")},
		"/v1/summary/agents":           {get: replies(auth.Read, ok, s.pageAgents).takes("q", "offset", "limit")},
		"/v1/validations":              {post: replies(auth.Submit, ok, s.validate).takes(jobOptions...).takes("fit", "extend")},
		"/v1/session":                  {get: replies(auth.None, ok, s.getSession)},
		"/v1/images":                   {get: replies(auth.Read, ok, s.listImages), del: replies(auth.Administer, ok, s.forgetImage).takes("image")},
	}
}

// Handler returns the routes and the Mounts, each behind the guard.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, methods := range s.routes() {
		mux.Handle(pattern, s.serveRoute(methods))
	}
	for _, mount := range s.Mounts {
		mount.Handler = warnOfUnknown(mount.Handler, mount.Parameters)
		mux.Handle(mount.Pattern, s.guard(mount))
	}
	mux.Handle("/", s.serveRoute(nil))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// A job's id starts with a slash, and people append it to the route as it is.
		if route, id, ok := strings.Cut(r.URL.Path, "//"); ok && strings.Count(route, "/") == 2 {
			r.URL.Path, r.URL.RawPath = route+"/"+id, ""
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) serveRoute(methods route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, ok := methods[r.Method]
		if !ok {
			found = streams(auth.Read, methods.refuse)
		}
		r, err := s.authorize(w, r, found.right)
		w.Header().Set("Cache-Control", "no-store") // a proxy's copy would show a job as it no longer is
		if err == nil && ok {
			r, err = checkQuery(w, r, found.parameters)
		}
		if err == nil {
			err = found.handle(s.untilRevoked(w, r, found.right))
		}
		if id := fullID(cmp.Or(r.PathValue("id"), r.PathValue("job"))); errors.Is(err, job.NotFound(id)) {
			err = cmp.Or(s.Control.WhyNoJob(id), err)
		}
		if err != nil {
			writeError(w, err)
		}
	})
}

// refuse answers a request that is for none of the route's methods.
func (methods route) refuse(w http.ResponseWriter, r *http.Request) error {
	if methods == nil {
		return failure(http.StatusNotFound, "there is no route %q; jobs are under /v1/jobs", r.URL.Path)
	}
	for method := range methods {
		w.Header().Add("Allow", method)
	}
	return failure(http.StatusMethodNotAllowed, "%q does not take %s", r.URL.Path, r.Method)
}
