// Package taskinfo turns a launch into a Mesos task: its executor, its container, and what the executor is told.
package taskinfo

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/pool"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// shutdownMargin lets the executor report after its command's grace period.
const shutdownMargin = 5 * time.Second

var checks = map[job.Check]tfmesospb.Check{
	job.CheckEnforce: tfmesospb.Check_CHECK_ENFORCE,
	job.CheckReport:  tfmesospb.Check_CHECK_REPORT,
	job.CheckOff:     tfmesospb.Check_CHECK_OFF,
}

// Builder builds tasks. Its fields are those of mesos.Config, and the way to ask an agent for its flags.
type Builder struct {
	User, SandboxGroup, GPUResource string
	Executor                        func(attributes map[string]string) (url, digest string)
	UploadURL                       func(id string) string
	UploadKey                       func(id string) []byte
	Server                          *tfmesospb.Server
	AddressFor                      func(ip string) (string, error)
	RestoreToken                    func(attemptID string) string
	CopyEvery                       time.Duration
	Login                           func(ctx context.Context, image string) (*tfmesospb.Login, error)
	SecretValue                     func(file string, forVariable bool) ([]byte, error)
	Log                             logrus.FieldLogger
	Agents                          *transport.Client
}

// Build returns the launch's task, whose resources it takes from those offered.
func (b *Builder) Build(ctx context.Context, launch msg.Launch, frameworkID string, offered *pool.Pool) (task mesos.TaskInfo, err error) {
	task, message := b.build(ctx, launch, frameworkID, offered)
	env := message.Env
	message.Env = nil
	size := proto.Size(message)
	for name, value := range env {
		size += len(name) + len(value) + 6
	}
	task.Data, err = proto.MarshalOptions{}.MarshalAppend(appendEnv(make([]byte, 0, size), env), message)
	return task, err
}

var envField = (&tfmesospb.Launch{}).ProtoReflect().Descriptor().Fields().ByName("env").Number()

// appendEnv encodes a launch's variables, as entries of a key and a value. The library goes through reflection for maps, which is slow.
func appendEnv(data []byte, env map[string]string) []byte {
	entry := make([]byte, 0, 256)
	for name, value := range env {
		entry = protowire.AppendString(protowire.AppendTag(entry[:0], 1, protowire.BytesType), name)
		entry = protowire.AppendString(protowire.AppendTag(entry, 2, protowire.BytesType), value)
		data = protowire.AppendBytes(protowire.AppendTag(data, envField, protowire.BytesType), entry)
	}
	return data
}

func (b *Builder) build(ctx context.Context, launch msg.Launch, frameworkID string, offered *pool.Pool) (mesos.TaskInfo, *tfmesospb.Launch) {
	role := launch.Role
	access := launch.Agent.Host.Access(launch.GPUs, role.Container != nil)
	message := executorLaunch(launch, access)
	message.Server = b.Server
	if launch.Copy != nil {
		message.Copy = &tfmesospb.Copy{Token: b.RestoreToken(launch.TaskID), Inputs: launch.Copy.Inputs, AwaitSandbox: launch.OpenSandbox, Every: int64(b.CopyEvery)}
		if agent, err := url.Parse(launch.Agent.URL); err == nil && role.Network != nil {
			if address, err := b.AddressFor(agent.Hostname()); err == nil { // or else the task says what it cannot reach
				message.Server = &tfmesospb.Server{Address: address, Fingerprint: b.Server.GetFingerprint()}
			}
		}
	}
	b.addSystemTask(ctx, message, launch)

	executorShare, taskShare := executorShare(launch), launch.Used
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
		Resources: offered.Take(taskShare),
		Executor: &mesos.ExecutorInfo{
			Type:                mesos.ExecutorInfo_CUSTOM,
			ExecutorID:          mesos.ExecutorID{Value: launch.TaskID},
			FrameworkID:         &mesos.FrameworkID{Value: frameworkID},
			Resources:           offered.Take(executorShare),
			Command:             b.commandInfo(launch, access),
			Container:           b.containerInfo(launch, access),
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
		b.isolate(task.Executor, message, launch)
	}
	b.addFiles(task.Executor, message, launch)
	b.addPrivileges(task.Executor, message, role)
	b.addExecutor(task.Executor, message, launch)
	return task, message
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
		Threads:             uint32(role.Threads),
		NumberGpus:          role.NumberGPUs,
	}
	message.InputDirs, message.Peers = launch.Inputs, launch.Peers
	if r := launch.Results; r != nil {
		message.Results = &tfmesospb.Results{WorkDir: r.WorkDir, InstanceDir: r.InstanceDir, SubmittedAt: r.SubmittedAt.UnixNano()}
	}
	message.RequireGpuWithinSeconds = uint32(role.RequireGPUWithinSeconds)
	message.Interactive = role.Interactive
	if role.Container == nil {
		message.Args = role.Args
		return message
	}
	message.SandboxInputs = sandboxInputs(role.Container.Volumes)
	for _, p := range role.Container.Parameters {
		if p.Key == stopSignal {
			message.StopSignal = p.Value
		}
	}
	if role.Container.Mesos && !launch.Isolated {
		message.SandboxByDefault = !slices.ContainsFunc(role.Container.Parameters, func(p job.Parameter) bool { return p.Key == "workdir" })
	}
	return message
}

