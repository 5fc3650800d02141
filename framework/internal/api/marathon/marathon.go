// Package marathon serves Marathon's REST API, with its status codes and error bodies.
//
// An app is a live job that is a service, or that was made here. Some clients fail on a key
// that they do not know, so a reply contains only Marathon's own, and warnings go into headers.
package marathon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// Server has what the routes need.
type Server struct {
	Control *control.Control
	Events  *Events
	// Name is the framework's, and Master says what it runs on.
	Name, Master string
	Log          logrus.FieldLogger

	// writing is held by each request that changes something, since it reads first.
	writing sync.Mutex
}

// Mounts returns the routes, for the API to guard.
func (s *Server) Mounts() []api.Mount {
	return []api.Mount{
		{Pattern: "/v2/", Right: auth.Read, Handler: s, Refuse: writeError, Parameters: []string{
			"cmd", "dryRun", "embed", "event_type", "force", "host", "id", "label", "partialUpdate", "scale", "status", "status[]", "wipe",
		}},
		{Pattern: "/ping", Right: auth.Read, Handler: s, Refuse: writeError},
	}
}

// request is one request, with what its path names.
type request struct {
	*http.Request
	w   http.ResponseWriter
	who auth.Identity
	// id is an app's or a group's, and item is the task, version or deployment.
	id, item string
	body     []byte

	// status and answer are the reply, which is written once the handler has returned.
	status int
	answer any
}

type (
	handler func(*request) error
	methods map[string]handler
)

// with returns a handler that first reads what handle needs, such as the request's app or its body.
func with[T any](read func(*request) (T, error), handle func(*request, T) error) handler {
	return func(r *request) error {
		value, err := read(r)
		if err != nil {
			return err
		}
		return handle(r, value)
	}
}

// route finds the handlers. An id may contain slashes, so what follows it is found from the end.
func (s *Server) route(r *request) methods {
	const get, post, put, patch, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
	resource, rest, _ := strings.Cut(strings.TrimPrefix(path.Clean(r.URL.Path), "/v2/"), "/")
	r.id = "/" + rest
	last, before := path.Base(r.id), path.Dir(r.id)
	body := (*request).object
	switch {
	case r.URL.Path == "/ping":
		return methods{get: ping, http.MethodHead: ping}
	case resource == "apps" && rest == "":
		return methods{get: s.listApps, post: with(body, s.createApp), put: with((*request).objects, s.updateApps), patch: with((*request).objects, s.updateApps)}
	case resource == "apps" && last == "restart":
		r.id = before
		return methods{post: with(s.app, s.restartApp)}
	case resource == "apps" && last == "tasks":
		r.id = before
		return methods{get: with(s.app, s.listAppTasks), del: with(s.app, s.killAppTasks)}
	case resource == "apps" && last == "versions":
		r.id = before
		return methods{get: with(s.app, s.listVersions)}
	case resource == "apps" && path.Base(before) == "tasks" && isTaskOf(last, path.Dir(before)):
		r.id, r.item = path.Dir(before), last
		return methods{del: with(s.app, s.killAppTasks)}
	case resource == "apps" && path.Base(before) == "versions" && strings.Contains(last, ":"):
		r.id, r.item = path.Dir(before), last
		return methods{get: with(s.app, s.getVersion)}
	case resource == "apps" && last == "*" && r.Method == get:
		r.id = before
		return methods{get: s.listApps}
	case resource == "apps":
		return methods{get: with(s.app, s.getApp), put: with(body, s.updateApp), patch: with(body, s.updateApp), del: with(s.app, s.deleteApp)}
	case resource == "groups":
		return methods{get: with(s.group, s.getGroup), post: with(body, s.createGroup), put: with(body, s.updateGroup), del: with(s.group, s.deleteGroup)}
	case resource == "deployments" && rest != "":
		r.item = rest
		return methods{del: with(s.deployment, s.rollBack)}
	case resource == "queue" && last == "delay":
		r.id = before
		return methods{del: s.resetDelay}
	}
	return map[string]methods{
		"tasks":        {get: s.listTasks},
		"tasks/delete": {post: with(body, s.killTasks)},
		"deployments":  {get: s.listDeployments},
		"queue":        {get: s.listQueue},
		"events":       {get: s.Events.stream},
		"info":         {get: s.info},
		"leader":       {get: leader},
	}[path.Join(resource, rest)]
}

// isTaskOf tells a task from an app in a group that is called tasks.
func isTaskOf(name, appID string) bool {
	flat := strings.ReplaceAll(appID[1:], "/", "_") + "."
	_, unqualified, _ := strings.Cut(name, "_") // the URL may leave out the app's namespace
	return appID != "/" && (strings.HasPrefix(name, flat) || strings.HasPrefix(unqualified, flat))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, plain *http.Request) {
	r := &request{Request: plain, w: w, who: auth.From(plain.Context())}
	if err := s.serve(r); err != nil {
		writeError(w, err)
	} else if r.answer != nil {
		api.WriteJSON(w, r.status, r.answer)
	}
}

