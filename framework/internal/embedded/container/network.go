package container

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// HostAddress returns this machine's address on the network of a Docker container
// that has one of its own. For every other executor it returns the zero address.
func HostAddress(ctx context.Context, spec Spec) (netip.Addr, error) {
	if spec.Container.GetDocker() == nil {
		return netip.Addr{}, nil
	}
	network, err := networkMode(spec.Container)
	if err != nil || network == "host" || network == "none" {
		return netip.Addr{}, err
	}
	// The gateway is not always listed, and on some networks it is another machine.
	subnets, err := output(dockerCommand(ctx, "network", "inspect", "--format", "{{range .IPAM.Config}}{{.Subnet}} {{end}}", "--", network))
	if err != nil {
		if strings.Contains(err.Error(), "No such network") || strings.Contains(err.Error(), "not found") {
			return netip.Addr{}, protocol.Errorf("network %s not found", network)
		}
		return netip.Addr{}, err
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return netip.Addr{}, err
	}
	for text := range strings.FieldsSeq(subnets) {
		subnet, _ := netip.ParsePrefix(text) // an invalid one contains nothing
		for _, address := range own {
			if prefix, _ := netip.ParsePrefix(address.String()); prefix.Addr().Is4() && subnet.Contains(prefix.Addr()) {
				return prefix.Addr(), nil
			}
		}
	}
	return netip.Addr{}, protocol.Errorf("this machine has no address on the Docker network %s, so the task could not reach its agent; "+
		"use a network of the bridge driver with an engine that runs on this machine as root, or the host network", network)
}
