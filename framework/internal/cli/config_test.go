package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

func writeConfig(t *testing.T, content string) {
	inFolder(t)
	require.NoError(t, os.WriteFile("config.json", []byte(content), 0o600))
	require.NoError(t, os.WriteFile("secret", []byte("from-file\n"), 0o600))
}

func TestEveryClientCommandFindsTheServerInTheFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": "reached with %s"}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	writeConfig(t, `{"server": "`+server.URL+`", "tokenFile": "secret"}`)
	for _, line := range []string{"submit good.json", "ls", "status a", "wait a", "kill a", "logs a", "gpus", "gpus release GPU-a"} {
		_, _, stderr := run("", line+" --config config.json")
		assert.Contains(t, stderr, "reached with Bearer from-file", line)
	}

	writeConfig(t, `{"listen": "`+strings.TrimPrefix(server.URL, "http://127.0.0.1")+`", "tokenFile": "secret"}`)
	_, _, stderr := run("", "ls --config config.json")
	assert.Contains(t, stderr, "reached with Bearer from-file", "on the server's own machine")
}

func TestMistakesInSettings(t *testing.T) {
	writeConfig(t, "{\"master\": \"127.0.0.1:1\", \"principal\": \"tf\",\n\"secretFile\": \"gone\",\n\"tokenFile\": \"config.json\"}")
	for line, says := range map[string]string{
		"ls --config gone.json":                 "gone.json: no such file or directory; set --config",
		"ls --config good.json":                 "good.json:1: this is a job file",
		"ls --config config.json":               "config.json has more than one line",
		"submit --config config.json good.json": "config.json:2: secretFile: open ",
		"validate --image=-v good.json":         `--image "-v" starts with a hyphen`,
		"validate --image= good.json":           `--image "" is not the name`,
	} {
		code, _, stderr := run("", line)
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
}
