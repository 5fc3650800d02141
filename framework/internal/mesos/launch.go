package mesos

import (
	"maps"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	// executorFile is the executor's name in the sandbox.
	executorFile = "tfmesos-executor"
	// dockerInit is what Docker starts as PID 1 under --init. With the executor
	// mounted there, it starts in any image, whatever its ENTRYPOINT or USER,
	// and is handed the command that Docker would have run.
	dockerInit = "/sbin/docker-init"
	// shutdownMargin lets the executor report after its command's grace period.
	shutdownMargin = 5 * time.Second
)

var checks = map[job.Check]tfmesospb.Check{
	job.CheckEnforce: tfmesospb.Check_CHECK_ENFORCE,
	job.CheckReport:  tfmesospb.Check_CHECK_REPORT,
	job.CheckOff:     tfmesospb.Check_CHECK_OFF,
}

func (c *Client) taskInfo(launch scheduler.Launch, frameworkID string, offered *pool) (mesos.TaskInfo, error) {
	role := launch.Role
	access := launch.Agent.Host.Access(launch.GPUs, role.Container != nil)
	data, err := proto.Marshal(executorLaunch(launch, access))
	if err != nil {
		return mesos.TaskInfo{}, err
	}

	executorShare := placement.Resources{CPUs: placement.ExecutorCPUs, Mem: placement.ExecutorMem}
	taskShare := launch.Used
	taskShare.CPUs -= executorShare.CPUs
	taskShare.Mem -= executorShare.Mem
	grace := time.Duration(role.KillGraceSeconds) * time.Second

	task := mesos.TaskInfo{
		Name:      launch.JobID,
		TaskID:    mesos.TaskID{Value: launch.TaskID},
		AgentID:   mesos.AgentID{Value: launch.Agent.ID},
		Resources: offered.take(taskShare),
		Data:      data,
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
	return task, nil
}

func executorLaunch(launch scheduler.Launch, access gpu.Access) *tfmesospb.Launch {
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
		DriverDir:           access.DriverDir,
		Simulation:          access.Simulation,
	}
	if role.Container == nil {
		message.Args = role.Args
	}
	return message
}

// commandInfo holds nothing of the job's cmd or env: whatever is in it shows
// in Mesos's /state and in the host's process list.
func (c *Client) commandInfo(launch scheduler.Launch, access gpu.Access) *mesos.CommandInfo {
	role := launch.Role
	command := &mesos.CommandInfo{Shell: new(false), Environment: &mesos.Environment{}}
	switch {
	case role.Container == nil:
		command.Value, command.Arguments = new("./"+executorFile), []string{executorFile}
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
	// Last, so that no file of the job's takes its place.
	command.URIs = append(command.URIs, mesos.CommandInfo_URI{
		Value:      c.config.ExecutorURL(launch.Agent.Attributes),
		OutputFile: new(executorFile), Executable: new(true), Extract: new(false), Cache: new(true),
	})
	return command
}

func (c *Client) containerInfo(launch scheduler.Launch, access gpu.Access) *mesos.ContainerInfo {
	role := launch.Role
	if role.Container == nil {
		return nil
	}
	parameters := []job.Parameter{{Key: "init", Value: "true"}}
	if role.User != "" {
		parameters = append(parameters, job.Parameter{Key: "user", Value: role.User})
	}
	if len(role.Fetch) > 0 && c.config.SandboxGroup != "" {
		// Only its owner and group can enter a sandbox, and the image's USER may be neither.
		parameters = append(parameters, job.Parameter{Key: "group-add", Value: c.config.SandboxGroup})
	}
	docker := &mesos.ContainerInfo_DockerInfo{
		Image:          role.Container.Image,
		Network:        mesos.ContainerInfo_DockerInfo_HOST.Enum(),
		ForcePullImage: &role.Container.ForcePull,
	}
	// Of two values for one option Docker takes the last, so the GPUs' come after the job's.
	for _, p := range slices.Concat(parameters, role.Container.Parameters, access.Parameters) {
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: p.Key, Value: p.Value})
	}

	container := &mesos.ContainerInfo{Type: mesos.ContainerInfo_DOCKER.Enum(), Docker: docker}
	own := []job.Volume{
		{HostPath: executorFile, ContainerPath: dockerInit, ReadOnly: true},
		{HostPath: launch.OutputDir, ContainerPath: launch.OutputDir},
	}
	for _, v := range slices.Concat(own, access.Volumes, role.Container.Volumes) {
		mode := mesos.RW
		if v.ReadOnly {
			mode = mesos.RO
		}
		container.Volumes = append(container.Volumes, mesos.Volume{HostPath: &v.HostPath, ContainerPath: v.ContainerPath, Mode: &mode})
	}
	return container
}
