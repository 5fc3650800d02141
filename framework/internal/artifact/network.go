package artifact

import (
	"net"
	"net/netip"

	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// AddressFor returns where a container on a network of its own reaches the server, given its address or its agent's. It cannot
// reach a server on loopback, as the embedded cluster's is. That server then also listens on this machine's address in that network.
func (s *Server) AddressFor(ip string) (string, error) {
	host, _, _ := net.SplitHostPort(s.Self.Address)
	peer, _ := netip.ParseAddr(ip)
	if !peer.IsValid() || peer.IsLoopback() || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return s.Self.Address, nil
	}
	own, err := facing("//" + netip.AddrPortFrom(peer, 1).String())
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others[own] == "" {
		listener, address, err := Listen(own, nil)
		if err != nil {
			return "", err
		}
		s.others[own] = address
		go s.http.Serve(dualListener{stall.Limit(listener), s.tls}) //nolint:errcheck // it ends with Close
	}
	return s.others[own], nil
}
