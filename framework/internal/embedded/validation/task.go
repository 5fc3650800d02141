package validation

import (
	"cmp"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

// A Launch is what the master knows when it is asked to launch a task.
type Launch struct {
	Framework, Agent string
	Offered          resource.List // what earlier tasks in the call have left
	DuplicateID      bool          // the framework has a task with this id
	ExecutorRuns     bool          // the agent has an executor with the same id
}

// A Cost is what a valid task takes from its offer.
type Cost struct {
	Task, Executor resource.List
}

// Task checks a task whose allocation roles and framework id have been filled in.
func Task(task *mesos.TaskInfo, launch Launch) (cost Cost, err error) {
	if err := taskFields(task, launch); err != nil {
		return cost, err
	}
	if err := executor(task.Executor, launch); err != nil {
		return cost, err
	}
	if cost.Task, err = allocated(task.Resources); err != nil {
		return cost, prefix("Task uses invalid resources", err)
	}
	if cost.Executor, err = allocated(task.Executor.Resources); err != nil {
		return cost, prefix("Executor uses invalid resources", err)
	}
	switch total := cost.Task.Plus(cost.Executor); {
	case cost.Task.Overlaps(cost.Executor):
		return cost, protocol.Errorf("There are overlapping resources in the task resources %v and executor resources %v", cost.Task, cost.Executor)
	case !launch.Offered.Contains(total):
		return cost, protocol.Errorf("Total resources %v required by task and its executor is more than available %v", total, launch.Offered)
	}
	return cost, nil
}

func taskFields(task *mesos.TaskInfo, launch Launch) error {
	if err := ID(task.TaskID.Value); err != nil {
		return err
	}
	switch {
	case launch.DuplicateID:
		return protocol.Errorf("Task has duplicate ID: %s", task.TaskID.Value)
	case task.AgentID.Value != launch.Agent:
		return protocol.Errorf("Task uses invalid agent %s while agent %s is expected", task.AgentID.Value, launch.Agent)
	case len(task.Resources) == 0:
		return protocol.Errorf("Task uses no resources")
	case (task.Command == nil) == (task.Executor == nil):
		return protocol.Errorf("Task should have at least one (but not both) of CommandInfo or ExecutorInfo present")
	case task.Executor == nil || task.Container != nil:
		return protocol.Unimplemented("tasks with a command or container of their own")
	case len(task.Limits) > 0 || task.KillPolicy != nil || task.MaxCompletionTime != nil || task.Executor.GetContainer().GetHostname() != "":
		return protocol.Unimplemented("resource limits, kill policies, completion times or hostnames")
	}
	return nil
}

func allocated(resources []mesos.Resource) (resource.List, error) {
	list, err := resource.FromProto(resources)
	if names := list.Allocations(); len(names) > 1 {
		return list, protocol.Errorf("The resources have multiple allocation roles ('%s' and '%s') but only one allocation role is allowed", names[1], names[0])
	}
	return list, err
}

func executor(info *mesos.ExecutorInfo, launch Launch) error {
	if err := ID(info.ExecutorID.Value); err != nil {
		return err
	}
	switch {
	case info.Type == mesos.ExecutorInfo_DEFAULT:
		return protocol.Errorf("'ExecutorInfo.type' must be 'CUSTOM'")
	case info.Command == nil:
		return protocol.Errorf("'ExecutorInfo.command' must be set for 'CUSTOM' executor")
	case info.GetFrameworkID().GetValue() != launch.Framework:
		return protocol.Errorf("ExecutorInfo has an invalid FrameworkID (Actual: %s vs Expected: %s)", info.GetFrameworkID().GetValue(), launch.Framework)
	case info.GetShutdownGracePeriod().GetNanoseconds() < 0:
		return protocol.Errorf("ExecutorInfo's 'shutdown_grace_period' must be non-negative")
	case launch.ExecutorRuns:
		return protocol.Unimplemented("a second task for an executor")
	}
	return cmp.Or(
		prefix("Executor's `CommandInfo` is invalid", command(info.Command)),
		prefix("Executor's `ContainerInfo` is invalid", container(info.Container)),
	)
}

func command(info *mesos.CommandInfo) error {
	for _, v := range info.GetEnvironment().GetVariables() {
		switch {
		case v.GetType() != mesos.Environment_Variable_VALUE || v.Secret != nil:
			return protocol.Unimplemented("environment variables other than plain values")
		case v.Value == nil:
			return protocol.Errorf("Environment variable '%s' of type 'VALUE' must have a value set", v.Name)
		}
	}
	return nil
}

func container(info *mesos.ContainerInfo) error {
	if info == nil {
		return nil
	}
	for _, v := range info.Volumes {
		if v.HostPath == nil || v.Image != nil || v.Source != nil || info.Docker.GetVolumeDriver() != "" {
			return prefix("Invalid volume", protocol.Unimplemented("volumes other than a plain 'host_path'"))
		}
	}
	if info.GetType() != mesos.ContainerInfo_DOCKER {
		return nil
	}
	if info.Docker == nil {
		return protocol.Errorf("DockerInfo 'docker' is not set for DOCKER typed ContainerInfo")
	}
	if slices.ContainsFunc(info.Docker.Parameters, func(p mesos.Parameter) bool { return p.Key == "name" }) {
		return protocol.Errorf("Parameter in DockerInfo must not be 'name'")
	}
	return nil
}
