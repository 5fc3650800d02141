package container

import (
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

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
