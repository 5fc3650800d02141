package driver

import (
	"fmt"
	"net"
	"strings"
)

// PID names a libprocess process, such as slave(1)@10.0.0.5:5051.
type PID struct {
	ID   string
	Addr string
}

func (p PID) String() string { return p.ID + "@" + p.Addr }

func parsePID(s string) (PID, error) {
	id, addr, _ := strings.Cut(s, "@")
	if _, _, err := net.SplitHostPort(addr); err != nil || id == "" {
		return PID{}, fmt.Errorf("%q is not of the form id@host:port", s)
	}
	return PID{ID: id, Addr: addr}, nil
}
