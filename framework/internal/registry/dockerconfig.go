package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// dockerConfig is the part of Docker's config.json that contains logins.
type dockerConfig struct {
	Auths map[string]struct {
		Auth, Username, Password, IdentityToken string
	}
	CredHelpers map[string]string
	CredsStore  string
}

// fromDockerConfig looks where Docker does: in the host's own helper, else the store for all hosts, else the file.
func (l *Logins) fromDockerConfig(ctx context.Context, host string) (login, error) {
	const fix = "run docker login as the user that runs tfmesos"
	data, err := os.ReadFile(l.dockerConfig)
	if err != nil {
		return login{}, fmt.Errorf("dockerConfig: %w; %s", err, fix)
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	var config dockerConfig
	// The decoder's errors quote the file.
	if len(bytes.TrimSpace(data)) > 0 && json.Unmarshal(data, &config) != nil {
		return login{}, fmt.Errorf("dockerConfig: %s is not JSON as Docker writes it; remove it, and %s", l.dockerConfig, fix)
	}
	helper, own := entry(config.CredHelpers, host)
	if !own {
		helper = config.CredsStore
	}
	if helper != "" {
		return l.ask(ctx, helper, host)
	}

	auth, _ := entry(config.Auths, host)
	found := login{auth.Username, auth.Password, auth.IdentityToken}
	if auth.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(auth.Auth)
		var ok bool
		if found.username, found.password, ok = strings.Cut(string(pair), ":"); err != nil || !ok || !utf8.Valid(pair) {
			return login{}, fmt.Errorf("dockerConfig: its auth in %s is not USER:PASSWORD in base64; %s", l.dockerConfig, fix)
		}
	}
	if cmp.Or(found.password, found.identityToken) == "" {
		return login{}, nil
	}
	return found, nil
}

// entry finds a host under the name that Docker gives it, or else under any other spelling.
func entry[T any](entries map[string]T, host string) (value T, ok bool) {
	if value, ok = entries[server(host)]; ok {
		return value, true
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if Host(key) == host {
			return entries[key], true
		}
	}
	return value, false
}
