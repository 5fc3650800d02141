package container

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

const (
	// mappedSandbox is where the sandbox appears inside a container.
	mappedSandbox = "/mnt/mesos/sandbox"

	// credentialVariable carries the executor's credential, which must stay out of the process list.
	credentialVariable = "MESOS_SLAVE_PID"

	sharesPerCPU = 1024
	minShares    = 2
	minMemoryMB  = 32
)

func containerName(spec Spec) string { return "mesos-" + spec.ID }

// DockerCommand returns the command with which an agent would start a task's executor, with
// stand-ins for what the agent chooses. It returns nil for a task that is not for Docker.
func DockerCommand(task *mesos.TaskInfo) ([]string, error) {
	executor := task.Executor
	if executor.Container.GetDocker() == nil {
		return nil, nil
	}
	resources, err := resource.FromProto(slices.Concat(task.Resources, executor.Resources))
	if err != nil {
		return nil, err
	}
	args, err := runArgs(Spec{ID: "CONTAINER-ID", Command: executor.Command, Container: executor.Container, Resources: resources}, "/SANDBOX", "")
	return append([]string{"docker"}, args...), err
}

// runArgs returns the arguments that Mesos gives docker, in its order, with any
// label added and the executor's credential left out. hostDir is the sandbox as Docker is to find it.
func runArgs(spec Spec, hostDir, label string) ([]string, error) {
	info, command := spec.Container.Docker, spec.Command
	volumes, err := volumeArgs(spec.Container.Volumes, hostDir)
	if err != nil {
		return nil, err
	}
	network, parameters, err := networkArgs(spec)
	if err != nil {
		return nil, err
	}

	args := []string{"run"}
	if info.GetPrivileged() {
		args = append(args, "--privileged")
	}
	args = slices.Concat(args, resourceArgs(spec), envArgs(spec), volumes, network)
	if command.GetShell() {
		args = append(args, "--entrypoint", "/bin/sh")
	}
	args = append(args, "--name", containerName(spec))
	for _, p := range parameters {
		args = append(args, "--"+p.Key+"="+p.Value)
	}
	if label != "" {
		args = append(args, "--label="+label)
	}
	args = append(args, info.Image)

	switch {
	case command.GetShell() && command.Value == nil:
		return nil, protocol.Errorf("Shell specified but no command value provided")
	case command.GetShell():
		return append(args, "-c", *command.Value), nil
	case command.Value != nil:
		args = append(args, *command.Value)
	}
	return append(args, command.Arguments...), nil
}

func resourceArgs(spec Spec) []string {
	var args []string
	requests := spec.Resources.Scalars()
	if cpus, ok := requests["cpus"]; ok {
		args = append(args, "--cpu-shares", fmt.Sprint(max(int64(cpus*sharesPerCPU), minShares)))
	}
	if mem, ok := requests["mem"]; ok {
		args = append(args, "--memory", fmt.Sprint(max(int64(mem), minMemoryMB)<<20))
	}
	return args
}

func envArgs(spec Spec) []string {
	env := commandEnv(spec.Command)
	maps.Copy(env, spec.Env)
	env["MESOS_SANDBOX"] = mappedSandbox
	env["MESOS_CONTAINER_NAME"] = containerName(spec)
	env["MESOS_ALLOCATION_ROLE"] = strings.Join(spec.Resources.Allocations(), "")

	var args []string
	for _, pair := range assignments(env) {
		if strings.HasPrefix(pair, credentialVariable+"=") {
			pair = credentialVariable // docker then takes the value from its own environment
		}
		args = append(args, "-e", pair)
	}
	return args
}

func volumeArgs(volumes []mesos.Volume, hostDir string) ([]string, error) {
	var args []string
	for _, v := range volumes {
		source, target := v.GetHostPath(), v.ContainerPath
		switch {
		case !path.IsAbs(source) && !path.IsAbs(target):
			return nil, protocol.Errorf("Both host_path '%s' and container_path '%s' of a volume are relative", source, target)
		case !path.IsAbs(source):
			source = path.Join(hostDir, source)
		case !path.IsAbs(target):
			target = path.Join(mappedSandbox, target)
		}
		args = append(args, "-v", source+":"+target+":"+strings.ToLower(v.GetMode().String()))
	}
	return append(args, "-v", hostDir+":"+mappedSandbox), nil
}

// networkArgs also returns the parameters that remain: the first one named net
// or network replaces the mode.
func networkArgs(spec Spec) (args []string, parameters []mesos.Parameter, err error) {
	info := spec.Container.Docker
	network, err := networkMode(spec.Container)
	if err != nil {
		return nil, nil, err
	}
	for _, m := range info.PortMappings {
		if network == "host" || network == "none" {
			return nil, nil, protocol.Errorf("Port mappings are only supported for bridge and user-defined networks")
		}
		if spec.Resources.Ranges("ports").Search(uint64(m.HostPort)) < 0 {
			return nil, nil, protocol.Errorf("Port [%d] not included in resources", m.HostPort)
		}
		mapping := fmt.Sprintf("%d:%d", m.HostPort, m.ContainerPort)
		if m.Protocol != nil {
			mapping += "/" + strings.ToLower(*m.Protocol)
		}
		args = append(args, "-p", mapping)
	}

	parameters = slices.Clone(info.Parameters)
	if i := slices.IndexFunc(parameters, func(p mesos.Parameter) bool { return p.Key == "net" || p.Key == "network" }); i >= 0 {
		network = parameters[i].Value
		parameters = slices.Delete(parameters, i, i+1)
	}
	return append([]string{"--net", network}, args...), parameters, nil
}

func networkMode(container *mesos.ContainerInfo) (string, error) {
	mode, networks := container.Docker.GetNetwork(), container.NetworkInfos
	switch {
	case mode != mesos.ContainerInfo_DockerInfo_USER:
		return strings.ToLower(mode.String()), nil
	case len(networks) == 0:
		return "", protocol.Errorf("No network info found in container info")
	case len(networks) > 1:
		return "", protocol.Errorf("Only a single network can be defined in Docker run")
	case networks[0].Name == nil:
		return "", protocol.Errorf("No network name found in network info")
	}
	return *networks[0].Name, nil
}
