package placement

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Milli is a scalar resource in thousandths, the precision that Mesos keeps.
type Milli int64

// ToMilli rounds a scalar as Mesos does.
func ToMilli(value float64) Milli { return Milli(math.Round(value * 1000)) }

// Float returns the amount in whole units.
func (m Milli) Float() float64 { return float64(m) / 1000 }

func (m Milli) String() string { return strconv.FormatFloat(m.Float(), 'f', -1, 64) }

// The executor's share, which comes on top of each task's. It is the least that Mesos accepts without a warning.
const (
	ExecutorCPUs Milli = 10
	ExecutorMem  Milli = 32_000
)

// Resources is an amount of everything that tasks use, whatever it is reserved for.
type Resources struct {
	CPUs, Mem, Disk Milli
	// GPUCount is the scalar resource gpus.
	GPUCount int
	// GPUItems are the items of the set resources that name GPUs.
	GPUItems []string
	Ports    []PortRange

	// Split is set in an offer of which some part is reserved.
	Split *Split
	// KeepsOffReserved marks a task's share that must come from the unreserved part.
	KeepsOffReserved bool
}

// PortRange includes both of its ends.
type PortRange struct{ Begin, End int }

// Contains reports whether the port is in the range.
func (r PortRange) Contains(port int) bool { return r.Begin <= port && port <= r.End }

// minus returns what is left of r after taking used, which r must contain.
func (r Resources) minus(used Resources) Resources {
	r.Split = r.Split.minus(used)
	r.CPUs -= used.CPUs
	r.Mem -= used.Mem
	r.Disk -= used.Disk
	r.GPUCount -= used.GPUCount
	r.GPUItems = slices.DeleteFunc(slices.Clone(r.GPUItems), func(item string) bool {
		return slices.Contains(used.GPUItems, item)
	})
	for _, port := range used.Ports {
		r.Ports = withoutPort(r.Ports, port.Begin)
	}
	return r
}

// AtLeast returns the least amount that holds both r and other. Of ports it
// keeps the first that it saw, since no decision rests on an agent's total.
func (r Resources) AtLeast(other Resources) Resources {
	items := slices.Clone(r.GPUItems)
	for _, item := range other.GPUItems {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	if r.Ports == nil {
		r.Ports = other.Ports
	}
	return Resources{
		CPUs: max(r.CPUs, other.CPUs), Mem: max(r.Mem, other.Mem), Disk: max(r.Disk, other.Disk),
		GPUCount: max(r.GPUCount, other.GPUCount), GPUItems: items, Ports: r.Ports,
	}
}

func withoutPort(ranges []PortRange, port int) []PortRange {
	left := make([]PortRange, 0, len(ranges)+1)
	for _, r := range ranges {
		if !r.Contains(port) {
			left = append(left, r)
			continue
		}
		if r.Begin < port {
			left = append(left, PortRange{r.Begin, port - 1})
		}
		if port < r.End {
			left = append(left, PortRange{port + 1, r.End})
		}
	}
	return left
}

// choosePorts gives each of the role's ports a number. If it cannot, missing
// is the required number that is not free, or 0 if there are just too few.
func choosePorts(role *job.Role, free []PortRange) (ports []int, missing int, ok bool) {
	ports = make([]int, len(role.Ports))
	for i, port := range role.Ports {
		if !role.RequirePorts || port.Number == 0 {
			continue
		}
		if !slices.ContainsFunc(free, func(r PortRange) bool { return r.Contains(port.Number) }) {
			return nil, port.Number, false
		}
		ports[i], free = port.Number, withoutPort(free, port.Number)
	}
	for i := range ports {
		if ports[i] != 0 {
			continue
		}
		if len(free) == 0 {
			return nil, 0, false
		}
		// The highest, since the numbers that other jobs require tend to be low and round.
		ports[i] = slices.MaxFunc(free, func(a, b PortRange) int { return cmp.Compare(a.End, b.End) }).End
		free = withoutPort(free, ports[i])
	}
	return ports, 0, true
}
