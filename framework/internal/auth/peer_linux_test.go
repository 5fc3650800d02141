package auth

import (
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConnectionHasAnAccountOnlyWhileItsProgramHoldsIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	defer accepted.Close()
	local, remote := netip.MustParseAddrPort(accepted.LocalAddr().String()), netip.MustParseAddrPort(accepted.RemoteAddr().String())

	require.NoError(t, client.(*net.TCPConn).CloseWrite())
	uid, err := PeerUID(local, remote)
	require.NoError(t, err)
	assert.Equal(t, os.Geteuid(), uid)

	require.NoError(t, client.Close())
	_, err = PeerUID(local, remote)
	require.ErrorIs(t, err, errNoPeer, "the kernel shows a closed socket as root's")
	_, err = PeerUID(netip.AddrPortFrom(local.Addr(), 1), local)
	require.ErrorIs(t, err, errNoPeer, "a listener on the port is not the peer")
	_, err = PeerUID(netip.AddrPort{}, netip.AddrPort{})
	require.Error(t, err)
}
