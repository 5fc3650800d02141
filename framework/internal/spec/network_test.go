package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// networked is an app in the spelling of Marathon 1.5.
func networked(networks, mappings string) string {
	return app(`"networks": [` + networks + `], "container": {"docker": {"image": "tf"}, "portMappings": ` + mappings + `}`)
}

const (
	bridge = `{"mode": "container/bridge"}`
	named  = `{"mode": "container", "name": "lab"}`
)

func TestNetworksInBothSpellings(t *testing.T) {
	const mappings = `[{"containerPort": 80, "name": "http"}, {"containerPort": 53, "hostPort": 5353, "protocol": "TCP,UDP"}, {"hostPort": 0}]`
	user := func(address, fields string) string {
		return app(`"ipAddress": {"networkName": "lab"` + address + `}, "container": {"docker": {"image": "tf", "network": "USER"` + fields + `}}`)
	}
	published := func(m job.Mapping) job.Mapping { m.Published = true; return m }
	http, dns := job.Mapping{ContainerPort: 80, Name: "http", Protocol: "tcp"}, job.Mapping{ContainerPort: 53, Protocol: "udp,tcp", Published: true}
	same := job.Mapping{Protocol: "tcp", Published: true}
	for name, test := range map[string]struct {
		files   []string
		network job.Network
		ports   []job.Port
	}{
		"a bridge publishes every mapping": {
			[]string{networked(bridge, mappings), docker(`"network": "BRIDGE", "portMappings": ` + mappings)},
			job.Network{Name: "bridge", Mappings: []job.Mapping{published(http), dns, same}}, []job.Port{{Name: "http"}, {Number: 5353}, {}},
		},
		"a named network publishes those with a hostPort": {
			[]string{networked(named, mappings), networked(`{"name": "lab"}`, mappings), user("", `, "portMappings": `+mappings)},
			job.Network{Name: "lab", Mappings: []job.Mapping{http, dns, same}}, []job.Port{{Number: 5353}, {}},
		},
		"a bridge has a default port": {
			[]string{networked(bridge, "null"), docker(`"network": "bridge"`)},
			job.Network{Name: "bridge", Mappings: []job.Mapping{{Name: "default", Protocol: "tcp", Published: true}}}, []job.Port{{Name: "default"}},
		},
		"no ports": {[]string{networked(bridge, "[]"), docker(`"network": "BRIDGE", "portMappings": []`)}, job.Network{Name: "bridge"}, nil},
		"a port with no number gets one that is free in the container": {
			[]string{networked(named, `[{"name": "a"}, {"containerPort": 20000}]`)},
			job.Network{Name: "lab", Mappings: []job.Mapping{{ContainerPort: 20001, Name: "a", Protocol: "tcp"}, {ContainerPort: 20000, Protocol: "tcp"}}}, nil,
		},
		"discovery": {
			[]string{user(`, "discovery": {"ports": [{"number": 80, "name": "http"}]}`, "")}, job.Network{Name: "lab", Mappings: []job.Mapping{http}}, nil,
		},
		"a server's reply": {
			[]string{app(`"versionInfo": {"lastScalingAt": "x"}, "ports": [10000], "container": {"docker": {"image": "tf", "network": "BRIDGE",
				"portMappings": [{"containerPort": 80, "hostPort": 0, "servicePort": 10000, "name": "http", "labels": {}}]}}`)},
			job.Network{Name: "bridge", Mappings: []job.Mapping{published(http)}}, []job.Port{{Name: "http"}},
		},
	} {
		for _, file := range test.files {
			result := accept(t, file)
			role := result.Jobs[0].Roles[0]
			assert.Equal(t, &test.network, role.Network, name)
			assert.Equal(t, test.ports, role.Ports, name)
			assert.Equal(t, strings.Contains(file, "5353"), role.RequirePorts, name)
			assert.Empty(t, result.Warnings, name)
		}
	}
}

// checked is an app with two ports and one health check.
func checked(check string) string {
	return app(`"portDefinitions": [{"name": "a"}, {"name": "b"}], "healthChecks": [` + check + `]`)
}

