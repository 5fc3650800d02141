package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/artifact"
	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/embedded"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/machine"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/simulated"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// MaxAgents is the most agents that an embedded cluster has.
const MaxAgents = 64

const embeddedPrincipal = "tfmesos"

// The values of Embedded.Containerizer.
const (
	ContainerizerAuto    = "auto"
	ContainerizerDocker  = "docker"
	ContainerizerProcess = "process"
)

// Embedded describes a cluster on this machine. Amounts are per agent, and zero means the machine's.
type Embedded struct {
	Agents       int
	SimulateGPUs int
	// ScalarGPUs has agents declare a count of GPUs, as most Mesos agents do, and not a set.
	ScalarGPUs    bool
	CPUs, Mem     float64
	Containerizer string
}

type embeddedCluster struct {
	*embedded.Cluster
	secret      string
	description string
	notes       []string
	// noDocker says why containers cannot run. With hostOnly, that was asked for.
	noDocker error
	hostOnly bool
	// simulated has the agents whose GPUs this cluster has made.
	simulated []gpu.Host
}

func startEmbedded(ctx context.Context, config Config) (*embeddedCluster, error) {
	if err := machine.Check(); err != nil {
		return nil, err
	}
	options := config.Embedded
	dir, err := absoluteMountable("--data", config.DataDir)
	if err != nil {
		return nil, err
	}
	c := &embeddedCluster{secret: rand.Text(), hostOnly: options.Containerizer == ContainerizerProcess}
	if !c.hostOnly {
		c.noDocker = container.CheckEngine(ctx)
	}
	if c.noDocker != nil && options.Containerizer == ContainerizerDocker {
		return nil, fmt.Errorf("--containerizer docker: %w", c.noDocker)
	}
	hosts, gpus, err := c.findGPUs(ctx, config, dir)
	if err != nil {
		return nil, err
	}
	scalars, err := machineResources(options, dir)
	if err != nil {
		return nil, err
	}

	cluster := embedded.Config{
		WorkDir:   filepath.Join(dir, "cluster"),
		Docker:    !c.hostOnly && c.noDocker == nil,
		Principal: embeddedPrincipal, Secret: c.secret,
		Log: config.Log,
	}
	for i, host := range hosts {
		resources, attributes := host.AgentFlags()
		resources = strings.Replace(resources, gpu.DefaultResource, config.GPUResource, 1)
		if options.ScalarGPUs && resources != "" {
			resources = fmt.Sprintf("gpus:%d", len(host.Devices))
		}
		cluster.Agents = append(cluster.Agents, embedded.AgentConfig{
			Hostname:   agentName(i, len(hosts)),
			Resources:  strings.TrimSuffix(scalars+";"+agentPorts(i, len(hosts))+";"+resources, ";"),
			Attributes: attributes,
		})
	}
	if c.Cluster, err = embedded.Start(cluster); err != nil {
		return nil, err
	}

	tasks := "plain processes"
	if cluster.Docker {
		tasks = "Docker"
	}
	c.description = fmt.Sprintf("an embedded cluster on this machine (%s, %s, %s)", count(len(hosts), "agent"), gpus, tasks)
	return c, nil
}

