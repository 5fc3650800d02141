// Package discovery describes a host: its GPUs with their links and faults, its Docker
// engine, and whether its agent isolates GPUs itself.
//
// It starts nvidia-smi, so it must not run beside a program of package run.
package discovery

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/agent"
	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

// Request says where to look.
type Request struct {
	// SimulatedDir, if set, is a folder of simulated GPUs to list in place of real ones.
	SimulatedDir string
	// Agent has the flags of the agent that runs this process, if one does.
	Agent agent.Flags
}

// machine is the host that is looked at.
type machine struct {
	// root stands before every absolute path.
	root string
	env  run.Env
	// tool returns the path of a program, or "".
	tool func(name string) string
	// denied reports whether this process is forbidden to open a device node.
	denied func(node string) bool
	// timeout is how long the driver or the engine may take over one question.
	timeout time.Duration
}

// Run describes this host. It returns in bounded time whatever hangs, and at once when ctx ends.
func Run(ctx context.Context, env run.Env, request Request) *pb.Discovery {
	return machine{
		root: "/", env: request.Agent.WithDocker(env), denied: denied,
		// A driver without persistence mode initialises every GPU on each call.
		timeout: 30 * time.Second,
		tool: func(name string) string {
			return env.LookTool(name, "/usr/local/nvidia/bin", "/usr/local/nvidia/toolkit", "/usr/lib/wsl/lib", "/opt/bin")
		},
	}.discover(ctx, request)
}

func (m machine) discover(ctx context.Context, request Request) *pb.Discovery {
	var (
		engine *pb.Docker
		info   docker.Info
		asking sync.WaitGroup
	)
	asking.Go(func() { engine, info = m.askDocker(ctx) })

	var d *pb.Discovery
	if dir := cmp.Or(request.SimulatedDir, m.env["TFMESOS_SIMULATED_GPUS"], m.standingSimulation()); dir != "" {
		d = m.simulatedGPUs(ctx, dir)
	} else {
		d = m.realGPUs(ctx)
	}
	asking.Wait()

	d.Docker, d.GpuIsolator = engine, request.Agent.IsolatesGPUs()
	if d.SimulatedDir != "" {
		info.CDISpecDirs, info.ListsDevices = []string{filepath.Join(d.SimulatedDir, "cdi")}, false
	}
	if engine.Version != "" {
		devices := readCDI(info)
		engine.GpuRuntimes, engine.CdiProblem = m.runtimes(info, devices, d), devices.problem(d.Gpus)
	}
	report.CapDiscovery(d)
	return d
}

// standingSimulation returns the usual folder of simulated GPUs, if it exists and hides no real driver.
func (m machine) standingSimulation() string {
	dir := m.path("/var/lib/tfmesos/simulated-gpus")
	if !exists(dir) || exists(m.path(driverDir)) || m.tool(smi.Name) != "" {
		return ""
	}
	return dir
}

func (m machine) path(parts ...string) string {
	return filepath.Join(m.root, filepath.Join(parts...))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
