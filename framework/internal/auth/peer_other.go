//go:build !linux

package auth

import (
	"errors"
	"net/netip"
)

// KnowsPeers says that PeerUID does not work on this system.
const KnowsPeers = false

// PeerUID always fails.
func PeerUID(_, _ netip.AddrPort) (int, error) { return 0, errors.ErrUnsupported }
