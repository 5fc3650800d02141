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
	for _, item := range definitions.Items("[" + portExample + "]") {
		f, ok := item.Fields(portExample, nil)
		if !ok {
			continue
		}
		readProtocol(f) // which changes nothing: a host port is reserved for both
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

// mapping is a port mapping as it is written. Published says that it has a hostPort.
type mapping struct {
	job.Mapping
	hostPort int
}

// readMappings reads portMappings. Every mapping in a server's reply has a servicePort, which is then worth no warning.
func readMappings(v doc.Value, reply bool) []mapping {
	var mappings []mapping
	var unique portList
	for _, item := range v.Items("[" + mappingExample + "]") {
		f, ok := item.Fields(mappingExample, doc.Hints{"port": "containerPort"})
		if !ok {
			continue
		}
		hostPort := f.Get("hostPort")
		m := mapping{hostPort: hostPort.Int(0, portRange), Mapping: job.Mapping{
			ContainerPort: f.Get("containerPort").Int(0, portRange), Name: readPortName(f), Protocol: readProtocol(f), Published: hostPort.Given(),
		}}
		unique.add(item, job.Port{Number: m.hostPort, Name: m.Name})
		if service := f.Get("servicePort"); service.Int(0, portRange) != 0 && !reply {
			service.Warn("ignored; no load balancer is told of it, so reach the task at the address that tfmesos status shows")
		}
		warnIgnored(f, ignoredInPort)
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
	for _, item := range discovery.Get("ports").Items("[" + example + "]") {
		f, ok := item.Fields(example, nil)
		if !ok {
			continue
		}
		m := job.Mapping{ContainerPort: f.Get("number").Int(0, portRange), Name: readPortName(f), Protocol: readProtocol(f)}
		unique.add(item, job.Port{Name: m.Name})
		warnIgnored(f, ignoredInPort)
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
