package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
)

func writeConfig(t *testing.T, content string) {
	inFolder(t)
	require.NoError(t, os.WriteFile("config.json", []byte(content), 0o600))
	require.NoError(t, os.WriteFile("secret", []byte("from-file\n"), 0o600))
}

// choose returns what a command line makes of config.json. Words like NAME=VALUE set variables.
func choose(t *testing.T, line string) (*client.Client, app.Config, error) {
	args := []string{"--config", "config.json"}
	for word := range strings.FieldsSeq(line) {
		if name, value, ok := strings.Cut(word, "="); ok {
			t.Setenv(name, value)
		} else {
			args = append(args, word)
		}
	}
	cmd := &cobra.Command{}
	term := &terminal{Streams: Streams{Err: io.Discard}}
	term.addFlags(cmd)
	flags := addClusterFlags(cmd, term)
	require.NoError(t, cmd.ParseFlags(args))
	where, err := flags.choose()
	return where.server, where.own, err
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	for line, want := range map[string]string{
		"":                                 "server http://file from-file",
		"TFMESOS_TOKEN=variable":           "server http://file variable",
		"TFMESOS_SERVER=variable":          "server http://variable from-file",
		"TFMESOS_SERVER=v --server flag":   "server http://flag from-file",
		"MESOS_MASTER=variable":            "masters [http://variable:5050] tf from-file",
		"TFMESOS_SERVER=v --master flag":   "masters [http://flag:5050] tf from-file",
		"MESOS_MASTER=v --simulate-gpus 1": "masters []  ",
		"--role other":                     "--role is the server's to set, and config.json:1: server names one; leave one out",
	} {
		t.Run(line, func(t *testing.T) {
			writeConfig(t, `{"server": "file", "tokenFile": "secret", "master": "file", "principal": "tf", "secretFile": "secret"}`)
			switch server, own, err := choose(t, line); {
			case err != nil:
				assert.EqualError(t, err, want)
			case server != nil:
				assert.Equal(t, want, fmt.Sprint("server ", server.URL(), " ", server.Token))
			default:
				assert.Equal(t, want, fmt.Sprint("masters ", own.Masters, " ", own.Principal, " ", own.Secret))
			}
		})
	}
}

func TestTheFileDescribesTheFramework(t *testing.T) {
	writeConfig(t, `{"master": "m", "role": "file", "name": "file", "user": "file", "advertise": "file", "gpuResource": "file",
		"executor": "/file", "outputRoot": "/file", "unreachableTimeout": "1s", "prepull": "tf", "image": "tf",
		"registries": {"r.test": {"username": "ada", "passwordFile": "secret"}}}`)
	for value, line := range map[string]string{
		"file": "",
		"flag": "--role flag --name flag --user flag --advertise flag --gpu-resource flag --executor /flag --output-root /flag --unreachable-timeout 0",
	} {
		_, c, err := choose(t, line)
		require.NoError(t, err)
		assert.Equal(t, []string{value, value, value, value, value, "/" + value, "/" + value},
			append(c.Roles, c.Name, c.User, c.Advertise, c.GPUResource, c.Executor, c.OutputRoot))
		assert.Equal(t, value == "file", c.UnreachableTimeout == time.Second)
		assert.Equal(t, []string{"http://m:5050", "tf", "tf"}, append(append(c.Masters, c.Prepull...), c.Jobs.DefaultImage))
		login, err := c.Logins.For(t.Context(), "r.test/tf")
		require.NoError(t, err)
		assert.Equal(t, "from-file", login.GetPassword())
	}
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
		assert.Equal(t, exitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
}
