package gpu

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

var nodePattern = regexp.MustCompile(`^nvidia[0-9]+$`)

// otherGateways are the nodes through which WSL and Jetson reach a GPU without any /dev/nvidiaN.
var otherGateways = []string{"dxg", "nvhost-gpu", "nvgpu"}

// Nodes is the evidence of the device nodes.
type Nodes struct {
	// Open lists the nodes that the task can open. On the host, where it can open
	// every task's, it contains only the task's own if those are known.
	Open []string
	// Own lists those of Open that are, or may be, the task's.
	Own []string
	// Gateway is set where GPUs are reached through that node, and have none of their own.
	Gateway string
	// Mismatch is nil if the nodes agree with the allocation.
	Mismatch *pb.Outcome
}

// CheckNodes compares the device nodes with the allocation. A container must
// contain the task's and no others; on the host the task's need only be there.
func (a *Allocation) CheckNodes() Nodes {
	var present, missing, others []string
	unknown := 0 // GPUs whose node has no known name
	for _, g := range a.GPUs {
		switch {
		case g.Node == "":
			unknown++
		case slices.Contains(present, g.Node), slices.Contains(missing, g.Node):
		case a.canOpen(g.Node):
			present = append(present, g.Node)
		default:
			missing = append(missing, g.Node)
		}
	}
	known := slices.Concat(present, missing)
	if a.Container || unknown > 0 {
		others = slices.DeleteFunc(a.nodeNames(), func(name string) bool { return slices.Contains(known, name) || !a.canOpen(name) })
	}
	open := slices.Concat(present, others)
	nodes := Nodes{Open: a.paths(open), Own: a.paths(present)}
	if len(others) <= unknown {
		nodes.Own = nodes.Open
	}
	if len(open) == 0 {
		if nodes.Gateway = a.gateway(); nodes.Gateway != "" {
			return nodes
		}
	}

	needed := len(known) + unknown
	if slices.ContainsFunc(a.GPUs, GPU.IsSlice) {
		needed = max(len(known), 1) // slices of one GPU share its node
	}
	surplus := a.Container && len(others) > unknown
	switch {
	case surplus && len(missing) > 0, a.Container && !surplus && slices.ContainsFunc(others, a.isForeign):
		nodes.Mismatch = cause.WrongGPU.Because(
			"The container has %s, which is not the %s that the task was given (%s); check the agent's GPU declaration and remove any device from the job's Docker parameters.",
			a.list(others), a.Noun(), strings.Join(a.IDs(), ", "))
	case surplus:
		nodes.Mismatch = cause.ExtraGPU.Because(
			"The task was given %s but its container can open %d (%s); remove whatever lets in more, such as privileged mode or a device or gpus parameter.",
			a.Count(len(a.GPUs)), len(open), a.list(open))
	case len(missing) > 0:
		nodes.Mismatch = cause.NoDeviceNode.Because(
			"The task cannot open %s, the device node of a %s that it was given; check that the node exists on the agent, that the task's user may open it, and that the agent's gpu_runtime passes it in.",
			a.list(missing), a.Noun())
	case len(open) < needed:
		nodes.Mismatch = cause.NoDeviceNode.Because(
			"The task was given %s but can open %d of the device nodes %s; check that they exist on the agent, that the task's user may open them, and that the agent's gpu_runtime passes them in.",
			a.Count(len(a.GPUs)), len(open), filepath.Join(a.devDir, "nvidiaN"))
	}
	return nodes
}

// isForeign reports whether the driver says that a node belongs to none of the task's GPUs.
func (a *Allocation) isForeign(node string) bool {
	uuid := a.find(Card{Node: node}).UUID
	return uuid != "" && !slices.ContainsFunc(a.GPUs, func(g GPU) bool { return g.MayBe(uuid) })
}

// nodeNames lists the GPU nodes that exist, by minor number.
func (a *Allocation) nodeNames() []string {
	entries, _ := os.ReadDir(a.devDir) // no folder, no nodes
	var names []string
	for _, entry := range entries {
		if nodePattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(len(x), len(y)) })
	return names
}

// TryNode really opens a device node: permission bits do not show what the devices cgroup forbids.
func TryNode(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	if err == nil {
		_ = f.Close()
	}
	return err
}

func (a *Allocation) canOpen(name string) bool {
	err := TryNode(filepath.Join(a.devDir, name))
	return err == nil || a.Simulation != nil && errors.Is(err, unix.ENXIO) // allowed, with no driver behind it
}

func (a *Allocation) gateway() string {
	for _, path := range a.paths(otherGateways) {
		if _, err := os.Stat(path); err == nil && a.Simulation == nil {
			return path
		}
	}
	return ""
}

func (a *Allocation) paths(names []string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(a.devDir, name))
	}
	return paths
}

func (a *Allocation) list(names []string) string { return strings.Join(a.paths(names), ", ") }
