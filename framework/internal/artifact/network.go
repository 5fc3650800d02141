package artifact

import (
	"context"
	"net"
	"net/netip"

	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// AddressFor returns where a task reaches the server, given its container's address if it has a network of its own. Such a container cannot
// reach a server on loopback, as the embedded cluster's is. Until ctx ends, that server then also listens on this machine's address in that network.
func (s *Server) AddressFor(ctx context.Context, containerIP string) (string, error) {
	host, _, _ := net.SplitHostPort(s.Self.Address)
	container, _ := netip.ParseAddr(containerIP)
	if !container.IsValid() || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return s.Self.Address, nil
	}
	listener, address, err := Listen("", []string{"//" + netip.AddrPortFrom(container, 1).String()})
	if err != nil {
		return "", err
	}
	limited := stall.Limit(listener)
	context.AfterFunc(ctx, func() { _ = limited.Close() })
	go s.http.Serve(dualListener{limited, s.tls}) //nolint:errcheck // it ends with ctx
	return address, nil
}
