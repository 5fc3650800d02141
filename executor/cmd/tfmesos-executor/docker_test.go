package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

// asDocker calls the executor as Mesos calls docker. The real client is the script.
func asDocker(t *testing.T, script string, args ...string) (cmd *exec.Cmd, stdout, stderr string) {
	return asDockerOf(t, "unix:///engine.sock", script, args...)
}

func asDockerOf(t *testing.T, socket, script string, args ...string) (cmd *exec.Cmd, stdout, stderr string) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "docker"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	var out, errOut strings.Builder
	cmd = exec.Command(binary, append([]string{"-H", socket}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + dir, "HOME=/sandbox"}, &out, &errOut
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the caller reads the exit code
	return cmd, out.String(), errOut.String()
}

func TestAsDockerItBecomesTheClient(t *testing.T) {
	cmd, stdout, _ := asDocker(t, `printf '%s|' $$ "$HOME" "$@"; exit 125`, "run", "image", "--", "inspect", "a b")
	assert.Equal(t, fmt.Sprint(cmd.Process.Pid, "|/sandbox|-H|unix:///engine.sock|run|image|--|inspect|a b|"), stdout)
	assert.Equal(t, 125, cmd.ProcessState.ExitCode())
}

func TestAsDockerItPreparesOnlyItsOwnContainers(t *testing.T) {
	sandbox, outside := t.TempDir(), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.Chmod(sandbox, 0o750))
	require.NoError(t, os.Mkdir(sandbox+"/private", 0o700))
	for _, path := range []string{sandbox + "/private/data", outside} {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	require.NoError(t, os.Symlink(outside, sandbox+"/soft"))
	require.NoError(t, os.Link(outside, sandbox+"/hard"))
	modes := func() (all []os.FileMode) {
		for _, path := range []string{sandbox, sandbox + "/private", sandbox + "/private/data", outside} {
			info, err := os.Stat(path)
			require.NoError(t, err)
			all = append(all, info.Mode().Perm())
		}
		return all
	}
	socket := fixture.Engine(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/images/nginx/json", r.URL.Path)
		fmt.Fprint(w, `{"Id": "sha256:1", "RepoDigests": ["mirror/nginx@sha256:2", "nginx@sha256:3"], "Config": {"StopSignal": "SIGQUIT"}}`)
	})
	run := func(parameters string) string {
		args := "run -e MESOS_SANDBOX=/s -v " + filepath.Dir(outside) + ":/data:rw -v " + sandbox + ":/s --name n " + parameters + " --user=1 nginx -g"
		_, stdout, _ := asDockerOf(t, socket, `echo "$@"`, strings.Fields(args)...)
		return stdout
	}
	assert.NotContains(t, run("--init=true"), "SIGQUIT")
	assert.Equal(t, []os.FileMode{0o750, 0o700, 0o600, 0o600}, modes())
	assert.Contains(t, run("--init=true --stop-signal=SIGTERM"), " --name n --env=TFMESOS_IMAGE_DIGEST=nginx@sha256:3 --env=TFMESOS_IMAGE_STOPSIGNAL=SIGQUIT "+
		"--volume="+sandbox+"/stdout.timed:/dev/tfmesos-stdout.timed --volume="+sandbox+"/stderr.timed:/dev/tfmesos-stderr.timed --init=true ")
	assert.Equal(t, []os.FileMode{0o750, 0o755, 0o644, 0o600}, modes())
}

func TestAsDockerItAddsWhatMesosRequiresToInspect(t *testing.T) {
	const empty = `{"Entrypoint": null, "Env": null}`
	for name, c := range map[string]struct{ printed, want string }{
		"an image with no ENTRYPOINT or ENV": {
			`{"RootFS": {}, "Config": {}}`,
			`{"RootFS": {}, "Config": ` + empty + `, "ContainerConfig": ` + empty + `}`,
		},
		"an image in the containerd store": {
			`{"RootFS": {}, "Config": {"Env": ["A=b"], "User": "ada"}, "ContainerConfig": null}`,
			`{"RootFS": {}, "Config": {"Env": ["A=b"], "User": "ada", "Entrypoint": null}, "ContainerConfig": ` + empty + `}`,
		},
		"a container": {
			`{"State": {"Pid": 7}, "Config": {}, "NetworkSettings": {"Networks": {}}}`,
			`{"State": {"Pid": 7}, "Config": {}, "NetworkSettings": {"Networks": {}, "IPAddress": ""}}`,
		},
		"a container of an old engine": {
			`{"State": {}, "NetworkSettings": {"IPAddress": "172.17.0.2"}}`,
			`{"State": {}, "NetworkSettings": {"IPAddress": "172.17.0.2"}}`,
		},
	} {
		cmd, stdout, _ := asDocker(t, "echo '["+c.printed+"]'", "inspect", "name")
		assert.Zero(t, cmd.ProcessState.ExitCode(), name)
		assert.JSONEq(t, "["+c.want+"]", stdout, name)
	}
}

// Mesos pulls an image when inspect fails.
func TestAsDockerItPassesAFailedInspectOn(t *testing.T) {
	cmd, stdout, stderr := asDocker(t, "echo '[]'; echo no such object >&2; exit 1", "inspect", "absent")
	assert.Equal(t, 1, cmd.ProcessState.ExitCode())
	assert.Equal(t, "[]\n", stdout)
	assert.Equal(t, "no such object\n", stderr)

	_, stdout, _ = asDocker(t, "echo running", "inspect", "--format={{.State.Status}}", "name")
	assert.Equal(t, "running\n", stdout)
}

func TestAsDockerItAsksNoRegistryForAnID(t *testing.T) {
	cmd, stdout, stderr := asDocker(t, "echo pulling", "pull", "sha256:0123")
	assert.Equal(t, []any{1, ""}, []any{cmd.ProcessState.ExitCode(), stdout})
	assert.Contains(t, stderr, "an id cannot be pulled")
}
