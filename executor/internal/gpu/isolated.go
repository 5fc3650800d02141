package gpu

import (
	"cmp"
	"path/filepath"
	"slices"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// Isolated returns the allocation of a task whose GPUs Mesos's isolator chose.
// The isolator shows every node and forbids the others, so the task's are those
// that open. If there are not count of them, nothing tells which are its own.
func (a *Allocation) Isolated(count int) (*Allocation, *pb.Outcome) {
	open := slices.DeleteFunc(a.nodeNames(), func(name string) bool { return !a.canOpen(name) })
	switch {
	case len(open) > count:
		return nil, cause.ExtraGPU.Because(
			"Mesos gave the task %s but it can open %d (%s); start the agent with cgroups/devices and gpu/nvidia in its --isolation, and allow no GPU by --allowed_devices.",
			a.Count(count), len(open), a.list(open))
	case len(open) < count:
		return nil, cause.NoDeviceNode.Because(
			"Mesos gave the task %s but it can open %d of the device nodes %s; check that they exist on the agent, that the task's user may open them, and that the agent runs the gpu/nvidia isolator.",
			a.Count(count), len(open), filepath.Join(a.devDir, "nvidiaN"))
	}

	isolated := *a
	isolated.GPUs, isolated.Container = nil, true
	for _, name := range open {
		card := a.find(Card{Node: name})
		card.Node = name
		isolated.GPUs = append(isolated.GPUs, GPU{ID: cmp.Or(card.UUID, filepath.Join(a.devDir, name)), Card: card})
	}
	slices.SortStableFunc(isolated.GPUs, func(x, y GPU) int { return cmp.Compare(x.BusID, y.BusID) })
	return &isolated, nil
}