// addSystemTask tells the executor what to do in place of a command. A login
// is looked up only now, so that it is fresh and stays out of the scheduler's state.
func (b *Builder) addSystemTask(ctx context.Context, message *tfmesospb.Launch, launch msg.Launch) {
	switch launch.System {
	case msg.Check:
		message.CheckOnly = true
	case msg.Opener:
		message.OpenSandbox = strings.TrimSuffix(launch.TaskID, msg.OpenerSuffix)
	case msg.Install:
		message.Install = &tfmesospb.Install{}
	case msg.Cache:
		message.MakeCache = b.cacheDir(launch.Role)
	case msg.Discover:
		// Only the attribute counts: a folder that was discovered may be gone.
		message.Discover = &tfmesospb.Discover{SimulatedDir: launch.Agent.Attributes[gpu.AttributeSimulated]}
	case msg.Pull:
		login, err := b.Login(ctx, launch.Image)
		message.Pull = &tfmesospb.Pull{Image: launch.Image, Force: launch.ForcePull, Login: login}
		if err != nil {
			message.Pull.LoginProblem = err.Error()
		}
	}
}

// commandInfo contains nothing of the job's cmd or env: whatever is in it shows
// in Mesos's /state and in the host's process list.
func (b *Builder) commandInfo(launch msg.Launch, access gpu.Access) *mesos.CommandInfo {
	role := launch.Role
	command := &mesos.CommandInfo{Shell: new(false), Environment: &mesos.Environment{}}
	if role.Container != nil && role.Cmd != "" {
		// As in Marathon, cmd replaces the ENTRYPOINT. The executor never runs this value.
		command.Shell, command.Value = new(true), new(ExecutorFile)
	} else if role.Container != nil {
		command.Arguments = role.Args
	}

	for _, name := range slices.Sorted(maps.Keys(access.Env)) {
		variable := mesos.Environment_Variable{Name: name, Value: new(access.Env[name])}
		command.Environment.Variables = append(command.Environment.Variables, variable)
	}
	return command
}

// addPrivileges completes a launch with the role's privileges, account and secrets.
// A secret is read only now, so that it is fresh and stays out of the scheduler's state.
func (b *Builder) addPrivileges(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, role *job.Role) {
	for _, secret := range role.Secrets {
		value, err := b.SecretValue(secret.File, secret.Variable != "")
		if err != nil {
			message.Secrets, message.SecretProblem = nil, err.Error()
			break
		}
		message.Secrets = append(message.Secrets, &tfmesospb.Secret{Value: value, Variable: secret.Variable, Path: secret.Path})
	}
	message.NoNewPrivileges = role.Account != nil

	// The user is always named, since Mesos keeps the one with which the framework first subscribed.
	user, docker := b.User, executor.GetContainer().GetDocker()
	executor.Command.User = &user
	if docker == nil {
		if user = cmp.Or(role.User, user); role.Account != nil {
			user = role.Account.Name
		}
		message.User = user
		return
	}
	if role.Container.Privileged {
		docker.Privileged = new(true)
	}
	if role.Account != nil {
		// Also for what Docker itself starts in the container, such as the image's HEALTHCHECK.
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: "security-opt", Value: "no-new-privileges"})
	}
	if slices.ContainsFunc(role.Secrets, job.Secret.InSecretsFolder) {
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: "tmpfs", Value: job.SecretsFolder + ":mode=1777,size=1m"})
	}
}

var probes = map[job.Probe]tfmesospb.HealthCheck_Probe{
	job.ProbeTCP:     tfmesospb.HealthCheck_PROBE_TCP,
	job.ProbeHTTP:    tfmesospb.HealthCheck_PROBE_HTTP,
	job.ProbeHTTPS:   tfmesospb.HealthCheck_PROBE_HTTPS,
	job.ProbeCommand: tfmesospb.HealthCheck_PROBE_COMMAND,
}

// healthChecks gives each of the role's checks the port on which this launch's program listens.
func healthChecks(launch msg.Launch) []*tfmesospb.HealthCheck {
	role, ports := launch.Role, endpoints(launch)
	var messages []*tfmesospb.HealthCheck
	for i, check := range slices.Concat(role.HealthChecks, role.ReadinessChecks) {
		message := &tfmesospb.HealthCheck{
			Probe: probes[check.Probe], Port: uint32(check.Port), Path: check.Path, Command: check.Command, IgnoreInformational: check.Ignore1xx,
			Delay: check.DelaySeconds, Grace: check.GraceSeconds, Interval: check.IntervalSeconds, Timeout: check.TimeoutSeconds,
			MaxFailures: uint32(check.MaxFailures), Readiness: i >= len(role.HealthChecks),
		}
		if check.Port == 0 && check.PortIndex < len(ports) {
			message.Port = uint32(ports[check.PortIndex].Listen())
		}
		if check.IPv6 {
			message.Host = "::1"
		} else if check.Loopback {
			message.Host = "127.0.0.1"
		}
		for _, status := range check.Statuses {
			message.Statuses = append(message.Statuses, uint32(status))
		}
		messages = append(messages, message)
	}
	return messages
}