func TestHealthChecks(t *testing.T) {
	with := func(change func(*job.HealthCheck)) job.HealthCheck {
		check := job.HealthCheck{Probe: job.ProbeHTTP, Path: "/", GraceSeconds: 300, IntervalSeconds: 60, TimeoutSeconds: 20, MaxFailures: 3}
		change(&check)
		return check
	}
	command := with(func(c *job.HealthCheck) {
		c.Probe, c.Path, c.Command, c.DelaySeconds = job.ProbeCommand, "", "true", 15
	})
	for file, want := range map[string]job.HealthCheck{
		checked(`{"portIndex": 1, "path": "up?x=1"}`):                    with(func(c *job.HealthCheck) { c.PortIndex, c.Path = 1, "/up?x=1" }),
		checked(`{"protocol": "https", "port": 8443, "portIndex": 0}`):   with(func(c *job.HealthCheck) { c.Probe, c.Port = job.ProbeHTTPS, 8443 }),
		checked(`{"protocol": "TCP", "maxConsecutiveFailures": 0}`):      with(func(c *job.HealthCheck) { c.Probe, c.Path, c.MaxFailures = job.ProbeTCP, "", 0 }),
		checked(`{"protocol": "MESOS_HTTP", "ipProtocol": "IPv6"}`):      with(func(c *job.HealthCheck) { c.Loopback, c.IPv6, c.DelaySeconds = true, true, 15 }),
		checked(`{"protocol": "COMMAND", "command": {"value": "true"}}`): command,
		checked(`{"command": "true"}`):                                   command,
		checked(`{"gracePeriodSeconds": 0, "intervalSeconds": "2", "timeoutSeconds": 0.5, "delaySeconds": 4, "ignoreHttp1xx": true}`): with(func(c *job.HealthCheck) {
			c.GraceSeconds, c.IntervalSeconds, c.TimeoutSeconds, c.DelaySeconds, c.Ignore1xx = 0, 2, 0.5, 4, true
		}),
		app(`"healthChecks": [{"port": 8080}], "container": {"docker": {"image": "tf", "network": "BRIDGE",
			"portMappings": [{"containerPort": 80, "hostPort": 8080}]}}`): with(func(c *job.HealthCheck) { c.Port = 80 }),
	} {
		result := accept(t, file)
		assert.Equal(t, []job.HealthCheck{want}, result.Jobs[0].Roles[0].HealthChecks, file)
		assert.Empty(t, result.Warnings, file)
	}

	spec := accept(t, app(`"portDefinitions": [{}, {"name": "b"}], "readinessChecks": [{"name": "r", "portName": "b", "httpStatusCodesForReady": [204, 404]}],
		"healthChecks": [{"protocol": "MESOS_TCP", "maxConsecutiveFailures": 0}], "backoffSeconds": 7, "acceptedResourceRoles": ["ml", "*", "ml"],
		"tfmesos": {"roles": {"worker": {}, "ps": {"healthChecks": []}}}`)).Jobs[0]
	worker, ps := spec.Roles[0], spec.Roles[1]
	assert.Equal(t, []job.HealthCheck{
		{Probe: job.ProbeHTTP, Path: "/", PortIndex: 1, Statuses: []int{204, 404}, IntervalSeconds: 30, TimeoutSeconds: 10},
	}, worker.ReadinessChecks)
	assert.Equal(t, 1, worker.HealthChecks[0].MaxFailures, "Mesos reads 0 so")
	assert.Empty(t, ps.HealthChecks)
	assert.Equal(t, []string{"ml", "*"}, ps.ResourceRoles)
	assert.InDelta(t, 7, spec.Backoff.Seconds, 0, "the wait before a replacement")
}

