package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestTokensAreCreatedListedAndRevoked(t *testing.T) {
	inFolder(t)
	code, stdout, _ := run("", "token create ada --data tfmesos-data --run-as ada:1000:100 --expires 1h -o json")
	require.Equal(t, cmdutil.ExitOK, code)
	var made struct {
		ID, Token            string
		RunAs                *job.Account
		CreatedAt, ExpiresAt time.Time
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &made))
	assert.Equal(t, &job.Account{Name: "ada", IDs: "1000:100"}, made.RunAs)
	assert.Equal(t, time.Hour, made.ExpiresAt.Sub(made.CreatedAt))

	_, stdout, _ = run("", "token ls")
	assert.Regexp(t, made.ID+` +ada +user +ada 1000:100 `, stdout)
	assert.NotContains(t, stdout, made.Token)
	for line, says := range map[string]string{
		"token create ../ada":                "cannot name a user",
		"token create ada --role root":       "read-only, user or admin",
		"token create ada --run-as ada:ada":  "two numbers",
		"token create ada --run-as=":         "no account",
		"token create ada --expires 0":       "such as 720h",
		"token revoke bob":                   "no token with the id or user",
		"token revoke ada --data /not/there": "with its --data",
		"serve --listen 0.0.0.0:0 --data x":  "needs a token",
		"serve --tls-cert good.json":         "go together",
		"ls --server-ca good.json":           "no certificate in PEM",

		"serve --tls-cert good.json --tls-key good.json": "are not a certificate and its key",
	} {
		code, _, stderr := run("", line)
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
	code, _, _ = run("", "token revoke ada")
	assert.Equal(t, cmdutil.ExitOK, code)
	_, stdout, _ = run("", "token ls -o json")
	assert.JSONEq(t, `{"tokens": []}`, stdout)
}

func TestNoTokenIsMadeInAFolderThatIsNoServers(t *testing.T) {
	inFolder(t)
	for _, line := range []string{"token create ada", "token ls", "token revoke ada", "token create ada --data .", "token create ada --data not/there"} {
		code, stdout, stderr := run("", line)
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr, "is no server's data folder")
		assert.Empty(t, stdout)
	}
	assert.NoDirExists(t, "tfmesos-data")

	code, _, stderr := run("", "token create ada --data new")
	assert.Equal(t, cmdutil.ExitOK, code)
	assert.Contains(t, stderr, "no server has run on")

	_, _, stderr = run("", "serve --listen 0.0.0.0:0")
	require.Contains(t, stderr, "tfmesos token create --data tfmesos-data")
	code, _, _ = run("", "token create ada")
	assert.Equal(t, cmdutil.ExitOK, code)
}

func TestTheFilesTokenGoesOnlyToTheFilesServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": "reached with (%s)"}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	port := strings.TrimPrefix(server.URL, "http://127.0.0.1")
	for keys, sent := range map[string]bool{
		`"server": "http://127.0.0.1` + port + `/"`: true, `"server": "LOCALHOST` + port + `"`: true, `"listen": "` + port + `"`: true, `"name": "n"`: true,
		`"server": "http://127.0.0.1:1"`: false, `"server": "http://127.0.0.2` + port + `"`: false, `"listen": ":1"`: false,
		`"server": "https://127.0.0.1` + port + `"`: false, `"server": "http://127.0.0.1` + port + `/other"`: false,
	} {
		writeConfig(t, `{"tokenFile": "secret", `+keys+`}`)
		for _, line := range []string{"ls --server " + server.URL, "submit good.json --server " + server.URL, "ls"} {
			if line == "ls" {
				t.Setenv(cmdutil.ServerEnv, server.URL)
			}
			_, _, stderr := run("", line+" --config config.json")
			assert.Contains(t, stderr, "reached with")
			assert.Equal(t, sent, strings.Contains(stderr, "from-file"), "%s with %s", line, keys)
			assert.Equal(t, !sent, strings.Contains(stderr, "no token is sent"), "%s with %s", line, keys)
		}
	}
}
