package task

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	healthExample    = `{"protocol": "HTTP", "path": "/health", "portIndex": 0}`
	readinessExample = `{"path": "/ready", "portName": "http"}`
	commandExample   = `{"value": "test -e /tmp/alive"}`
	maxChecks        = 16
	maxPathLength    = 1024

	// Marathon's defaults.
	defaultGrace, defaultInterval, defaultTimeout = 300, 60, 20
	defaultMesosDelay, defaultMaxFailures         = 15, 3
	defaultReadyInterval, defaultReadyTimeout     = 30, 10
	defaultReadyPort, defaultReadyStatus          = "http-api", 200
)

var (
	waitRange     = doc.Range{Max: 366 * day, Fix: "give seconds, such as 30"}
	periodRange   = doc.Range{Min: 0.1, Max: day, Fix: "give seconds, such as 10"}
	failuresRange = doc.Range{Min: -1, Max: 1e6, Fix: "give the number of failures in a row at which the task is replaced, such as 3, or -1 for never"}
	indexRange    = doc.Range{Max: 65535, Fix: "give the position of one of the job's ports, counted from 0"}
	statusRange   = doc.Range{Min: 200, Max: 599, Fix: "give an HTTP status, such as 200"}

	healthHints = doc.Hints{
		"type": "protocol", "cmd": "command", "interval": "intervalSeconds", "periodseconds": "intervalSeconds",
		"timeout": "timeoutSeconds", "graceperiod": "gracePeriodSeconds", "initialdelayseconds": "delaySeconds",
		"retries": "maxConsecutiveFailures", "failurethreshold": "maxConsecutiveFailures", "portname": "portIndex",
	}
)

// readChecks reads healthChecks and readinessChecks. The role's ports must have been read.
func readChecks(app *doc.Fields, role *job.Role) {
	ports := role.Endpoints(make([]int, len(role.Ports)))
	for _, f := range openChecks(app.Get("healthChecks"), healthExample, healthHints) {
		role.HealthChecks = append(role.HealthChecks, readHealthCheck(f, role, len(ports)))
		f.Close()
	}
	for _, f := range openChecks(app.Get("readinessChecks"), readinessExample, nil) {
		role.ReadinessChecks = append(role.ReadinessChecks, readReadinessCheck(f, ports))
		f.Close()
	}
}

func openChecks(v doc.Value, example string, hints doc.Hints) []*doc.Fields {
	if v.Kind() == doc.List && v.Len() > maxChecks {
		v.Refuse(fmt.Sprintf("there are %d checks, and a task may have %d", v.Len(), maxChecks), "join some in one COMMAND check")
		return nil
	}
	return v.Objects(example, hints)
}

func readHealthCheck(f *doc.Fields, role *job.Role, ports int) job.HealthCheck {
	command, path, failures := f.Get("command"), f.Get("path"), f.Get("maxConsecutiveFailures")
	protocol := string(job.ProbeHTTP)
	if command.Given() {
		protocol = string(job.ProbeCommand)
	}
	protocol = f.Get("protocol").Choice(protocol, "HTTP", "HTTPS", "TCP", "COMMAND", "MESOS_HTTP", "MESOS_HTTPS", "MESOS_TCP")
	probe, loopback := strings.CutPrefix(protocol, "MESOS_")
	check := job.HealthCheck{
		Probe:           job.Probe(probe),
		Loopback:        loopback,
		GraceSeconds:    f.Get("gracePeriodSeconds").Float(defaultGrace, waitRange),
		IntervalSeconds: f.Get("intervalSeconds").Float(defaultInterval, periodRange),
		TimeoutSeconds:  f.Get("timeoutSeconds").Float(defaultTimeout, periodRange),
		MaxFailures:     failures.Int(defaultMaxFailures, failuresRange),
		Ignore1xx:       f.Get("ignoreHttp1xx").Bool(false),
	}
	if loopback || check.Probe == job.ProbeCommand { // the checks that Marathon leaves to Mesos
		check.DelaySeconds = defaultMesosDelay
		if check.MaxFailures == 0 {
			check.MaxFailures = 1
			failures.Warn("0 has the task killed at its first failure, as Mesos does for " + protocol + "; -1 means never")
		}
	}
	check.MaxFailures = max(check.MaxFailures, 0)
	check.DelaySeconds = f.Get("delaySeconds").Float(check.DelaySeconds, waitRange)
	version := f.Get("ipProtocol")
	if check.IPv6 = version.Choice("IPv4", "IPv4", "IPv6") == "IPv6"; check.IPv6 && !loopback {
		version.Refuse("IPv6 is for the MESOS_ protocols only", `remove it, or use "protocol": "MESOS_HTTP" or the like`)
	}

	port, index := f.Get("port"), f.Get("portIndex")
	if check.Probe == job.ProbeCommand {
		check.Command = readCheckCommand(command)
		if port.Int(0, portRange) != 0 {
			port.Warn("ignored; a COMMAND check connects to no port")
		}
		if index.Int(0, indexRange) != 0 {
			index.Warn("ignored; a COMMAND check connects to no port")
		}
	} else {
		if command.Given() {
			command.Warn(`ignored; only the protocol "COMMAND" runs it`)
		}
		if port.Int(0, portRange) != 0 && index.Int(0, indexRange) != 0 {
			index.Warn(`ignored, since "port" is given too`)
		}
		if check.Port = innerPort(role, port.Int(0, portRange), loopback); check.Port == 0 {
			check.PortIndex = readPortIndex(index, ports)
		}
	}
	if check.Probe == job.ProbeHTTP || check.Probe == job.ProbeHTTPS {
		check.Path = readCheckPath(path)
	} else if page, _ := path.Text(); page != "" && page != "/" {
		path.Warn("ignored; a " + protocol + " check asks for no page")
	}
	return check
}

