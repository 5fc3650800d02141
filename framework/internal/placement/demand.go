package placement

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	// Past demand is halved whenever it passes so many GPUs or so many shapes of task.
	rememberGPUs   = 20_000
	rememberShapes = 256
	// Scarcity is worked out anew once this share of the demand is new.
	rerateAfter = 0.05
)

// Demand is the mix of GPU tasks that have been asked for lately. Packing
// expects more of the same, and keeps room for it. The zero value is ready.
type Demand struct {
	shapes []*demanded
	// The sums over all shapes, and the GPUs asked for since Rate last ran.
	gpus, cpus, mem, unrated float64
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
	d.unrated += gpus
	d.count(need, gpus)

	for d.gpus > rememberGPUs || len(d.shapes) > rememberShapes {
		d.shapes = slices.DeleteFunc(d.shapes, func(s *demanded) bool { return s.gpus < 1 })
		d.gpus, d.cpus, d.mem = 0, 0, 0
		for _, s := range d.shapes {
			s.gpus /= 2
			d.count(s.need, s.gpus)
		}
	}
}

func (d *Demand) count(need Amount, gpus float64) {
	tasks := gpus / float64(need.GPUs)
	d.gpus += gpus
	d.cpus += tasks * float64(need.CPUs)
	d.mem += tasks * float64(need.Mem)
}

// Stale reports whether Rate is due.
func (d *Demand) Stale() bool { return d.unrated > rerateAfter*d.gpus }

// Rate sets each agent's Scarcity. The demand for each shape of task is spread
// evenly over the GPUs of the agents that could run it when empty.
func (d *Demand) Rate(agents []*Agent) {
	type class struct {
		total     Amount
		model     string
		memoryMiB int64
	}
	type supply struct {
		sample   *Agent
		gpus     int
		pressure float64
	}
	byClass, supplies, all := map[class]*supply{}, make([]*supply, len(agents)), 0
	for i, a := range agents {
		key := class{total: a.Amount(&a.Total)}
		if len(a.Host.Devices) > 0 {
			key.model, key.memoryMiB = a.Host.Devices[0].Model, a.Host.Devices[0].MemoryMiB
		}
		if byClass[key] == nil {
			byClass[key] = &supply{sample: a}
		}
		supplies[i] = byClass[key]
		supplies[i].gpus += key.total.GPUs
		all += key.total.GPUs
	}

	var suited []*supply
	for _, shape := range d.shapes {
		gpus := 0
		suited = suited[:0]
		for key, s := range byClass {
			if key.total.Covers(shape.need) && shape.cards.onHost(&s.sample.Host) {
				suited, gpus = append(suited, s), gpus+s.gpus
			}
		}
		for _, s := range suited {
			s.pressure += shape.gpus / d.gpus * float64(all) / float64(gpus)
		}
	}
	for i, a := range agents {
		a.Scarcity = supplies[i].pressure
	}
	d.unrated = 0
}

// stranded returns how many of the free GPUs lack the CPUs or memory to be of use.
func (d *Demand) stranded(free Amount) float64 {
	// Some tasks take less than the mean, and those can still use them.
	const modest = 0.8
	if d == nil || d.gpus == 0 {
		return 0
	}
	usable := min(float64(free.CPUs)/d.cpus, float64(free.Mem)/d.mem) * d.gpus / modest
	return max(float64(free.GPUs)-usable, 0)
}
