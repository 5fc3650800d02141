package taskinfo

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// stopSignal is a Docker parameter whose work the executor does.
const stopSignal = "stop-signal"

func (b *Builder) containerInfo(launch msg.Launch, access gpu.Access) *mesos.ContainerInfo {
	role := launch.Role
	if role.Container == nil {
		return nil
	}
	// Docker's stop signal goes to the executor, which SIGQUIT or SIGKILL would end before its command has saved anything.
	// The executor, as the agent's --docker, also knows tfmesos's containers by these two.
	parameters := []job.Parameter{{Key: "init", Value: "true"}, {Key: stopSignal, Value: "SIGTERM"}}
	if role.User != "" {
		parameters = append(parameters, job.Parameter{Key: "user", Value: role.User})
	}
	if (len(role.Fetch) > 0 || launch.Upload != "" || launch.OpenSandbox) && b.SandboxGroup != "" {
		// Only its owner and group can enter a sandbox, and the image's USER may be neither.
		parameters = append(parameters, job.Parameter{Key: "group-add", Value: b.SandboxGroup})
	}
	if role.Account == nil && mountsOutput(launch) {
		parameters = append(parameters, job.Parameter{Key: "group-add", Value: strconv.Itoa(job.OutputGroup)})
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
		ForcePullImage: new(launch.ForcePull),
	}
	own := slices.DeleteFunc(slices.Clone(role.Container.Parameters), func(p job.Parameter) bool { return p.Key == stopSignal })
	// Of two values for one option Docker takes the last, so the GPUs' come after the job's.
	for _, p := range slices.Concat(parameters, own, access.Parameters) {
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: p.Key, Value: p.Value})
	}

	container := &mesos.ContainerInfo{Type: mesos.ContainerInfo_DOCKER.Enum(), Docker: docker, Volumes: ownVolumes(launch, access.Volumes)}
	seen := map[string]bool{}
	for i, v := range role.Container.Volumes {
		switch {
		case seen[v.ContainerPath]: // a job may name a dependency's folder itself, and Docker refuses a repeated mount
		case !v.ReadOnly || v.Optional || !path.IsAbs(v.HostPath):
			container.Volumes = append(container.Volumes, volume(v))
		case path.IsAbs(v.ContainerPath):
			docker.Parameters = append(docker.Parameters, readOnlyMount(v.HostPath, v.ContainerPath))
		default: // only Mesos knows the sandbox's path, so the mount is there just to require the source
			container.Volumes = append(container.Volumes, volume(v))
			docker.Parameters = append(docker.Parameters, readOnlyMount(v.HostPath, path.Join(executorMount, "volumes", strconv.Itoa(i))))
		}
		seen[v.ContainerPath] = true
	}
	for i, p := range own {
		if parts := strings.Split(p.Value, ":"); p.Key == "volume" && len(parts) == 3 && path.IsAbs(parts[0]) && slices.Contains(strings.Split(parts[2], ","), "ro") {
			docker.Parameters = append(docker.Parameters, readOnlyMount(parts[0], path.Join(executorMount, "parameters", strconv.Itoa(i))))
		}
	}
	return container
}

