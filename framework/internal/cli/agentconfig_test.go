package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// fakeAgentHost moves to a folder that is all of PATH, and that has an executor, Docker 29's client and these scripts.
func fakeAgentHost(t *testing.T, scripts map[string]string) string {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	t.Setenv("DOCKER_HOST", "")
	scripts["executor"] = `echo "$DOCKER_HOST" >asked; echo '{"docker": {"version": "29.7.2"}}'`
	scripts["docker"] = "echo 29.7.2"
	for name, script := range scripts {
		require.NoError(t, os.WriteFile(name, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	return dir
}

func TestAgentConfigLooksAtTheEngineThatItNames(t *testing.T) {
	// Apache Mesos 1.11 gets flags wherever cgroup v1 is mounted, and clusterd wherever only v2 is.
	agent := "echo mesos 1.11.0; [ -d /sys/fs/cgroup/cpu ] || echo --cleanup_log_files"
	dir := fakeAgentHost(t, map[string]string{"mesos-agent": agent})
	t.Setenv("DOCKER_HOST", "unix://"+dir+"/env.sock")
	for flag, socket := range map[string]string{"": "env.sock", "--docker-socket flag.sock": "flag.sock"} {
		socket = filepath.Join(dir, socket)
		code, stdout, stderr := run("", "agent-config --executor executor "+flag)
		require.Zero(t, code, stderr)
		assert.Contains(t, stdout, "--docker='"+dir+"/executor' --docker_socket='"+socket+"'")
		asked, err := os.ReadFile("asked")
		require.NoError(t, err)
		assert.Equal(t, "unix://"+socket+"\n", string(asked))
	}
}

func TestAgentConfigRefusesWithNoFlags(t *testing.T) {
	fakeAgentHost(t, map[string]string{"mesos-agent": "exit 127", "old-agent": "echo mesos 1.4.0"})
	for flags, want := range map[string]struct {
		code int
		says string
	}{
		"":                           {cmdutil.ExitJobFailed, "mesos-agent does not run.*install the libraries"},
		"--mesos-agent ./old-agent":  {cmdutil.ExitJobFailed, "install clusterd 0.9.0"},
		"--mesos-agent ./absent":     {cmdutil.ExitBadInput, "--mesos-agent: .*no such file"},
		"--docker-socket tcp://host": {cmdutil.ExitBadInput, "--docker-socket is .*only through a socket"},
		"--docker-socket a;b":        {cmdutil.ExitBadInput, "--docker-socket: .*plain path"},
	} {
		code, stdout, stderr := run("", "agent-config --executor executor "+flags)
		assert.Equal(t, want.code, code, flags)
		assert.Regexp(t, want.says, stderr)
		assert.Empty(t, stdout, flags)
	}
}
