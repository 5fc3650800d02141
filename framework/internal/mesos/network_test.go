package mesos

import (
	"testing"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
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

func TestATaskWithoutItsNetworkFailsAndIsNotLost(t *testing.T) {
	const cutOff = "tfmesos: " + tfmesospb.CutOff + ` "lab": dial tcp 10.0.0.5:5051: i/o timeout`
	for _, test := range []struct {
		state  job.TaskState
		cause  cause.Code
		stderr string
		want   cause.Code
		reason string
	}{
		{job.TaskLost, cause.ExecutorDied, cutOff + "\n", cause.NoNetwork, "i/o timeout"},
		{job.TaskFailed, cause.LaunchFailed, cutOff + "\n", cause.NoNetwork, "i/o timeout"},
		{job.TaskFailed, cause.LaunchFailed, "docker: Error response from daemon: network lab not found.\n", cause.NoNetwork, "docker network create"},
		{
			job.TaskFailed, cause.LaunchFailed, "docker: Error response from daemon: Bind for 0.0.0.0:80 failed: port is already allocated.\n",
			"port-in-use", "0.0.0.0:80",
		},
	} {
		status := diagnose(msg.Status{State: test.state, Outcome: job.Outcome{Cause: test.cause}}, test.stderr, false)
		assert.Equal(t, job.TaskFailed, status.State)
		assert.Equal(t, test.want, status.Outcome.Cause)
		assert.Contains(t, status.Outcome.Reason, test.reason)
	}
}
