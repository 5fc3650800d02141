package api

import (
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

// Rights returns the right that each "METHOD /path" needs, with paths as OpenAPI writes them.
func Rights() map[string]auth.Right {
	rights := map[string]auth.Right{}
	for pattern, methods := range new(Server).routes() {
		path := strings.NewReplacer("...", "", "/{$}", "").Replace(pattern)
		for method, found := range methods {
			rights[method+" "+path] = found.right
		}
	}
	return rights
}
