package mesoshost

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

// CredentialsFile is where agent-config looks for the credentials that an agent is to ask for.
const CredentialsFile = "/etc/tfmesos/agent-credentials.json"

// CredentialsExample is such a file.
const CredentialsExample = `{"credentials": [{"principal": "tfmesos", "secret": "..."}]}`

// Authentication returns the flags with which an agent serves its sandboxes only to the principals in a file, whose path is absolute.
// Mesos guards /files/download with the first, and the same files under /api/v1 with the second.
func Authentication(file string) ([]Flag, error) {
	if err := CheckPath(file); err != nil {
		return nil, err
	}
	text, err := secret.Read(file)
	if err != nil {
		return nil, err
	}
	type credential struct{ Principal, Secret string }
	var parsed struct{ Credentials []credential }
	// The error could quote a secret.
	if json.Unmarshal([]byte(text), &parsed) != nil || len(parsed.Credentials) == 0 ||
		slices.ContainsFunc(parsed.Credentials, func(c credential) bool { return c.Principal == "" || c.Secret == "" }) {
		return nil, fmt.Errorf("%s is not like %s; write the server's --principal and its secret so", file, CredentialsExample)
	}
	return []Flag{{"authenticate_http_readonly", "true"}, {"authenticate_http_readwrite", "true"}, {"http_credentials", file}}, nil
}

// HasCredentials reports whether the CredentialsFile is there, or may be.
func HasCredentials() bool {
	_, err := os.Stat(CredentialsFile)
	return !errors.Is(err, os.ErrNotExist)
}
