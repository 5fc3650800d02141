package taskinfo

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

func TestChecksProbeThePortOnWhichTheProgramListens(t *testing.T) {
	launch := msg.Launch{
		Used: placement.Resources{Ports: []placement.PortRange{{Begin: 31001, End: 31001}, {Begin: 31000, End: 31000}}},
		Role: &job.Role{
			Ports:           []job.Port{{}, {}},
			HealthChecks:    []job.HealthCheck{{}, {PortIndex: 1, Loopback: true}, {Port: 7, Loopback: true, IPv6: true}},
			ReadinessChecks: []job.HealthCheck{{PortIndex: 1}},
		},
	}
	type probe struct {
		host      string
		port      uint32
		readiness bool
	}
	probed := func() (all []probe) {
		for _, check := range healthChecks(launch) {
			all = append(all, probe{check.Host, check.Port, check.Readiness})
		}
		return all
	}
	assert.Equal(t, []probe{{"", 31001, false}, {"127.0.0.1", 31000, false}, {"::1", 7, false}, {"", 31000, true}}, probed())

	launch.Role.Network = &job.Network{Mappings: []job.Mapping{{ContainerPort: 80}, {Published: true}, {ContainerPort: 443, Published: true}}}
	assert.Equal(t, []probe{{"", 80, false}, {"127.0.0.1", 31001, false}, {"::1", 7, false}, {"", 31001, true}}, probed())
}
