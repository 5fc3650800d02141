package client

import (
	"context"
	"net/http"
)

// Identity is who the server takes a token's bearer for.
type Identity struct {
	// User is "" for the server's own token, and on a server without tokens.
	User string `json:"user"`
	// Role is read-only, user or admin.
	Role string `json:"role"`
	// RunAs is the UID:GID of all the user's tasks, if the token fixes them.
	RunAs string `json:"runAs,omitempty"`
}

// WhoAmI returns the client's identity.
func (c *Client) WhoAmI(ctx context.Context) (Identity, error) {
	return decode[Identity](c.do(ctx, http.MethodGet, "/v1/whoami", nil, nil))
}
