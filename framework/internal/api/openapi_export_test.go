package api

import (
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

// endpoints returns each by its "METHOD /path", with paths as OpenAPI writes them.
func endpoints() map[string]endpoint {
	all := map[string]endpoint{}
	for pattern, methods := range new(Server).routes() {
		path := strings.NewReplacer("...", "", "/{$}", "").Replace(pattern)
		for method, found := range methods {
			all[method+" "+path] = found
		}
	}
	return all
}

// Rights returns the right that each route needs.
func Rights() map[string]auth.Right {
	rights := map[string]auth.Right{}
	for route, found := range endpoints() {
		rights[route] = found.right
	}
	return rights
}

// Parameters returns those that a route takes without a warning.
func Parameters(route string) []string { return endpoints()[route].parameters }
