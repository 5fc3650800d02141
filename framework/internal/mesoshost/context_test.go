package mesoshost

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAContextWithASocketOfItsOwnIsPassedToMesos(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for script, want := range map[string]string{
		"echo unix:///run/user/1000/docker.sock": "/run/user/1000/docker.sock",
		"echo unix://" + DefaultSocket:           "",
		"echo ssh://gpu-1":                       "",
		"exit 1":                                 "",
	} {
		require.NoError(t, os.WriteFile(dir+"/docker", []byte("#!/bin/sh\n"+script+"\n"), 0o755))
		assert.Equal(t, want, ContextSocket(t.Context()), script)
	}
}
