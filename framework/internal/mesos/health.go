package mesos

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

var probes = map[job.Probe]tfmesospb.HealthCheck_Probe{
	job.ProbeTCP:     tfmesospb.HealthCheck_PROBE_TCP,
	job.ProbeHTTP:    tfmesospb.HealthCheck_PROBE_HTTP,
	job.ProbeHTTPS:   tfmesospb.HealthCheck_PROBE_HTTPS,
	job.ProbeCommand: tfmesospb.HealthCheck_PROBE_COMMAND,
}

// healthChecks gives each of the role's checks the port on which this launch's program listens.
func healthChecks(launch msg.Launch) []*tfmesospb.HealthCheck {
	role, ports := launch.Role, endpoints(launch)
	var messages []*tfmesospb.HealthCheck
	for i, check := range slices.Concat(role.HealthChecks, role.ReadinessChecks) {
		message := &tfmesospb.HealthCheck{
			Probe: probes[check.Probe], Port: uint32(check.Port), Path: check.Path, Command: check.Command, IgnoreInformational: check.Ignore1xx,
			Delay: check.DelaySeconds, Grace: check.GraceSeconds, Interval: check.IntervalSeconds, Timeout: check.TimeoutSeconds,
			MaxFailures: uint32(check.MaxFailures), Readiness: i >= len(role.HealthChecks),
		}
		if check.Port == 0 && check.PortIndex < len(ports) {
			message.Port = uint32(ports[check.PortIndex].Listen())
		}
		if check.IPv6 {
			message.Host = "::1"
		} else if check.Loopback {
			message.Host = "127.0.0.1"
		}
		for _, status := range check.Statuses {
			message.Statuses = append(message.Statuses, uint32(status))
		}
		messages = append(messages, message)
	}
	return messages
}
