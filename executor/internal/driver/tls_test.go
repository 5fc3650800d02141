package driver

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATLSHandshakeIsHungUpOnSoThatTheAgentDowngrades(t *testing.T) {
	in, err := listen(t.Context(), net.IPv4(127, 0, 0, 1), PID{})
	require.NoError(t, err)
	conn, err := net.Dial("tcp", in.self.Addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(strangerTimeout/2)))

	_, err = conn.Write([]byte{tlsHandshake, 3, 1, 0, 200}) // with no line end, for which HTTP would wait
	require.NoError(t, err)
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
