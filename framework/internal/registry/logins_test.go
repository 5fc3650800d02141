package registry

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	host  = "registry.test:5000"
	image = host + "/team/tf:1"
)

func write(t *testing.T, path, content string) string {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// installHelper puts a shell script on the PATH as docker-credential-NAME, and returns its path.
func installHelper(t *testing.T, name, script string) string {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return write(t, filepath.Join(dir, helperPrefix+name), "#!/bin/sh\n"+script+"\n")
}

func answers(username, password string) string {
	return fmt.Sprintf(`echo "{\"Username\": \"%s\", \"Secret\": \"%s\"}"`, username, password)
}

const notFound = "echo credentials not found in native keychain; exit 1"

// get returns a login as "server username password token", or "" for none.
func get(t *testing.T, l *Logins, image string) string {
	found, err := l.For(t.Context(), image)
	assert.NoError(t, err)
	return strings.TrimSpace(strings.Join([]string{found.GetServer(), found.GetUsername(), found.GetPassword(), found.GetIdentityToken()}, " "))
}

func TestALoginGoesOnlyToItsOwnRegistry(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "password"), "p\n")
	l := New(map[string]Source{
		Host("https://index.docker.io/v1/"): {Username: "hub", PasswordFile: file},
		host:                                {Username: "ada", PasswordFile: file},
		NGC:                                 {PasswordFile: file},
	}, "")
	for image, want := range map[string]string{
		"ubuntu":                          hubServer + " hub p",
		"team/tf:1":                       hubServer + " hub p",
		"index.docker.io/team/tf":         hubServer + " hub p",
		"registry-1.docker.io/team/tf":    hubServer + " hub p",
		"nvcr.io/nvidia/tensorflow:25.02": "nvcr.io $oauthtoken p",
		"Registry.Test:5000/tf@sha256:" + strings.Repeat("a", 64): host + " ada p",
		"registry.test/tf":        "",
		"nvcr.io.example.test/tf": "",
		"example.test/nvcr.io/tf": "",
		"not an image":            "",
	} {
		assert.Equal(t, want, get(t, l, image), image)
	}
	assert.Empty(t, get(t, nil, image))
}

func TestAPasswordFileIsReadAtEachUse(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	l := New(map[string]Source{host: {Username: "ada", PasswordFile: file}}, "")
	_, err := l.For(t.Context(), image)
	require.ErrorContains(t, err, "cannot get the login for "+host+": passwordFile: open "+file)
	for _, password := range []string{"old", "new"} {
		write(t, file, password)
		assert.Equal(t, host+" ada "+password, get(t, l, image))
	}
}

func TestAPasswordLeavesTheEnvironment(t *testing.T) {
	t.Setenv("TEST_PASSWORD", "p")
	sources := map[string]Source{host: {Username: "ada", PasswordEnv: "TEST_PASSWORD"}, NGC: {PasswordEnv: "TEST_PASSWORD"}}
	l := New(sources, "")
	assert.NotContains(t, os.Environ(), "TEST_PASSWORD=p")
	assert.Equal(t, host+" ada p", get(t, l, image))
	assert.Equal(t, "nvcr.io $oauthtoken p", get(t, l, "nvcr.io/a/b"))

	_, err := New(sources, "").For(t.Context(), image)
	assert.ErrorContains(t, err, "passwordEnv names is empty")
}

func TestAHelperIsAskedOnceAMinute(t *testing.T) {
	installHelper(t, "test", `echo >> "$0.runs"; `+answers("$1-$(cat)", `$(wc -l < "$0.runs")`))
	l := New(map[string]Source{host: {Helper: "test"}}, "")
	now := time.Now()
	l.now = func() time.Time { return now }
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { assert.Equal(t, host+" get-"+host+" 1", get(t, l, image)) })
	}
	callers.Wait()
	now = now.Add(time.Minute)
	assert.Equal(t, host+" get-"+host+" 2", get(t, l, image))
}

func TestAHelpersIdentityToken(t *testing.T) {
	path := installHelper(t, "test", answers("<token>", "t"))
	assert.Equal(t, host+"   t", get(t, New(map[string]Source{host: {Helper: path}}, ""), image))
}

func TestAFailedHelperIsNamedAndNotQuoted(t *testing.T) {
	for says, script := range map[string]string{
		"docker-credential-test failed (exit status 3)": "echo hunter2; echo hunter2 >&2; exit 3",
		"did not answer as a credential":                "echo hunter2",
		"has none":                                      notFound,
		"answer in 100ms":                               "echo hunter2; tail -f /dev/null",
	} {
		path := installHelper(t, "test", script)
		l := New(map[string]Source{host: {Helper: "test"}}, "")
		if strings.Contains(script, "tail") {
			l.timeout = 100 * time.Millisecond
		}
		_, err := l.For(t.Context(), image)
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")

		write(t, path, "#!/bin/sh\n"+answers("ada", "p"))
		l.timeout = lookupTimeout
		assert.Equal(t, host+" ada p", get(t, l, image), "a failure is not remembered")
	}
	_, err := New(map[string]Source{host: {Helper: "missing"}}, "").For(t.Context(), image)
	assert.ErrorContains(t, err, "install the helper")
}

func TestAFileThatHangsIsGivenUp(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "password")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	require.NoError(t, err)
	defer writer.Close()
	l := New(map[string]Source{host: {Username: "ada", PasswordFile: pipe}}, "")
	l.timeout = time.Millisecond
	_, err = l.For(t.Context(), image)
	require.ErrorContains(t, err, "no answer in")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = l.For(ctx, image)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestDockerConfig(t *testing.T) {
	installHelper(t, "own", answers("own", "$(cat)"))
	installHelper(t, "store", answers("store", "$(cat)"))
	installHelper(t, "empty", notFound)
	path := filepath.Join(t.TempDir(), "config.json")
	auths := fmt.Sprintf(`"auths": {"https://%s/v2/": {"auth": %q}, "nvcr.io": {"identitytoken": "t"}, "bare.test": {}}`,
		host, base64.StdEncoding.EncodeToString([]byte("ada:p:q")))
	for _, test := range []struct{ fields, image, want string }{
		{auths, image, host + " ada p:q"},
		{auths, "nvcr.io/a/b", "nvcr.io   t"},
		{auths, "bare.test/a", ""},
		{auths, "ubuntu", ""},
		{auths + `, "credsStore": "store"`, "ubuntu", hubServer + " store " + hubServer},
		{auths + `, "credsStore": "empty"`, image, ""},
		{`"credsStore": "store", "credHelpers": {"` + host + `": "own"}`, image, host + " own " + host},
	} {
		assert.Equal(t, test.want, get(t, New(nil, write(t, path, "{"+test.fields+"}")), test.image), test.fields)
	}
	write(t, path, "{"+auths+"}")
	assert.Equal(t, host+" own "+host, get(t, New(map[string]Source{host: {Helper: "own"}}, path), image), "registries come first")

	for _, broken := range []string{`{"auths": hunter2}`, `{"auths": {"` + host + `": {"auth": "hunter2"}}}`} {
		_, err := New(nil, write(t, path, broken)).For(t.Context(), image)
		require.ErrorContains(t, err, "run docker login")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
