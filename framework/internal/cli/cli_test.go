package cli

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
)

func TestMain(m *testing.M) {
	// The developer's own config file must not reach the tests.
	if err := os.Setenv(config.Env, os.DevNull); err != nil {
		panic(err)
	}
	m.Run()
}

// inFolder gives the test an empty environment and two job files.
func inFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{cmdutil.ServerEnv, cmdutil.TokenEnv, "MESOS_MASTER"} {
		t.Setenv(name, "")
	}
	require.NoError(t, os.WriteFile("good.json", []byte(`{"id": "a", "cmd": "true"}`), 0o644))
	require.NoError(t, os.WriteFile("bad.json", []byte("{\n  \"id\": \"a\", \"cmd\": \"true\",\n  \"gpus\": 0.5\n}"), 0o644))
}

func run(stdin, line string) (code int, stdout, stderr string) {
	var out, err bytes.Buffer
	code = Main("1.2.3", strings.Fields(line), Streams{In: strings.NewReader(stdin), Out: &out, Err: &err})
	return code, out.String(), err.String()
}

func TestMistakesGetTheirExitCodeAndOneJSONValue(t *testing.T) {
	inFolder(t)
	gone := httptest.NewServer(nil)
	gone.Close()
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()

	for _, test := range []struct {
		line string
		code int
		says string
	}{
		{"validate bad.json", 2, "bad.json:3: gpus: "},
		{"submit good.json bad.json --server " + gone.URL, 2, "bad.json:3: gpus: "},
		{"validate missing.json", 2, "missing.json: no such file"},
		{"validate .", 2, "is a directory"},
		{"validate good.json good.json", 2, "/a is also a job in good.json"},
		{"submit", 2, "one or more job files"},
		{"submit good.json --agents 0", 2, "--agents is 0"},
		{"submit good.json --agent-cpus NaN", 2, "positive numbers"},
		{"submit good.json --containerizer vm", 2, "auto, docker or process"},
		{"submit good.json --simulate-gpus 2 --master m", 2, "--simulate-gpus describes the embedded cluster"},
		{"submit good.json --role ml --server s", 2, "--role is the server's to set"},
		{"submit good.json --master zk://me:pw@127.0.0.1:1/mesos", 2, "file:///PATH"},
		{"submit good.json --executor good.json --containerizer process", 2, "not a Linux program"},
		{"serve --listen :8080", 2, "needs a token"},
		{"ls --bogus", 2, "see tfmesos ls --help"},
		{"exec /a ls -l", 2, "put -- before a command that has flags"},
		{"exec /a --bogus", 2, "see tfmesos exec --help"},
		{"ls --server ftp://s", 2, "not a server's address"},
		{"ls --server " + gone.URL, 3, "cannot reach the server at " + gone.URL},
		{"status /a --server " + gone.URL, 3, "start tfmesos serve there"},
		{"submit good.json --server " + stranger.URL, 3, "not as a tfmesos server does"},
	} {
		code, stdout, stderr := run("", "--output json "+test.line)
		assert.Equal(t, test.code, code, test.line)
		assert.Contains(t, stderr, test.says)
		var answer client.Error
		require.NoError(t, json.Unmarshal([]byte(stdout), &answer), test.line)
		assert.Contains(t, answer.Message, test.says)
	}
}

func TestValidatePrintsTheContractsJSON(t *testing.T) {
	code, stdout, _ := run(`{"id": "a", "args": ["train"], "gpus": 2, "mem": 1024, "container": {"docker": {"image": "tf"}}}`,
		"validate - --output json")
	assert.Zero(t, code)
	assert.JSONEq(t, `{"warnings": [], "jobs": [{"id": "/a", "roles": [{
		"name": "worker", "ports": [{"name": "default", "number": 0}], "instances": 1, "cpus": 1, "mem": 1024, "disk": 0, "gpus": 2, "image": "tf", "cmd": "", "args": ["train"], "env": {},
		"container": {"image": "tf", "shmMiB": 1024}
	}]}]}`, stdout)
}

func TestVersion(t *testing.T) {
	_, stdout, _ := run("", "--version")
	assert.Equal(t, "tfmesos 1.2.3\n", stdout)
}