func (s *Server) serve(r *request) (err error) {
	handlers := s.route(r)
	handle := handlers[r.Method]
	switch {
	case handlers == nil && strings.HasPrefix(r.URL.Path, "/v2/eventSubscriptions"):
		return failure(http.StatusNotFound, "Events are not sent to callbacks; read them from /v2/events")
	case handlers == nil:
		return failure(http.StatusNotFound, "There is no route %q", r.URL.Path)
	case handle == nil:
		r.w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(handlers)), ", "))
		return failure(http.StatusMethodNotAllowed, "%q does not take %s", r.URL.Path, r.Method)
	}
	for _, name := range []string{"force", "scale", "wipe", "partialUpdate", "dryRun"} {
		if _, err := strconv.ParseBool(r.URL.Query().Get(name)); err != nil && r.URL.Query().Has(name) {
			return failure(http.StatusBadRequest, "%s must be true or false", name)
		}
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		if !slices.Contains([]string{"/ping", "/v2/events", "/v2/info", "/v2/leader"}, path.Clean(r.URL.Path)) { // the others read every app
			if err := stall.TakeTurn(r.Request, stall.Listing); err != nil {
				return err
			}
		}
		return handle(r)
	}

	// A slow client must not hold the lock, so its body is read first and its reply written after.
	if r.body, err = io.ReadAll(io.LimitReader(r.Body, spec.MaxFileSize+1)); err != nil {
		return failure(http.StatusBadRequest, "Cannot read the body: %v", err)
	}
	if len(r.body) > spec.MaxFileSize {
		return failure(http.StatusRequestEntityTooLarge, "The body is larger than %d MiB", spec.MaxFileSize>>20)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return handle(r)
}

// flag returns a boolean of the query, which serve has checked.
func (r *request) flag(name string, fallback bool) bool {
	if value, err := strconv.ParseBool(r.URL.Query().Get(name)); err == nil {
		return value
	}
	return fallback
}

// embeds reports whether the query embeds one of the names, under any prefix.
func (r *request) embeds(names ...string) bool {
	return slices.ContainsFunc(r.URL.Query()["embed"], func(value string) bool {
		return slices.Contains(names, value[strings.LastIndex(value, ".")+1:])
	})
}

// json returns the body, if it is JSON and says so.
func (r *request) json() (json.RawMessage, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, failure(http.StatusUnsupportedMediaType, "Send the body with Content-Type: application/json")
	}
	var body json.RawMessage
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), r.body)
	if err := json.Unmarshal(text, &body); err != nil {
		return nil, &problem{status: http.StatusBadRequest, Message: invalidJSON, Details: err.Error()}
	}
	return body, nil
}

func (r *request) reply(status int, value any) error {
	r.status, r.answer = status, value
	return nil
}

// replyEmpty answers with a status alone, unless there is an error.
func (r *request) replyEmpty(status int, err error) error {
	if err == nil {
		r.w.WriteHeader(status)
	}
	return err
}

// timestamp is a time as Marathon writes it.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// Marathon's messages for a value of the wrong type, and for one that breaks a rule.
const (
	invalidJSON   = "Invalid JSON"
	invalidObject = "Object is not valid"
)

// problem is an error with its body.
type problem struct {
	status      int
	Message     string      `json:"message"`
	Details     any         `json:"details,omitempty"`
	Deployments []reference `json:"deployments,omitempty"`
}

type detail struct {
	Path   string   `json:"path"`
	Errors []string `json:"errors"`
}

func (p *problem) Error() string { return p.Message }

func failure(status int, format string, args ...any) error {
	return &problem{status: status, Message: fmt.Sprintf(format, args...)}
}

func invalid(message, at, format string, args ...any) error {
	return &problem{status: http.StatusUnprocessableEntity, Message: message, Details: []detail{{at, []string{fmt.Sprintf(format, args...)}}}}
}

func noApp(id string) error { return failure(http.StatusNotFound, "App '%s' does not exist", id) }

var fieldToPath = strings.NewReplacer(".", "/", "[", "(", "]", ")")

func writeError(w http.ResponseWriter, err error) {
	w.Header().Del("Location") // nothing was created
	var refused *spec.Error
	general := api.ToError(err)
	answer := &problem{status: general.Status, Message: general.Message}
	switch {
	case errors.As(err, &answer):
	case errors.As(err, &refused):
		answer.status, answer.Message = http.StatusUnprocessableEntity, invalidObject
		var details []detail
		for _, p := range refused.Problems {
			if p.BadValue {
				answer.Message = invalidJSON
			}
			details = append(details, detail{"/" + fieldToPath.Replace(p.Field), []string{strings.TrimSuffix(p.Message+"; "+p.Fix, "; ")}})
		}
		answer.Details = details
	case errors.Is(err, refusal.UnknownDependency):
		answer.Message, answer.Details = invalidObject, []detail{{"/dependencies", []string{general.Message}}}
	case general.Status == http.StatusUnprocessableEntity:
		answer.Message, answer.Details = invalidObject, []detail{{"/", []string{general.Message}}}
	}
	api.WriteJSON(w, answer.status, answer)
}
