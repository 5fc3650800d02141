package mesos

import (
	"context"
	"path"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	// executorMount gives the executor a known path, whatever the image's WORKDIR and the agent's --sandbox_directory.
	executorMount = "/.tfmesos"
	// injectedDriver is where gpu/nvidia mounts the driver, in images that ask for it.
	injectedDriver = "/usr/local/nvidia"
	// rlimitsIsolator applies rlimit_info, which an agent without it ignores.
	rlimitsIsolator = "posix/rlimits"
	// containerizerProgress is a pattern for the lines that start a task's stderr when all is well.
	containerizerProgress = `(?:Preparing rootfs at '|Marked '/' as rslave|Changing root to /|Overwriting environment variable ')`
)

// isolate turns a launch into one for Mesos's own containerizer, whose
// gpu/nvidia isolator chooses the GPUs. Of the executor's command it keeps only the URIs.
func (c *Client) isolate(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, launch msg.Launch) {
	role := launch.Role
	message.Args, message.IsolatedGpus = role.Args, uint32(role.GPUs)
	message.Gpus, message.DriverDir, message.Simulation = nil, "", nil
	if dir := launch.Agent.Host.Simulated; dir != "" {
		// The isolator guards the nodes in /dev, so only the driver is simulated.
		message.Simulation = &tfmesospb.Simulation{DevDir: "/dev", DriverDir: path.Join(dir, gpu.SimulatedDriver)}
	}

	executor.Command = &mesos.CommandInfo{Shell: new(false), URIs: executor.Command.URIs}
	if role.User != "" {
		executor.Command.User = &role.User
	}
	executor.Container = &mesos.ContainerInfo{Type: mesos.ContainerInfo_MESOS.Enum()}
	if role.Container == nil {
		return
	}

	executor.Container.Mesos = &mesos.ContainerInfo_MesosInfo{Image: &mesos.Image{
		Type:   mesos.Image_DOCKER.Enum(),
		Docker: &mesos.Image_Docker{Name: role.Container.Image},
		Cached: new(!role.Container.ForcePull),
	}}
	executor.Container.Volumes = isolatedVolumes(launch, message.Simulation)
	if role.GPUs > 0 {
		// Mesos puts the driver on the image's search paths, which the job's env may replace.
		message.DriverDir = injectedDriver
	}
	// With no IPC mode set, /dev/shm holds half of the host's memory on every agent. mesos-go cannot ask for more.
	if shm := role.Container.ShmMiB; float64(shm) > launch.Agent.Total.Mem.Float()/2 {
		c.config.Log.Warnf("%s asks for %d MiB of shared memory, and may get less on %s: Mesos's containerizer gives it half of the host's memory",
			launch.JobID, shm, launch.Agent.Hostname)
	}
	if len(role.Container.Ulimits) > 0 {
		executor.Container.RlimitInfo = rlimitInfo(role.Container.Ulimits)
		go c.warnOfIgnoredUlimits(launch.JobID, launch.Agent.Hostname, launch.Agent.URL) // a slow agent must not hold up other calls
	}
}

func isolatedVolumes(launch msg.Launch, simulation *tfmesospb.Simulation) []mesos.Volume {
	var own []job.Volume
	if simulation != nil {
		own = append(own, job.Volume{HostPath: simulation.DriverDir, ContainerPath: simulation.DriverDir, ReadOnly: true})
	}
	return volumes(launch, own)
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
func (c *Client) warnOfIgnoredUlimits(jobID, host, agentURL string) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	var reply agent.Response
	if err := c.ask(ctx, agentURL, calls.GetFlags(), reply.Unmarshal); err != nil {
		c.config.Log.Warnf("the ulimits of %s hold on %s only if its agent has %s in --isolation, which cannot be read: %v",
			jobID, host, rlimitsIsolator, err)
		return
	}
	applied := slices.ContainsFunc(reply.GetGetFlags().GetFlags(), func(flag mesos.Flag) bool {
		return flag.Name == "isolation" && slices.Contains(strings.Split(flag.GetValue(), ","), rlimitsIsolator)
	})
	if !applied {
		c.config.Log.Warnf("%s runs on %s without its ulimits: add %s to that agent's --isolation", jobID, host, rlimitsIsolator)
	}
}
