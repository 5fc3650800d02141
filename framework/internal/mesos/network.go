package mesos

import (
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// endpoints returns the launch's ports. Placement lists those that it took one by one, in the role's order.
func endpoints(launch msg.Launch) []job.Endpoint {
	assigned := make([]int, len(launch.Used.Ports))
	for i, port := range launch.Used.Ports {
		assigned[i] = port.Begin
	}
	return launch.Role.Endpoints(assigned)
}

// joinNetwork takes a Docker container off the host's network, if its role has another.
//
// The executor needs no mapped port. It dials its agent's address, which is one of
// the host's, and the agent dials the container's own, to which the host has a route.
func joinNetwork(executor *mesos.ExecutorInfo, launch msg.Launch) {
	network, container := launch.Role.Network, executor.Container
	if network == nil || container.GetDocker() == nil {
		return
	}
	container.Docker.Network = mesos.ContainerInfo_DockerInfo_BRIDGE.Enum()
	if network.Name != job.BridgeNetwork {
		container.Docker.Network = mesos.ContainerInfo_DockerInfo_USER.Enum()
		container.NetworkInfos = []mesos.NetworkInfo{{Name: &network.Name}}
	}
	for _, e := range endpoints(launch) {
		if e.HostPort == 0 {
			continue
		}
		for protocol := range strings.SplitSeq(e.Protocol, ",") {
			container.Docker.PortMappings = append(container.Docker.PortMappings, mesos.ContainerInfo_DockerInfo_PortMapping{
				HostPort: uint32(e.HostPort), ContainerPort: uint32(e.ContainerPort), Protocol: &protocol,
			})
		}
	}
	env := executor.Command.Environment
	env.Variables = append(env.Variables, mesos.Environment_Variable{Name: tfmesospb.NetworkVariable, Value: &network.Name})
}
