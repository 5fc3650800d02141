package placement

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// severalSlicesFrom is the first driver under which CUDA shows a process more than one MIG slice.
const severalSlicesFrom = 570

var (
	sizeWord  = regexp.MustCompile(`(?i)\b\d+gb\b`)
	sliceWord = regexp.MustCompile(`(?i)\b(mig|\dg)\b`)
	// computeInstance is the profile of a slice that shares its memory, as in 1c.3g.40gb. CUDA shows only one of those that do.
	computeInstance = regexp.MustCompile(`MIG \d+c\.`)
)

// namesWholeCard reports whether a model, such as "H100 80GB", gives a size that is not a slice's.
func namesWholeCard(model string) bool {
	return sizeWord.MatchString(model) && !sliceWord.MatchString(model)
}

// keepVisibleTogether leaves only GPUs that CUDA would show to one process, for it hides every whole card
// beside a slice. Those are the whole cards, if there are count of them, or else the slices, if the driver
// allows several. It returns how many slices there were.
func (p *Placement) keepVisibleTogether(count int) int {
	whole := func(d gpu.Device) bool { return !d.IsSlice() }
	var driver int
	_, _ = fmt.Sscanf(p.Offer.Agent.Host.Driver, "%d.", &driver) // an unknown driver counts as old

	keep, parts := whole, len(slices.DeleteFunc(slices.Clone(p.GPUs), whole))
	if driver >= severalSlicesFrom && len(p.GPUs)-parts < count {
		keep = func(d gpu.Device) bool { return d.IsSlice() && !computeInstance.MatchString(d.Model) }
	}
	for i := len(p.GPUs) - 1; i >= 0; i-- {
		if !keep(p.GPUs[i]) {
			if p.GPUs = slices.Delete(p.GPUs, i, i+1); p.Used.GPUItems != nil {
				p.Used.GPUItems = slices.Delete(p.Used.GPUItems, i, i+1)
			}
		}
	}
	return parts
}
