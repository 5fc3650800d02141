package marathon

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// A definition may contain what a job file may: a quoted number, or a misspelt key. One such
// app would break every client's list, so its nested parts are shown through these types.

// number, boolean and word read any spelling that the parser takes, and write the plain one.
type (
	number  float64
	boolean bool
	word    string
)

func unquoted(data []byte) string { return object{"": data}.text("") }

func scalar(data []byte) doc.Value { return doc.Root(&doc.Node{Text: unquoted(data)}, nil) }

func (n *number) UnmarshalJSON(data []byte) error {
	if value, _ := scalar(data).AsNumber(); !math.IsInf(value, 0) { // what is no finite number was ignored
		*n = number(value)
	}
	return nil
}

// MarshalJSON rounds up, since each of these is a whole number to Marathon's clients.
func (n number) MarshalJSON() ([]byte, error) { return json.Marshal(math.Ceil(float64(n))) }

func (b *boolean) UnmarshalJSON(data []byte) error {
	*b = boolean(scalar(data).IsTrue())
	return nil
}

func (w *word) UnmarshalJSON(data []byte) error {
	*w = word(unquoted(data))
	return nil
}

func (w *word) spell(fallback word, change func(string) string) {
	*w = word(change(string(cmp.Or(*w, fallback))))
}

// nested is the parts of an app that are shown as they were sent.
type nested struct {
	Container       *container        `json:"container,omitzero"`
	Networks        []network         `json:"networks,omitzero"`
	Ports           []number          `json:"ports,omitzero"`
	PortDefinitions []portDefinition  `json:"portDefinitions,omitzero"`
	HealthChecks    []healthCheck     `json:"healthChecks"`
	ReadinessChecks []readinessCheck  `json:"readinessChecks,omitempty"`
	Secrets         map[string]secret `json:"secrets,omitempty"`
	Roles           []word            `json:"acceptedResourceRoles,omitempty"`
	KillGrace       *number           `json:"taskKillGracePeriodSeconds,omitzero"`
}

type container struct {
	Type         word            `json:"type"`
	Docker       *docker         `json:"docker,omitzero"`
	PortMappings []portMapping   `json:"portMappings,omitzero"`
	Volumes      []volume        `json:"volumes"`
	LinuxInfo    json.RawMessage `json:"linuxInfo,omitempty"`
}

type docker struct {
	Image          word          `json:"image,omitempty"`
	Network        word          `json:"network,omitempty"`
	PortMappings   []portMapping `json:"portMappings,omitzero"`
	Privileged     boolean       `json:"privileged"`
	ForcePullImage boolean       `json:"forcePullImage"`
	Parameters     []struct {
		Key   word `json:"key"`
		Value word `json:"value"`
	} `json:"parameters,omitempty"`
}

type portMapping struct {
	ContainerPort number          `json:"containerPort"`
	HostPort      *number         `json:"hostPort,omitzero"`
	ServicePort   number          `json:"servicePort,omitempty"`
	Protocol      word            `json:"protocol"`
	Name          word            `json:"name,omitempty"`
	Labels        map[string]word `json:"labels,omitempty"`
}

type volume struct {
	ContainerPath word `json:"containerPath"`
	HostPath      word `json:"hostPath,omitempty"`
	Mode          word `json:"mode,omitempty"`
	Secret        word `json:"secret,omitempty"`
}

type network struct {
	Mode word `json:"mode"`
	Name word `json:"name,omitempty"`
}

type portDefinition struct {
	Port     number          `json:"port"`
	Protocol word            `json:"protocol"`
	Name     word            `json:"name,omitempty"`
	Labels   map[string]word `json:"labels,omitempty"`
}

type healthCheck struct {
	Protocol   word    `json:"protocol"`
	Path       word    `json:"path,omitempty"`
	Port       *number `json:"port,omitzero"`
	PortIndex  *number `json:"portIndex,omitzero"`
	IPProtocol word    `json:"ipProtocol,omitempty"`
	Command    *struct {
		Value word `json:"value"`
	} `json:"command,omitzero"`
	Grace       *number `json:"gracePeriodSeconds,omitzero"`
	Interval    *number `json:"intervalSeconds,omitzero"`
	Timeout     *number `json:"timeoutSeconds,omitzero"`
	Delay       *number `json:"delaySeconds,omitzero"`
	MaxFailures *number `json:"maxConsecutiveFailures,omitzero"`
	Ignore1xx   boolean `json:"ignoreHttp1xx,omitempty"`
}

type readinessCheck struct {
	Name     word     `json:"name,omitempty"`
	Protocol word     `json:"protocol,omitempty"`
	Path     word     `json:"path,omitempty"`
	PortName word     `json:"portName,omitempty"`
	Interval *number  `json:"intervalSeconds,omitzero"`
	Timeout  *number  `json:"timeoutSeconds,omitzero"`
	Statuses []number `json:"httpStatusCodesForReady,omitempty"`
}

