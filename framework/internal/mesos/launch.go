package mesos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// shutdownMargin lets the executor report after its command's grace period.
const shutdownMargin = 5 * time.Second

var checks = map[job.Check]tfmesospb.Check{
	job.CheckEnforce: tfmesospb.Check_CHECK_ENFORCE,
	job.CheckReport:  tfmesospb.Check_CHECK_REPORT,
	job.CheckOff:     tfmesospb.Check_CHECK_OFF,
}

func (c *Client) taskInfo(ctx context.Context, launch msg.Launch, frameworkID string, offered *pool) (mesos.TaskInfo, error) {
	role := launch.Role
	access := launch.Agent.Host.Access(launch.GPUs, role.Container != nil)
	message := executorLaunch(launch, access)
	c.addStep(ctx, message, launch)

	executorShare := placement.Resources{CPUs: placement.ExecutorCPUs, Mem: placement.ExecutorMem, KeepsOffReserved: launch.Used.KeepsOffReserved}
	taskShare := launch.Used
	taskShare.CPUs -= executorShare.CPUs
	taskShare.Mem -= executorShare.Mem
	if role.Network != nil {
		// Docker keeps a published port until the container has gone, which is after the task's end.
		executorShare.Ports, taskShare.Ports = taskShare.Ports, nil
	}
	grace := time.Duration(role.KillGraceSeconds) * time.Second

	task := mesos.TaskInfo{
		Name:      launch.JobID,
		TaskID:    mesos.TaskID{Value: launch.TaskID},
		AgentID:   mesos.AgentID{Value: launch.Agent.ID},
		Resources: offered.take(taskShare),
		Executor: &mesos.ExecutorInfo{
			Type:                mesos.ExecutorInfo_CUSTOM,
			ExecutorID:          mesos.ExecutorID{Value: launch.TaskID},
			FrameworkID:         &mesos.FrameworkID{Value: frameworkID},
			Resources:           offered.take(executorShare),
			Command:             c.commandInfo(launch, access),
			Container:           c.containerInfo(launch, access),
			ShutdownGracePeriod: &mesos.DurationInfo{Nanoseconds: int64(grace + shutdownMargin)},
		},
	}
	if len(launch.Labels) > 0 {
		task.Labels = &mesos.Labels{}
		for _, key := range slices.Sorted(maps.Keys(launch.Labels)) {
			task.Labels.Labels = append(task.Labels.Labels, mesos.Label{Key: key, Value: new(launch.Labels[key])})
		}
	}
	joinNetwork(task.Executor, launch)
	if launch.Isolated {
		c.isolate(task.Executor, message, launch)
	}
	c.addAccess(task.Executor, message, role)
	c.addExecutor(task.Executor, message, launch)
	var err error
	task.Data, err = proto.Marshal(message)
	return task, err
}

func executorLaunch(launch msg.Launch, access gpu.Access) *tfmesospb.Launch {
	role := launch.Role
	message := &tfmesospb.Launch{
		Cmd:                 role.Cmd,
		Env:                 launch.Env,
		Gpus:                access.GPUs,
		Check:               checks[role.Check],
		Python:              role.Python,
		CheckTimeoutSeconds: uint32(role.CheckTimeoutSeconds),
		KillGraceSeconds:    uint32(role.KillGraceSeconds),
		Container:           role.Container != nil,
		MemMib:              role.Mem,
		OutputDir:           launch.OutputDir,
		AwaitStart:          launch.AwaitStart,
		SkipHealth:          launch.SkipHealth,
		DriverDir:           access.DriverDir,
		HealthChecks:        healthChecks(launch),
		Simulation:          access.Simulation,
	}
	message.RequireGpuWithinSeconds = uint32(role.RequireGPUWithinSeconds)
	if launch.Upload != "" {
		message.WorkDir = upload.Folder
	}
	if role.Container == nil {
		message.Args = role.Args
	} else if role.Container.Mesos && !launch.Isolated {
		message.SandboxByDefault = !slices.ContainsFunc(role.Container.Parameters, func(p job.Parameter) bool { return p.Key == "workdir" })
	}
	return message
}

