package validation

import (
	"cmp"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

// A Launch is what the master knows when it is asked to launch a task.
type Launch struct {
	Framework, Agent string
	Offered          resource.List       // what earlier tasks in the call have left
	DuplicateID      bool                // the framework has a task with this id
	Running          *mesos.ExecutorInfo // the agent's executor with the same id, if any
}

// A Cost is what a valid task takes from its offer.
type Cost struct {
	Task     resource.List
	Executor resource.List // empty if the executor is already running
}

// Task checks a task whose allocation roles and framework id have been filled in.
func Task(task *mesos.TaskInfo, launch Launch) (Cost, error) {
	if err := taskFields(task, launch); err != nil {
		return Cost{}, err
	}
	own, err := allocated(task.Resources)
	if err != nil {
		return Cost{}, prefix("Task uses invalid resources", err)
	}
	if err := limits(task.Limits, own); err != nil {
		return Cost{}, err
	}

	cost := Cost{Task: own}
	if task.Executor != nil {
		if err := executor(task.Executor, launch); err != nil {
			return Cost{}, err
		}
		executors, err := allocated(task.Executor.Resources)
		if err != nil {
			return Cost{}, prefix("Executor uses invalid resources", err)
		}
		if own.Overlaps(executors) {
			return Cost{}, protocol.Errorf("There are overlapping resources in the task resources %v and executor resources %v", own, executors)
		}
		if launch.Running == nil {
			cost.Executor = executors
		}
	}
	if total := cost.Task.Plus(cost.Executor); !launch.Offered.Contains(total) {
		return Cost{}, protocol.Errorf("Total resources %v required by task and its executor is more than available %v", total, launch.Offered)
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
	case task.GetKillPolicy().GetGracePeriod().GetNanoseconds() < 0:
		return protocol.Errorf("Task's 'kill_policy.grace_period' must be non-negative")
	case task.GetMaxCompletionTime().GetNanoseconds() < 0:
		return protocol.Errorf("Task's `max_completion_time` must be non-negative")
	case len(task.Resources) == 0:
		return protocol.Errorf("Task uses no resources")
	case (task.Command == nil) == (task.Executor == nil):
		return protocol.Errorf("Task should have at least one (but not both) of CommandInfo or ExecutorInfo present")
	}
	return cmp.Or(
		prefix("Task's `CommandInfo` is invalid", command(task.Command)),
		prefix("Task's `ContainerInfo` is invalid", container(task.Container)),
	)
}

func allocated(resources []mesos.Resource) (resource.List, error) {
	list, err := resource.FromProto(resources)
	if names := list.Allocations(); len(names) > 1 {
		return list, protocol.Errorf("The resources have multiple allocation roles ('%s' and '%s') but only one allocation role is allowed", names[1], names[0])
	}
	return list, err
}

func limits(limits map[string]mesos.Value_Scalar, requested resource.List) error {
	requests := requested.Scalars()
	for name, limit := range limits {
		noun, known := map[string]string{"cpus": "cpu", "mem": "memory"}[name]
		switch {
		case !known:
			return protocol.Errorf("Only cpus and mem may be included in a task's resource limits")
		case requests[name] == 0:
			return protocol.Errorf("When a %[1]s limit is specified, a %[1]s request must also be specified", noun)
		case limit.Value < requests[name]:
			return protocol.Errorf("The %[1]s limit must be greater than or equal to the %[1]s request", noun)
		}
	}
	return nil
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
	case launch.Running != nil && !launch.Running.Equal(info):
		return protocol.Errorf("ExecutorInfo is not compatible with existing ExecutorInfo with same ExecutorID.")
	}
	return cmp.Or(
		prefix("Executor's `CommandInfo` is invalid", command(info.Command)),
		prefix("Executor's `ContainerInfo` is invalid", container(info.Container)),
	)
}

func command(info *mesos.CommandInfo) error {
	for _, v := range info.GetEnvironment().GetVariables() {
		var problem string
		switch kind := v.GetType(); {
		case kind == mesos.Environment_Variable_UNKNOWN:
			return protocol.Errorf("Environment variable of type 'UNKNOWN' is not allowed")
		case kind == mesos.Environment_Variable_VALUE && v.Value == nil:
			problem = "must have a value set"
		case kind == mesos.Environment_Variable_VALUE && v.Secret != nil:
			problem = "must not have a secret set"
		case kind == mesos.Environment_Variable_SECRET && v.Secret == nil:
			problem = "must have a secret set"
		case kind == mesos.Environment_Variable_SECRET && v.Value != nil:
			problem = "must not have a value set"
		default:
			continue
		}
		return protocol.Errorf("Environment variable '%s' of type '%v' %s", v.Name, v.GetType(), problem)
	}
	return nil
}

func container(info *mesos.ContainerInfo) error {
	if info == nil {
		return nil
	}
	for _, v := range info.Volumes {
		origins := 0
		for _, set := range []bool{v.HostPath != nil, v.Image != nil, v.Source != nil} {
			if set {
				origins++
			}
		}
		if origins != 1 {
			return protocol.Errorf("Invalid volume: Only one of them should be set: 'host_path', 'image' and 'source'")
		}
	}
	if info.GetType() != mesos.ContainerInfo_DOCKER {
		return nil
	}
	if info.Docker == nil {
		return protocol.Errorf("DockerInfo 'docker' is not set for DOCKER typed ContainerInfo")
	}
	for _, p := range info.Docker.Parameters {
		if p.Key == "name" {
			return protocol.Errorf("Parameter in DockerInfo must not be 'name'")
		}
	}
	return nil
}
