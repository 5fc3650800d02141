package job

import (
	"cmp"
	"strconv"
	"strings"
)

// BridgeNetwork is the name of Docker's default network.
const BridgeNetwork = "bridge"

// Network is a Docker network on which a container has an address and ports of its own.
type Network struct {
	Name     string    `json:"name"`
	Mappings []Mapping `json:"mappings,omitempty"`
}

// Mapping is a port of a container that has a Network.
type Mapping struct {
	// ContainerPort 0 means the same number as the host port.
	ContainerPort int    `json:"containerPort"`
	Name          string `json:"name,omitempty"`
	// Protocol is "tcp", "udp" or "udp,tcp".
	Protocol string `json:"protocol"`
	// Published mappings are forwarded from the role's Ports, one for one and in order.
	Published bool `json:"published,omitempty"`
}

// Endpoint is one of the ports that a role declares, with the numbers that an attempt has for it.
type Endpoint struct {
	Name string
	// Declared is the port's number or containerPort in the job file, which may be 0.
	Declared int
	// HostPort is 0 for a mapping that is not published.
	HostPort int
	// ContainerPort is 0 on the host's network, and Protocol is then empty.
	ContainerPort int
	Protocol      string
}

// Listen returns the port on which the program is to listen.
func (e Endpoint) Listen() int { return cmp.Or(e.ContainerPort, e.HostPort) }

// Endpoints returns the role's ports in the order of the job file, given an
// attempt's Ports. Those that tfmesos adds for a gang are left out.
func (r *Role) Endpoints(assigned []int) []Endpoint {
	var endpoints []Endpoint
	if len(assigned) != len(r.Ports) {
		return nil // not launched yet
	}
	if r.Network == nil {
		for i, port := range r.Ports {
			if port.Name == PeerPort && i == len(r.Ports)-2 && r.Ports[i+1].Name == TorchPort {
				break
			}
			endpoints = append(endpoints, Endpoint{Name: port.Name, Declared: port.Number, HostPort: assigned[i]})
		}
		return endpoints
	}
	for _, m := range r.Network.Mappings {
		e := Endpoint{Name: m.Name, Declared: m.ContainerPort, Protocol: m.Protocol}
		if m.Published {
			e.HostPort, assigned = assigned[0], assigned[1:]
		}
		e.ContainerPort = cmp.Or(m.ContainerPort, e.HostPort)
		endpoints = append(endpoints, e)
	}
	return endpoints
}

// AgentAddress returns the host in the agent's URL, which is known to be reachable, as its name is not.
func (a *Attempt) AgentAddress() string {
	_, address, _ := strings.Cut(a.AgentURL, "://")
	return cmp.Or(hostOf(address), a.Host)
}

// IP returns the task's own address: its container's, or else its agent's. It is "" while the former is unknown.
func (a *Attempt) IP(role *Role) string {
	if role.Network != nil && role.Container != nil {
		return a.ContainerIP
	}
	return a.AgentAddress()
}

// Reach returns the HOST:PORT at which one of the attempt's endpoints answers, or "" if that is not known yet.
func (a *Attempt) Reach(role *Role, e Endpoint) string {
	host, port := a.IP(role), e.Listen()
	if e.HostPort != 0 && role.Container != nil {
		host, port = a.AgentAddress(), e.HostPort
	}
	if host == "" {
		return ""
	}
	return HostPort(host, port)
}

// HostPort joins the two, with brackets around an IPv6 address.
func HostPort(host string, port int) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}

// hostOf undoes HostPort. It returns "" for an address with no port.
func hostOf(address string) string {
	return strings.Trim(address[:max(0, strings.LastIndex(address, ":"))], "[]")
}