// addStep tells the executor what to do in place of a command. A login is
// looked up only now, so that it is fresh and stays out of the scheduler's state.
func (c *Client) addStep(ctx context.Context, message *tfmesospb.Launch, launch msg.Launch) {
	switch launch.System {
	case msg.Check:
		message.CheckOnly = true
	case msg.Install:
		message.Install = &tfmesospb.Install{}
	case msg.Discover:
		// Only the attribute counts: a folder that was discovered may be gone.
		message.Discover = &tfmesospb.Discover{SimulatedDir: launch.Agent.Attributes[gpu.AttributeSimulated]}
	case msg.Pull:
		login, err := c.config.Login(ctx, launch.Image)
		message.Pull = &tfmesospb.Pull{Image: launch.Image, Force: launch.ForcePull, Login: login}
		if err != nil {
			message.Pull.LoginProblem = err.Error()
		}
	}
}

// commandInfo holds nothing of the job's cmd or env: whatever is in it shows
// in Mesos's /state and in the host's process list.
func (c *Client) commandInfo(launch msg.Launch, access gpu.Access) *mesos.CommandInfo {
	role := launch.Role
	command := &mesos.CommandInfo{Shell: new(false), Environment: &mesos.Environment{}}
	switch {
	case role.Container == nil:
		if role.User != "" {
			command.User = &role.User
		}
	case role.Cmd != "":
		// As in Marathon, cmd replaces the ENTRYPOINT. The executor never runs this value.
		command.Shell, command.Value = new(true), new(executorFile)
	default:
		command.Arguments = role.Args
	}

	for _, name := range slices.Sorted(maps.Keys(access.Env)) {
		variable := mesos.Environment_Variable{Name: name, Value: new(access.Env[name])}
		command.Environment.Variables = append(command.Environment.Variables, variable)
	}
	for _, fetch := range role.Fetch {
		uri := mesos.CommandInfo_URI{Value: fetch.URI, Extract: &fetch.Extract, Executable: &fetch.Executable, Cache: &fetch.Cache}
		if fetch.DestPath != "" {
			uri.OutputFile = &fetch.DestPath
		}
		command.URIs = append(command.URIs, uri)
	}
	if launch.Upload != "" {
		command.URIs = append(command.URIs, mesos.CommandInfo_URI{Value: c.config.UploadURL(launch.Upload), Extract: new(true), Cache: new(true)})
	}
	return command
}

func (c *Client) containerInfo(launch msg.Launch, access gpu.Access) *mesos.ContainerInfo {
	role := launch.Role
	if role.Container == nil {
		return nil
	}
	parameters := []job.Parameter{{Key: "init", Value: "true"}}
	if role.User != "" {
		parameters = append(parameters, job.Parameter{Key: "user", Value: role.User})
	}
	if (len(role.Fetch) > 0 || launch.Upload != "") && c.config.SandboxGroup != "" {
		// Only its owner and group can enter a sandbox, and the image's USER may be neither.
		parameters = append(parameters, job.Parameter{Key: "group-add", Value: c.config.SandboxGroup})
	}
	if size := role.Container.ShmMiB; size > 0 {
		parameters = append(parameters, job.Parameter{Key: "shm-size", Value: fmt.Sprintf("%dm", size)})
	}
	for _, limit := range role.Container.Ulimits {
		parameters = append(parameters, job.Parameter{Key: "ulimit", Value: fmt.Sprintf("%s=%d:%d", limit.Name, limit.Soft, limit.Hard)})
	}
	docker := &mesos.ContainerInfo_DockerInfo{
		Image:          role.Container.Image,
		Network:        mesos.ContainerInfo_DockerInfo_HOST.Enum(),
		ForcePullImage: &launch.ForcePull,
	}
	// Of two values for one option Docker takes the last, so the GPUs' come after the job's.
	for _, p := range slices.Concat(parameters, role.Container.Parameters, access.Parameters) {
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: p.Key, Value: p.Value})
	}

	return &mesos.ContainerInfo{Type: mesos.ContainerInfo_DOCKER.Enum(), Docker: docker, Volumes: volumes(launch, access.Volumes)}
}

// volumes returns the containerizer's own, the output folder, and the job's.
func volumes(launch msg.Launch, own []job.Volume) []mesos.Volume {
	if launch.OutputDir != "" {
		own = append(own, job.Volume{HostPath: launch.OutputDir, ContainerPath: launch.OutputDir})
	}
	var all []mesos.Volume
	for _, v := range slices.Concat(own, launch.Role.Container.Volumes) {
		all = append(all, volume(v))
	}
	return all
}

func volume(v job.Volume) mesos.Volume {
	mode := mesos.RW
	if v.ReadOnly {
		mode = mesos.RO
	}
	return mesos.Volume{HostPath: &v.HostPath, ContainerPath: v.ContainerPath, Mode: &mode}
}
