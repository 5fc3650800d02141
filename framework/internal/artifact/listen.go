package artifact

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
)

// Listen opens the listener for an address given as HOST or HOST:PORT, and
// returns the address to tell agents. With no HOST it takes the address of this
// machine that faces the master, and with no PORT a free one.
func Listen(advertise string, masterURLs []string) (net.Listener, string, error) {
	host, port, err := net.SplitHostPort(advertise)
	if err != nil {
		host = strings.Trim(advertise, "[]")
	}
	port = cmp.Or(port, "0")
	bind := host
	if host == "" || net.ParseIP(host).IsUnspecified() {
		for _, master := range masterURLs {
			if host, err = facing(master); err == nil {
				break
			}
		}
		if err != nil {
			return nil, "", err
		}
		bind = cmp.Or(bind, host)
	}

	listener, err := net.Listen("tcp", net.JoinHostPort(bind, port))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		// The address is not this machine's own, as behind NAT.
		listener, err = net.Listen("tcp", net.JoinHostPort("", port))
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot serve the executor to agents: %w; choose another --advertise", err)
	}
	_, port, err = net.SplitHostPort(listener.Addr().String())
	return listener, net.JoinHostPort(host, port), err
}

// ErrNoRoute says that the master's address leads nowhere.
var ErrNoRoute = errors.New("cannot reach the Mesos master")

// facing asks the routing table, through a UDP socket that sends nothing.
func facing(masterURL string) (string, error) {
	master, err := url.Parse(masterURL)
	if err != nil {
		return "", err
	}
	address := net.JoinHostPort(master.Hostname(), cmp.Or(master.Port(), "80"))
	conn, err := net.Dial("udp4", address) // Mesos speaks IPv4, whatever else a name resolves to
	if err != nil {
		conn, err = net.Dial("udp", address)
	}
	if err != nil {
		return "", fmt.Errorf("%w at %s: %w; check --master or MESOS_MASTER", ErrNoRoute, masterURL, err)
	}
	defer conn.Close()
	host, _, err := net.SplitHostPort(conn.LocalAddr().String())
	return host, err
}
