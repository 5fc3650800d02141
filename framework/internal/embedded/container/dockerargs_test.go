package container

import (
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

func dockerSpec(t *testing.T) Spec {
	t.Helper()
	resources, err := resource.Parse("cpus:1.5;mem:64;ports:[31000-31000]")
	require.NoError(t, err)
	return Spec{
		ID: "id", Resources: resources.Allocate("ml"), Env: map[string]string{"A": "agent"},
		Command:   &mesos.CommandInfo{Value: new("train")},
		Container: &mesos.ContainerInfo{Docker: &mesos.ContainerInfo_DockerInfo{Image: "image"}},
	}
}

func commandLine(t *testing.T, spec Spec) string {
	t.Helper()
	args, err := runArgs(spec, "/box", "k=v")
	require.NoError(t, err)
	return strings.Join(args, " ")
}

func TestRunArgs(t *testing.T) {
	spec := dockerSpec(t)
	spec.Command.Environment = &mesos.Environment{Variables: []mesos.Environment_Variable{
		{Name: "B", Value: new("own")}, {Name: "A", Value: new("own")},
	}}
	spec.Container.Volumes = []mesos.Volume{
		{HostPath: new("executor"), ContainerPath: "/sbin/docker-init", Mode: mesos.RO.Enum()},
		{HostPath: new("/data"), ContainerPath: "data", Mode: mesos.RW.Enum()},
	}
	spec.Container.Docker = &mesos.ContainerInfo_DockerInfo{
		Image: "image", Privileged: new(true), Network: mesos.ContainerInfo_DockerInfo_BRIDGE.Enum(),
		PortMappings: []mesos.ContainerInfo_DockerInfo_PortMapping{{HostPort: 31000, ContainerPort: 80, Protocol: new("TCP")}},
		Parameters:   []mesos.Parameter{{Key: "init", Value: "true"}, {Key: "network", Value: "own"}, {Key: "net", Value: "second"}},
	}
	assert.Equal(t, "run --privileged --cpu-shares 1536 --memory 67108864 "+
		"-e A=agent -e B=own -e MESOS_ALLOCATION_ROLE=ml -e MESOS_CONTAINER_NAME=mesos-id -e MESOS_SANDBOX=/mnt/mesos/sandbox "+
		"-v /box/executor:/sbin/docker-init:ro -v /data:/mnt/mesos/sandbox/data:rw -v /box:/mnt/mesos/sandbox "+
		"--net own -p 31000:80/tcp --entrypoint /bin/sh --name mesos-id --init=true --net=second --label=k=v image -c train",
		commandLine(t, spec))
}

func TestRunArgsWithoutShell(t *testing.T) {
	spec := dockerSpec(t)
	spec.Command.Shell, spec.Command.Arguments = new(false), []string{"zero", "one"}
	assert.Regexp(t, `^run --cpu-shares 1536 --memory 67108864 -e `+
		`.* --net host --name mesos-id --label=k=v image train zero one$`, commandLine(t, spec))
}

func TestRunArgsRefusals(t *testing.T) {
	mappings := []mesos.ContainerInfo_DockerInfo_PortMapping{{HostPort: 80, ContainerPort: 80}}
	for want, spoil := range map[string]func(Spec){
		"no command value":          func(s Spec) { s.Command.Value = nil },
		"are relative":              func(s Spec) { s.Container.Volumes = []mesos.Volume{{HostPath: new("a"), ContainerPath: "b"}} },
		"only supported for bridge": func(s Spec) { s.Container.Docker.PortMappings = mappings },
		"No network info":           func(s Spec) { s.Container.Docker.Network = mesos.ContainerInfo_DockerInfo_USER.Enum() },
		"Port [80] not included": func(s Spec) {
			s.Container.Docker.PortMappings, s.Container.Docker.Network = mappings, mesos.ContainerInfo_DockerInfo_BRIDGE.Enum()
		},
	} {
		spec := dockerSpec(t)
		spoil(spec)
		_, err := runArgs(spec, "/box", "k=v")
		assert.ErrorContains(t, err, want)
	}
}
