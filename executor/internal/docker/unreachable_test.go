package docker

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

func TestWhyTheEngineIsUnreachable(t *testing.T) {
	assert.ErrorContains(t, unreachable(endpoint{socket: "/s"}, syscall.ENOENT, false), "not installed")
	assert.ErrorContains(t, unreachable(endpoint{socket: "/s"}, syscall.ENOENT, true), "not running")
	assert.ErrorContains(t, unreachable(endpoint{socket: "/s"}, syscall.EACCES, true), "forbidden to the user "+userName())
	assert.ErrorContains(t, unreachable(endpoint{socket: "/s"}, syscall.ENOTDIR, true), "not a directory")
}

func TestASocketThatADeadEngineLeft(t *testing.T) {
	socket := fixture.SocketPath(t)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	listener.SetUnlinkOnClose(false)
	require.NoError(t, listener.Close())

	_, err = New(run.Env{"DOCKER_HOST": "unix://" + socket}).Info(t.Context())
	var unreachable *UnreachableError
	require.ErrorAs(t, err, &unreachable)
	assert.Contains(t, unreachable.Problem, "not running (nothing listens on "+socket)
}

func TestOnlyALocalEngineIsUsed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, err = New(run.Env{"DOCKER_HOST": "tcp://" + listener.Addr().String()}).Info(t.Context())
	assert.ErrorContains(t, err, "DOCKER_HOST does not name a socket")
}
