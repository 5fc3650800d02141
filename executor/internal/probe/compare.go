package probe

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// compare checks the library's list against the allocation, by count and then by identity.
func (c Check) compare(a answer, nodes gpu.Nodes) (mismatch *pb.Outcome, note string) {
	var listed, given, uuids []string // the first two are bus ids, which may be ""
	for _, d := range a.gpus() {
		card := gpu.ParseDescription(d.Description)
		listed = append(listed, string(card.BusID))
		if card.UUID != "" {
			uuids = append(uuids, card.UUID)
		}
	}
	gpus := c.Allocation.GPUs
	for _, g := range gpus {
		given = append(given, string(g.BusID))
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
	if !byUUID && !mayMatch(listed, given) {
		return cause.WrongGPU.Because("%s lists the %s at PCI bus id %s but the task was given %s; %s.",
			name, c.Allocation.Noun(), strings.Join(known(listed), ", "), strings.Join(known(given), ", "), fix), ""
	}
	return nil, note
}

// mayMatch reports whether each known bus id in listed has a partner of its own in given: the same id, or else an unknown one.
func mayMatch(listed, given []string) bool {
	given = slices.Clone(given)
	for _, id := range known(listed) {
		i := slices.Index(given, id)
		if i < 0 {
			i = slices.Index(given, "")
		}
		if i < 0 {
			return false
		}
		given = slices.Delete(given, i, i+1)
	}
	return true
}

func known(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
}
