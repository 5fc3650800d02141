package task

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
)

const (
	hostNetwork          = "the task runs on the host network, sharing its machine's address and ports"
	networkExample       = `{"mode": "container/bridge"}`
	namedExample         = `"networks": [{"mode": "container", "name": "my-network"}]`
	needsAgent           = "a task needs a network over which to report to its agent"
	chooseNetworkInstead = `tfmesos must know the task's network, which "networks" chooses`
	// firstOwnPort starts the numbers for mappings that give neither a containerPort nor a hostPort.
	firstOwnPort = 20000
)

// networkName is Docker's rule, which also keeps out its "container:ID".
var networkName = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,127}$`)

// wantedNetwork is a network of the container's own, and where the file asks for it. Its name is "" on the host's.
type wantedNetwork struct {
	name string
	at   doc.Value
}

// readNetwork sets the role's Network, Ports and RequirePorts.
func readNetwork(app *doc.Fields, c container, inGang bool, role *job.Role) {
	address, _ := app.Get("ipAddress").Fields(`{"networkName": "my-network"}`, nil)
	network := chooseNetwork(app.Get("networks"), c.network, address)
	discovered := readDiscovery(address.Get("discovery"))
	keys.IgnoredInAddress.Warn(address)
	address.Close()

	ports, listed := readHostPorts(app)
	required := app.Get("requirePorts").Bool(false)
	written := c.portMappings
	if len(written.Items("["+mappingExample+"]")) == 0 && c.oldPortMappings.Given() {
		written = c.oldPortMappings
	} else if len(c.oldPortMappings.Items("["+mappingExample+"]")) > 0 {
		c.oldPortMappings.Warn("ignored; container.portMappings is read instead")
	}
	reply := app.Has("versionInfo")
	mappings := readMappings(written, reply)
	if network.name != "" && c.wantsImage && !inGang {
		warnOfHostParameter(app.Peek("container").Peek("docker").Peek("parameters"))
	}

	switch {
	case network.name == "":
	case !c.wantsImage:
		network.at.Warn("a network of its own needs a Docker image; " + hostNetwork)
	case inGang:
		network.at.Warn("ignored in a job with roles, whose members also talk on ports that nobody can map in advance; " + hostNetwork)
	default:
		if !reply && slices.ContainsFunc(ports, func(port job.Port) bool { return port != job.Port{} }) {
			definitions := app.Peek("portDefinitions")
			if definitions.Empty() {
				definitions = app.Peek("ports")
			}
			definitions.Warn("only their count is used, since the container has a network of its own; give numbers and names in container.portMappings")
		}
		if len(mappings) == 0 {
			mappings = discovered
		}
		if len(mappings) == 0 && !written.Given() && (!listed || len(ports) > 0) {
			mappings = []mapping{{Mapping: job.Mapping{Name: defaultPort, Protocol: "tcp"}}}
		}
		for len(mappings) < len(ports) { // as in Marathon
			mappings = append(mappings, mapping{Mapping: job.Mapping{Protocol: "tcp"}})
		}
		join(role, network.name, mappings)
		return
	}

	switch {
	case len(mappings) > 0 && listed:
		written.Warn("ignored; " + hostNetwork + ", and gets those that portDefinitions or ports lists")
		role.Ports, role.RequirePorts = ports, required
	case len(mappings) > 0:
		written.Warn("ports are not forwarded, since the task runs on the host network; " +
			"each mapping reserves a free port of the machine instead, so have the program listen on $PORT0, $PORT1 and so on")
		for _, m := range mappings {
			role.Ports = append(role.Ports, job.Port{Number: m.ContainerPort, Name: m.Name})
		}
	case listed:
		role.Ports, role.RequirePorts = ports, required
	default:
		role.Ports, role.RequirePorts = []job.Port{{Name: defaultPort}}, required
	}
}

// join puts the role on a network, and asks for a host port for each mapping that is published.
func join(role *job.Role, network string, mappings []mapping) {
	role.Network = &job.Network{Name: network}
	taken := map[int]bool{}
	for _, m := range mappings {
		taken[m.ContainerPort] = true
	}
	next := firstOwnPort
	for _, m := range mappings {
		switch m.Published = m.Published || network == job.BridgeNetwork; {
		case m.Published:
			role.Ports = append(role.Ports, job.Port{Number: m.hostPort, Name: m.Name})
			role.RequirePorts = role.RequirePorts || m.hostPort != 0
		case m.ContainerPort == 0:
			for taken[next] {
				next++
			}
			m.ContainerPort, taken[next] = next, true
		}
		role.Network.Mappings = append(role.Network.Mappings, m.Mapping)
	}
}

// chooseNetwork reads networks, and what Marathon 1.4 had in its place: docker.network and ipAddress.
func chooseNetwork(networks, mode doc.Value, address *doc.Fields) wantedNetwork {
	named := address.Get("networkName")
	old := wantedNetwork{readNetworkName(named), address.Value}
	oldMode := mode.Choice("", "HOST", "BRIDGE", "USER", "NONE")
	if old.name != "" && (oldMode == "HOST" || oldMode == "BRIDGE") {
		named.Warn(fmt.Sprintf(`ignored, since container.docker.network is %s; "USER" joins this network`, oldMode))
	}
	switch oldMode {
	case "HOST":
		old = wantedNetwork{"", mode}
	case "BRIDGE":
		old = wantedNetwork{job.BridgeNetwork, mode}
	case "NONE":
		mode.Refuse("NONE cannot be used: "+needsAgent, `use "BRIDGE" with "portMappings": [], which publishes no port`)
	}

	if network, ok := readNetworks(networks); ok {
		if (oldMode != "" || old.name != "") && old.name != network.name {
			old.at.Warn(`ignored; "networks" names another network, and is read instead`)
		}
		return network
	}
	switch {
	case !named.Empty():
	case oldMode == "USER":
		mode.Refuse("USER needs the name of a Docker network", `add "ipAddress": {"networkName": "my-network"} beside "id"`)
	case oldMode == "" && !address.Empty():
		address.Warn(`names no network in "networkName", and there is no default one; ` + hostNetwork)
	}
	return old
}

// readNetworks reports whether networks has an entry.
func readNetworks(v doc.Value) (network wantedNetwork, found bool) {
	for _, f := range v.Objects(networkExample, nil) {
		name, this := f.Get("name"), wantedNetwork{at: f.Value}
		switch mode := f.Get("mode").Choice("container", "host", "container/bridge", "container"); {
		case mode == "container" && name.Empty() && (!f.Peek("mode").Given() || f.Peek("mode").Is(mode)):
			f.Refuse(`the mode "container" needs the name of a Docker network`, "write it like "+namedExample+`, or use the mode "container/bridge"`)
		case mode == "container":
			this.name = readNetworkName(name)
		default:
			if text, _ := name.Text(); text != "" {
				name.Warn(fmt.Sprintf(`ignored in the mode %q; the mode "container" joins a network by its name`, mode))
			}
			if mode != "host" {
				this.name = job.BridgeNetwork
			}
		}
		keys.IgnoredInNetwork.Warn(f)
		f.Close()
		if found && this.name != network.name {
			f.Refuse("Mesos starts a Docker container on one network only", "keep one entry")
		}
		network, found = this, true
	}
	return network, found
}

// readNetworkName returns "" for the host's network.
func readNetworkName(v doc.Value) string {
	switch name, _ := v.Text(); {
	case name == "", name == "host":
	case name == "none":
		v.Refuse(`the network "none" cannot be used: `+needsAgent, `use the mode "container/bridge" with "portMappings": [], which publishes no port`)
	case !networkName.MatchString(name):
		v.Refuse(v.Describe()+" cannot name a Docker network", "give a name that docker network ls shows on the agents")
	default:
		return name
	}
	return ""
}

const (
	portExample    = `{"port": 0, "name": "http"}`
	mappingExample = `{"containerPort": 6006, "hostPort": 0, "name": "http"}`
	defaultPort    = "default"
)

var (
	portRange = doc.Range{Max: 65535, Fix: "give a port number, or 0 for any free port"}
	portName  = regexp.MustCompile(`^[\w-]{1,63}$`)
)

// readHostPorts reads portDefinitions and its older spelling, ports. A server's reply has both.
func readHostPorts(app *doc.Fields) (ports []job.Port, listed bool) {
	definitions, numbers := app.Get("portDefinitions"), app.Get("ports")
	var defined, numbered portList
	for _, f := range definitions.Objects(portExample, nil) {
		readProtocol(f) // which changes nothing: a host port is reserved for both
		defined.add(f.Value, job.Port{Number: f.Get("port").Int(0, portRange), Name: readPortName(f)})
		keys.IgnoredInPort.Warn(f)
		f.Close()
	}
	for _, item := range numbers.Items("[0, 0]") {
		numbered.add(item, job.Port{Number: item.Int(0, portRange)})
	}
	if defined.ports == nil {
		return numbered.ports, definitions.Kind() == doc.List || numbers.Kind() == doc.List
	}
	if numbered.ports != nil && !slices.EqualFunc(defined.ports, numbered.ports, func(a, b job.Port) bool { return a.Number == b.Number }) {
		numbers.Refuse("lists other ports than portDefinitions does", `list them all under "portDefinitions", and remove "ports"`)
	}
	return defined.ports, true
}

// mapping is a port mapping as it is written. Published says that it has a hostPort.
type mapping struct {
	job.Mapping
	hostPort int
}

// readMappings reads portMappings. Every mapping in a server's reply has a servicePort, which is then worth no warning.
func readMappings(v doc.Value, reply bool) []mapping {
	var mappings []mapping
	var unique portList
	for _, f := range v.Objects(mappingExample, doc.Hints{"port": "containerPort"}) {
		hostPort := f.Get("hostPort")
		m := mapping{hostPort: hostPort.Int(0, portRange), Mapping: job.Mapping{
			ContainerPort: f.Get("containerPort").Int(0, portRange), Name: readPortName(f), Protocol: readProtocol(f), Published: hostPort.Given(),
		}}
		unique.add(f.Value, job.Port{Number: m.hostPort, Name: m.Name})
		if service := f.Get("servicePort"); service.Int(0, portRange) != 0 && !reply {
			service.Warn("ignored; no load balancer is told of it, so reach the task at the address that tfmesos status shows")
		}
		keys.IgnoredInPort.Warn(f)
		f.Skip("networkNames") // there is only one network
		f.Close()
		mappings = append(mappings, m)
	}
	return mappings
}

// readDiscovery reads ipAddress.discovery, in which Marathon 1.4 listed a container's own ports.
func readDiscovery(v doc.Value) []mapping {
	const example = `{"number": 8080, "name": "http"}`
	discovery, _ := v.Fields(`{"ports": [`+example+`]}`, nil)
	defer discovery.Close()
	var mappings []mapping
	var unique portList
	for _, f := range discovery.Get("ports").Objects(example, nil) {
		m := job.Mapping{ContainerPort: f.Get("number").Int(0, portRange), Name: readPortName(f), Protocol: readProtocol(f)}
		unique.add(f.Value, job.Port{Name: m.Name})
		keys.IgnoredInPort.Warn(f)
		f.Close()
		mappings = append(mappings, mapping{Mapping: m})
	}
	return mappings
}

func readProtocol(port *doc.Fields) string {
	return strings.Replace(port.Get("protocol").Choice("tcp", "tcp", "udp", "udp,tcp", "tcp,udp"), "tcp,udp", "udp,tcp", 1)
}

func readPortName(port *doc.Fields) string {
	v := port.Get("name")
	name, _ := v.Text()
	if name != "" && !portName.MatchString(name) {
		v.Refuse(v.Describe()+" cannot name a port", `use up to 63 letters, digits, hyphens and underscores, as in "http"`)
		return ""
	}
	return name
}

// portList refuses a second port with the same name or number.
type portList struct {
	ports   []job.Port
	numbers map[int]bool
	names   map[string]bool
}

func (l *portList) add(v doc.Value, port job.Port) {
	if l.ports == nil {
		l.numbers, l.names = map[int]bool{}, map[string]bool{}
	}
	name := strings.ToUpper(port.Name)
	switch {
	case port.Number != 0 && l.numbers[port.Number]:
		v.Refuse(fmt.Sprintf("port %d is listed twice", port.Number), `list it once; "protocol": "udp,tcp" stands for both`)
	case name != "" && l.names[name]:
		v.Refuse(fmt.Sprintf("two ports are named %q", port.Name), "give each its own name")
	}
	l.numbers[port.Number], l.names[name] = true, true
	l.ports = append(l.ports, port)
}
