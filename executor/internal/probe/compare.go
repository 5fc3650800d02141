package probe

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
)

// compare holds TensorFlow's list against the allocation, by count and then by identity.
func (c Check) compare(a answer, nodes gpu.Nodes) (mismatch *pb.Outcome, note string) {
	var listed, given []gpu.BusID
	for _, d := range a.Devices {
		if d.Type == "GPU" { // an XLA_GPU is listed even after a fallback to the CPU
			listed = append(listed, gpu.BusIDInDescription(d.Description))
		}
	}
	for _, g := range c.Allocation.GPUs {
		given = append(given, g.BusID)
	}

	switch {
	case len(listed) < len(given):
		return c.explainShortfall(a, len(listed)), ""
	case len(listed) > len(given):
		return report.ExtraGPU.Because(
			"TensorFlow lists %s but the task was given %d; make sure that nothing in the image or in tfmesos.python changes CUDA_VISIBLE_DEVICES.",
			c.Allocation.Count(len(listed)), len(given)), ""
	case slices.Contains(listed, "") || slices.Contains(given, ""):
		// Only the count could be compared, unless the nodes have vouched for the identity.
		if len(nodes.Own) == 0 || slices.ContainsFunc(c.Allocation.GPUs, func(g gpu.GPU) bool { return g.Node == "" }) {
			note = "Only the number of " + c.Allocation.Noun() + "s was checked, since neither their PCI bus ids nor their device nodes are known."
		}
	}
	if unmatched(listed, given) > count(given, "") {
		return report.WrongGPU.Because(
			"TensorFlow lists the %s at PCI bus id %s but the task was given %s; check the agent's GPU declaration, and that nothing in the image changes CUDA_VISIBLE_DEVICES.",
			c.Allocation.Noun(), join(listed), join(given)), ""
	}
	return nil, note
}

// unmatched counts the known ids in listed that have no partner in given.
func unmatched(listed, given []gpu.BusID) int {
	given = slices.Clone(given)
	n := 0
	for _, id := range listed {
		if id == "" {
			continue
		}
		if i := slices.Index(given, id); i >= 0 {
			given = slices.Delete(given, i, i+1)
		} else {
			n++
		}
	}
	return n
}

func count(ids []gpu.BusID, id gpu.BusID) int {
	n := 0
	for _, other := range ids {
		if other == id {
			n++
		}
	}
	return n
}

func join(ids []gpu.BusID) string {
	var known []string
	for _, id := range ids {
		if id != "" {
			known = append(known, string(id))
		}
	}
	return strings.Join(known, ", ")
}
