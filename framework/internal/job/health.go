package job

// Probe is how a check looks at a task.
type Probe string

// The kinds of probe.
const (
	ProbeHTTP    Probe = "HTTP"
	ProbeHTTPS   Probe = "HTTPS"
	ProbeTCP     Probe = "TCP"
	ProbeCommand Probe = "COMMAND"
)

// HealthCheck is one of Marathon's health or readiness checks. The task's executor runs it.
type HealthCheck struct {
	Probe Probe `json:"probe"`
	// Loopback marks the MESOS_ forms, which connect to localhost. The others connect to the task's own address.
	Loopback bool `json:"loopback,omitempty"`
	IPv6     bool `json:"ipv6,omitempty"`
	// Port, if not 0, is the port to connect to. Otherwise PortIndex picks one of the role's Endpoints.
	Port      int    `json:"port,omitempty"`
	PortIndex int    `json:"portIndex,omitempty"`
	Path      string `json:"path,omitempty"`
	Command   string `json:"command,omitempty"`
	// Statuses are the HTTP statuses that pass. None means 200 to 399.
	Statuses []int `json:"statuses,omitempty"`
	// Ignore1xx has an answer that stops at an informational status count as neither pass nor failure.
	Ignore1xx bool `json:"ignore1xx,omitempty"`

	// DelaySeconds and GraceSeconds count from the command's start. Grace ends at the first pass.
	DelaySeconds    float64 `json:"delaySeconds,omitempty"`
	GraceSeconds    float64 `json:"graceSeconds,omitempty"`
	IntervalSeconds float64 `json:"intervalSeconds"`
	TimeoutSeconds  float64 `json:"timeoutSeconds"`
	// MaxFailures in a row have the task killed. 0 means never.
	MaxFailures int `json:"maxFailures,omitempty"`
}

// Checked reports whether the role's attempts get a verdict in Healthy.
func (r *Role) Checked() bool { return len(r.HealthChecks)+len(r.ReadinessChecks) > 0 }

// Ready reports whether the task's command runs, passes any checks that its role has, and is not being stopped by its service.
func (t *Task) Ready(role *Role) bool {
	a := t.Last()
	return t.State == TaskRunning && a.State == TaskRunning && a.Dismissed == "" && (!role.Checked() || a.Healthy != nil && *a.Healthy)
}