func TestNetworksAndChecksThatCannotWorkAreRefused(t *testing.T) {
	for _, test := range []struct{ file, field, says string }{
		{docker(`"network": "NONE"`), "container.docker.network", "report to its agent"},
		{docker(`"network": "USER"`), "container.docker.network", "networkName"},
		{networked(`{"mode": "container"}`, "[]"), "networks[0]", "needs the name"},
		{networked(`{"mode": "bridge"}`, "[]"), "networks[0].mode", "container/bridge"},
		{networked(`{"name": "none"}`, "[]"), "networks[0].name", "report to its agent"},
		{networked(`{"name": "container:other"}`, "[]"), "networks[0].name", "cannot name a Docker network"},
		{networked(`{"name": "--help"}`, "[]"), "networks[0].name", "cannot name a Docker network"},
		{networked(bridge+","+named, "[]"), "networks[1]", "one network only"},
		{networked(bridge, `[{"hostPort": 53}, {"hostPort": 53, "protocol": "udp"}]`), "container.portMappings[1]", "udp,tcp"},
		{networked(bridge, `[{"containerPort": 70000}]`), "container.portMappings[0].containerPort", "at most 65535"},
		{checked(`{"portIndex": 2}`), "healthChecks[0].portIndex", "from 0 to 1"},
		{app(`"ports": [], "healthChecks": [{"path": "/"}]`), "healthChecks[0].portIndex", "the job has none"},
		{checked(`{"protocol": "MESOS_HTPP"}`), "healthChecks[0].protocol", `"MESOS_HTTP"`},
		{checked(`{"protocol": "COMMAND"}`), "healthChecks[0].command.value", "needs a command line"},
		{checked(`{"path": "http://example.com/"}`), "healthChecks[0].path", "only the path"},
		{checked(`{"path": "/a\r\nHost: b"}`), "healthChecks[0].path", "not the path of a URL"},
		{checked(`{"intervalSeconds": 0}`), "healthChecks[0].intervalSeconds", "at least 0.1"},
		{checked(`{"ipProtocol": "IPv6"}`), "healthChecks[0].ipProtocol", "MESOS_"},
		{checked(strings.Repeat(`{"path": "/"},`, 17)), "healthChecks", "may have 16"},
		{app(`"readinessChecks": [{"path": "/"}]`), "readinessChecks[0].portName", `no port named "http-api"`},
		{app(`"acceptedResourceRoles": ["*, ml"]`), "acceptedResourceRoles[0]", "one role in each item"},
	} {
		problems := refuse(t, test.file)
		require.Len(t, problems, 1, test.file)
		assert.Equal(t, test.field, problems[0].Field, test.file)
		assert.Contains(t, problems[0].Message+"; "+problems[0].Fix, test.says, test.file)
	}
}

func TestWhatANetworkOrCheckLeavesOutIsWarnedOf(t *testing.T) {
	const image = `"container": {"docker": {"image": "tf"}}, `
	for _, test := range []struct{ file, network, says string }{
		{app(image + `"networks": [` + bridge + `], "tfmesos": {"roles": {"worker": {}}}`), "", "networks[0]: ignored in a job with roles"},
		{app(image + `"ipAddress": {"discovery": {"ports": [{"number": 1}]}}`), "", "ipAddress: names no network"},
		{app(image + `"ipAddress": {"networkName": "lab", "groups": ["dev"]}`), "lab", "ipAddress.groups: ignored"},
		{app(image + `"networks": [` + bridge + `], "ports": [80]`), "bridge", "ports: only their count"},
		{app(image + `"networks": [` + bridge + `], "ipAddress": {"networkName": "lab"}`), "bridge", `ipAddress: ignored; "networks"`},
		{networked(`{"mode": "container/bridge", "name": "lab"}`, "[]"), "bridge", "networks[0].name: ignored"},
		{networked(bridge, `[{"containerPort": 80, "servicePort": 10000}]`), "bridge", "servicePort: ignored"},
		{checked(`{"protocol": "TCP", "path": "/health"}`), "", "path: ignored"},
		{checked(`{"protocol": "HTTP", "command": {"value": "true"}}`), "", "command: ignored"},
		{checked(`{"port": 80, "portIndex": 1}`), "", "portIndex: ignored"},
	} {
		result := accept(t, test.file)
		require.Len(t, result.Warnings, 1, test.file)
		assert.Contains(t, fmt.Sprint(result.Warnings[0]), test.says)
		if network := result.Jobs[0].Roles[0].Network; test.network == "" {
			assert.Nil(t, network, test.file)
		} else {
			assert.Equal(t, test.network, network.Name, test.file)
		}
	}
}
