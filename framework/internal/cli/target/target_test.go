package target

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

func withConfig(t *testing.T, content string) {
	t.Chdir(t.TempDir())
	for _, name := range []string{cmdutil.ServerEnv, cmdutil.TokenEnv, masterEnv} {
		t.Setenv(name, "")
	}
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
	term := &cmdutil.Terminal{Streams: cmdutil.Streams{Err: io.Discard}}
	term.AddFlags(cmd)
	flags := AddFlags(cmd, term)
	require.NoError(t, cmd.ParseFlags(args))
	where, err := flags.Choose()
	return where.Server, where.Own, err
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	for line, want := range map[string]string{
		"":                                 "server http://file from-file",
		"TFMESOS_TOKEN=variable":           "server http://file variable",
		"TFMESOS_SERVER=variable":          "server http://variable ",
		"TFMESOS_SERVER=v --server flag":   "server http://flag ",
		"MESOS_MASTER=variable":            "masters [http://variable:5050] tf from-file",
		"TFMESOS_SERVER=v --master flag":   "masters [http://flag:5050] tf from-file",
		"MESOS_MASTER=v --simulate-gpus 1": "masters []  ",
		"--role other":                     "--role is the server's to set, and config.json:1: server names one; leave one out",
	} {
		t.Run(line, func(t *testing.T) {
			withConfig(t, `{"server": "file", "tokenFile": "secret", "master": "file", "principal": "tf", "secretFile": "secret"}`)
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
	withConfig(t, `{"master": "m", "role": "file", "name": "file", "user": "file", "advertise": "file", "gpuResource": "file",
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
