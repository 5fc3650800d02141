package api

import (
	"net/http"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

// Mount is another package's handler. The identity of a request is auth.From(r.Context()).
type Mount struct {
	// Pattern is an http.ServeMux pattern without a method, such as "/v2/" or "/{$}".
	Pattern string
	// Right is what a request needs. Under auth.Read and auth.Own, any method but GET and HEAD needs auth.Submit too.
	Right   auth.Right
	Handler http.Handler
	// Refuse, if set, writes the guard's refusals in the handler's own format. ToError gives their status.
	Refuse func(http.ResponseWriter, error)
}

// route maps methods to endpoints, so that every error is in JSON.
type route map[string]endpoint

type endpoint struct {
	right  auth.Right
	handle func(http.ResponseWriter, *http.Request) error
}

// replies returns an endpoint that answers with what handle returns, as JSON.
func replies[T any](right auth.Right, status int, handle func(*http.Request) (T, error)) endpoint {
	return endpoint{right, func(w http.ResponseWriter, r *http.Request) error {
		value, err := handle(r)
		if err == nil {
			WriteJSON(w, status, value)
		}
		return err
	}}
}

func (s *Server) routes() map[string]route {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	const ok, created, accepted = http.StatusOK, http.StatusCreated, http.StatusAccepted
	return map[string]route{
		"/v1/jobs":              {post: replies(auth.Submit, created, s.submit), get: replies(auth.Read, ok, s.listJobs)},
		"/v1/jobs/{$}":          {post: replies(auth.Submit, created, s.submit), get: replies(auth.Read, ok, s.listJobs)},
		"/v1/jobs/{id...}":      {get: replies(auth.Read, ok, s.getJob), del: replies(auth.Own, ok, s.killJob)},
		"/v1/logs/{task}":       {get: {auth.Own, s.getLog}},
		"/v1/files/{task}":      {get: {auth.Own, s.getFiles}},
		"/v1/previews":          {post: replies(auth.Submit, ok, s.preview)},
		"/v1/why/{id...}":       {get: replies(auth.Read, ok, s.why)},
		"/v1/results/{id...}":   {get: {auth.Read, s.getResults}},
		"/v1/usage":             {get: replies(auth.Read, ok, s.getUsage)},
		"/v1/retries/{id...}":   {post: replies(auth.Own, created, action(s.Control.Retry))},
		"/v1/scales/{id...}":    {post: replies(auth.Own, ok, s.scale)},
		"/v1/restarts/{id...}":  {post: replies(auth.Own, created, action(s.Control.Restart))},
		"/v1/uploads":           {post: replies(auth.Submit, created, s.putUpload)},
		"/v1/backup":            {get: {auth.Administer, s.getBackup}},
		"/v1/gpus":              {get: replies(auth.Read, ok, s.listGPUs)},
		"/v1/claims/{id...}":    {del: replies(auth.Administer, ok, s.releaseGPU)},
		"/v1/disabled/{id...}":  {put: replies(auth.Administer, ok, s.disableGPU), del: replies(auth.Administer, ok, s.enableGPU)},
		"/v1/drained/{host}":    {put: replies(auth.Administer, ok, s.drain), del: replies(auth.Administer, ok, s.undrain)},
		"/v1/pulls":             {post: replies(auth.Submit, accepted, s.pull)},
		"/v1/examinations":      {post: replies(auth.Submit, accepted, s.examine)},
		"/v1/examinations/full": {post: replies(auth.Submit, accepted, s.examine)},
		"/v1/operations/{id}":   {get: replies(auth.Read, ok, s.getOperation)},
		"/v1/summary":           {get: replies(auth.Read, ok, s.getSummary)},
		"/v1/summary/jobs":      {get: replies(auth.Read, ok, s.pageJobs)},
		"/v1/summary/agents":    {get: replies(auth.Read, ok, s.pageAgents)},
		"/v1/validations":       {post: replies(auth.Submit, ok, s.validate)},
		"/v1/session":           {get: replies(auth.None, ok, s.getSession)},
		"/v1/images":            {get: replies(auth.Read, ok, s.listImages), del: replies(auth.Administer, ok, s.forgetImage)},
	}
}

// Handler returns the routes and the Mounts, each behind the guard.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, methods := range s.routes() {
		mux.Handle(pattern, s.serveRoute(methods))
	}
	for _, mount := range s.Mounts {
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
			found = endpoint{auth.Read, methods.refuse}
		}
		r, err := s.authorize(w, r, found.right)
		if err == nil {
			err = found.handle(s.untilRevoked(w, r, found.right))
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
