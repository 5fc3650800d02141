package marathon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// A group exists if it was created as one, or while an app's id lies under it.

const maxGroups, maxGroupDepth = 10_000, 16

// tree is a group with all that it contains, at any depth.
type tree struct {
	id   string
	apps []*app
	// groups contains those that were created as such, perhaps this one too.
	groups map[string]msg.Group
}

func (t tree) empty() bool { return len(t.apps)+len(t.groups) == 0 }

func (s *Server) tree(id string) tree {
	t := tree{id: id, apps: s.apps(id), groups: map[string]msg.Group{}}
	for other, group := range s.Control.Records.Groups() {
		if other == id || within(other, id) {
			t.groups[other] = group
		}
	}
	return t
}

// split returns the group's own apps, and its groups by id.
func (t tree) split() (own []*app, children map[string]*tree) {
	children = map[string]*tree{}
	child := func(id string) *tree {
		name, _, _ := strings.Cut(strings.TrimPrefix(id[len(t.id):], "/"), "/")
		if id = path.Join(t.id, name); children[id] == nil {
			children[id] = &tree{id: id, groups: map[string]msg.Group{}}
		}
		return children[id]
	}
	for _, a := range t.apps {
		if path.Dir(a.spec.ID) == t.id {
			own = append(own, a)
		} else {
			under := child(a.spec.ID)
			under.apps = append(under.apps, a)
		}
	}
	for id, group := range t.groups {
		if id != t.id {
			child(id).groups[id] = group
		}
	}
	return own, children
}

