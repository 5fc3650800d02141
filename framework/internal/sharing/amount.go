package sharing

import (
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Resource is something of which a user or a team may have only so much at once.
type Resource int

// The resources, in the order in which their limits are checked.
const (
	GPUs Resource = iota
	CPUs
	Mem
	resources // how many there are
)

// Key returns the resource's name in job files and in the config file.
func (r Resource) Key() string { return [...]string{"gpus", "cpus", "mem"}[r] }

// Format words a quantity of the resource, as in "1.5 CPUs".
func (r Resource) Format(quantity placement.Milli) string {
	unit := [...]string{" GPU", " CPU", " MiB of memory"}[r]
	if r != Mem && quantity != one {
		unit += "s"
	}
	return quantity.String() + unit
}

const one placement.Milli = 1000

// Towards a fair share, so many CPUs or so many MiB count as one GPU.
const (
	CPUsPerGPU = 8
	MemPerGPU  = 64 * 1024
)

// Amount is what tasks ask for, without their executors' share. It is in whole numbers, so sums are exact.
type Amount struct {
	of [resources]placement.Milli
	// charge is in millionths of a GPU. Each task is charged for the largest of its resources.
	charge int64
}

const chargePerGPU = 1e6

// AmountOf returns that of one task.
func AmountOf(role *job.Role) Amount {
	gpus, cpus, mem := placement.Milli(role.GPUs)*one, placement.ToMilli(role.CPUs), placement.ToMilli(role.Mem)
	const scale = chargePerGPU / one
	return Amount{[resources]placement.Milli{gpus, cpus, mem}, int64(max(gpus*scale, cpus*scale/CPUsPerGPU, mem*scale/MemPerGPU))}
}

// AmountOfAll returns that of every instance of the roles.
func AmountOfAll(roles []job.Role) (sum Amount) {
	for i := range roles {
		sum = sum.Plus(AmountOf(&roles[i]).Times(roles[i].Instances))
	}
	return sum
}

// AtOnce returns what a job needs to start anything: a task's amount, or the whole gang's.
func AtOnce(spec *job.Spec) Amount {
	if spec.Gang {
		return AmountOfAll(spec.Roles)
	}
	return AmountOf(&spec.Roles[0])
}

// Of returns the quantity of one resource.
func (a Amount) Of(r Resource) placement.Milli { return a.of[r] }

// GPUs returns their number.
func (a Amount) GPUs() int { return int(a.of[GPUs] / one) }

// Plus returns the sum.
func (a Amount) Plus(b Amount) Amount {
	for r := range resources {
		a.of[r] += b.of[r]
	}
	a.charge += b.charge
	return a
}

// Beyond returns what is left of each resource without b, or else 0 of it.
func (a Amount) Beyond(b Amount) Amount {
	for r := range resources {
		a.of[r] = max(a.of[r]-b.of[r], 0)
	}
	a.charge = max(a.charge-b.charge, 0)
	return a
}

// Times returns a multiple, which may be negative.
func (a Amount) Times(count int) Amount {
	for r := range resources {
		a.of[r] *= placement.Milli(count)
	}
	a.charge *= int64(count)
	return a
}

// charged returns as how many GPUs the amount counts.
func (a Amount) charged() float64 { return float64(a.charge) / chargePerGPU }
