// Package registry finds the login with which to pull an image.
//
// Nothing here logs, and no error quotes a password, a token, or a file or
// output that may contain one.
package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tfmesos/tfmesos/framework/internal/secret"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// lookupTimeout bounds one lookup, whether a helper or a file system hangs.
const lookupTimeout = 10 * time.Second

// Source says where one registry's login is: with a Helper, or as a Username and one of the two passwords.
type Source struct {
	// Username defaults to $oauthtoken on NGC.
	Username                  string
	PasswordFile, PasswordEnv string
	// Helper is a Docker credential helper: what follows docker-credential- in its name, or its path.
	Helper string
}

// Logins is safe for concurrent use. A nil *Logins has none.
type Logins struct {
	sources      map[string]Source
	dockerConfig string
	variables    map[string]string
	timeout      time.Duration
	now          func() time.Time

	lookups singleflight.Group
	mu      sync.Mutex
	answers map[question]answer
}

// New returns the logins in sources, which are keyed by Host, and for other
// registries those in Docker's config.json at dockerConfig, unless that is "".
//
// It takes each PasswordEnv out of this process's environment, which the tasks of an embedded cluster inherit.
func New(sources map[string]Source, dockerConfig string) *Logins {
	return (*Logins)(nil).Replaced(sources, dockerConfig)
}

// Replaced is New for logins that take the place of l, and so can use the variables that l has taken.
func (l *Logins) Replaced(sources map[string]Source, dockerConfig string) *Logins {
	variables := map[string]string{}
	if l != nil {
		maps.Copy(variables, l.variables)
	}
	l = &Logins{
		sources: sources, dockerConfig: dockerConfig, timeout: lookupTimeout, now: time.Now,
		variables: variables, answers: map[question]answer{},
	}
	for _, source := range sources {
		if value, set := os.LookupEnv(source.PasswordEnv); set {
			l.variables[source.PasswordEnv] = value
			_ = os.Unsetenv(source.PasswordEnv) // never fails on Unix
		}
	}
	return l
}

// CheckNew refuses a login that was not in before, and whose password cannot be read. It runs no helper.
func (l *Logins) CheckNew(before *Logins) error {
	for _, host := range slices.Sorted(maps.Keys(l.sources)) {
		if source := l.sources[host]; source != before.sources[host] && source.Helper == "" {
			if _, err := l.find(context.Background(), host); err != nil {
				return fmt.Errorf("the login for %s: %w", host, err)
			}
		}
	}
	return nil
}

// For returns the login for an image's registry, or nil if none is configured.
// Files are read at each call, so a password can be replaced while a server runs.
func (l *Logins) For(ctx context.Context, image string) (*tfmesospb.Login, error) {
	host := HostOf(image)
	if l == nil || host == "" {
		return nil, nil
	}
	// A pull on a hundred agents asks once. The lookup is shared, so it does not end with one caller.
	lookup := l.lookups.DoChan(host, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.timeout)
		defer cancel()
		return l.find(ctx, host)
	})
	var err error
	select {
	case result := <-lookup:
		if err = result.Err; err == nil {
			return result.Val.(login).message(host), nil
		}
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(l.timeout + 2*helperWaitDelay): // a helper's own error comes first
		l.lookups.Forget(host)
		err = fmt.Errorf("no answer in %s; check that its file or helper is not on a disk that hangs", l.timeout)
	}
	return nil, fmt.Errorf("cannot get the login for %s: %w", host, err)
}

// login is empty where there is none.
type login struct{ username, password, identityToken string }

func (l login) message(host string) *tfmesospb.Login {
	if l == (login{}) {
		return nil
	}
	return &tfmesospb.Login{Server: server(host), Username: l.username, Password: l.password, IdentityToken: l.identityToken}
}

func (l *Logins) find(ctx context.Context, host string) (login, error) {
	source, configured := l.sources[host]
	found := login{username: source.Username}
	if found.username == "" && host == NGC {
		found.username = ngcUser
	}
	var err error
	switch {
	case !configured && l.dockerConfig == "":
		return login{}, nil
	case !configured:
		return l.fromDockerConfig(ctx, host)
	case source.Helper != "":
		if found, err = l.ask(ctx, source.Helper, host); err == nil && found == (login{}) {
			err = fmt.Errorf("%s has none; log in with it, as the user that runs tfmesos", helperProgram(source.Helper))
		}
	case source.PasswordFile != "":
		if found.password, err = secret.Read(source.PasswordFile); err != nil {
			err = fmt.Errorf("passwordFile: %w", err)
		}
	default:
		if found.password = l.variables[source.PasswordEnv]; found.password == "" {
			// The name is left out, since people put the password itself there.
			err = errors.New("the variable that its passwordEnv names is empty; set it before tfmesos starts")
		}
	}
	return found, err
}