type secret struct {
	Source word `json:"source"`
}

// nestedOf falls back on the spec for a service that came as a job file.
func nestedOf(spec *job.Spec) nested {
	n, role := nested{HealthChecks: []healthCheck{}}, &spec.Roles[0]
	_ = json.Unmarshal(spec.Definition, &n) // what does not fit is left out
	if spec.Definition == nil {
		n.fromRole(role)
	}
	if n.Ports == nil && n.PortDefinitions == nil && role.Network == nil && !spec.Gang {
		n.PortDefinitions = []portDefinition{}
		for _, port := range role.Ports {
			n.PortDefinitions = append(n.PortDefinitions, portDefinition{Port: number(port.Number), Name: word(port.Name)})
		}
	}
	n.respell(role)
	return n
}

func (n *nested) fromRole(role *job.Role) {
	for _, check := range role.HealthChecks {
		shown := healthCheck{Protocol: word(check.Probe), Path: word(check.Path), PortIndex: new(number(check.PortIndex))}
		if check.Port != 0 {
			shown.Port, shown.PortIndex = new(number(check.Port)), nil
		}
		n.HealthChecks = append(n.HealthChecks, shown)
	}
	if role.Container == nil {
		return
	}
	n.Container = &container{Docker: &docker{Image: word(role.Image()), ForcePullImage: boolean(role.Container.ForcePull)}}
	if role.Network == nil {
		return
	}
	if n.Networks = []network{{Mode: "container", Name: word(role.Network.Name)}}; role.Network.Name == job.BridgeNetwork {
		n.Networks = []network{{Mode: "container/bridge"}}
	}
	for _, m := range role.Network.Mappings {
		n.Container.PortMappings = append(n.Container.PortMappings,
			portMapping{ContainerPort: number(m.ContainerPort), Protocol: word(m.Protocol), Name: word(m.Name)})
	}
}

// respell fills in defaults, and gives each choice the case that clients insist on.
func (n *nested) respell(role *job.Role) {
	protocol := func(text string) string { return strings.Replace(strings.ToLower(text), "tcp,udp", "udp,tcp", 1) }
	for i := range n.PortDefinitions {
		n.PortDefinitions[i].Protocol.spell("tcp", protocol)
	}
	for i := range n.Networks {
		n.Networks[i].Mode.spell("container", strings.ToLower)
	}
	for i := range n.HealthChecks {
		shown := &n.HealthChecks[i]
		if len(n.HealthChecks) == len(role.HealthChecks) {
			check := role.HealthChecks[i]
			shown.Protocol = cmp.Or(shown.Protocol, word(check.Probe))
			shown.Grace, shown.Interval = new(number(check.GraceSeconds)), new(number(check.IntervalSeconds))
			shown.Timeout, shown.Delay = new(number(check.TimeoutSeconds)), new(number(check.DelaySeconds))
			shown.MaxFailures = cmp.Or(shown.MaxFailures, new(number(check.MaxFailures)))
		}
		shown.Protocol.spell("HTTP", strings.ToUpper)
	}
	for i := range min(len(n.ReadinessChecks), len(role.ReadinessChecks)) {
		shown, check := &n.ReadinessChecks[i], role.ReadinessChecks[i]
		shown.Interval, shown.Timeout = new(number(check.IntervalSeconds)), new(number(check.TimeoutSeconds))
	}
	if n.KillGrace != nil {
		n.KillGrace = new(number(role.KillGraceSeconds))
	}
	if n.Container != nil && n.Container.Type == "" && role.Container == nil {
		n.Container = nil // it was empty, and with a type it would need an image
	}
	c := n.Container
	if c == nil {
		return
	}
	c.Type.spell("DOCKER", strings.ToUpper)
	c.Volumes = append([]volume{}, c.Volumes...)
	for i := range c.Volumes {
		c.Volumes[i].Mode.spell("", strings.ToUpper)
	}
	mappings := [][]portMapping{c.PortMappings}
	if c.Docker != nil {
		c.Docker.Network.spell("", strings.ToUpper)
		mappings = append(mappings, c.Docker.PortMappings)
	}
	for _, list := range mappings {
		for i := range list {
			list[i].Protocol.spell("tcp", protocol)
		}
	}
}

// conceal removes whatever may contain a secret.
func (n *nested) conceal() {
	n.Secrets = nil
	for i := range n.HealthChecks {
		n.HealthChecks[i].Command, n.HealthChecks[i].Path = nil, ""
	}
	n.ReadinessChecks = nil
	if n.Container != nil && n.Container.Docker != nil {
		n.Container.Docker.Parameters = nil
	}
}