func (t tree) show(r *request) fields {
	version := time.Unix(0, 0)
	for _, a := range t.apps {
		version = slices.MaxFunc([]time.Time{version, a.version().At}, time.Time.Compare)
	}
	for _, group := range t.groups {
		version = slices.MaxFunc([]time.Time{version, group.Version}, time.Time.Compare)
	}
	embeds := func(part string) bool {
		return !r.URL.Query().Has("embed") ||
			slices.ContainsFunc(r.URL.Query()["embed"], func(value string) bool { return strings.HasPrefix(value, part) })
	}
	own, children := t.split()
	apps, groups := []fields{}, []fields{}
	for _, a := range own {
		if embeds("group.apps") {
			apps = append(apps, a.status(r, false))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(children)) {
		if embeds("group.groups") {
			groups = append(groups, children[id].show(r))
		}
	}
	// A group's dependencies have become those of each of its apps.
	return fields{"id": t.id, "apps": apps, "groups": groups, "pods": []any{}, "dependencies": []string{}, "version": timestamp(version)}
}

// group returns the one that the request names.
func (s *Server) group(r *request) (tree, error) {
	if t := s.tree(s.resolveGroup(r)); t.id == "/" || !t.empty() {
		return t, nil
	}
	return tree{}, failure(http.StatusNotFound, "Group '%s' does not exist", r.id)
}

func (s *Server) getGroup(r *request, t tree) error {
	return r.reply(http.StatusOK, t.show(r))
}

func (s *Server) deleteGroup(r *request, t tree) error {
	c := newChange(r)
	c.deleteTree(t)
	return s.deployGroup(r, c, t.id, http.StatusOK)
}

func (c *change) deleteTree(t tree) {
	for _, a := range t.apps {
		c.delete(a)
	}
	for id := range t.groups {
		c.Groups[id] = msg.Group{}
	}
}

func (s *Server) createGroup(r *request, sent object) error {
	t := s.tree(s.placeGroup(r, sent, sent.id(r.id)))
	if !t.empty() {
		return failure(http.StatusConflict, "Group %s is already created. Use PUT to change this group.", t.id)
	}
	r.w.Header().Set("Location", "/v2/groups"+t.id)
	return s.defineGroup(r, t, sent, http.StatusCreated)
}

func (s *Server) updateGroup(r *request, sent object) error {
	placed := s.Control.PlaceGroupID(r.who, r.id)
	if r.id == "/" {
		r.id = sent.id("/")
	} else if sent.has("id") && sent.id("/") != r.id && sent.id(path.Dir(r.id)) != r.id && s.Control.PlaceGroupID(r.who, sent.id("/")) != placed {
		return invalid(invalidObject, "/id", "is not that of the group in the URL, %s", r.id)
	}
	switch r.id = s.placeGroup(r, sent, r.id); {
	case sent.only("version"):
		return invalid(invalidObject, "/version", "a group keeps no versions; roll its apps back one by one, or delete its deployment")
	case sent["scaleBy"] != nil:
		return s.scaleGroup(r, sent)
	}
	return s.defineGroup(r, s.tree(r.id), sent, http.StatusOK)
}

func (s *Server) scaleGroup(r *request, sent object) error {
	var factor float64
	if json.Unmarshal(sent["scaleBy"], &factor) != nil || factor < 0 {
		return invalid(invalidJSON, "/scaleBy", "must be a number, 0 or more")
	}
	if sent.has("apps") || sent.has("groups") || sent.has("dependencies") || sent.has("env") || sent.has("tfmesos") {
		return invalid(invalidObject, "/scaleBy", "cannot be sent with other changes")
	}
	sent["apps"], sent["scaleBy"] = encode([]object{}), nil
	if err := s.checkKeys(r, sent); err != nil {
		return err
	}
	t, err := s.group(r)
	if err != nil {
		return err
	}
	c := newChange(r)
	for _, a := range t.apps {
		const slack = 1e-9 // 10 × 1.1 is a little over 11
		c.resize(a, int(min(math.Ceil(float64(a.spec.Roles[0].Instances)*factor-slack), math.MaxInt32)))
	}
	return s.deployGroup(r, c, t.id, http.StatusOK)
}

func (s *Server) defineGroup(r *request, t tree, sent object, status int) error {
	sent["id"] = encode(t.id)
	w := groupWalk{request: r, change: newChange(r), definitions: map[string]object{}}
	file, err := w.group(t, sent, "/", 0)
	if err == nil && len(w.definitions) > 0 {
		w.change.Define, err = s.parse(r, file, w.definitions)
	} else if err == nil {
		err = s.checkKeys(r, file)
	}
	if err != nil {
		return err
	}
	s.warn(r, w.warnings)
	return s.deployGroup(r, w.change, t.id, status)
}

// checkKeys is for a group that defines no app, as when "apps" itself is misspelt.
func (s *Server) checkKeys(r *request, group any) error {
	parsed, err := spec.Parse("request", encode(group))
	if refused, ok := errors.AsType[*spec.Error](err); ok {
		// The one problem of no field is that the file has no job, which a group need not.
		if refused.Problems = slices.DeleteFunc(refused.Problems, func(p spec.Problem) bool { return p.Field == "" }); len(refused.Problems) > 0 {
			return refused
		}
	}
	s.warn(r, parsed.Warnings)
	return nil
}

// groupWalk compares a group that was sent with the one that exists.
type groupWalk struct {
	request     *request
	change      *change
	definitions map[string]object
	listed      int // apps
	warnings    []string
}

// group returns it as it is to be parsed. A list that was sent replaces the group's own, and one that was not stays.
func (w *groupWalk) group(t tree, sent object, at string, depth int) (fields, error) {
	if err := w.checkGroup(t.id, sent, at, depth); err != nil {
		return nil, err
	}
	own, children := t.split()
	defined := len(w.definitions)
	if sent.has("dependencies") && (len(own) > 0 && sent["apps"] == nil || len(t.apps) > len(own) && sent["groups"] == nil) {
		return nil, invalid(invalidObject, path.Join(at, "dependencies"), "become those of each app, so send the group's apps with them")
	}
	if t.id != "/" {
		w.change.Groups[t.id] = msg.Group{Owner: w.request.who.User, Version: time.Now()}
	}
	file := fields{}
	for key, value := range sent {
		file[key] = value
	}
	var err error
	if file["apps"], err = w.apps(t.id, own, sent["apps"], path.Join(at, "apps")); err != nil {
		return nil, err
	}

	items, err := readObjects(sent["groups"], path.Join(at, "groups"))
	if err != nil {
		return nil, err
	}
	groups := []fields{}
	for i, child := range items {
		childAt := path.Join(at, fmt.Sprintf("groups(%d)", i))
		id := child.id(t.id)
		if _, twice := w.change.Groups[id]; twice || path.Dir(id) != t.id || id == t.id {
			return nil, invalid(invalidObject, childAt+"/id", "must be an id of its own, directly under %s", t.id)
		}
		before := cmp.Or(children[id], &tree{id: id})
		delete(children, id)
		parsed, err := w.group(*before, child, childAt, depth+1)
		if err != nil {
			return nil, err
		}
		groups = append(groups, parsed)
	}
	if file["groups"] = groups; sent["groups"] != nil {
		for _, id := range slices.Sorted(maps.Keys(children)) {
			w.change.deleteTree(*children[id])
		}
	}
	if sent.has("dependencies") && len(w.definitions) == defined {
		w.warnings = append(w.warnings, fmt.Sprintf("dependencies: ignored; they become those of the apps that are sent with them, and %s has none", t.id))
	}
	return file, nil
}

// checkGroup checks what the parser would not see in a group that has no apps.
func (w *groupWalk) checkGroup(id string, sent object, at string, depth int) error {
	switch {
	case depth > maxGroupDepth || len(w.change.Groups) > maxGroups:
		return invalid(invalidObject, at, "there may be %d groups, nested %d deep", maxGroups, maxGroupDepth)
	case sent.has("pods"):
		return invalid(invalidObject, path.Join(at, "pods"), "pods are not supported; write each container as an app")
	case sent.has("env") || sent.has("tfmesos"):
		return invalid(invalidObject, at, `keeps no defaults for its apps; move "env" and "tfmesos" into each of the group's apps, or send the file with tfmesos submit`)
	case sent.has("cmd") || sent.has("args") || sent.has("container"):
		return invalid(invalidObject, at, `is an app; send it to /v2/apps, or list it under "apps"`)
	}
	if _, err := spec.Parse("", encode(fields{"id": id, "apps": []fields{{"id": "a", "cmd": "true"}}})); err != nil {
		return invalid(invalidObject, path.Join(at, "id"), "%q is not a valid id: its parts contain only a-z, 0-9, hyphens and dots, "+
			"and start and end with a letter or digit", id)
	}
	return nil
}

func (w *groupWalk) apps(group string, own []*app, sent json.RawMessage, at string) ([]object, error) {
	items, err := readObjects(sent, at)
	if err != nil {
		return nil, err
	}
	if w.listed += len(items); w.listed > maxListed {
		return nil, tooMany(at)
	}
	unlisted, file := map[string]*app{}, []object{}
	for _, a := range own {
		unlisted[a.spec.ID] = a
	}
	for i, definition := range items {
		id := definition.id(group)
		if path.Dir(id) != group {
			return nil, invalid(invalidObject, fmt.Sprintf("%s(%d)/id", at, i), "must be an id directly under %s", group)
		}
		before := unlisted[id]
		if before != nil {
			if definition, err = keepUnshown(w.request.who, definition, before); err != nil {
				return nil, err
			}
		}
		definition = complete(definition, before)
		file, w.definitions[id], w.change.before[id] = append(file, definition), definition, before
		delete(unlisted, id)
	}
	for _, a := range own {
		if sent != nil && unlisted[a.spec.ID] != nil {
			w.change.delete(a)
		}
	}
	return file, nil
}

// checkGroups keeps a user from another's empty groups, and an id from being both an app's and a new group's.
func (s *Server) checkGroups(r *request, c *change) error {
	known := s.Control.Records.Groups()
	total := len(known)
	for _, id := range slices.Sorted(maps.Keys(c.Groups)) {
		group := c.Groups[id]
		switch before, exists := known[id]; {
		case exists && group.Version.IsZero():
			if err := r.who.CheckJob(auth.Own, auth.Ownership{Job: id, Owner: before.Owner}); err != nil {
				return err
			}
		case exists:
			group.Owner = before.Owner
			c.Groups[id] = group
		case s.lookUp(id) != nil && !slices.Contains(c.Remove, id):
			return failure(http.StatusConflict, "An app with the path %s already exists.", id)
		default:
			if total++; total > maxGroups {
				return invalid(invalidObject, "/", "there may be %d groups; delete some", maxGroups)
			}
		}
	}
	return nil
}

func (s *Server) deployGroup(r *request, c *change, id string, status int) error {
	if r.flag("dryRun", false) {
		if err := s.admit(r, c); err != nil {
			return err
		}
		return r.reply(http.StatusOK, fields{"steps": c.plan().steps()})
	}
	if err := s.deploy(r, c, status); err != nil {
		return err
	}
	s.Events.publish("group_change_success", fields{"groupId": id, "version": timestamp(c.version)})
	return nil
}

// plan returns the deployment that the change would be.
func (c *change) plan() *deployment {
	d := &deployment{actions: map[string]job.Action{}}
	for _, spec := range slices.Concat(c.admitted.Defined, c.admitted.Scaled) {
		switch before := c.before[spec.ID]; {
		case before == nil:
			d.actions[spec.ID] = job.StartService
		case !before.spec.SameTasks(&spec):
			d.actions[spec.ID] = job.ReplaceService
		case before.spec.Roles[0].Instances != spec.Roles[0].Instances:
			d.actions[spec.ID] = job.ScaleService
		}
	}
	for _, id := range c.Remove {
		d.actions[id] = job.StopService
	}
	return d
}
