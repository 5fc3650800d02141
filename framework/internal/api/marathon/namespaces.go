package marathon

import (
	"net/http"
	"path"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/control"
)

// With namespaces, the ids in a request are put under its sender's name here, before anything reads them.

// resolve returns the app that the request's URL stands for.
func (s *Server) resolve(r *request) string { return s.Control.Resolve(r.who, r.id, "") }

func (s *Server) resolveGroup(r *request) string {
	return path.Clean(s.Control.Resolve(r.who, r.id+"/", ""))
}

func (s *Server) placeID(r *request, id string) string {
	if id == "/" { // the parser refuses it
		return id
	}
	return s.Control.PlaceID(r.who, id, control.Mode{Replace: r.Method != http.MethodPost})
}

func (s *Server) placeApp(r *request, app object) {
	if id := app.id("/"); s.placeID(r, id) != id {
		app["id"] = encode(s.placeID(r, id))
	}
}

// placeGroup returns the id that a group gets, and moves with it the absolute ids in its lists.
func (s *Server) placeGroup(r *request, group object, id string) string {
	placed := s.Control.PlaceGroupID(r.who, id)
	if placed != id {
		moveIDs(group, id, placed, 0)
	}
	return placed
}

// moveIDs leaves what it cannot read, for the handler to refuse.
func moveIDs(group object, from, to string, depth int) {
	for _, list := range []string{"apps", "groups"} {
		items, err := readObjects(group[list], "")
		if err != nil || items == nil || depth > maxGroupDepth {
			continue
		}
		for _, item := range items {
			if id := item.text("id"); path.IsAbs(id) && within(id, from) && !within(id, to) {
				item["id"] = encode(path.Join(to, strings.TrimPrefix(id, from)))
			}
			moveIDs(item, from, to, depth+1)
		}
		group[list] = encode(items)
	}
}
