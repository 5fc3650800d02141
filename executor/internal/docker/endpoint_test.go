package docker

import (
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

func TestTheEngineIsTheOneThatDockersClientUses(t *testing.T) {
	if _, err := exec.LookPath("docker"); err != nil {
		t.Skip("there is no docker on PATH")
	}
	home, gone := t.TempDir(), "unix://"+fixture.SocketPath(t)
	client := func(env run.Env, args ...string) string {
		cmd := exec.Command("docker", append([]string{"context"}, args...)...)
		cmd.Env = env.List()
		out, err := cmd.Output()
		require.NoError(t, err, args)
		return strings.TrimSpace(string(out))
	}
	rootless := fixture.Engine(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"ServerVersion": "29.0.0"}`) })
	for name, host := range map[string]string{"rootless": rootless, "stopped": gone, "remote": "tcp://engine.test:2375"} {
		client(run.Env{"HOME": home}, "create", name, "--docker", "host="+host)
	}
	client(run.Env{"HOME": home}, "use", "rootless")

	for _, env := range []run.Env{
		{"HOME": home},
		{"HOME": t.TempDir()},
		{"HOME": t.TempDir(), "DOCKER_CONFIG": home + "/.docker"},
		{"HOME": home, "DOCKER_CONTEXT": "stopped"},
		{"HOME": home, "DOCKER_CONTEXT": "default"},
		{"HOME": home, "DOCKER_CONTEXT": "rootless", "DOCKER_HOST": gone},
	} {
		at, err := findEndpoint(env)
		require.NoError(t, err)
		assert.Equal(t, client(env, "inspect", "--format", "{{.Endpoints.docker.Host}}"), "unix://"+at.socket, env)
	}

	info, err := New(run.Env{"HOME": home}).Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, "29.0.0", info.ServerVersion)
	for name, want := range map[string]string{"stopped": "cannot be reached", "remote": "names no socket of this host", "unknown": "does not exist"} {
		_, err := New(run.Env{"HOME": home, "DOCKER_CONTEXT": name}).Info(t.Context())
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, `context "`+name+`"`)
	}
}
