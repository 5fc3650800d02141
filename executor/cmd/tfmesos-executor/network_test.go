package main

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestAnExecutorThatIsCutOffSaysWhy(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	run := func(network, host string) error {
		return runOn(t.Context(), network, driver.Config{Agent: driver.PID{ID: "slave(1)", Addr: host + ":" + port}}, nil)
	}
	assert.ErrorContains(t, run("lab", "127.0.0.1"), pb.CutOff+` "lab": the agent's address is 127.0.0.1:`)
	// By its name, the closed port stands for any agent that is out of reach.
	assert.Regexp(t, pb.CutOff+` "lab": dial tcp .*firewall`, run("lab", "localhost"))
	assert.NotContains(t, run("", "127.0.0.1").Error(), pb.CutOff)
}