// innerPort turns a fixed hostPort, which Marathon would probe from outside, into the port behind it.
func innerPort(role *job.Role, port int, loopback bool) int {
	if role.Network == nil || loopback || port == 0 {
		return port
	}
	for _, e := range fixedEndpoints(role) {
		if e.HostPort == port {
			return e.ContainerPort
		}
	}
	return port
}

// fixedEndpoints returns the role's, with the host ports that it asks for.
func fixedEndpoints(role *job.Role) []job.Endpoint {
	fixed := make([]int, len(role.Ports))
	for i, p := range role.Ports {
		fixed[i] = p.Number
	}
	return role.Endpoints(fixed)
}

func readPortIndex(v doc.Value, ports int) int {
	index := v.Int(0, indexRange)
	switch {
	case ports == 0:
		v.Refuse("the check needs a port, and the job has none", `give the check a "port", or the job a port definition or mapping`)
	case index >= ports:
		v.Refuse(fmt.Sprintf("there is no port %d: the job's are counted from 0 to %d", index, ports-1), `give one of those, or the number itself as "port"`)
	}
	return index
}

func readCheckCommand(v doc.Value) string {
	if v.Kind() != doc.String {
		f, ok := v.Fields(commandExample, nil)
		if !ok {
			return ""
		}
		defer f.Close()
		v = f.Get("value")
	}
	command, ok := v.Text()
	if !v.Given() || ok && strings.TrimSpace(command) == "" {
		v.Refuse("a COMMAND check needs a command line", `write it like "command": `+commandExample)
	}
	CheckLength(v, command)
	return command
}

func readCheckPath(v doc.Value) string {
	path, _ := v.Text()
	path = "/" + strings.TrimPrefix(strings.TrimSpace(path), "/")
	_, err := url.ParseRequestURI(path)
	switch {
	case len(path) > maxPathLength:
		v.Refuse(fmt.Sprintf("the path is %d bytes long", len(path)), fmt.Sprintf("use one of at most %d", maxPathLength))
	case strings.HasPrefix(path, "/http://"), strings.HasPrefix(path, "/https://"):
		v.Refuse(v.Describe()+" is a whole URL, and a check goes to the task itself", `give only the path, such as "/health"`)
	case err != nil, strings.ContainsFunc(path, unicode.IsSpace):
		v.Refuse(v.Describe()+" is not the path of a URL", `write it like "/health?full=1", with %20 for a space and %25 for a percent sign`)
	}
	return path
}

func readReadinessCheck(f *doc.Fields, ports []job.Endpoint) job.HealthCheck {
	check := job.HealthCheck{
		Probe:           job.Probe(f.Get("protocol").Choice("HTTP", "HTTP", "HTTPS")),
		Path:            readCheckPath(f.Get("path")),
		IntervalSeconds: f.Get("intervalSeconds").Float(defaultReadyInterval, periodRange),
		TimeoutSeconds:  f.Get("timeoutSeconds").Float(defaultReadyTimeout, periodRange),
	}
	for _, status := range f.Get("httpStatusCodesForReady").Items("[200]") {
		check.Statuses = append(check.Statuses, status.Int(defaultReadyStatus, statusRange))
	}
	if check.Statuses == nil {
		check.Statuses = []int{defaultReadyStatus}
	}

	v := f.Get("portName")
	name, _ := v.Text()
	name = cmp.Or(name, defaultReadyPort)
	check.PortIndex = slices.IndexFunc(ports, func(port job.Endpoint) bool { return port.Name == name })
	if check.PortIndex < 0 {
		v.Refuse(fmt.Sprintf("the job has no port named %q", name), `give the "name" of one of its port definitions or mappings`)
	}
	if keep := f.Get("preserveLastResponse"); keep.Bool(false) {
		keep.Warn("ignored; only the status of the answer is looked at")
	}
	f.Get("name").Text() // only Marathon's own reports use it
	return check
}