// sandboxInputs returns the sources of the read-only volumes that lie in the sandbox, unless another volume can fill one.
func sandboxInputs(volumes []job.Volume) (sources []string) {
	for _, v := range volumes {
		fills := func(other job.Volume) bool {
			a, b := path.Clean(other.HostPath)+"/", path.Clean(v.HostPath)+"/"
			return !other.ReadOnly && (a == "./" || strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
		}
		if v.ReadOnly && !path.IsAbs(v.HostPath) && !slices.ContainsFunc(volumes, fills) {
			sources = append(sources, v.HostPath)
		}
	}
	return sources
}

// readOnlyMount fails the launch if the source does not exist. For a volume, Docker would make an empty folder.
func readOnlyMount(source, target string) mesos.Parameter {
	return mesos.Parameter{Key: "mount", Value: "type=bind," + csvField("source="+source) + "," + csvField("target="+target) + ",readonly"}
}

func mountsOutput(launch msg.Launch) bool { return launch.OutputDir != "" && launch.Copy == nil }

// ownVolumes returns the containerizer's own, and the output folder.
func ownVolumes(launch msg.Launch, own []job.Volume) []mesos.Volume {
	if mountsOutput(launch) {
		own = append(own, job.Volume{HostPath: launch.OutputDir, ContainerPath: launch.OutputDir})
	}
	var all []mesos.Volume
	for _, v := range own {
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

const (
	// executorMount gives the executor a known path, whatever the image's WORKDIR and the agent's --sandbox_directory.
	executorMount = "/.tfmesos"
	// injectedDriver is where gpu/nvidia mounts the driver, in images that ask for it.
	injectedDriver = "/usr/local/nvidia"
	// rlimitsIsolator applies rlimit_info, which an agent without it ignores.
	rlimitsIsolator = "posix/rlimits"
)

// isolate turns a launch into one for Mesos's own containerizer, whose
// gpu/nvidia isolator chooses the GPUs.
func (b *Builder) isolate(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, launch msg.Launch) {
	role := launch.Role
	message.Args, message.IsolatedGpus = role.Args, uint32(role.GPUs)
	message.Gpus, message.DriverDir, message.Simulation = nil, "", nil
	var own []job.Volume
	if dir := launch.Agent.Host.Simulated; dir != "" {
		// The isolator guards the nodes in /dev, so only the driver is simulated.
		driver := path.Join(dir, gpu.SimulatedDriver)
		message.Simulation = &tfmesospb.Simulation{DevDir: "/dev", DriverDir: driver}
		own = []job.Volume{{HostPath: driver, ContainerPath: driver, ReadOnly: true}}
	}

	executor.Command = &mesos.CommandInfo{Shell: new(false)}
	executor.Container = &mesos.ContainerInfo{Type: mesos.ContainerInfo_MESOS.Enum()}
	if role.Container == nil {
		return
	}

	executor.Container.Mesos = &mesos.ContainerInfo_MesosInfo{Image: &mesos.Image{
		Type:   mesos.Image_DOCKER.Enum(),
		Docker: &mesos.Image_Docker{Name: role.Container.Image},
		Cached: new(!role.Container.ForcePull),
	}}
	executor.Container.Volumes = ownVolumes(launch, own)
	for _, v := range role.Container.Volumes {
		executor.Container.Volumes = append(executor.Container.Volumes, volume(v))
	}
	if role.GPUs > 0 {
		// Mesos puts the driver on the image's search paths, which the job's env may replace.
		message.DriverDir = injectedDriver
	}
	// With no IPC mode set, /dev/shm may take half of the host's memory on every agent. mesos-go cannot ask for more.
	if shm := role.Container.ShmMiB; float64(shm) > launch.Agent.Total.Mem.Float()/2 {
		b.Log.Warnf("%s asks for %d MiB of shared memory, and may get less on %s: Mesos's containerizer gives it half of the host's memory",
			launch.JobID, shm, launch.Agent.Hostname)
	}
	if len(role.Container.Ulimits) > 0 {
		executor.Container.RlimitInfo = rlimitInfo(role.Container.Ulimits)
		go b.warnOfIgnoredUlimits(launch.JobID, launch.Agent.Hostname, launch.Agent.URL) // a slow agent must not delay other calls
	}
}

// rlimitInfo leaves a name that Mesos lacks as UNKNOWN, which fails the launch.
func rlimitInfo(ulimits []job.Ulimit) *mesos.RLimitInfo {
	info := &mesos.RLimitInfo{}
	for _, u := range ulimits {
		limit := mesos.RLimitInfo_RLimit{
			Type: mesos.RLimitInfo_RLimit_Type(mesos.RLimitInfo_RLimit_Type_value["RLMT_"+strings.ToUpper(u.Name)]),
		}
		if u.Soft >= 0 || u.Hard >= 0 {
			// Mesos takes both values or neither. A hard limit of -1 reaches the kernel as 2^63.
			limit.Soft, limit.Hard = new(uint64(u.Soft)), new(uint64(u.Hard))
		}
		info.Rlimits = append(info.Rlimits, limit)
	}
	return info
}

// warnOfIgnoredUlimits says what Mesos does not: that an agent drops a job's ulimits.
func (b *Builder) warnOfIgnoredUlimits(jobID, host, agentURL string) {
	ctx, cancel := context.WithTimeout(context.Background(), transport.DialTimeout)
	defer cancel()
	var reply agent.Response
	if err := b.Agents.Ask(ctx, agentURL, calls.GetFlags(), reply.Unmarshal); err != nil {
		b.Log.Warnf("the ulimits of %s apply on %s only if its agent has %s in --isolation, which cannot be read: %v",
			jobID, host, rlimitsIsolator, err)
		return
	}
	applied := slices.ContainsFunc(reply.GetGetFlags().GetFlags(), func(flag mesos.Flag) bool {
		return flag.Name == "isolation" && slices.Contains(strings.Split(flag.GetValue(), ","), rlimitsIsolator)
	})
	if !applied {
		b.Log.Warnf("%s runs on %s without its ulimits: add %s to that agent's --isolation", jobID, host, rlimitsIsolator)
	}
}
