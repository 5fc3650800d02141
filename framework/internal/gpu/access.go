package gpu

import (
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// The folders inside Host.Simulated.
const (
	SimulatedDev    = "dev"
	SimulatedDriver = "driver"
	SimulatedLocks  = "locks"
)

// SimulatedRefusal is the file of the simulated driver that keeps containers from starting.
const SimulatedRefusal = "refusal"

const (
	// driverMount is where CUDA images look for the driver's libraries.
	driverMount = "/usr/local/nvidia"
	lockMount   = "/run/tfmesos/locks"
	// hostLockPrefix is the same for every scheduler on a host. The folders have
	// no parent of their own: Docker would create it as root, and then nobody
	// else could add a lock to it.
	hostLockPrefix = "/tmp/tfmesos-gpu-"
)

// ControlNodes names the device nodes that CUDA needs beside a GPU's own.
func ControlNodes() []string { return []string{"nvidiactl", "nvidia-uvm"} }

// Access is how a task reaches its GPUs.
type Access struct {
	// Parameters are for docker run. They never make the container privileged.
	Parameters []job.Parameter
	// Volumes are the simulated driver, if any, and each GPU's lock folder.
	Volumes []job.Volume
	// Env must be set on the container itself, where NVIDIA's runtime reads it.
	Env map[string]string
	// GPUs, DriverDir and Simulation are for the executor's Launch.
	GPUs       []*tfmesospb.GPU
	DriverDir  string
	Simulation *tfmesospb.Simulation
}

// Access returns what a task needs to reach devices, which came from Resolve or
// Identify, and no other GPU. A task with no GPUs needs it too. Under
// RuntimeMesos the isolator chooses and grants the GPUs, so devices is ignored.
func (h Host) Access(devices []Device, container bool) Access {
	if h.Runtime == RuntimeMesos {
		devices = nil
	}
	ids := strings.Join(IDs(devices), ",")

	// CUDA images set NVIDIA_VISIBLE_DEVICES=all, which takes every GPU where
	// NVIDIA's runtime is Docker's default. Only "void" keeps that runtime out.
	visible := ids
	if len(devices) == 0 || container && (h.Runtime == RuntimeCDI || h.Runtime == RuntimeDevices) {
		visible = "void"
	}
	a := Access{Env: map[string]string{"NV_GPU": ids, "NVIDIA_VISIBLE_DEVICES": visible}}

	for _, d := range devices {
		g := &tfmesospb.GPU{Id: d.ID, Node: d.Path, BusId: d.BusID, LockPath: h.lockDir(d)}
		if container {
			lock := job.Volume{HostPath: g.LockPath, ContainerPath: path.Join(lockMount, fileName(d.ID)), ReadOnly: true}
			a.Volumes = append(a.Volumes, lock)
			g.LockPath = lock.ContainerPath
			if d.Path != "" {
				g.Node = containerNode(d.Path)
			}
		}
		a.GPUs = append(a.GPUs, g)
	}

	if container && len(devices) > 0 {
		a.Parameters = h.parameters(devices)
		if h.Runtime == RuntimeDevices {
			a.DriverDir = driverMount
		}
	}
	if h.Simulated != "" {
		a.simulate(h.Simulated, container)
		if container && len(devices) > 0 {
			a.Env[tfmesospb.SimulatedRefusalVariable] = path.Join(driverMount, SimulatedRefusal)
		}
	}
	return a
}

// simulate gives the task the simulated driver, even if it has no GPU, so that
// "no GPU" is TensorFlow's own finding.
func (a *Access) simulate(dir string, container bool) {
	dev, driver := path.Join(dir, SimulatedDev), path.Join(dir, SimulatedDriver)
	if container {
		a.Volumes = append(a.Volumes, job.Volume{HostPath: driver, ContainerPath: driverMount, ReadOnly: true})
		dev, driver = "/dev", driverMount
	}
	a.DriverDir = driver
	a.Simulation = &tfmesospb.Simulation{DevDir: dev, DriverDir: driver}
}

func (h Host) parameters(devices []Device) []job.Parameter {
	var params []job.Parameter
	add := func(key, value string) { params = append(params, job.Parameter{Key: key, Value: value}) }

	switch h.Runtime {
	case RuntimeNvidia:
		add("runtime", "nvidia")
	case RuntimeCDI:
		for _, d := range devices {
			add("device", "nvidia.com/gpu="+d.ID)
		}
	case RuntimeDevices:
		if h.Simulated == "" {
			add("volume-driver", "nvidia-docker")
			add("volume", "nvidia_driver_"+h.Driver+":"+driverMount+":ro")
		}
		for _, node := range nodes(devices) {
			if inside := containerNode(node); inside != node {
				node += ":" + inside
			}
			add("device", node)
		}
	default:
		// Docker reads the value as a CSV record, so the quotes are part of it.
		add("gpus", `"device=`+strings.Join(IDs(devices), ",")+`"`)
	}
	return params
}

// nodes returns the host's control nodes and then those of the devices.
func nodes(devices []Device) []string {
	var paths []string
	for _, name := range ControlNodes() {
		paths = append(paths, path.Join(path.Dir(devices[0].Path), name))
	}
	for _, d := range devices {
		if !slices.Contains(paths, d.Path) {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

func containerNode(hostPath string) string { return path.Join("/dev", path.Base(hostPath)) }

func (h Host) lockDir(d Device) string {
	if h.Simulated != "" {
		return path.Join(h.Simulated, SimulatedLocks, fileName(d.ID))
	}
	return hostLockPrefix + fileName(d.ID)
}

// fileName makes an id safe as one element of a path. Old MIG ids contain slashes.
func fileName(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, id)
}
