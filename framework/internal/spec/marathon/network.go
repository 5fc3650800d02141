package marathon

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
)

const (
	hostNetwork    = "the task runs on the host network, sharing its machine's address and ports"
	portExample    = `{"port": 0, "name": "http"}`
	mappingExample = `{"containerPort": 6006, "name": "http"}`
)

var (
	portRange = doc.Range{Max: 65535, Fix: "give a port number, or 0 for any free port"}
	portName  = regexp.MustCompile(`^[\w-]{1,63}$`)
)

// readNetwork returns the host ports that a task wants. An app that asks for
// another network keeps one port for each mapping, so that $PORT0 exists.
func readNetwork(app *doc.Fields, c container) (ports []job.Port, required bool) {
	onHost := readNetworkMode(app, c)
	ports, listed := readHostPorts(app)
	require := app.Get("requirePorts")
	required = require.Bool(false)

	mappings := c.portMappings
	if mappings.Len() == 0 && c.oldPortMappings.Given() {
		mappings = c.oldPortMappings
	} else if c.oldPortMappings.Len() > 0 {
		c.oldPortMappings.Warn("ignored; container.portMappings is read instead")
	}
	mapped := readMappings(mappings)

	switch {
	case len(mapped) > 0 && onHost && listed:
		mappings.Warn("ignored; " + hostNetwork + ", and gets those that portDefinitions or ports lists")
		return ports, required
	case len(mapped) > 0:
		mappings.Warn("ports are not forwarded, since the task runs on the host network; " +
			"each mapping reserves a free port of the machine instead, so have the program listen on $PORT0, $PORT1 and so on")
		if required {
			require.Warn("ignored with port mappings; the task gets any free ports")
		}
		// As in Marathon, definitions beyond the mappings still count.
		for len(mapped) < len(ports) {
			mapped = append(mapped, job.Port{})
		}
		return mapped, false
	case listed, !onHost && mappings.Given():
		return ports, required
	}
	return []job.Port{{Name: "default"}}, required
}

// readNetworkMode reports whether the app asks for the host network, and warns wherever it asks for another.
func readNetworkMode(app *doc.Fields, c container) (onHost bool) {
	var others []doc.Value
	for _, item := range app.Get("networks").Items(`[{"mode": "host"}]`) {
		network, ok := item.Fields(`{"mode": "host"}`, nil)
		if ok && !item.Empty() && network.Get("mode").Choice("container", "host", "container/bridge", "container") != "host" {
			others = append(others, item)
		}
		network.Skip("name", "labels")
		network.Close()
	}
	if c.network.Choice("HOST", "HOST", "BRIDGE", "USER", "NONE") != "HOST" {
		others = append(others, c.network)
	}
	if address := app.Get("ipAddress"); !address.Empty() {
		others = append(others, address)
	}
	for _, other := range others {
		other.Warn("a network of the container's own is not supported; " + hostNetwork)
	}
	return len(others) == 0
}

// readHostPorts reads portDefinitions and its older spelling, ports. A server's reply has both.
func readHostPorts(app *doc.Fields) (ports []job.Port, listed bool) {
	definitions, numbers := app.Get("portDefinitions"), app.Get("ports")
	var defined, numbered portList
	for _, item := range definitions.Items("[" + portExample + "]") {
		f, ok := item.Fields(portExample, nil)
		if !ok {
			continue
		}
		defined.add(item, job.Port{Number: f.Get("port").Int(0, portRange), Name: readPortName(f)})
		warnIgnored(f, ignoredInPort)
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

// readMappings numbers each port by its containerPort, which is what names PORT_<number> in Marathon.
func readMappings(v doc.Value) []job.Port {
	var list portList
	for _, item := range v.Items("[" + mappingExample + "]") {
		f, ok := item.Fields(mappingExample, nil)
		if !ok {
			continue
		}
		port := job.Port{Number: f.Get("containerPort").Int(0, portRange), Name: readPortName(f)}
		if list.numbers[port.Number] {
			port.Number = 0 // one port may be mapped twice, as for TCP and UDP
		}
		list.add(item, port)
		f.Skip("hostPort", "servicePort", "labels", "networkNames") // the warning on the mappings covers these
		f.Close()
	}
	return list.ports
}

// readPortName also checks the protocol, which changes nothing: a host port is reserved for both.
func readPortName(port *doc.Fields) string {
	port.Get("protocol").Choice("tcp", "tcp", "udp", "udp,tcp", "tcp,udp")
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
		v.Refuse(fmt.Sprintf("port %d is listed twice", port.Number), "list it once: that reserves it for both TCP and UDP")
	case name != "" && l.names[name]:
		v.Refuse(fmt.Sprintf("two ports are named %q", port.Name), "give each its own name")
	}
	l.numbers[port.Number], l.names[name] = true, true
	l.ports = append(l.ports, port)
}
