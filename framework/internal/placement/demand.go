package placement

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Past demand is halved whenever it passes so many GPUs or so many shapes of task.
const (
	rememberGPUs   = 4000
	rememberShapes = 256
)

// Demand is the mix of GPU tasks that have been asked for lately. Packing
// expects more of the same, and keeps room for it. The zero value is ready.
type Demand struct {
	shapes []*demanded
	// gpus is the sum over all shapes, and unpriced what has been asked for since SetPrices last ran.
	gpus, unpriced float64
}

type demanded struct {
	need  Amount
	kind  string // of cards
	cards *cards
	gpus  float64
}

// Observe counts the tasks of a role that has been submitted.
func (d *Demand) Observe(role *job.Role) {
	if role.GPUs == 0 || role.Instances == 0 {
		return
	}
	need, kind := Need(role), ""
	if role.IsPicky() {
		kind = fmt.Sprint(role.GPUModels, role.GPUMemoryMiB)
	}
	i := slices.IndexFunc(d.shapes, func(s *demanded) bool { return s.need == need && s.kind == kind })
	if i < 0 {
		i, d.shapes = len(d.shapes), append(d.shapes, &demanded{need: need, kind: kind, cards: newCards(role)})
	}
	gpus := float64(role.GPUs * role.Instances)
	d.shapes[i].gpus += gpus
	d.gpus += gpus
	d.unpriced += gpus

	for d.gpus > rememberGPUs || len(d.shapes) > rememberShapes {
		d.forgetHalf()
	}
}

// forgetHalf also drops the shapes that have not been asked for in a long time.
func (d *Demand) forgetHalf() {
	const negligible = 0.1 // GPUs
	d.shapes = slices.DeleteFunc(d.shapes, func(s *demanded) bool { return s.gpus < negligible })
	d.gpus = 0
	for _, s := range d.shapes {
		s.gpus /= 2
		d.gpus += s.gpus
	}
}

// Shifted reports whether enough of the demand is new for SetPrices to be due.
func (d *Demand) Shifted() bool { return d.unpriced > d.gpus/20 }
