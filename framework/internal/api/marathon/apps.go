package marathon

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func (s *Server) listApps(r *request) error {
	query := r.URL.Query()
	selector, err := parseSelector(query.Get("label"))
	if err != nil {
		return err
	}
	contains := func(text, key string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(query.Get(key)))
	}
	shown := []fields{}
	for _, a := range s.apps(s.resolveGroup(r)) {
		// A filter must not spell out a command that is not shown.
		byCmd := query.Get("cmd") == "" || a.showsPrivateTo(r.who) && contains(a.spec.Roles[0].Cmd, "cmd")
		if byCmd && contains(a.spec.ID, "id") && selector.matches(a.spec.Labels) {
			shown = append(shown, a.status(r, false))
		}
	}
	return r.reply(http.StatusOK, fields{"apps": shown})
}

func (s *Server) getApp(r *request, a *app) error {
	return r.reply(http.StatusOK, fields{"app": a.status(r, true)})
}

func (s *Server) createApp(r *request, sent object) (err error) {
	s.placeApp(r, sent)
	definition, c := complete(sent, nil), newChange(r)
	id := definition.id("/")
	if c.Define, err = s.parse(r, definition, map[string]object{id: definition}); err != nil {
		return err
	}
	if c.before[id] = s.lookUp(id); c.before[id] != nil {
		return failure(http.StatusConflict, "An app with id [%s] already exists.", id)
	}
	if err := s.apply(r, c); err != nil {
		return err
	}
	created := &app{spec: c.admitted.Defined[0], versions: []job.Version{{At: c.version}}, deployment: job.Deployment{ID: c.Deployment, State: job.Deploying}}
	r.w.Header().Set("Location", "/v2/apps"+id)
	return r.reply(http.StatusCreated, created.status(r, true))
}

func (s *Server) updateApp(r *request, update object) error {
	s.placeApp(r, update)
	if r.id = s.placeID(r, r.id); update.has("id") && update.id("/") != r.id {
		return invalid(invalidObject, "/id", "is not that of the app in the URL, %s", r.id)
	}
	update["id"] = encode(r.id)
	c := newChange(r)
	definition, err := s.update(r, c, update)
	if err == nil && definition != nil {
		c.Define, err = s.parse(r, definition, map[string]object{r.id: definition})
	}
	switch {
	case err != nil:
		return err
	case c.before[r.id] == nil:
		r.w.Header().Set("Location", "/v2/apps"+r.id)
		return s.deploy(r, c, http.StatusCreated)
	}
	return s.deploy(r, c, http.StatusOK)
}

func (s *Server) updateApps(r *request, updates []object) error {
	c, definitions := newChange(r), map[string]object{}
	var file []object
	for i, update := range updates {
		s.placeApp(r, update)
		if _, twice := c.before[update.id("/")]; twice || !update.has("id") {
			return invalid(invalidObject, fmt.Sprintf("/(%d)/id", i), "each app needs an id of its own")
		}
		definition, err := s.update(r, c, update)
		if err != nil {
			return err
		}
		if definition != nil {
			file, definitions[update.id("/")] = append(file, definition), definition
		}
	}
	if len(file) > 0 {
		specs, err := s.parse(r, file, definitions)
		if err != nil {
			return err
		}
		c.Define = append(c.Define, specs...)
	}
	return s.deploy(r, c, http.StatusOK)
}

// update adds a rollback or a mere scaling to the change. For any other update it returns the definition to be parsed.
func (s *Server) update(r *request, c *change, update object) (object, error) {
	id := update.id("/")
	a := s.lookUp(id)
	c.before[id] = a
	partial := r.Method == http.MethodPatch || r.flag("partialUpdate", true)
	switch {
	case a == nil && (r.Method == http.MethodPatch || update.only("version")):
		return nil, noApp(id)
	case a == nil:
		return complete(update, nil), nil
	}
	// Before anything is merged, since a refusal may quote what is stored.
	if err := r.who.CheckJob(auth.Change, auth.Of(&a.spec)); err != nil {
		return nil, err
	}

	var instances float64
	switch {
	case update.only("version"):
		then, err := s.atVersion(a, update.text("version"))
		if err != nil {
			return nil, err
		}
		return nil, c.restore(a, then)
	case update.has("version") && update.text("version") != timestamp(a.version().At):
		return nil, invalid(invalidObject, "/version", "is not the present one; send it alone to roll back, or leave it out")
	case !partial:
		whole, err := keepUnshown(r.who, update, a)
		if err != nil {
			return nil, err
		}
		return complete(whole, a), nil
	case update.only("instances"):
		if json.Unmarshal([]byte(update.text("instances")), &instances) != nil || instances != math.Trunc(instances) {
			return nil, invalid(invalidJSON, "/instances", "must be a whole number")
		}
		c.resize(a, int(max(-1, min(instances, math.MaxInt32))))
		return nil, nil
	case a.spec.Definition == nil:
		return nil, failure(http.StatusConflict, "App '%s' came as a job file, so only its instances can be changed alone; "+
			"PUT the whole app with partialUpdate=false, or use tfmesos submit --replace", id)
	}
	c.From[id] = a.version().Run // what was not sent stays, and so do the inputs
	return complete(merge(storedDefinition(&a.spec), update), a), nil
}

func (s *Server) deleteApp(r *request, a *app) error {
	c := newChange(r)
	c.force = r.flag("force", true)
	c.delete(a)
	return s.deploy(r, c, http.StatusOK)
}

func (s *Server) restartApp(r *request, a *app) error {
	c := newChange(r)
	c.Restart = true
	if err := c.restore(a, a); err != nil {
		return err
	}
	return s.deploy(r, c, http.StatusOK)
}

func (s *Server) listVersions(r *request, a *app) error {
	var versions []string
	for i, version := range slices.Backward(a.versions) {
		if s.at(a, i) != nil {
			versions = append(versions, timestamp(version.At))
		}
	}
	return r.reply(http.StatusOK, fields{"versions": versions})
}

func (s *Server) getVersion(r *request, a *app) error {
	a, err := s.atVersion(a, r.item)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, a.definition(r.who))
}
