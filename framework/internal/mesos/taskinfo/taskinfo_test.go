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

// Mesos keeps the user with which a framework first subscribed.
func TestEveryTaskNamesItsUser(t *testing.T) {
	for want, roles := range map[string][]*job.Role{
		"ml":  {{}, {User: "4321", Container: &job.Container{Image: "tf"}}},
		"ada": {{User: "ada"}, {User: "1000:1000", Account: &job.Account{Name: "ada"}}},
	} {
		for _, role := range roles {
			task, _ := preview(t, msg.Launch{Role: role})
			assert.Equal(t, want, task.Executor.Command.GetUser())
		}
	}
}

func TestOtherWaysToMountReadOnlyRequireTheSourceToo(t *testing.T) {
	task, launch := (&Builder{Executor: func(map[string]string) (string, string) { return "", "" }}).Preview(t.Context(), msg.Launch{Role: &job.Role{Container: &job.Container{
		Image:      "tf",
		Parameters: []job.Parameter{{Key: "volume", Value: "/data:/in:z,ro"}, {Key: "volume", Value: "/new:/out"}, {Key: "volume", Value: "named:/n:ro"}},
		Volumes: []job.Volume{
			{HostPath: "data", ContainerPath: "/a", ReadOnly: true},
			{HostPath: "scratch", ContainerPath: "/b"}, {HostPath: "scratch/sub", ContainerPath: "/c", ReadOnly: true},
		},
	}}})
	var mounts []string
	for _, p := range task.Executor.Container.Docker.Parameters {
		if p.Key == "mount" {
			mounts = append(mounts, p.Value)
		}
	}
	assert.Equal(t, []string{"type=bind,source=/data,target=/.tfmesos/parameters/0,readonly"}, mounts)
	assert.Equal(t, []string{"data"}, launch.SandboxInputs)
}

func TestReadOnlyVolumesRequireTheirHostPath(t *testing.T) {
	data := job.Volume{HostPath: "/data", ContainerPath: "/in", ReadOnly: true}
	task, _ := preview(t, msg.Launch{Role: &job.Role{Container: &job.Container{Image: "tf", Volumes: []job.Volume{
		data, data, {HostPath: "/a,b", ContainerPath: "relative", ReadOnly: true}, {HostPath: "/new", ContainerPath: "/out"},
		{HostPath: "/db", ContainerPath: "/db", ReadOnly: true, Optional: true},
	}}}})
	var mounts, volumes []string
	for _, p := range task.Executor.Container.Docker.Parameters {
		if p.Key == "mount" {
			mounts = append(mounts, p.Value)
		}
	}
	for _, v := range task.Executor.Container.Volumes {
		volumes = append(volumes, v.ContainerPath)
	}
	assert.Equal(t, []string{"type=bind,source=/data,target=/in,readonly", `type=bind,"source=/a,b",target=/.tfmesos/volumes/2,readonly`}, mounts)
	assert.Equal(t, []string{"relative", "/out", "/db", dockerInit}, volumes)
}
