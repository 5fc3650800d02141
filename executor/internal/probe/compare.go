package probe

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	pb "github.com/tfmesos/tfmesos/proto"
)

// compare holds the library's list against the allocation, by count and then by identity.
func (c Check) compare(a answer, nodes gpu.Nodes) (mismatch *pb.Outcome, note string) {
	var listed, given []gpu.BusID
	var uuids []string
	for _, d := range a.gpus() {
		listed = append(listed, gpu.BusIDInDescription(d.Description))
		if uuid := gpu.UUIDInDescription(d.Description); uuid != "" {
			uuids = append(uuids, uuid)
		}
	}
	gpus := c.Allocation.GPUs
	for _, g := range gpus {
		given = append(given, g.BusID)
		if g.IsSlice() { // whether CUDA gives its UUID or its GPU's depends on the driver
			uuids = nil
		}
	}
	byUUID := len(uuids) == len(gpus) && !slices.ContainsFunc(gpus, func(g gpu.GPU) bool { return g.UUID == "" })

	name := a.library().name
	switch {
	case len(listed) < len(given):
		return c.explainShortfall(a, len(listed)), ""
	case len(listed) > len(given):
		return cause.ExtraGPU.Because(
			"%s lists %s but the task was given %d; make sure that nothing in the image or in tfmesos.python changes CUDA_VISIBLE_DEVICES.",
			name, c.Allocation.Count(len(listed)), len(given)), ""
	case !byUUID && (slices.Contains(listed, "") || slices.Contains(given, "")):
		// Only the count could be compared, unless the nodes have vouched for the identity.
		if len(nodes.Own) == 0 || slices.ContainsFunc(gpus, func(g gpu.GPU) bool { return g.Node == "" }) {
			note = "Only the number of " + c.Allocation.Noun() + "s was checked, since neither their PCI bus ids nor their device nodes are known."
		}
	}

	const fix = "check the agent's GPU declaration, and that nothing in the image changes CUDA_VISIBLE_DEVICES"
	for _, uuid := range uuids {
		if !slices.ContainsFunc(gpus, func(g gpu.GPU) bool { return g.MayBe(uuid) }) {
			return cause.WrongGPU.Because("%s lists the %s %s but the task was given %s; %s.",
				name, c.Allocation.Noun(), uuid, strings.Join(c.Allocation.IDs(), ", "), fix), ""
		}
	}
	if !byUUID && unmatched(listed, given) > count(given, "") {
		return cause.WrongGPU.Because("%s lists the %s at PCI bus id %s but the task was given %s; %s.",
			name, c.Allocation.Noun(), join(listed), join(given), fix), ""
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