// findGPUs returns each agent's GPUs, and describes them all.
func (c *embeddedCluster) findGPUs(ctx context.Context, config Config, dir string) ([]gpu.Host, string, error) {
	options := config.Embedded
	hosts := make([]gpu.Host, options.Agents)
	if options.SimulateGPUs > 0 {
		for i := range hosts {
			folder, err := simulated.Apply(ctx, filepath.Join(dir, "simulated", fmt.Sprint(i+1)), simulated.Change{Count: options.SimulateGPUs})
			if err != nil {
				return nil, "", fmt.Errorf("%w (they are kept under serve's --data, or else under $TMPDIR)", err)
			}
			hosts[i] = folder.Host
			if i == 0 && folder.Note != "" {
				c.notes = append(c.notes, folder.Note)
			}
		}
		c.simulated = hosts
		return hosts, count(options.Agents*options.SimulateGPUs, "simulated GPU"), nil
	}

	found, err := gpu.Local(ctx, cmp.Or(config.Executor, artifact.DefaultPath()), "")
	local := gpu.Describe(nil, found)
	if err != nil {
		local.Problem = err.Error()
	}
	if local.Problem != "" {
		c.notes, local.Devices = append(c.notes, "this machine's GPUs cannot be used: "+local.Problem), nil
	} else if problem := found.GetGpuProblem(); problem != "" {
		c.notes = append(c.notes, problem)
	}
	local.Devices = slices.DeleteFunc(slices.Clone(local.Devices), func(d gpu.Device) bool { return d.Missing }) // it has no UUID to declare
	total := len(local.Devices)
	for i := range hosts {
		hosts[i] = local
		hosts[i].Devices = local.Devices[i*total/len(hosts) : (i+1)*total/len(hosts)]
	}
	if local.Simulated != "" {
		return hosts, count(total, "simulated GPU"), nil
	}
	return hosts, count(total, "GPU"), nil
}

// unavailable says why no task could be launched now, or returns "". It makes again what has been removed from under the data folder.
func (c *embeddedCluster) unavailable() string {
	if why := c.Unavailable(); why != "" {
		return why
	}
	for _, host := range c.simulated {
		if err := simulated.Restore(context.Background(), host); err != nil {
			return err.Error()
		}
	}
	return ""
}

// machineResources returns an agent's scalars, in the syntax of mesos-agent.
func machineResources(options Embedded, dir string) (string, error) {
	memory, err := machine.Memory()
	space, diskErr := disk.Measure(dir)
	if err := errors.Join(err, diskErr); err != nil {
		return "", fmt.Errorf("cannot measure this machine: %w", err)
	}
	const mib = 1 << 20
	// The half core is for the executors' shares, so that jobs can add up to every core.
	cpus := cmp.Or(options.CPUs, float64(runtime.NumCPU())+0.5)
	mem := cmp.Or(options.Mem, float64(memory)/mib)
	return fmt.Sprintf("cpus:%.3f;mem:%.0f;disk:%.0f", cpus, mem, float64(space.Free)/mib), nil
}

// agentName is the task's HOST, so it has to resolve: every 127.0.0.N is this machine.
func agentName(index, agents int) string {
	if agents == 1 {
		return "localhost"
	}
	return fmt.Sprintf("127.0.0.%d", index+1)
}

// agentPorts divides the unprivileged ports below the ephemeral range among the
// agents, which share one network. Tasks get the highest, and the top varies so
// that two clusters on a machine seldom choose the same.
func agentPorts(index, agents int) string {
	const first, last, block = 1024, 32767, 200
	end := last - os.Getpid()*97%700 - index*block
	if index == agents-1 {
		return fmt.Sprintf("ports:[%d-%d]", first, end)
	}
	return fmt.Sprintf("ports:[%d-%d]", end-block+1, end)
}

func count(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// admit fits a role to the containerizer. Its texts follow the job's name.
func (c *embeddedCluster) admit(role *job.Role) (warning string, err error) {
	switch image := role.Image(); {
	case image == "":
	case c.noDocker != nil:
		return "", fmt.Errorf("names the image %q, which needs Docker: %w. "+
			"To run it on this host without its image, pass --containerizer process", image, c.noDocker)
	case c.hostOnly && role.Cmd == "" && len(role.Args) == 0:
		return "", fmt.Errorf("has no command but that of its image %q, which --containerizer process does not use; "+
			"give it a cmd", image)
	case c.hostOnly:
		role.Container = nil
		return fmt.Sprintf("runs on this host, without its image %q, volumes, network or Docker parameters (--containerizer process)", image), nil
	}
	return "", nil
}
